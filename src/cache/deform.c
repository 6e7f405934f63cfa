/*
 * deform.c
 *		Finds attributes in the tuples of a page, one attribute at a time.
 *
 * Within a tuple each step waits for the one before it, and its branches depend on the attribute.  Across
 * tuples the steps are independent and alike, which makes this several times as quick as a slot.
 */
#include "postgres.h"

#include "cache/deform.h"
#include "expr/values.h"

typedef struct Walk
{
	const char *page;
	int count;
	bool has_nulls;
	ValueOffsets next;						  /* the end of each tuple's last value so far */
	const bits8 *nulls[MaxHeapTuplesPerPage]; /* its bitmap, if it has one */
} Walk;

PageDeformer
deformer_create(TupleDesc row_type, const Bitmapset *attributes)
{
	PageDeformer deformer = {row_type, .offsets = palloc0((row_type->natts + 1) * sizeof(ValueOffsets *))};

	for (int number = -1; (number = bms_next_member(attributes, number)) >= 0;)
		deformer.offsets[deformer.last = (AttrNumber) number] = palloc(sizeof(ValueOffsets));
	return deformer;
}

static inline bool
is_null(const Walk *walk, bool has_nulls, int tuple, int attribute)
{
	return has_nulls && walk->nulls[tuple] && att_isnull(attribute, walk->nulls[tuple]);
}

/* Tuples start at aligned offsets, so an offset in the page aligns as one in the tuple does. */
static pg_attribute_always_inline void
pass_fixed(Walk *walk, bool has_nulls, int attribute, int length, int alignment, uint16 *restrict starts)
{
	uint16 low_bits = alignment - 1;

	for (int i = 0, count = walk->count; i < count; i++)
	{
		uint16 start = (walk->next[i] + low_bits) & ~low_bits;
		bool lacks = is_null(walk, has_nulls, i, attribute);

		starts[i] = lacks ? 0 : start;
		walk->next[i] = lacks ? walk->next[i] : start + length;
	}
}

/* The walk ends at the first tuple in which a wanted value is toasted. */
static pg_attribute_always_inline void
pass_varlenas(Walk *walk, bool has_nulls, int attribute, int alignment, bool is_wanted,
			  uint16 *restrict starts)
{
	for (int i = 0; i < walk->count; i++)
	{
		uint16 start = walk->next[i];
		const char *value = walk->page + start;

		if (is_null(walk, has_nulls, i, attribute))
			start = 0;
		else if (likely(VARATT_IS_1B(value) && !VARATT_IS_1B_E(value)))
			walk->next[i] = start + VARSIZE_1B(value);
		else
		{
			start = VARATT_NOT_PAD_BYTE(value) ? start : TYPEALIGN(alignment, start);
			value = walk->page + start;
			walk->next[i] = start + VARSIZE_ANY(value);
			if (is_wanted && is_toasted(PointerGetDatum(value)))
				walk->count = i;
		}
		starts[i] = start;
	}
}

static pg_attribute_always_inline void
pass_attributes(const PageDeformer *deformer, Walk *walk, bool has_nulls)
{
	ValueOffsets unwanted;

	for (int i = 0; i < deformer->last; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(deformer->row_type, i);
		ValueOffsets *wanted = deformer->offsets[i + 1];
		int alignment = (int) att_align_nominal(1, attribute->attalign);

		if (attribute->attlen > 0)
			pass_fixed(walk, has_nulls, i, attribute->attlen, alignment, wanted ? *wanted : unwanted);
		else if (attribute->attlen == -1)
			pass_varlenas(walk, has_nulls, i, alignment, wanted != NULL, wanted ? *wanted : unwanted);
		else
			walk->count = 0;
	}
}

/* Returns how many it has done.  It stops at a tuple that lacks a wanted attribute, or has one toasted. */
int
deform_lines(const PageDeformer *deformer, Page page, const OffsetNumber *lines, int count)
{
	Walk walk;

	walk.page = (const char *) page;
	walk.has_nulls = false;
	for (walk.count = 0; walk.count < count; walk.count++)
	{
		ItemId item = PageGetItemId(page, lines[walk.count]);
		HeapTupleHeader header = (HeapTupleHeader) PageGetItem(page, item);
		bool has_nulls = (header->t_infomask & HEAP_HASNULL) != 0;

		if (HeapTupleHeaderGetNatts(header) < deformer->last)
			break;
		walk.next[walk.count] = ItemIdGetOffset(item) + header->t_hoff;
		walk.nulls[walk.count] = has_nulls ? header->t_bits : NULL;
		walk.has_nulls |= has_nulls;
	}
	if (walk.has_nulls)
		pass_attributes(deformer, &walk, true);
	else
		pass_attributes(deformer, &walk, false);
	return walk.count;
}
