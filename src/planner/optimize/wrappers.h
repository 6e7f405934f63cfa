/*
 * wrappers.h
 *		Brings out the distances within users' functions.
 */
#ifndef GPUEXT_WRAPPERS_H
#define GPUEXT_WRAPPERS_H

#include "nodes/parsenodes.h"

extern bool may_have_wrapper(Query *query);
extern Query *inline_wrappers(const Query *query, List **functions);
extern List *advise_on_wrappers(Query *query);

#endif /* GPUEXT_WRAPPERS_H */
