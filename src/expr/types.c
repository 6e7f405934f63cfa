/*
 * types.c
 *		The SQL types that devices compute on.
 *
 * Any other type can be in a table or a result: those columns come from the heap.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "expr/functions.h"
#include "expr/types.h"

/* char(n) is missing because it reaches a device as text, without its padding. */
static const DeviceType types[] = {
	{TEXTOID, ENGINE_TEXT, FAMILY_TEXT},
	{VARCHAROID, ENGINE_TEXT, FAMILY_TEXT},
	{BOOLOID, ENGINE_BOOL, FAMILY_BOOL},
	{INT2OID, ENGINE_INT16, FAMILY_INTEGER},
	{INT4OID, ENGINE_INT32, FAMILY_INTEGER},
	{INT8OID, ENGINE_INT64, FAMILY_INTEGER},
	{FLOAT4OID, ENGINE_FLOAT32, FAMILY_FLOAT},
	{FLOAT8OID, ENGINE_FLOAT64, FAMILY_FLOAT},
	{NUMERICOID, ENGINE_NUMERIC, FAMILY_NUMERIC},
	{BYTEAOID, ENGINE_BYTES, FAMILY_BYTEA},
	{UUIDOID, ENGINE_BYTES, FAMILY_UUID},
	{INETOID, ENGINE_BYTES, FAMILY_INET},
	{CIDROID, ENGINE_BYTES, FAMILY_INET},
	{ANYENUMOID, ENGINE_INT32, FAMILY_ENUM},
	{DATEOID, ENGINE_INT32, FAMILY_DATE},
	{TIMEOID, ENGINE_INT64, FAMILY_TIME},
	{TIMESTAMPOID, ENGINE_INT64, FAMILY_TIMESTAMP},
	{TIMESTAMPTZOID, ENGINE_INT64, FAMILY_TIMESTAMPTZ},
};

/* True for citext, whose values are text.  Its operators are another matter: see comparable.c. */
static bool
is_like_text(const FormData_pg_type *type)
{
	return type->typtype == TYPTYPE_BASE && type->typlen == -1 &&
		   builtin_function(type->typoutput) == F_TEXTOUT;
}

/* The built-in type whose row of the table serves another. */
static Oid
stand_in_for(Oid type)
{
	HeapTuple row = type < FirstGenbkiObjectId ? NULL : SearchSysCache1(TYPEOID, ObjectIdGetDatum(type));
	const FormData_pg_type *form;

	if (!row)
		return type;
	form = (Form_pg_type) GETSTRUCT(row);
	type = form->typtype == TYPTYPE_DOMAIN ? stand_in_for(form->typbasetype)
		   : form->typtype == TYPTYPE_ENUM ? ANYENUMOID
		   : is_like_text(form)			   ? TEXTOID
										   : type;
	ReleaseSysCache(row);
	return type;
}

/* NULL if devices do not know the type.  A domain counts as its base type. */
const DeviceType *
device_type(Oid type)
{
	Oid base = stand_in_for(type);

	for (size_t i = 0; i < lengthof(types); i++)
		if (types[i].oid == base)
			return &types[i];
	return NULL;
}

/* PostgreSQL has no operator class of varchar's own, so a user's can be the default. */
bool
is_usual_order(Oid sort_operator, Oid type, bool *is_descending)
{
	const TypeCacheEntry *entry = lookup_type_cache(type, TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);

	*is_descending = sort_operator == entry->gt_opr;
	return sort_operator < FirstGenbkiObjectId && (*is_descending || sort_operator == entry->lt_opr);
}

bool
encoding_is_supported(Reason *reason)
{
	return GetDatabaseEncoding() == PG_UTF8 || pg_database_encoding_max_length() == 1 ||
		   give_reason(reason, psprintf("encoding %s is not supported", GetDatabaseEncodingName()),
					   "Devices read UTF8 and the single-byte encodings.");
}
