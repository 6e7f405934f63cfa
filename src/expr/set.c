/*
 * set.c
 *		Writes an array, or an enum's labels, as an EngineSet.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/skey.h"
#include "access/table.h"
#include "catalog/pg_enum.h"
#include "utils/array.h"
#include "utils/float.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"

#include "expr/set.h"
#include "expr/values.h"

typedef struct Member
{
	EngineMember stored;
	const char *string;
	float4 label_order;
} Member;

/* As compare() does on a device. */
static int
compare_members(const void *first, const void *second, void *storage)
{
	const Member *a = first;
	const Member *b = second;
	EngineType type = *(const EngineType *) storage;
	NumericSpace spaces[2];

	if (engine_is_string(type))
	{
		int order = memcmp(a->string, b->string, Min(a->stored.size, b->stored.size));

		return order != 0 ? order : (int) a->stored.size - (int) b->stored.size;
	}
	if (type == ENGINE_NUMERIC)
		return DatumGetInt32(DirectFunctionCall2(numeric_cmp, word_numeric(a->stored.bits, &spaces[0]),
												 word_numeric(b->stored.bits, &spaces[1])));
	if (engine_type_is(type, ENGINE_FLOATING))
		return float8_cmp_internal(DatumGetFloat8(a->stored.bits), DatumGetFloat8(b->stored.bits));
	return (a->stored.bits > b->stored.bits) - (a->stored.bits < b->stored.bits);
}

static void
write_set(StringInfo bytes, EngineSet header, Member *members, EngineType type)
{
	int64 offset = (int64) (sizeof(header) + header.count * sizeof(EngineMember));

	qsort_arg(members, header.count, sizeof(Member), compare_members, &type);
	appendBinaryStringInfo(bytes, (char *) &header, sizeof(header));
	for (Member *member = members; member < members + header.count; member++)
	{
		if (engine_is_string(type))
			member->stored.bits = offset;
		offset += member->stored.size;
		appendBinaryStringInfo(bytes, (char *) &member->stored, sizeof(EngineMember));
	}
	for (uint32 i = 0; engine_is_string(type) && i < header.count; i++)
		appendBinaryStringInfo(bytes, members[i].string, (int) members[i].stored.size);
}

/* An element that a device cannot hold leaves all values undecided that equal no other. */
void
write_array_set(StringInfo bytes, Datum array)
{
	ArrayType *value = DatumGetArrayTypeP(array);
	bool is_padded = getBaseType(ARR_ELEMTYPE(value)) == BPCHAROID;
	const DeviceType *type = device_type(is_padded ? TEXTOID : ARR_ELEMTYPE(value));
	Member *members = palloc_extended(ArrayGetNItems(ARR_NDIM(value), ARR_DIMS(value)) * sizeof(Member),
									  MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	ArrayIterator elements = array_create_iterator(value, 0, NULL);
	EngineSet header = {0, ENGINE_PRESENT};
	Datum element;
	bool isnull;

	while (array_iterate(elements, &element, &isnull))
	{
		Member *member = &members[header.count];

		CHECK_FOR_INTERRUPTS();
		if (is_padded && !isnull)
			element = DirectFunctionCall1(rtrim1, element);
		if (!isnull && (engine_is_string(type->storage)
							? string_bytes(type, element, &member->string, &member->stored.size)
							: value_word(type, element, &member->stored.bits)))
			header.count++;
		else
			header.otherwise = Max(header.otherwise, isnull ? ENGINE_NULL : ENGINE_UNDECIDED);
	}
	write_set(bytes, header, members, type->storage);
}

static int
compare_labels(const void *a, const void *b)
{
	return float4_cmp_internal(((const Member *) a)->label_order, ((const Member *) b)->label_order);
}

/* One scan sees the labels before or after ALTER TYPE has numbered them anew, and either gives their order.
 */
void
write_enum_set(StringInfo bytes, Oid type)
{
	Relation catalog = table_open(EnumRelationId, AccessShareLock);
	Member *members = NULL;
	int count = 0;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, Anum_pg_enum_enumtypid, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(type));
	scan = systable_beginscan(catalog, EnumTypIdLabelIndexId, true, NULL, 1, &key);
	while ((row = systable_getnext(scan)) != NULL)
	{
		const FormData_pg_enum *label = (Form_pg_enum) GETSTRUCT(row);

		RESERVE_ONE(members, count);
		members[count++] = (Member){.stored.bits = (int32) label->oid, .label_order = label->enumsortorder};
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	qsort(members, count, sizeof(Member), compare_labels);
	for (int i = 0; i < count; i++)
		members[i].stored.rank = i;
	write_set(bytes, (EngineSet){count, ENGINE_PRESENT}, members, ENGINE_INT32);
}
