/*
 * lower.c
 *		Turns one expression into nodes of a program.
 *
 * The leaves are scalars and columns, both computed by PostgreSQL.  A column is a
 * table's own or a harmless text expression such as lower(name).
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"

#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "expr/columns.h"
#include "expr/desugar.h"
#include "expr/emit.h"
#include "expr/functions.h"

/* An IN list becomes ORs up to this length. */
#define MAX_LIST_ITEMS 12

static const struct
{
	const char *name;
	EngineOp op;
} operators[] = {
	{"=", ENGINE_OP_EQUAL},		  {"<>", ENGINE_OP_NOT_EQUAL}, {"<", ENGINE_OP_LESS},
	{"<=", ENGINE_OP_LESS_EQUAL}, {">", ENGINE_OP_GREATER},	   {">=", ENGINE_OP_GREATER_EQUAL},
	{"+", ENGINE_OP_ADD},		  {"-", ENGINE_OP_SUBTRACT},   {"*", ENGINE_OP_MULTIPLY},
	{"/", ENGINE_OP_DIVIDE},	  {"%", ENGINE_OP_MODULO},	   {"~~", ENGINE_OP_LIKE},
};

static int
later_stage(const void *parent, int stage)
{
	return evaluates_all_arguments(parent) ? stage : STAGE_CONDITIONAL;
}

/* Chains a binary operation over arguments, of which PostgreSQL is sure to evaluate the first. */
static int
lower_chain(Lowering *lowering, const void *parent, List *args, EngineOp op, EngineType type, int stage)
{
	int result = lower_expr(lowering, linitial(args), stage);

	for (int i = 1; i < list_length(args) && result != NO_NODE; i++)
		result = emit2(lowering, op, type, result,
					   lower_expr(lowering, list_nth(args, i), later_stage(parent, stage)));
	return result;
}

static bool
row_dependency_walker(Node *node, void *context)
{
	if (node == NULL)
		return false;

	/* Its own CaseTestExpr stands for an element. */
	if (IsA(node, ArrayCoerceExpr))
		return row_dependency_walker((Node *) ((ArrayCoerceExpr *) node)->arg, context);
	if (IsA(node, Var) || IsA(node, PlaceHolderVar) || IsA(node, CaseTestExpr) || IsA(node, SubPlan) ||
		IsA(node, AlternativeSubPlan) || IsA(node, Aggref) || IsA(node, WindowFunc) ||
		IsA(node, GroupingFunc))
		return true;
	return expression_tree_walker(node, row_dependency_walker, context);
}

bool
is_scalar(Expr *expr)
{
	return !row_dependency_walker((Node *) expr, NULL) && !contain_volatile_functions((Node *) expr) &&
		   !expression_returns_set((Node *) expr);
}

/* Might a device save PostgreSQL some work by computing this for the result?  It makes no strings. */
bool
is_computable(const Node *node)
{
	const DeviceType *type;

	switch (nodeTag(node))
	{
		case T_FuncExpr:
		case T_OpExpr:
		case T_BoolExpr:
		case T_CaseExpr:
		case T_CoalesceExpr:
		case T_MinMaxExpr:
		case T_NullIfExpr:
			type = device_type(exprType(node));
			return type && !engine_is_string(type->storage) && contain_var_clause((Node *) node);
		default:
			return false;
	}
}

static int
add_scalar(Lowering *lowering, Scalar scalar, EngineType type)
{
	return emit1(lowering, ENGINE_OP_SCALAR, type, program_add_scalar(lowering->program, scalar));
}

static int
lower_scalar(Lowering *lowering, Expr *expr, EngineType type, int stage)
{
	return add_scalar(lowering, (Scalar){expr, device_type(exprType((Node *) expr)), stage, false}, type);
}

/* The name must be the same for all rows.  NULL stands for the session's zone. */
int
lower_zone(Lowering *lowering, Expr *name)
{
	Program *program = lowering->program;
	const EngineNode *nodes = program->code.nodes;

	if (name && !(is_scalar(name) && is_harmless(name, NULL)))
		return refuse(lowering, name);
	for (int i = 0; i < program->code.nnodes; i++)
		if (nodes[i].op == ENGINE_OP_SCALAR && program->scalars[nodes[i].args[0]].is_zone &&
			equal(program->scalars[nodes[i].args[0]].expr, name))
			return i;
	return add_scalar(lowering, (Scalar){name, NULL, -1, true}, ENGINE_BYTES);
}

static int
lower_distance(Lowering *lowering, const DistanceForm *form, List *given, int stage)
{
	int args[ENGINE_MAX_ARGS];
	ListCell *cell;

	for (int i = 0; i < ENGINE_MAX_ARGS; i++)
		args[i] = ENGINE_NONE;
	foreach(cell, given)
	{
		int position = foreach_current_index(cell);
		bool is_bound = form->has_bound && position == list_length(given) - 1;

		args[is_bound ? ENGINE_ARG_BOUND : position] = lower_expr(lowering, lfirst(cell), stage);
	}
	return emit(lowering, form->op, device_type(form->result)->storage, ENGINE_MAX_ARGS, args);
}

int
lower_number(Lowering *lowering, int64 number)
{
	return lower_expr(
		lowering,
		(Expr *) makeConst(INT8OID, -1, InvalidOid, sizeof(int64), Int64GetDatum(number), false, true), 0);
}

static int
lower_function(Lowering *lowering, FuncExpr *call, EngineType type, int stage)
{
	EngineOp op = function_operation(call->funcid);
	const DeviceType *last = call->args != NIL ? device_type(exprType(llast(call->args))) : NULL;
	int args[ENGINE_MAX_ARGS];

	if (!last || call->funcid >= FirstGenbkiObjectId)
		return refuse(lowering, call);
	if (op == ENGINE_OP_COUNT)
		return is_time_family(last->family) || call->funcid == F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT
				   ? lower_time_function(lowering, call, get_func_name(call->funcid), stage)
				   : lower_math_function(lowering, call, stage);

	Assert(list_length(call->args) <= ENGINE_MAX_ARGS);
	for (int i = 0; i < list_length(call->args); i++)
		args[i] = lower_expr(lowering, list_nth(call->args, i), stage);
	return emit(lowering, op, type, list_length(call->args), args);
}

/* Does the device's operation mean the same as PostgreSQL's operator on these types? */
static bool
agrees_with_postgres(EngineOp op, const DeviceType *left, const DeviceType *right, Oid collation)
{
	if (!left || !right || left->family != right->family)
		return false;
	if (engine_op_is(op, ENGINE_ARITHMETIC))
		return left->family == FAMILY_INTEGER || left->family == FAMILY_FLOAT ||
			   (left->family == FAMILY_NUMERIC && op != ENGINE_OP_DIVIDE);
	if (left->family != FAMILY_TEXT)
		return op != ENGINE_OP_LIKE;
	if (!OidIsValid(collation))
		return false;
	return op == ENGINE_OP_EQUAL || op == ENGINE_OP_NOT_EQUAL || op == ENGINE_OP_LIKE
			   ? get_collation_isdeterministic(collation)
			   : lc_collate_is_c(collation);
}

/* What one of PostgreSQL's operators would be, whatever its types; or ENGINE_OP_COUNT. */
static EngineOp
operation_of(Oid opno)
{
	const char *name = opno < FirstGenbkiObjectId ? get_opname(opno) : "";

	for (size_t i = 0; i < lengthof(operators); i++)
		if (strcmp(name, operators[i].name) == 0)
			return operators[i].op;
	return ENGINE_OP_COUNT;
}

/* The device's operation for an operator, or ENGINE_OP_COUNT.  Operands of char(n) lose their padding. */
EngineOp
device_operator(Oid opno, Oid collation, Expr **left, Expr **right)
{
	EngineOp op = operation_of(opno);
	Oid left_type;
	Oid right_type;

	op_input_types(opno, &left_type, &right_type);
	if (left_type == BPCHAROID && right_type == BPCHAROID)
	{
		*left = without_padding(*left);
		*right = without_padding(*right);
		left_type = right_type = TEXTOID;
	}
	return op != ENGINE_OP_COUNT &&
				   agrees_with_postgres(op, device_type(left_type), device_type(right_type), collation)
			   ? op
			   : ENGINE_OP_COUNT;
}

/*
 * One side of a comparison.  A numeric scalar, such as an average, may have more digits than a device's
 * values.  Any of those is above it just if it is above the next lower one of them.
 */
static int
lower_compared(Lowering *lowering, Expr *side, Rounding rounding, int stage)
{
	Program *program = lowering->program;
	const Const *known = (const Const *) side;
	bool harmless;

	if (rounding == ROUND_NEVER || exprType((Node *) side) != NUMERICOID || !is_scalar(side) ||
		bms_overlap(executor_params(side), program->stored_params) ||
		(IsA(side, Const) && (known->constisnull || numeric_word(known->constvalue, &(int64){0}))))
		return lower_expr(lowering, side, stage);
	harmless = is_harmless(side, NULL);
	if (!harmless && stage == STAGE_CONDITIONAL)
		return lower_expr(lowering, side, stage);
	return add_scalar(lowering,
					  (Scalar){side, device_type(NUMERICOID), harmless ? -1 : stage, .rounding = rounding},
					  ENGINE_NUMERIC);
}

/* For a scalar on the right of the operator. */
static Rounding
rounding_for(EngineOp op)
{
	return op == ENGINE_OP_GREATER || op == ENGINE_OP_LESS_EQUAL   ? ROUND_DOWN
		   : op == ENGINE_OP_LESS || op == ENGINE_OP_GREATER_EQUAL ? ROUND_UP
																   : ROUND_NEVER;
}

static int
lower_operator(Lowering *lowering, const void *expr, Oid opno, Oid collation, Expr *left, Expr *right,
			   int stage)
{
	EngineOp op = device_operator(opno, collation, &left, &right);
	Rounding rounding;
	int first;

	if (op == ENGINE_OP_COUNT)
		return lower_time_operator(lowering, expr, operation_of(opno), left, right, stage);
	if (lowering->is_condition && compares_ratio(op, left, right))
		return lower_ratio(lowering, op, left, right, stage);
	rounding = exprType((Node *) left) != NUMERICOID || is_scalar(left) == is_scalar(right)
				   ? ROUND_NEVER
				   : rounding_for(op);
	first = lower_compared(lowering, left,
						   rounding == ROUND_NEVER ? rounding
						   : rounding == ROUND_UP  ? ROUND_DOWN
												   : ROUND_UP,
						   stage);
	return emit2(lowering, op, device_type(exprType(expr))->storage, first,
				 lower_compared(lowering, right, rounding, stage));
}

static int
lower_in_list(Lowering *lowering, ScalarArrayOpExpr *in, int stage)
{
	const Const *list = lsecond(in->args);
	ArrayType *array;
	int16 length;
	bool by_value;
	char alignment;
	Datum *items;
	bool *nulls;
	int count;
	int result = NO_NODE;

	if (!IsA(list, Const) || list->constisnull)
		return refuse(lowering, in);
	array = DatumGetArrayTypeP(list->constvalue);
	count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	if (count == 0 || count > MAX_LIST_ITEMS)
		return refuse(lowering, in);
	get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &alignment);
	deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, alignment, &items, &nulls, &count);

	for (int i = 0; i < count && (i == 0 || result != NO_NODE); i++)
	{
		Expr *item = (Expr *) makeConst(ARR_ELEMTYPE(array), -1, list->constcollid, length, items[i],
										nulls[i], by_value);
		int test = lower_operator(lowering, in, in->opno, in->inputcollid, linitial(in->args), item, stage);

		result = i == 0
					 ? test
					 : emit2(lowering, in->useOr ? ENGINE_OP_OR : ENGINE_OP_AND, ENGINE_BOOL, result, test);
	}
	return result;
}

static int
lower_case(Lowering *lowering, CaseExpr *expr, EngineType type, int index, int stage)
{
	CaseWhen *when;
	int args[3];

	check_stack_depth();
	if (index == list_length(expr->args))
		return lower_expr(lowering, expr->defresult, stage);
	when = list_nth(expr->args, index);
	args[0] = lower_expr(lowering, when->expr, stage);
	args[1] = lower_expr(lowering, when->result, STAGE_CONDITIONAL);
	if (args[0] == NO_NODE || args[1] == NO_NODE)
		return NO_NODE;
	args[2] = lower_case(lowering, expr, type, index + 1, STAGE_CONDITIONAL);
	return emit(lowering, ENGINE_OP_IF, type, 3, args);
}

static int
lower_bool(Lowering *lowering, BoolExpr *expr, int stage)
{
	if (expr->boolop == NOT_EXPR)
		return emit1(lowering, ENGINE_OP_NOT, ENGINE_BOOL, lower_expr(lowering, linitial(expr->args), stage));
	return lower_chain(lowering, expr, expr->args, expr->boolop == AND_EXPR ? ENGINE_OP_AND : ENGINE_OP_OR,
					   ENGINE_BOOL, stage);
}

static int
lower_null_test(Lowering *lowering, NullTest *test, int stage)
{
	int is_null = emit1(lowering, ENGINE_OP_IS_NULL, ENGINE_BOOL, lower_expr(lowering, test->arg, stage));

	return test->nulltesttype == IS_NULL ? is_null : emit1(lowering, ENGINE_OP_NOT, ENGINE_BOOL, is_null);
}

static int
lower_operation(Lowering *lowering, Expr *expr, EngineType type, int stage)
{
	const DistanceForm *form = distance_form(expr);
	Expr *plainer = desugar(expr);
	Call call;

	if (plainer)
		return lower_operation(lowering, plainer, type, stage);
	if (form && as_call(expr, &call))
		return lower_distance(lowering, form, call.args, stage);

	switch (nodeTag(expr))
	{
		case T_FuncExpr:
			return lower_function(lowering, (FuncExpr *) expr, type, stage);
		case T_OpExpr:
		{
			OpExpr *op = (OpExpr *) expr;

			if (list_length(op->args) != 2)
				return operation_of(op->opno) == ENGINE_OP_SUBTRACT
						   ? emit1(lowering, ENGINE_OP_NEGATE, type,
								   lower_expr(lowering, linitial(op->args), stage))
						   : refuse(lowering, expr);
			return lower_operator(lowering, op, op->opno, op->inputcollid, linitial(op->args),
								  lsecond(op->args), stage);
		}
		case T_ScalarArrayOpExpr:
			return lower_in_list(lowering, (ScalarArrayOpExpr *) expr, stage);
		case T_BoolExpr:
			return lower_bool(lowering, (BoolExpr *) expr, stage);
		case T_NullTest:
			return lower_null_test(lowering, (NullTest *) expr, stage);
		case T_CoalesceExpr:
			return lower_chain(lowering, expr, ((CoalesceExpr *) expr)->args, ENGINE_OP_COALESCE, type,
							   stage);
		case T_MinMaxExpr:
		{
			MinMaxExpr *extreme = (MinMaxExpr *) expr;

			if (type == ENGINE_TEXT)
				break;
			return lower_chain(lowering, expr, extreme->args,
							   extreme->op == IS_GREATEST ? ENGINE_OP_GREATEST : ENGINE_OP_LEAST, type,
							   stage);
		}
		case T_CaseExpr:

			return lower_case(lowering, (CaseExpr *) expr, type, 0, stage);
		default:
			break;
	}
	return refuse(lowering, expr);
}

static bool
can_be_column(const Program *program, const Expr *expr)
{
	return !program->joined ||
		   (is_input_column(expr, program->nullable) &&
			(is_plain_column(expr) || !bms_is_member(only_varno(expr) - 1, program->made)));
}

static int
lower_new(Lowering *lowering, Expr *expr, int stage)
{
	const DeviceType *type = device_type(exprType((Node *) expr));
	Program *program = lowering->program;
	Expr *offender = NULL;
	bool harmless;

	if (!type)
		return refuse(lowering, expr);
	harmless = is_harmless(expr, &offender);
	if (is_clock(expr))
		return lower_scalar(lowering, expr, type->storage, -1);
	if (program->stored_params && !IsA(expr, Param) && is_scalar(expr) &&
		bms_overlap(executor_params(expr), program->stored_params))
	{
		/* The backend would have to run the initplan itself to compute this. */
		ProgramMark before = program_mark(program);
		int node = lower_operation(&(Lowering){.program = program}, expr, type->storage, stage);

		if (node != NO_NODE)
			return node;
		program_rewind(program, before);
	}
	if (is_scalar(expr) && (harmless || stage != STAGE_CONDITIONAL))
		return lower_scalar(lowering, expr, type->storage, harmless ? -1 : stage);
	if (harmless && (IsA(expr, Var) || type->family == FAMILY_TEXT) && can_be_column(program, expr))
		return emit1(lowering, ENGINE_OP_COLUMN, type->storage, program_add_column(program, expr));
	if (type->family == FAMILY_TEXT && !IsA(expr, CaseExpr) && !IsA(expr, CoalesceExpr) &&
		!IsA(expr, NullIfExpr))
		return refuse(lowering, offender ? offender : expr);
	return lower_operation(lowering, expr, type->storage, stage);
}

int
lower_expr(Lowering *lowering, Expr *expr, int stage)
{
	Program *program = lowering->program;
	int node;

	check_stack_depth();
	expr = strip_relabel(expr);
	for (node = 0; node < program->code.nnodes; node++)
		if (equal(program->nodes[node], expr))
			return node;

	node = lower_new(lowering, expr, stage);
	if (node != NO_NODE && !program->nodes[node])
		program->nodes[node] = expr;
	return node;
}

/* Makes any expression a column, for PostgreSQL to compute. */
int
lower_column(Lowering *lowering, Expr *expr, int stage)
{
	int column = program_add_column(lowering->program, expr);
	const EngineProgram *code = &lowering->program->code;

	for (int node = 0; node < code->nnodes; node++)
		if (code->nodes[node].op == ENGINE_OP_COLUMN && code->nodes[node].args[0] == column)
			return node;
	return emit1(lowering, ENGINE_OP_COLUMN, device_type(exprType((Node *) expr))->storage, column);
}

int
lower_filter(Lowering *lowering, Expr *qual, int stage)
{
	return emit1(lowering, ENGINE_OP_FILTER, ENGINE_BOOL, lower_expr(lowering, qual, stage));
}
