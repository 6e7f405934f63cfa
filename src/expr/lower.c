/*
 * lower.c
 *		Turns one expression into nodes of a program.
 *
 * The leaves are scalars and columns, both computed by PostgreSQL.  A column is a
 * table's own, a harmless text expression such as lower(name), or the smallest part that a device
 * cannot compute and the cache can hold.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "expr/cacheable.h"
#include "expr/columns.h"
#include "expr/comparable.h"
#include "expr/desugar.h"
#include "expr/emit.h"
#include "expr/functions.h"

static const struct
{
	const char *name;
	EngineOp op;
} operators[] = {
	{"=", ENGINE_OP_EQUAL},		  {"<>", ENGINE_OP_NOT_EQUAL}, {"<", ENGINE_OP_LESS},
	{"<=", ENGINE_OP_LESS_EQUAL}, {">", ENGINE_OP_GREATER},	   {">=", ENGINE_OP_GREATER_EQUAL},
	{"+", ENGINE_OP_ADD},		  {"-", ENGINE_OP_SUBTRACT},   {"*", ENGINE_OP_MULTIPLY},
	{"/", ENGINE_OP_DIVIDE},	  {"%", ENGINE_OP_MODULO},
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
	return add_scalar(lowering, (Scalar){expr, device_type(exprType((Node *) expr)), stage}, type);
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
		if (nodes[i].op == ENGINE_OP_SCALAR && program->scalars[nodes[i].args[0]].form == SCALAR_ZONE &&
			equal(program->scalars[nodes[i].args[0]].expr, name))
			return i;
	return add_scalar(lowering, (Scalar){name, NULL, -1, SCALAR_ZONE}, ENGINE_BYTES);
}

/* For a scalar that reaches a device in a form of its own.  Its stage is that of the expression around it. */
int
lower_encoded(Lowering *lowering, Scalar scalar)
{
	bool harmless = is_harmless(scalar.expr, NULL);

	if (!is_scalar(scalar.expr) || (!harmless && scalar.stage == STAGE_CONDITIONAL))
		return refuse(lowering, scalar.expr);
	scalar.stage = harmless ? -1 : scalar.stage;
	return add_scalar(lowering, scalar, ENGINE_BYTES);
}

/* Takes a value's node, and gives one that has its order.  That is another only for an enum. */
int
lower_rank(Lowering *lowering, const Expr *value, int node)
{
	Oid type = getBaseType(exprType((Node *) strip_relabel(value)));

	if (node == NO_NODE || device_type(exprType((Node *) value))->family != FAMILY_ENUM)
		return node;
	return emit2(
		lowering, ENGINE_OP_RANK, ENGINE_INT32, node,
		add_scalar(lowering, (Scalar){.stage = -1, .form = SCALAR_LABELS, .enum_type = type}, ENGINE_BYTES));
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

/* Searches and fuzzy joins bound their distances with narrow numerics alone. */
bool
may_be_wide(const Lowering *lowering, const void *expr)
{
	return lowering->program->takes_wide && find_distances(unconstify(void *, expr), false) == NIL;
}

static int
lower_function(Lowering *lowering, FuncExpr *call, EngineType type, int stage)
{
	EngineOp op = function_operation(call->funcid);
	const DeviceType *last = call->args != NIL ? device_type(exprType(llast(call->args))) : NULL;
	int args[ENGINE_MAX_ARGS];

	if (!last || call->funcid >= FirstGenbkiObjectId)
		return refuse(lowering, call);
	if (op == ENGINE_OP_SQRT && type == ENGINE_NUMERIC && !may_be_wide(lowering, call))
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
	bool is_equality = op == ENGINE_OP_EQUAL || op == ENGINE_OP_NOT_EQUAL;

	if (!left || !right || left->family != right->family)
		return false;
	if (engine_op_is(op, ENGINE_ARITHMETIC))
		return left->family == FAMILY_INTEGER || left->family == FAMILY_FLOAT ||
			   left->family == FAMILY_NUMERIC;
	if (left->family != FAMILY_TEXT)
		return is_equality || left->family != FAMILY_ENUM;
	if (!OidIsValid(collation))
		return false;
	return is_equality ? get_collation_isdeterministic(collation) : lc_collate_is_c(collation);
}

/* What one of PostgreSQL's operators would be, whatever its types; or ENGINE_OP_COUNT. */
static EngineOp
operation_of(Oid opno)
{
	const char *name = opno < FirstGenbkiObjectId || is_citext_comparison(opno) ? get_opname(opno) : "";

	for (size_t i = 0; i < lengthof(operators); i++)
		if (strcmp(name, operators[i].name) == 0)
			return operators[i].op;
	return ENGINE_OP_COUNT;
}

/* The device's operation for an operator, or ENGINE_OP_COUNT.  Operands become those that it compares. */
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
	else if (engine_op_is(op, ENGINE_COMPARISON) && (left_type == INTERVALOID || opno >= FirstGenbkiObjectId))
	{
		*left = as_comparable(*left, opno);
		*right = as_comparable(*right, opno);
		left_type = right_type = exprType((Node *) *left);
	}
	return op != ENGINE_OP_COUNT &&
				   agrees_with_postgres(op, device_type(left_type), device_type(right_type), collation)
			   ? op
			   : ENGINE_OP_COUNT;
}

/*
 * One side of a comparison.  A numeric scalar, such as an average, may be wide.
 * A narrow value is above it just if it is above the next lower narrow one.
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

static bool
orders_enums(Oid opno)
{
	Oid function = get_opcode(opno);

	return opno < FirstGenbkiObjectId &&
		   (function == F_ENUM_LT || function == F_ENUM_LE || function == F_ENUM_GT || function == F_ENUM_GE);
}

int
lower_operator(Lowering *lowering, const void *expr, Oid opno, Oid collation, Expr *left, Expr *right,
			   int stage)
{
	EngineOp op = device_operator(opno, collation, &left, &right);
	Rounding rounding;
	Pattern pattern;
	int first;

	if (op == ENGINE_OP_COUNT &&
		as_pattern(&(Call){get_opcode(opno), collation, list_make2(left, right)}, &pattern))
	{
		first = lower_pattern(lowering, &pattern, stage);
		return first == NO_NODE ? refuse(lowering, expr) : first;
	}
	if (op == ENGINE_OP_COUNT && orders_enums(opno))
	{
		first = lower_rank(lowering, left, lower_expr(lowering, left, stage));
		return emit2(lowering, operation_of(opno), ENGINE_BOOL, first,
					 lower_rank(lowering, right, lower_expr(lowering, right, stage)));
	}
	if (op == ENGINE_OP_COUNT)
		return lower_time_operator(lowering, expr, operation_of(opno), left, right, stage);
	if (lowering->is_condition && compares_ratio(op, left, right))
	{
		ProgramMark before = program_mark(lowering->program);

		first = lower_ratio(lowering, op, left, right, stage);
		if (first != NO_NODE || !may_be_wide(lowering, expr))
			return first;
		program_rewind(lowering->program, before);
		lowering->offender = NULL;
	}
	if (op == ENGINE_OP_DIVIDE && exprType(expr) == NUMERICOID && !may_be_wide(lowering, expr))
		return refuse(lowering, expr);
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
		return form->score == SCORE_NONE ? lower_distance(lowering, form, call.args, stage)
										 : lower_score(lowering, expr, form, &call, stage);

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

			if (type == ENGINE_TEXT || device_type(extreme->minmaxtype)->family == FAMILY_ENUM)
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

/* Most quotients, roots and powers are wide. */
bool
is_likely_narrow(const Expr *numeric)
{
	const FuncExpr *call = (const FuncExpr *) numeric;

	return IsA(numeric, CoerceViaIO) || IsA(numeric, CoalesceExpr) || IsA(numeric, SubscriptingRef) ||
		   IsA(numeric, FieldSelect) ||
		   (IsA(call, FuncExpr) &&
			(call->funcformat != COERCE_EXPLICIT_CALL || call->funcid >= FirstGenbkiObjectId ||
			 call->funcid == F_ROUND_NUMERIC || call->funcid == F_ROUND_NUMERIC_INT4 ||
			 call->funcid == F_TRUNC_NUMERIC || call->funcid == F_TRUNC_NUMERIC_INT4 ||
			 call->funcid == F_FLOOR_NUMERIC || call->funcid == F_CEIL_NUMERIC));
}

/* A fuzzy scan could not follow a setting that changes between its rows. */
static bool
can_precompute(const Program *program, const Expr *expr, const DeviceType *type)
{
	int traits = column_traits(expr);

	return traits != 0 && !(traits & COLUMN_IS_REFUSED) && only_varno(expr) > 0 &&
		   (type->family != FAMILY_NUMERIC || program->takes_wide || is_likely_narrow(expr)) &&
		   (program->joined
				? can_be_column(program, expr) && bms_is_member(only_varno(expr) - 1, program->tables)
				: !reads_settings(expr));
}

static int
lower_on_device(Lowering *lowering, Expr *expr, const DeviceType *type, int stage)
{
	Program *program = lowering->program;
	Expr *offender = NULL;
	bool harmless = is_harmless(expr, &offender);
	bool is_string =
		type->family == FAMILY_TEXT || (IsA(expr, FuncExpr) && makes_trigrams(((FuncExpr *) expr)->funcid));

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
	if (harmless && (IsA(expr, Var) || is_string) && can_be_column(program, expr))
		return emit1(lowering, ENGINE_OP_COLUMN, type->storage, program_add_column(program, expr));
	if (is_string && !IsA(expr, CaseExpr) && !IsA(expr, CoalesceExpr) && !IsA(expr, NullIfExpr))
		return refuse(lowering, offender ? offender : expr);
	return lower_operation(lowering, expr, type->storage, stage);
}

/* True for a CASE of one column, such as one that casts a string only if it has digits. */
static bool
is_guard(Expr *expr)
{
	return IsA(expr, CaseExpr) &&
		   list_length(list_concat_unique(NIL, pull_var_clause((Node *) expr, 0))) == 1;
}

/* True if a column would serve better than the nodes that have been added for an expression. */
static bool
prefers_column(const Program *program, Expr *expr, const DeviceType *type, ProgramMark before)
{
	if (is_guard(expr) && traits_from(program, before.ncolumns) != 0)
		return true;
	return has_wide_nodes(program, before.nnodes) &&
		   (type->family != FAMILY_NUMERIC || is_likely_narrow(expr));
}

static int
lower_new(Lowering *lowering, Expr *expr, int stage)
{
	const DeviceType *type = device_type(exprType((Node *) expr));
	Program *program = lowering->program;
	ProgramMark before = program_mark(program);
	int node = type ? lower_on_device(lowering, expr, type, stage) : refuse(lowering, expr);

	if (!type || !lowering->may_precompute || program->limit_met ||
		(node != NO_NODE && !prefers_column(program, expr, type, before)) ||
		!can_precompute(program, expr, type))
		return node;
	program_rewind(program, before);
	lowering->offender = NULL;
	return emit1(lowering, ENGINE_OP_COLUMN, type->storage, program_add_column(program, expr));
}

#define HASHED_PARTS 12

typedef struct ExprHash
{
	uint32 value;
	int parts_left;
} ExprHash;

/* Takes in the first parts of an expression.  They tell most of a long CASE's arms apart. */
static bool
hash_walker(Node *node, ExprHash *hash)
{
	const Const *known = (const Const *) node;

	if (node == NULL)
		return false;
	hash->value = hash_combine(hash->value,
							   IsA(node, Const) && !known->constisnull
								   ? datum_image_hash(known->constvalue, known->constbyval, known->constlen)
							   : IsA(node, Var) ? ((const Var *) node)->varattno
												: nodeTag(node));
	return --hash->parts_left == 0 || expression_tree_walker(node, hash_walker, hash);
}

int
lower_expr(Lowering *lowering, Expr *expr, int stage)
{
	Program *program = lowering->program;
	ExprHash hash = {.parts_left = HASHED_PARTS};
	int node;

	check_stack_depth();
	expr = strip_relabel(expr);
	(void) hash_walker((Node *) expr, &hash);
	for (node = 0; node < program->code.nnodes; node++)
		if (program->node_hashes[node] == hash.value && equal(program->nodes[node], expr))
			return node;

	node = lower_new(lowering, expr, stage);
	if (node != NO_NODE && !program->nodes[node])
	{
		program->nodes[node] = expr;
		program->node_hashes[node] = hash.value;
	}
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
