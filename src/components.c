/*
 * components.c
 *		gpuext_clusters(): the connected components of a query's pairs.
 *
 * If a device finds the pairs it clusters them too, and its rows are the result.  Any other pairs are merged
 * here as they come, and only the ids are held.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/sortsupport.h"
#include "utils/typcache.h"

#include "compat.h"
#include "executor/node.h"
#include "planner/analyze/demand.h"

#define FIRST_CAPACITY 1024
#define BATCH_ROWS 256

/* A hash has 31 bits, and its table needs free entries. */
#define MOST_IDS (1 << 30)

typedef struct Member
{
	Datum id; /* any integer is an int8 */
	uint32 number;
	uint32 hash : 31;
	uint32 status : 1;
} Member;

typedef struct Forest
{
	DestReceiver receiver;
	ReturnSetInfo *result;
	QueryDesc *query;
	bool is_bytewise; /* the ids sort as a device has them */
	bool is_from_device;
	MemoryContext memory;
	MemoryContext pair_memory;
	Oid result_type;
	TypeCacheEntry *type; /* of the members' ids */
	Oid column_types[2];
	SortSupportData order;
	struct members_hash *members;
	uint32 *parents; /* by a member's number */
	Size capacity;
} Forest;

static uint32
hash_id(Forest *forest, Datum id)
{
	uint32 hash = forest->type->type_id == INT8OID
					  ? murmurhash32(murmurhash32((uint32) (id >> 32)) ^ (uint32) id)
					  : DatumGetUInt32(FunctionCall1Coll(&forest->type->hash_proc_finfo,
														 forest->order.ssup_collation, id));

	return hash >> 1;
}

static bool
ids_are_equal(Forest *forest, Datum a, Datum b)
{
	return a == b ||
		   (!forest->type->typbyval &&
			DatumGetBool(FunctionCall2Coll(&forest->type->eq_opr_finfo, forest->order.ssup_collation, a, b)));
}

#define SH_PREFIX members
#define SH_ELEMENT_TYPE Member
#define SH_KEY_TYPE Datum
#define SH_KEY id
#define SH_HASH_KEY(table, key) hash_id((table)->private_data, key)
#define SH_EQUAL(table, a, b) ids_are_equal((table)->private_data, a, b)
#define SH_STORE_HASH
#define SH_GET_HASH(table, member) (member)->hash
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

#define ST_SORT sort_members
#define ST_ELEMENT_TYPE Member
#define ST_COMPARE(a, b, order) ApplySortComparator((a)->id, false, (b)->id, false, order)
#define ST_COMPARE_ARG_TYPE SortSupportData
#define ST_CHECK_FOR_INTERRUPTS
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

/* The type as which ids are compared, or InvalidOid. */
static Oid
widest_of(Oid type)
{
	switch (type)
	{
		case INT2OID:
		case INT4OID:
		case INT8OID:
			return INT8OID;
		case TEXTOID:
		case VARCHAROID:
			return TEXTOID;
		case UUIDOID:
			return UUIDOID;
		default:
			return InvalidOid;
	}
}

static void
check_column(const Forest *forest, Oid type)
{
	if (widest_of(type) == forest->type->type_id && get_typlen(type) <= get_typlen(forest->result_type))
		return;
	ereport(ERROR,
			(errcode(ERRCODE_DATATYPE_MISMATCH),
			 errmsg("the query of pairs has a column of type %s, but the ids are of type %s",
					format_type_be(type), format_type_be(forest->result_type)),
			 OidIsValid(widest_of(type))
				 ? errhint("Give the ids' type as a second argument, such as NULL::%s.", format_type_be(type))
				 : errhint("Cast the ids to an integer type, text or uuid.")));
}

static void
begin_pairs(DestReceiver *self, int operation, TupleDesc columns)
{
	Forest *forest = (Forest *) self;
	Oid collation = InvalidOid;

	if (columns->natts != 2)
		ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
						errmsg("the query of pairs must have two columns, not %d", columns->natts)));
	for (int i = 0; i < 2; i++)
	{
		Oid own = TupleDescAttr(columns, i)->attcollation;

		forest->column_types[i] = getBaseType(TupleDescAttr(columns, i)->atttypid);
		check_column(forest, forest->column_types[i]);
		if (i == 0 || collation == DEFAULT_COLLATION_OID)
			collation = own;
		else if (own != collation && own != DEFAULT_COLLATION_OID)
			ereport(ERROR, (errcode(ERRCODE_COLLATION_MISMATCH),
							errmsg("the columns of the query of pairs have different collations"),
							errhint("Give both the same COLLATE clause.")));
	}
	forest->order = (SortSupportData){.ssup_cxt = forest->memory, .ssup_collation = collation};
	forest->is_bytewise = !OidIsValid(collation) || lc_collate_is_c(collation);
}

static Datum
widened(Datum id, Oid type)
{
	return type == INT2OID				? Int64GetDatum(DatumGetInt16(id))
		   : type == INT4OID			? Int64GetDatum(DatumGetInt32(id))
		   : widest_of(type) == TEXTOID ? PointerGetDatum(PG_DETOAST_DATUM_PACKED(id))
										: id;
}

static uint32
number_of(Forest *forest, Datum id)
{
	bool found;
	Member *member = members_insert(forest->members, id, &found);
	MemoryContext before;

	if (found)
		return member->number;
	if (forest->members->members > MOST_IDS)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("the query of pairs has more than %d ids", MOST_IDS)));
	member->number = forest->members->members - 1;
	if (member->number == forest->capacity)
		forest->parents = repalloc_huge(forest->parents, (forest->capacity *= 2) * sizeof(uint32));
	before = MemoryContextSwitchTo(forest->memory);
	member->id = datumCopy(id, forest->type->typbyval, forest->type->typlen);
	MemoryContextSwitchTo(before);
	return forest->parents[member->number] = member->number;
}

/* Halves the path on its way. */
static uint32
root_of(uint32 *parents, uint32 number)
{
	while (parents[number] != number)
	{
		parents[number] = parents[parents[number]];
		number = parents[number];
	}
	return number;
}

static bool
merge_pair(TupleTableSlot *pair, DestReceiver *self)
{
	Forest *forest = (Forest *) self;
	MemoryContext before;
	uint32 roots[2];

	slot_getallattrs(pair);
	forest->is_from_device = forest->is_from_device || gives_clusters(forest->query->planstate);
	if (forest->is_from_device && forest->is_bytewise)
	{
		Datum ids[2] = {widened(pair->tts_values[0], forest->column_types[0]),
						widened(pair->tts_values[1], forest->column_types[1])};

		tuplestore_putvalues(forest->result->setResult, forest->result->setDesc, ids, pair->tts_isnull);
		return true;
	}
	if (pair->tts_isnull[0] || pair->tts_isnull[1])
		return true;
	before = MemoryContextSwitchTo(forest->pair_memory);
	for (int i = 0; i < 2; i++)
	{
		uint32 number = number_of(forest, widened(pair->tts_values[i], forest->column_types[i]));

		roots[i] = root_of(forest->parents, number);
	}
	forest->parents[Max(roots[0], roots[1])] = Min(roots[0], roots[1]);
	MemoryContextSwitchTo(before);
	MemoryContextReset(forest->pair_memory);
	return true;
}

static void
end_pairs(DestReceiver *self)
{
}

/* As a read-only command, it has the caller's snapshot. */
static void
read_pairs(Forest *forest, const char *query)
{
	SPIPlanPtr plan;
	CachedPlan *cached;
	List *sources;

	SPI_connect();
	plan = SPI_prepare_cursor(query, 0, NULL, CURSOR_OPT_PARALLEL_OK | CURSOR_OPT_CLUSTERED);
	sources = SPI_plan_get_plan_sources(plan);
	if (!SPI_is_cursor_plan(plan) || ((CachedPlanSource *) linitial(sources))->commandTag != CMDTAG_SELECT)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("the query of pairs must be one SELECT that locks no rows")));
	cached = SPI_plan_get_cached_plan(plan);
	if (!CommandIsReadOnly(linitial(cached->stmt_list)))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("the query of pairs must not change any table")));
	forest->query = CreateQueryDesc(linitial(cached->stmt_list), query, GetActiveSnapshot(), InvalidSnapshot,
									&forest->receiver, NULL, NULL, 0);
	ExecutorStart(forest->query, 0);
	run_executor_to_end(forest->query);
	ExecutorFinish(forest->query);
	ExecutorEnd(forest->query);
	FreeQueryDesc(forest->query);
	ReleaseCachedPlan(cached, NULL);
	SPI_finish();
}

/* Leaves the members in the order of their ids, each with its root's number.  This spoils the hash table. */
static void
order_members(Forest *forest)
{
	Member *members = forest->members->data;
	uint32 *parents = forest->parents;
	uint32 count = 0;

	/* A parent has a lower number. */
	for (uint32 i = 0; i < forest->members->members; i++)
		parents[i] = parents[parents[i]];
	CHECK_FOR_INTERRUPTS();
	for (Size i = 0; i < forest->members->size; i++)
		if (members[i].status == members_SH_IN_USE)
			members[count++] = (Member){members[i].id, parents[members[i].number]};
	PrepareSortSupportFromOrderingOp(forest->type->lt_opr, &forest->order);
	sort_members(members, count, &forest->order);
}

/* Memory is read at random, which is quickest in loops that do nothing else. */
static void
store_members(Forest *forest, ReturnSetInfo *result)
{
	const Member *members = forest->members->data;
	uint32 count = forest->members->members;
	Datum *leasts = MemoryContextAllocHuge(forest->memory, count * sizeof(Datum));

	for (uint32 i = count; i-- > 0;)
		leasts[members[i].number] = members[i].id;
	for (uint32 first = 0; first < count; first += BATCH_ROWS)
	{
		uint32 size = Min(count - first, BATCH_ROWS);
		Datum rows[BATCH_ROWS][2];
		bool nulls[2] = {false, false};

		CHECK_FOR_INTERRUPTS();
		for (uint32 i = 0; i < size; i++)
		{
			rows[i][0] = members[first + i].id;
			rows[i][1] = leasts[members[first + i].number];
		}
		for (uint32 i = 0; i < size; i++)
			tuplestore_putvalues(result->setResult, result->setDesc, rows[i], nulls);
	}
}

PG_FUNCTION_INFO_V1(gpuext_clusters);

Datum
gpuext_clusters(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Forest forest = {.receiver = {merge_pair, begin_pairs, end_pairs, end_pairs, DestTuplestore},
					 .result = result,
					 .capacity = FIRST_CAPACITY};

	InitMaterializedSRF(fcinfo, 0);
	forest.result_type = TupleDescAttr(result->setDesc, 0)->atttypid;
	if (!OidIsValid(widest_of(forest.result_type)))
		ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
						errmsg("ids must be of an integer type, text or uuid, not %s",
							   format_type_be(forest.result_type))));
	if (PG_ARGISNULL(0))
		return 0;
	forest.type = lookup_type_cache(widest_of(forest.result_type),
									TYPECACHE_LT_OPR | TYPECACHE_EQ_OPR_FINFO | TYPECACHE_HASH_PROC_FINFO);
	forest.memory = AllocSetContextCreate(CurrentMemoryContext, "gpuext clusters", ALLOCSET_DEFAULT_SIZES);
	forest.pair_memory = AllocSetContextCreate(forest.memory, "gpuext pair", ALLOCSET_SMALL_SIZES);
	forest.members = members_create(forest.memory, FIRST_CAPACITY, &forest);
	forest.parents = MemoryContextAlloc(forest.memory, FIRST_CAPACITY * sizeof(uint32));
	read_pairs(&forest, text_to_cstring(PG_GETARG_TEXT_PP(0)));
	elog(DEBUG1, "gpuext_clusters: the pairs were merged by %s",
		 forest.is_from_device ? "a device" : "the backend");
	order_members(&forest);
	store_members(&forest, result);
	MemoryContextDelete(forest.memory);
	return 0;
}
