/*
 * lower.h
 *		Turns one expression into nodes of a program.
 */
#ifndef GPUEXT_LOWER_H
#define GPUEXT_LOWER_H

#include "expr/program.h"

#define NO_NODE (-1)

/* The stage of an expression that PostgreSQL may skip when it evaluates its qual or target. */
#define STAGE_CONDITIONAL (-1)

typedef struct Lowering
{
	Program *program;
	bool is_condition;	  /* so PostgreSQL can be asked about a row at little cost */
	bool may_precompute;  /* a column that is not harmless */
	const Expr *offender; /* the first part that was not supported; NULL if a limit was hit */
} Lowering;

extern double bin_width(const Expr *expr);
extern bool is_likely_narrow(const Expr *numeric);
extern bool is_scalar(Expr *expr);
extern bool is_short_list(const Expr *array);
extern bool is_computable(const Node *node);
extern EngineOp device_operator(Oid opno, Oid collation, Expr **left, Expr **right);

/* These return NO_NODE on failure, and may leave unused nodes behind. */
extern int lower_expr(Lowering *lowering, Expr *expr, int stage);
extern int lower_rank(Lowering *lowering, const Expr *value, int node);
extern int lower_column(Lowering *lowering, Expr *expr, int stage);
extern int lower_filter(Lowering *lowering, Expr *qual, int stage);

#endif /* GPUEXT_LOWER_H */
