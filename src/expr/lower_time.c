/*
 * lower_time.c
 *		Lowers the functions and operators of dates and timestamps.
 *
 * A device's calendar knows only local time.  So a timestamptz is made local, worked
 * on, and made universal again, at the same points as in PostgreSQL.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/int.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#include "expr/emit.h"

/* The first Monday of 2000. */
#define WEEK_ORIGIN (2 * USECS_PER_DAY)
#define EPOCH_TO_2000 ((POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * USECS_PER_DAY)

#define NO_UNIT (-1)
#define NO_FIELD (-1)

/* What date_trunc and extract make of a unit. */
typedef struct Unit
{
	int token;
	int field;
	int64 stride; /* microseconds */
	int months;
} Unit;

static const Unit units[] = {
	{DTK_MICROSEC, ENGINE_FIELD_MICROSECONDS, 1, 0},
	{DTK_MILLISEC, NO_FIELD, 1000, 0},
	{DTK_SECOND, ENGINE_FIELD_MICROSECONDS, USECS_PER_SEC, 0},
	{DTK_MINUTE, ENGINE_FIELD_MINUTE, USECS_PER_MINUTE, 0},
	{DTK_HOUR, ENGINE_FIELD_HOUR, USECS_PER_HOUR, 0},
	{DTK_DAY, ENGINE_FIELD_DAY, USECS_PER_DAY, 0},
	{DTK_WEEK, ENGINE_FIELD_ISO_WEEK, 7 * USECS_PER_DAY, 0},
	{DTK_MONTH, ENGINE_FIELD_MONTH, 0, 1},
	{DTK_QUARTER, ENGINE_FIELD_QUARTER, 0, 3},
	{DTK_YEAR, ENGINE_FIELD_YEAR, 0, MONTHS_PER_YEAR},
	{DTK_DOW, ENGINE_FIELD_WEEKDAY, 0, 0},
	{DTK_ISODOW, ENGINE_FIELD_ISO_WEEKDAY, 0, 0},
	{DTK_DOY, ENGINE_FIELD_DAY_OF_YEAR, 0, 0},
	{DTK_ISOYEAR, ENGINE_FIELD_ISO_YEAR, 0, 0},
	{DTK_EPOCH, NO_FIELD, 0, 0},
};

/* A node, and which kind of time it is. */
typedef struct Time
{
	int node;
	TypeFamily family;
} Time;

static const Const *
as_constant(const void *expr, Oid type)
{
	const Const *known = expr;

	return IsA(known, Const) && known->consttype == type && !known->constisnull ? known : NULL;
}

/* Only extract knows the special words. */
static const Unit *
find_unit(const Expr *expr, bool special)
{
	const Const *known = as_constant(expr, TEXTOID);
	char *name = known ? TextDatumGetCString(known->constvalue) : "";
	int token = NO_UNIT;
	int type;

	name = downcase_truncate_identifier(name, (int) strlen(name), false);
	type = DecodeUnits(0, name, &token);
	if (type == UNKNOWN_FIELD && special)
		type = DecodeSpecial(0, name, &token);
	for (size_t i = 0; i < lengthof(units); i++)
		if (units[i].token == token && type == (token == DTK_EPOCH ? RESERV : UNITS))
			return &units[i];
	return NULL;
}

static bool
is_time(const Expr *expr)
{
	const DeviceType *type = device_type(exprType((Node *) expr));

	return type && is_time_family(type->family);
}

static Time
lower_time(Lowering *lowering, Expr *expr, int stage)
{
	return (Time){lower_expr(lowering, expr, stage), device_type(exprType((Node *) expr))->family};
}

static int
with_number(Lowering *lowering, EngineOp op, EngineType type, int node, int64 number)
{
	return emit2(lowering, op, type, node, lower_number(lowering, number));
}

static int
to_local(Lowering *lowering, Time time, Expr *zone)
{
	if (time.family == FAMILY_TIMESTAMPTZ)
		return emit2(lowering, ENGINE_OP_TO_LOCAL, ENGINE_INT64, time.node, lower_zone(lowering, zone));
	return time.family == FAMILY_DATE ? emit1(lowering, ENGINE_OP_MIDNIGHT, ENGINE_INT64, time.node)
									  : time.node;
}

static int
from_local(Lowering *lowering, int local, TypeFamily family, Expr *zone)
{
	if (family == FAMILY_TIMESTAMPTZ)
		return emit2(lowering, ENGINE_OP_FROM_LOCAL, ENGINE_INT64, local, lower_zone(lowering, zone));
	if (family == FAMILY_DATE)
		return with_number(lowering, ENGINE_OP_FIELD, ENGINE_INT32, local, ENGINE_FIELD_DATE);
	return family == FAMILY_TIME
			   ? with_number(lowering, ENGINE_OP_FIELD, ENGINE_INT64, local, ENGINE_FIELD_TIME)
			   : local;
}

static int
convert(Lowering *lowering, Time time, TypeFamily family, Expr *zone)
{
	return time.family == family ? time.node
								 : from_local(lowering, to_local(lowering, time, zone), family, zone);
}

static int
emit_bin(Lowering *lowering, int time, int64 stride, int origin)
{
	return emit(lowering, ENGINE_OP_BIN, ENGINE_INT64, 3,
				(int[]){time, lower_number(lowering, stride), origin});
}

/* 0 unless it is a constant that PostgreSQL accepts. */
static int64
stride_of(const FuncExpr *call)
{
	const Const *width = as_constant(linitial(call->args), INTERVALOID);
	const Interval *interval = width ? DatumGetIntervalP(width->constvalue) : NULL;
	int64 stride;

	if (!interval || interval->month != 0 || pg_mul_s64_overflow(interval->day, USECS_PER_DAY, &stride) ||
		pg_add_s64_overflow(stride, interval->time, &stride) || stride <= 0)
		return 0;
	return stride;
}

/* The microseconds in a bin of date_bin or date_trunc, roughly.  0 for any other expression. */
double
bin_width(const Expr *expr)
{
	const FuncExpr *call = (const FuncExpr *) expr;
	const char *name =
		IsA(expr, FuncExpr) && call->funcid < FirstGenbkiObjectId ? get_func_name(call->funcid) : "";
	const Unit *unit = strcmp(name, "date_trunc") == 0 ? find_unit(linitial(call->args), false) : NULL;

	if (unit)
		return (double) (unit->stride + USECS_PER_DAY * DAYS_PER_MONTH * unit->months);
	return strcmp(name, "date_bin") == 0 ? (double) stride_of(call) : 0;
}

static int
lower_date_bin(Lowering *lowering, FuncExpr *call, int stage)
{
	int64 stride = stride_of(call);
	int time;

	if (stride == 0)
		return refuse(lowering, call);
	time = lower_expr(lowering, lsecond(call->args), stage);
	return emit_bin(lowering, time, stride, lower_expr(lowering, lthird(call->args), stage));
}

/* Below a day, PostgreSQL keeps the offset that the time had. */
static int
lower_date_trunc(Lowering *lowering, FuncExpr *call, int stage)
{
	const Unit *unit = find_unit(linitial(call->args), false);
	Expr *zone = list_length(call->args) == 3 ? lthird(call->args) : NULL;
	Time time;
	int local;
	int start;

	if (!unit || unit->stride + unit->months == 0 || !is_time(lsecond(call->args)))
		return refuse(lowering, call);
	time = lower_time(lowering, lsecond(call->args), stage);
	local = to_local(lowering, time, zone);
	start = unit->months ? with_number(lowering, ENGINE_OP_BIN_MONTHS, ENGINE_INT64, local, unit->months)
						 : emit_bin(lowering, local, unit->stride, lower_number(lowering, WEEK_ORIGIN));
	if (time.family == FAMILY_TIMESTAMP || unit->months || unit->stride >= USECS_PER_DAY)
		return from_local(lowering, start, time.family, zone);
	return emit2(lowering, ENGINE_OP_ADD, ENGINE_INT64, time.node,
				 emit2(lowering, ENGINE_OP_SUBTRACT, ENGINE_INT64, start, local));
}

static int
in_seconds(Lowering *lowering, int microseconds, EngineType type)
{
	bool is_exact = type == ENGINE_NUMERIC;
	Const *unit = is_exact ? makeConst(NUMERICOID, -1, InvalidOid, -1,
									   NumericGetDatum(int64_div_fast_to_numeric(1, 6)), false, false)
						   : makeConst(FLOAT8OID, -1, InvalidOid, sizeof(float8),
									   Float8GetDatum(USECS_PER_SEC), false, true);
	int number = emit1(lowering, ENGINE_OP_CAST, type, microseconds);

	return emit2(lowering, is_exact ? ENGINE_OP_MULTIPLY : ENGINE_OP_DIVIDE, type, number,
				 lower_expr(lowering, (Expr *) unit, 0));
}

static int
lower_epoch(Lowering *lowering, Time time, EngineType type)
{
	int since = time.family == FAMILY_DATE ? to_local(lowering, time, NULL) : time.node;

	if (time.family != FAMILY_TIME)
		since = with_number(lowering, ENGINE_OP_ADD_TIME, ENGINE_INT64, since, EPOCH_TO_2000);
	if (time.family != FAMILY_DATE)
		return in_seconds(lowering, since, type);
	return emit1(lowering, ENGINE_OP_CAST, type,
				 with_number(lowering, ENGINE_OP_DIVIDE, ENGINE_INT64, since, USECS_PER_SEC));
}

/* PostgreSQL adds a float's whole seconds to its fraction, which can round otherwise than one division. */
static int
float_seconds(Lowering *lowering, int microseconds)
{
	int whole = emit1(lowering, ENGINE_OP_CAST, ENGINE_FLOAT64,
					  with_number(lowering, ENGINE_OP_DIVIDE, ENGINE_INT64, microseconds, USECS_PER_SEC));
	int fraction = with_number(lowering, ENGINE_OP_MODULO, ENGINE_INT64, microseconds, USECS_PER_SEC);

	return emit2(lowering, ENGINE_OP_ADD, ENGINE_FLOAT64, whole,
				 in_seconds(lowering, fraction, ENGINE_FLOAT64));
}

static bool
is_within_day(const Unit *unit)
{
	return unit->stride > 0 && unit->stride < USECS_PER_DAY;
}

static int
lower_extract(Lowering *lowering, FuncExpr *call, EngineType type, int stage)
{
	const Unit *unit = find_unit(linitial(call->args), true);
	Time time = lower_time(lowering, lsecond(call->args), stage);
	int field;

	if (unit && unit->token == DTK_EPOCH)
		return lower_epoch(lowering, time, type);
	if (!unit || unit->field == NO_FIELD || time.family == (is_within_day(unit) ? FAMILY_DATE : FAMILY_TIME))
		return refuse(lowering, call);
	/* A time of day may be 24:00. */
	field = time.family == FAMILY_TIME && unit->token == DTK_HOUR
				? with_number(lowering, ENGINE_OP_DIVIDE, ENGINE_INT64, time.node, USECS_PER_HOUR)
				: with_number(lowering, ENGINE_OP_FIELD, ENGINE_INT64, to_local(lowering, time, NULL),
							  unit->field);
	if (unit->token != DTK_SECOND)
		return emit1(lowering, ENGINE_OP_CAST, type, field);
	return type == ENGINE_NUMERIC ? in_seconds(lowering, field, type) : float_seconds(lowering, field);
}

int
lower_time_function(Lowering *lowering, FuncExpr *call, const char *name, int stage)
{
	const DeviceType *result = device_type(call->funcresulttype);
	Oid first = getBaseType(exprType(linitial(call->args)));
	bool is_cast = strcmp(name, "date") == 0 || strcmp(name, "time") == 0 || strcmp(name, "timestamp") == 0 ||
				   strcmp(name, "timestamptz") == 0;

	if (strcmp(name, "date_bin") == 0)
		return lower_date_bin(lowering, call, stage);
	if (strcmp(name, "date_trunc") == 0)
		return lower_date_trunc(lowering, call, stage);
	if (strcmp(name, "extract") == 0 || strcmp(name, "date_part") == 0)
		return lower_extract(lowering, call, result->storage, stage);
	if (is_cast && list_length(call->args) == 1)
		return convert(lowering, lower_time(lowering, linitial(call->args), stage), result->family, NULL);
	if (strcmp(name, "timezone") == 0 && first == TEXTOID)
		return convert(lowering, lower_time(lowering, lsecond(call->args), stage), result->family,
					   linitial(call->args));
	return refuse(lowering, call);
}

/* Months, days and microseconds are added in turn. */
static int
add_interval(Lowering *lowering, Time time, const Interval *interval, int sign)
{
	if (time.family == FAMILY_DATE)
		time = (Time){to_local(lowering, time, NULL), FAMILY_TIMESTAMP};
	if (interval->month != 0)
		time.node = from_local(lowering,
							   with_number(lowering, ENGINE_OP_ADD_MONTHS, ENGINE_INT64,
										   to_local(lowering, time, NULL), (int64) sign * interval->month),
							   time.family, NULL);
	if (interval->day != 0)
		time.node =
			from_local(lowering,
					   with_number(lowering, ENGINE_OP_ADD_TIME, ENGINE_INT64, to_local(lowering, time, NULL),
								   USECS_PER_DAY * sign * interval->day),
					   time.family, NULL);
	return with_number(lowering, ENGINE_OP_ADD_TIME, ENGINE_INT64, time.node, sign * interval->time);
}

static bool
is_moderate(const Interval *interval)
{
	const int32 most_days = 1000000;

	return interval->day > -most_days && interval->day < most_days && interval->time > PG_INT64_MIN;
}

static int
lower_sum(Lowering *lowering, const void *expr, EngineOp op, Time time, Expr *right, int stage)
{
	const Const *span = as_constant(right, INTERVALOID);
	Oid type = getBaseType(exprType((Node *) right));
	int finite;

	if (span && is_moderate(DatumGetIntervalP(span->constvalue)))
		return add_interval(lowering, time, DatumGetIntervalP(span->constvalue),
							op == ENGINE_OP_ADD ? 1 : -1);
	if (time.family == FAMILY_DATE && type == INT4OID)
		return emit2(lowering, op == ENGINE_OP_ADD ? ENGINE_OP_ADD_DAYS : ENGINE_OP_SUBTRACT_DAYS,
					 ENGINE_INT32, time.node, lower_expr(lowering, right, stage));
	if (time.family != FAMILY_DATE || type != DATEOID)
		return refuse(lowering, expr);

	/* Adding no days leaves an infinite date undecided. */
	finite = with_number(lowering, ENGINE_OP_ADD_DAYS, ENGINE_INT32, time.node, 0);
	return emit2(
		lowering, op, ENGINE_INT32, finite,
		with_number(lowering, ENGINE_OP_ADD_DAYS, ENGINE_INT32, lower_expr(lowering, right, stage), 0));
}

/* For an operator whose operands are not of one family.  "op" is what its name stands for. */
int
lower_time_operator(Lowering *lowering, const void *expr, EngineOp op, Expr *left, Expr *right, int stage)
{
	Time first;
	Time second;
	TypeFamily common;
	int converted;

	if (!is_time(left) || device_type(exprType((Node *) left))->family == FAMILY_TIME)
		return refuse(lowering, expr);
	first = lower_time(lowering, left, stage);
	if (op == ENGINE_OP_ADD || op == ENGINE_OP_SUBTRACT)
		return lower_sum(lowering, expr, op, first, right, stage);
	if (!engine_op_is(op, ENGINE_COMPARISON) || !is_time(right))
		return refuse(lowering, expr);
	second = lower_time(lowering, right, stage);

	/* PostgreSQL makes a timestamp of a date, and a timestamptz of either. */
	common =
		first.family == FAMILY_DATE || second.family == FAMILY_TIMESTAMPTZ ? second.family : first.family;
	converted = convert(lowering, first, common, NULL);
	return emit2(lowering, op, ENGINE_BOOL, converted, convert(lowering, second, common, NULL));
}
