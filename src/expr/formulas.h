/*
 * formulas.h
 *		Makes expressions of PostgreSQL's own functions and operators.
 */
#ifndef GPUEXT_FORMULAS_H
#define GPUEXT_FORMULAS_H

#include "nodes/primnodes.h"

extern Expr *call_function(Oid function, List *args);
extern Expr *apply_operator(const char *name, Expr *left, Expr *right);
extern Expr *as_numeric(Expr *value);
extern Expr *numeric_const(int64 number, int scale);
extern Expr *float_const(float8 number);
extern Expr *int_const(int32 number);
extern Expr *text_const(const char *text);
extern Expr *make_coalesce(Expr *value, Expr *otherwise);
extern Expr *cast_by_text(Expr *value, Oid type, Oid collation);
extern Aggref *make_aggregate(Oid function, Oid type, List *args, Expr *filter);

#endif /* GPUEXT_FORMULAS_H */
