/*
 * program.h
 *		Compiles a scan's expressions for a device.
 *
 * The planner compiles to see what a device would do, and the executor compiles
 * again from the finished plan.  Whatever does not compile stays with core.
 */
#ifndef GPUEXT_PROGRAM_H
#define GPUEXT_PROGRAM_H

#include "nodes/primnodes.h"

#include "expr/types.h"

typedef struct SortKeySpec
{
	Expr *expr;
	bool descending;
	bool nulls_first;
} SortKeySpec;

/*
 * A value that is the same for every row.  Unless it is harmless, it might
 * raise an error, so it may be computed only after core has evaluated its
 * stage for some row.  Stage i is qual i, and the last stage is the targets.
 */
typedef struct Scalar
{
	Expr *expr;
	const DeviceType *type;
	int stage;	  /* -1 if harmless */
	bool is_zone; /* the expression is its name, or NULL for the session's */
} Scalar;

typedef struct Program
{
	EngineProgram code;
	bool joined;	 /* each varno is an input of a pipeline, counted from 1 */
	bool packed;	 /* core computes the keys as it packs another node's rows */
	uint32 nullable; /* a bit for each input that is on the nullable side of a join */
	uint32 made;	 /* and for each that a device makes, so that core can add no column to it */
	Expr *columns[ENGINE_MAX_COLUMNS];
	Scalar scalars[ENGINE_MAX_SCALARS];
	Expr *outputs[ENGINE_MAX_OUTPUTS]; /* distances that core's part of the work needs */
	Expr *nodes[ENGINE_MAX_NODES];	   /* what each computes; NULL for a helper */
	Bitmapset *device_quals;		   /* by position */
	const Expr *refused;			   /* the part of the first other one that a device cannot do */
	bool has_distance;
	Reason reason; /* why the first distance left to core was */
} Program;

extern Program *program_create(void);
extern int program_add_column(Program *program, Expr *column);
extern Reason program_refusal(const Program *program);
extern int count_measures(const Program *program);
extern void program_add_quals(Program *program, List *quals);
extern int program_add_key(Program *program, Expr *key);
extern Program *program_compile(List *quals, List *targets, List *keys);

#endif /* GPUEXT_PROGRAM_H */
