/*
 * definitions.c
 *		A fingerprint of all that a database's users have defined and a function could call.
 *
 * PostgreSQL does not record what a function's body refers to.  So a cached column with a user's
 * function is given up when any function, operator, cast, enum, check of a domain or part of text search
 * changes.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/skey.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_cast.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_ts_config_map.h"
#include "catalog/pg_ts_dict.h"
#include "common/hashfn.h"
#include "storage/itemptr.h"
#include "storage/lockdefs.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "expr/definitions.h"

/* Each one's first column is an OID.  So is the column that its index starts with. */
static const struct
{
	Oid catalog;
	Oid index;
	AttrNumber column;
	int cache;
} catalogs[] = {{ProcedureRelationId, ProcedureOidIndexId, 1, PROCOID},
				{OperatorRelationId, OperatorOidIndexId, 1, OPEROID},
				{CastRelationId, CastOidIndexId, 1, CASTSOURCETARGET},
				{EnumRelationId, EnumOidIndexId, 1, ENUMOID},
				{ConstraintRelationId, ConstraintTypidIndexId, Anum_pg_constraint_contypid, CONSTROID},
				{TSDictionaryRelationId, TSDictionaryOidIndexId, 1, TSDICTOID},
				{TSConfigMapRelationId, TSConfigMapIndexId, 1, TSCONFIGMAP}};

static uint64 version;
static uint64 fingerprinted_version;
static uint64 fingerprint;

static void
note_change(Datum arg, int cache, uint32 hash)
{
	version++;
}

/* It grows whenever this backend hears that a definition may have changed. */
uint64
definitions_version(void)
{
	for (size_t i = 0; version == 0 && i < lengthof(catalogs); i++)
		CacheRegisterSyscacheCallback(catalogs[i].cache, note_change, 0);
	version += version == 0;
	return version;
}

/* Any change of a definition writes a new version of its row. */
static uint64
hash_catalog(Oid catalog, Oid index, AttrNumber column)
{
	Relation relation = table_open(catalog, AccessShareLock);
	uint64 sum = 0;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, column, BTGreaterEqualStrategyNumber, F_OIDGE, ObjectIdGetDatum(FirstGenbkiObjectId));
	scan = systable_beginscan(relation, index, true, NULL, 1, &key);
	while ((row = systable_getnext(scan)) != NULL)
	{
		uint32 words[] = {catalog, *(const Oid *) GETSTRUCT(row), HeapTupleHeaderGetRawXmin(row->t_data),
						  ItemPointerGetBlockNumber(&row->t_self), ItemPointerGetOffsetNumber(&row->t_self)};

		if (catalog != ProcedureRelationId ||
			!isOtherTempNamespace(((Form_pg_proc) GETSTRUCT(row))->pronamespace))
			sum += hash_bytes_extended((const unsigned char *) words, sizeof(words), 0);
	}
	systable_endscan(scan);
	table_close(relation, AccessShareLock);
	return sum;
}

uint64
definitions_fingerprint(void)
{
	while (fingerprinted_version != definitions_version())
	{
		uint64 started_at = version;

		fingerprint = 0;
		for (size_t i = 0; i < lengthof(catalogs); i++)
			fingerprint += hash_catalog(catalogs[i].catalog, catalogs[i].index, catalogs[i].column);
		fingerprinted_version = started_at;
	}
	return fingerprint;
}
