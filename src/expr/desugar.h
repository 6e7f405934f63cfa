/*
 * desugar.h
 *		Says some of SQL's forms with those that a device has.
 */
#ifndef GPUEXT_DESUGAR_H
#define GPUEXT_DESUGAR_H

#include "nodes/primnodes.h"

extern Expr *root_at_own_scale(Expr *numeric);
extern Expr *make_choice(Expr *condition, Expr *then, Expr *otherwise);
extern Expr *desugar(Expr *expr);
extern Expr *is_null(Expr *value);

#endif /* GPUEXT_DESUGAR_H */
