/*
 * lower_pattern.c
 *		Recognises and lowers LIKE, ILIKE and regular expressions.  SIMILAR TO is one of those.
 */
#include "postgres.h"

#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "expr/automaton.h"
#include "expr/comparable.h"
#include "expr/emit.h"

static const struct
{
	Oid function;
	Oid negation;
	bool is_regular;
	bool ignores_case;
} forms[] = {{F_TEXTLIKE, F_TEXTNLIKE, false, false},
			 {F_TEXTICLIKE, F_TEXTICNLIKE, false, true},
			 {F_TEXTREGEXEQ, F_TEXTREGEXNE, true, false},
			 {F_TEXTICREGEXEQ, F_TEXTICREGEXNE, true, true}};

bool
as_pattern(const Call *call, Pattern *pattern)
{
	Oid function = OidIsValid(call->collation) && list_length(call->args) == 2
					   ? builtin_function(call->function)
					   : InvalidOid;

	for (size_t i = 0; i < lengthof(forms); i++)
	{
		if (function != forms[i].function && function != forms[i].negation)
			continue;
		*pattern = (Pattern){linitial(call->args), lsecond(call->args),	  call->collation,
							 forms[i].is_regular,  forms[i].ignores_case, function == forms[i].negation};
		return get_collation_isdeterministic(call->collation);
	}
	return false;
}

static const text *
known_text(const Pattern *pattern)
{
	const Const *known = (const Const *) strip_relabel(pattern->pattern);

	return IsA(known, Const) && !known->constisnull ? DatumGetTextPP(known->constvalue) : NULL;
}

/* True if most strings are refused at their first characters.  ILIKE lowers all of them first. */
bool
is_anchored(const Pattern *pattern)
{
	const text *known = known_text(pattern);

	return known && !pattern->ignores_case && VARSIZE_ANY_EXHDR(known) > 0 &&
		   (pattern->is_regular ? *VARDATA_ANY(known) == '^' : *VARDATA_ANY(known) != '%');
}

/* LIKE refuses only a last escape character. */
bool
pattern_cannot_raise(const Pattern *pattern)
{
	const text *known = known_text(pattern);

	return known &&
		   (pattern->is_regular ? automaton_for(known, pattern->collation, pattern->ignores_case)->is_valid
								: !memchr(VARDATA_ANY(known), '\\', VARSIZE_ANY_EXHDR(known)));
}

/* PostgreSQL's ILIKE is LIKE in lower case. */
static int
lower_like(Lowering *lowering, const Pattern *like, int stage)
{
	int string = lower_expr(
		lowering, like->ignores_case ? in_lower_case(like->string, like->collation) : like->string, stage);

	return emit2(
		lowering, ENGINE_OP_LIKE, ENGINE_BOOL, string,
		lower_expr(lowering,
				   like->ignores_case ? in_lower_case(like->pattern, like->collation) : like->pattern,
				   stage));
}

/* An automaton that is not exact serves only where PostgreSQL can be asked about its matches. */
static int
lower_regular(Lowering *lowering, const Pattern *regular, int stage)
{
	const text *known = known_text(regular);
	const Automaton *automaton =
		known ? automaton_for(known, regular->collation, regular->ignores_case) : NULL;
	int string;

	if (!is_scalar(regular->pattern) ||
		(automaton && (automaton->bytes.len == 0 || !(automaton->is_exact || lowering->is_condition))))
		return NO_NODE;
	string = lower_expr(lowering, regular->string, stage);
	return emit2(lowering, ENGINE_OP_MATCH, ENGINE_BOOL, string,
				 lower_encoded(lowering, (Scalar){regular->pattern, .stage = stage, .form = SCALAR_AUTOMATON,
												  .collation = regular->collation,
												  .ignores_case = regular->ignores_case}));
}

int
lower_pattern(Lowering *lowering, const Pattern *pattern, int stage)
{
	int node = (pattern->is_regular ? lower_regular : lower_like)(lowering, pattern, stage);

	return pattern->is_negated ? emit1(lowering, ENGINE_OP_NOT, ENGINE_BOOL, node) : node;
}
