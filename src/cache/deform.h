/*
 * deform.h
 *		Finds attributes in the tuples of a page, one attribute at a time.
 */
#ifndef GPUEXT_DEFORM_H
#define GPUEXT_DEFORM_H

#include "nodes/bitmapset.h"

#include "cache/heap.h"

/* By tuple: where a value starts in the page, or 0 for a null. */
typedef uint16 ValueOffsets[MaxHeapTuplesPerPage];

typedef struct PageDeformer
{
	TupleDesc row_type;
	AttrNumber last;
	ValueOffsets **offsets; /* by attribute number; NULL for those that are not wanted */
} PageDeformer;

extern PageDeformer deformer_create(TupleDesc row_type, const Bitmapset *attributes);
extern int deform_lines(const PageDeformer *deformer, Page page, const OffsetNumber *lines, int count);

#endif /* GPUEXT_DEFORM_H */
