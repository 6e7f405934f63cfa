/*
 * pg_trgm.c
 *		The columns and the thresholds with which a device computes pg_trgm's functions.
 *
 * A string reaches a device as gpuext_trigrams() of it, which is cached like any other expression.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/catcache.h"
#include "utils/syscache.h"

#include "engine_trigrams.h"
#include "expr/emit.h"
#include "expr/pg_trgm.h"

/* InvalidOid until the extension is updated, or if the user may not call it. */
static Oid
find_function(const char *name)
{
	CatCList *named = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
	Oid found = InvalidOid;

	for (int i = 0; i < named->n_members && !OidIsValid(found); i++)
	{
		Oid function = ((Form_pg_proc) GETSTRUCT(&named->members[i]->tuple))->oid;

		if (strcmp(symbol_in_library(function, "gpuext"), name) == 0 &&
			pg_proc_aclcheck(function, GetUserId(), ACL_EXECUTE) == ACLCHECK_OK)
			found = function;
	}
	ReleaseSysCacheList(named);
	return found;
}

/* NULL if there is no function for it. */
Expr *
trigrams_of(Expr *string, bool with_sequence)
{
	Oid function = find_function(with_sequence ? WORD_TRIGRAMS : TRIGRAMS);

	return OidIsValid(function) ? (Expr *) makeFuncExpr(function, BYTEAOID, list_make1(string), InvalidOid,
														exprCollation((Node *) string), COERCE_EXPLICIT_CALL)
								: NULL;
}

/* The size of a column's values, if its strings have this length.  It is that unless they become trigrams. */
double
trigram_bytes(const Expr *column, double length)
{
	const char *symbol =
		IsA(column, FuncExpr) ? symbol_in_library(((FuncExpr *) column)->funcid, "gpuext") : "";
	int arrays = strcmp(symbol, TRIGRAMS) == 0 ? 1 : strcmp(symbol, WORD_TRIGRAMS) == 0 ? 2 : 0;

	return arrays == 0 ? length : sizeof(uint32) * (ENGINE_TRIGRAM_HEADER_WORDS + arrays * (length + 1));
}

/*
 * The setting that one of pg_trgm's tests reads now.  Its text would have too few digits.  There is only a
 * placeholder until the function's library is loaded.
 */
double
trigram_threshold(const DistanceForm *form, Oid function)
{
	static const double *variables[ENGINE_OP_COUNT];

	if (!variables[form->op])
	{
		const char *name = form->op == ENGINE_OP_SIMILARITY ? "pg_trgm.similarity_threshold"
						   : form->op == ENGINE_OP_WORD_SIMILARITY
							   ? "pg_trgm.word_similarity_threshold"
							   : "pg_trgm.strict_word_similarity_threshold";
		const struct config_generic *setting;

		fmgr_info(function, &(FmgrInfo){0});
		setting = find_setting(name);
		if (!setting || setting->vartype != PGC_REAL)
			elog(ERROR, "pg_trgm has not defined %s", name);
		variables[form->op] = ((const struct config_real *) setting)->variable;
	}
	return *variables[form->op];
}

/* A test and a distance of the same strings share their score. */
static int
emit_score(Lowering *lowering, EngineOp op, int first, int second)
{
	const EngineProgram *code = &lowering->program->code;

	for (int i = 0; i < code->nnodes; i++)
		if (code->nodes[i].op == op && code->nodes[i].args[0] == first && code->nodes[i].args[1] == second)
			return i;
	return emit2(lowering, op, ENGINE_FLOAT32, first, second);
}

static int
lower_threshold(Lowering *lowering, const DistanceForm *form, Oid function)
{
	Scalar threshold = {.stage = -1, .form = SCALAR_THRESHOLD, .test = form, .function = function};

	return emit1(lowering, ENGINE_OP_SCALAR, ENGINE_FLOAT64,
				 program_add_scalar(lowering->program, threshold));
}

int
lower_score(Lowering *lowering, Expr *expr, const DistanceForm *form, const Call *call, int stage)
{
	Expr *first = trigrams_of(list_nth(call->args, form->is_commuted), false);
	Expr *second = trigrams_of(list_nth(call->args, !form->is_commuted), form->op != ENGINE_OP_SIMILARITY);
	Const *one = makeConst(FLOAT4OID, -1, InvalidOid, sizeof(float4), Float4GetDatum(1), false, true);
	int score;

	if (!first || !second)
		return refuse(lowering, expr);
	score = lower_expr(lowering, first, stage);
	score = emit_score(lowering, form->op, score, lower_expr(lowering, second, stage));
	switch (form->score)
	{
		case SCORE_TESTED:
			return emit2(lowering, ENGINE_OP_GREATER_EQUAL, ENGINE_BOOL, score,
						 lower_threshold(lowering, form, call->function));
		case SCORE_AS_DISTANCE:
			return emit2(lowering, ENGINE_OP_SUBTRACT, ENGINE_FLOAT32,
						 lower_expr(lowering, (Expr *) one, stage), score);
		case SCORE_NONE:
		case SCORE_ITSELF:
			break;
	}
	return score;
}
