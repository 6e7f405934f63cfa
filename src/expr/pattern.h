/*
 * pattern.h
 *		Recognises LIKE, ILIKE and regular expressions.
 */
#ifndef GPUEXT_PATTERN_H
#define GPUEXT_PATTERN_H

#include "expr/functions.h"

typedef struct Pattern
{
	Expr *string;
	Expr *pattern;
	Oid collation;
	bool is_regular;
	bool ignores_case;
	bool is_negated;
} Pattern;

/* False too if the collation is not deterministic. */
extern bool as_pattern(const Call *call, Pattern *pattern);
extern bool is_anchored(const Pattern *pattern);
extern bool pattern_cannot_raise(const Pattern *pattern);

#endif /* GPUEXT_PATTERN_H */
