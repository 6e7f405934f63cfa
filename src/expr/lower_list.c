/*
 * lower_list.c
 *		Lowers IN lists, and other comparisons with an array's elements.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "expr/columns.h"
#include "expr/comparable.h"
#include "expr/emit.h"
#include "expr/functions.h"

/* A list becomes ORs up to the first length.  A plan has room for a set of the second. */
#define LONGEST_SHORT_LIST 12
#define LONGEST_SET 30000

bool
is_short_list(const Expr *array)
{
	int count = count_elements(array);

	return count > 0 && count <= LONGEST_SHORT_LIST;
}

static int
lower_short_list(Lowering *lowering, ScalarArrayOpExpr *in, int stage)
{
	const Const *list = lsecond(in->args);
	ArrayType *array = DatumGetArrayTypeP(list->constvalue);
	int16 length;
	bool by_value;
	char alignment;
	Datum *items;
	bool *nulls;
	int count;
	int result = NO_NODE;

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

/* <> ALL is the negation of = ANY. */
static int
lower_set(Lowering *lowering, ScalarArrayOpExpr *in, int stage)
{
	Expr *value = linitial(in->args);
	Expr *array = lsecond(in->args);
	Expr *element =
		(Expr *) makeNullConst(get_base_element_type(exprType((Node *) array)), -1, in->inputcollid);
	int found;

	if (count_elements(array) > LONGEST_SET || !as_device_value(element) ||
		as_comparable(element, in->opno) != element ||
		device_operator(in->opno, in->inputcollid, &value, &element) !=
			(in->useOr ? ENGINE_OP_EQUAL : ENGINE_OP_NOT_EQUAL))
		return refuse(lowering, in);
	found = lower_expr(lowering, value, stage);
	found = emit2(lowering, ENGINE_OP_IN_SET, ENGINE_BOOL, found,
				  lower_encoded(lowering, (Scalar){array, .stage = stage, .form = SCALAR_SET}));
	return in->useOr ? found : emit1(lowering, ENGINE_OP_NOT, ENGINE_BOOL, found);
}

int
lower_in_list(Lowering *lowering, ScalarArrayOpExpr *in, int stage)
{
	return (is_short_list(lsecond(in->args)) ? lower_short_list : lower_set)(lowering, in, stage);
}
