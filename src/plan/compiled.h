/*
 * compiled.h
 *		A device's plan, and what the backend needs to serve it and read its records.
 */
#ifndef GPUEXT_COMPILED_H
#define GPUEXT_COMPILED_H

#include "expr/program.h"
#include "plan/spec.h"

#define NO_FIELD (-1)

/* How the Vars of some expressions are got from a record. */
typedef struct Layout
{
	List *vars;
	int *fields;  /* of each; NO_FIELD if only its row has it */
	int *row_ids; /* the field by which to fetch an input's row */
	int nfields;
	Bitmapset *fetched; /* inputs whose rows are fetched for every record */
} Layout;

/* A key or an argument that PostgreSQL computes for the rows in which it is undecided. */
typedef struct HostValue
{
	int node;
	Expr *expr;
	bool is_only_matched; /* it is neither ordered nor shown, so a digest will do */
} HostValue;

typedef struct Compiled
{
	EnginePlan plan;
	Program **inputs; /* only columns */
	Program **operators;
	List **operand_nodes; /* of each operator */
	List **host_values;	  /* of each operator */
	Layout *questions;
	Layout result;
	Bitmapset *fetched; /* by any of those */

	/*
	 * The device computes what it can of the targets.  These are what is then left of
	 * them, for a record in which none of those values is undecided.
	 */
	Program *projection;
	List *quick_targets;
	Layout quick;
	uint64 *undecided_bits; /* by word of a record's states; NULL if the device computes nothing */
} Compiled;

extern Program *operator_program(const DevicePlanSpec *spec, const Bitmapset *nullable);
extern bool attach_program(Compiled *compiled, const Program *program, EngineOperator *op);
extern int append_field(EngineRecord *record, EngineField field);
extern Expr *restorable_column(Var *var);
extern bool is_same_param(const Expr *expr, const Param *param);
extern bool has_column(const Program *program, const Expr *column);
extern HostValue *find_host_value(const Compiled *compiled, uint32 op, uint32 node);
extern int layout_position(const Layout *layout, const Var *var);

#endif /* GPUEXT_COMPILED_H */
