/*
 * comparable.h
 *		Values that compare as those of a type with operators of its own do.
 */
#ifndef GPUEXT_COMPARABLE_H
#define GPUEXT_COMPARABLE_H

#include "nodes/primnodes.h"

extern Expr *in_lower_case(Expr *text, Oid collation);
extern Expr *as_comparable(Expr *value, Oid opno);
extern bool is_citext_comparison(Oid opno);

#endif /* GPUEXT_COMPARABLE_H */
