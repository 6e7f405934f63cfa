/*
 * automaton.h
 *		Makes a regular expression an EngineAutomaton.
 */
#ifndef GPUEXT_AUTOMATON_H
#define GPUEXT_AUTOMATON_H

#include "lib/stringinfo.h"

typedef struct Automaton
{
	StringInfoData bytes; /* empty if PostgreSQL refuses the pattern, or it has too many colours */
	bool is_valid;		  /* so matching it raises no error */
	bool is_exact;		  /* otherwise some matches are undecided */
} Automaton;

/* The result lasts until the next call. */
extern const Automaton *automaton_for(const text *pattern, Oid collation, bool ignores_case);

#endif /* GPUEXT_AUTOMATON_H */
