/*
 * functions.h
 *		Recognises the functions that gpuext knows.
 */
#ifndef GPUEXT_FUNCTIONS_H
#define GPUEXT_FUNCTIONS_H

#include "lib/stringinfo.h"
#include "nodes/primnodes.h"

#include "expr/measures.h"

/* The SQL names and the symbols of the functions that make a string's trigrams. */
#define TRIGRAMS "gpuext_trigrams"
#define WORD_TRIGRAMS "gpuext_word_trigrams"

/* A function call or an operator, seen alike. */
typedef struct Call
{
	Oid function;
	Oid collation;
	List *args;
} Call;

extern bool as_call(const void *expr, Call *call);
extern Expr *strip_relabel(const void *expr);

extern bool function_may_be_distance(Oid function);
extern bool function_is_distance(Oid function);
extern bool is_in_language(Oid function, Oid language);
extern Oid builtin_function(Oid function);
extern const char *symbol_in_library(Oid function, const char *library);
extern bool makes_trigrams(Oid function);
extern bool is_interpreted(Oid function);
extern const DistanceForm *distance_form(const void *expr);
extern List *find_distances(const void *expr, bool unconditional_only);
extern List *find_all_distances(const void *expr);
extern bool evaluates_all_arguments(const void *expr);
extern int count_elements(const Expr *array);
extern bool is_strict_expression(const void *expr);

extern bool is_clock(const Expr *expr);
extern EngineOp function_operation(Oid function);
extern bool is_harmless_node(const Node *node);
extern bool is_harmless(const void *expr, Expr **offender);
extern bool reads_settings(const void *expr);
extern void append_function_identity(StringInfo key, const Call *call);

#endif /* GPUEXT_FUNCTIONS_H */
