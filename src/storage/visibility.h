/*
 * visibility.h
 *		When cached blocks may stand in for the heap.
 */
#ifndef GPUEXT_VISIBILITY_H
#define GPUEXT_VISIBILITY_H

#include "gpuext.h"

/* Below this share of all-visible blocks, users are told to vacuum. */
#define WELL_VACUUMED 0.9

extern bool relation_is_cacheable(Relation relation, Reason *reason);
extern RelationKey relation_key(Relation relation);
extern uint32 visibility_copy(Relation relation, BlockNumber nblocks, RangeVisibility *ranges);
extern double all_visible_share(Relation relation);
extern bool vacuum_would_help(Relation relation, Reason *reason);

#endif /* GPUEXT_VISIBILITY_H */
