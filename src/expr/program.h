/*
 * program.h
 *		Compiles a scan's expressions for a device.
 *
 * The planner compiles to see what a device would do, and the executor compiles
 * again from the finished plan.  Whatever does not compile stays with PostgreSQL.
 */
#ifndef GPUEXT_PROGRAM_H
#define GPUEXT_PROGRAM_H

#include "nodes/primnodes.h"

#include "expr/measures.h"
#include "expr/types.h"
#include "expr/values.h"

typedef struct SortKeySpec
{
	Expr *expr;
	bool descending;
	bool nulls_first;
} SortKeySpec;

typedef enum ScalarForm
{
	SCALAR_VALUE,
	SCALAR_ZONE,	  /* the expression is its name, or NULL for the session's */
	SCALAR_SET,		  /* of an array's elements */
	SCALAR_LABELS,	  /* the set of an enum's, without an expression */
	SCALAR_AUTOMATON, /* of a regular expression */
	SCALAR_THRESHOLD  /* of one of pg_trgm's tests, without an expression */
} ScalarForm;

/*
 * A value that is the same for every row.  Unless it is harmless, it might
 * raise an error, so it may be computed only after PostgreSQL has evaluated its
 * stage for some row.  Stage i is qual i, and the last stage is the targets.
 */
typedef struct Scalar
{
	Expr *expr;
	const DeviceType *type;
	int stage; /* -1 if harmless */
	ScalarForm form;
	Rounding rounding; /* of a numeric that is only compared, if it has too many digits */
	Oid enum_type;
	Oid collation; /* of a regular expression */
	bool ignores_case;
	const DistanceForm *test; /* whose threshold it is */
	Oid function;
} Scalar;

/* Which expressions of a table become its columns, where a device cannot compute them. */
typedef enum Precomputing
{
	PRECOMPUTE_HARMLESS,
	PRECOMPUTE_OPERANDS,  /* also any that is cacheable, in keys, arguments and distances */
	PRECOMPUTE_CONDITIONS /* and in other conditions, which PostgreSQL could evaluate for fewer rows */
} Precomputing;

/* The arrays grow as expressions are added. */
typedef struct Program
{
	EngineProgram code;	 /* compile.c sets its fields and subqueries */
	Expr **nodes;		 /* what each computes; NULL for a helper */
	uint32 *node_hashes; /* of those */
	Expr **columns;
	uint8 *column_types;
	Scalar *scalars;
	int nscalars;
	int most_columns;
	Bitmapset *tested_only; /* of an input's columns, those that nothing but filters read */

	Precomputing precomputing;
	bool precomputes_condition; /* so PRECOMPUTE_OPERANDS would give another program */

	bool takes_wide;		   /* a numeric may be wide as a rule, such as a quotient */
	bool joined;			   /* each varno is an input of a plan, counted from 1 */
	bool packed;			   /* PostgreSQL computes the keys as it packs another node's rows */
	const Bitmapset *nullable; /* the inputs that are on the nullable side of a join */
	Bitmapset *tables;
	Bitmapset *made;		  /* those that a device makes, so that PostgreSQL can add no column to them */
	Bitmapset *stored_params; /* those whose initplans the device runs itself */

	/* Only a fuzzy scan has these. */
	EngineKey keys[ENGINE_SEARCH_KEYS];
	int nkeys;
	uint16 *output_nodes;
	Expr **outputs; /* distances that PostgreSQL's part of the work needs */
	int noutputs;

	const char *limit_met;	 /* what the program last had no room for */
	Bitmapset *device_quals; /* by position */
	const Expr *refused;	 /* the part of the first other one that a device cannot do */
	bool has_distance;
	Reason reason; /* why the first distance left to PostgreSQL was */
} Program;

/* How far a program had got, so that what is added after that can be taken back. */
typedef struct ProgramMark
{
	int nnodes;
	int ncolumns;
	int nscalars;
} ProgramMark;

extern Program *program_create(void);
extern ProgramMark program_mark(const Program *program);
extern void program_rewind(Program *program, ProgramMark mark);
extern int program_add_node(Program *program, EngineNode node);
extern int program_add_scalar(Program *program, Scalar scalar);
extern int program_add_column(Program *program, Expr *column);
extern Reason program_refusal(const Program *program);
extern int count_measures(const Program *program);
extern int count_scores(const Program *program);
extern void program_add_quals(Program *program, List *quals);
extern int program_add_key(Program *program, Expr *key);
extern int program_add_sort_key(Program *program, Expr *key);
extern bool has_wide_nodes(const Program *program, int first);
extern int traits_from(const Program *program, int first);
extern int program_traits(const Program *program);
extern Program *program_compile(List *quals, List *targets, List *keys, Precomputing precomputing);

#endif /* GPUEXT_PROGRAM_H */
