/*
 * automaton.c
 *		Makes a regular expression an EngineAutomaton.
 *
 * PostgreSQL compiles the pattern, with its own character classes and case folding.  It then has a
 * nondeterministic automaton that finds whether there is a match, over "colours" of characters that
 * the pattern does not tell apart.  This makes that deterministic.  A back reference or a lookaround
 * is taken to hold, so with one of those a match is undecided.  So is a state that there is no room for.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "regex/regex.h"
#include "regex/regguts.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "expr/automaton.h"
#include "expr/values.h"

#define MOST_COLORS 254
#define MOST_ENTRIES 32768
#define MOST_STEPS 4000000

/* Beyond this, characters have the unknown colour unless the pattern treats all high ones alike. */
#define LAST_LISTED_CHARACTER 0xFFFF

#define KEPT_AUTOMATA 8

/* A state of the deterministic automaton is a set of PostgreSQL's. */
typedef struct State
{
	Bitmapset *members;
	uint16 number;
} State;

typedef struct Construction
{
	const struct cnfa *nfa;
	struct colormap *map;
	int width; /* the colours, and then the unknown one */
	uint16 accepted;
	HTAB *known;
	List *states; /* their members, in order */
	int steps;
	bool is_cut_short;
} Construction;

/* Adds the states that lookaround constraints lead to. */
static Bitmapset *
with_constraints_met(Construction *construction, Bitmapset *members)
{
	const struct cnfa *nfa = construction->nfa;

	for (int size = 0; (nfa->flags & HASLACONS) && size != bms_num_members(members);)
	{
		size = bms_num_members(members);
		for (int i = -1; (i = bms_next_member(members, i)) >= 0;)
			for (const struct carc *arc = nfa->states[i]; arc->co != COLORLESS; arc++, construction->steps++)
				if (arc->co >= nfa->ncolors)
					members = bms_add_member(members, arc->to);
	}
	return members;
}

static uint16
number_of(Construction *construction, Bitmapset *members)
{
	int entries = list_length(construction->states) * construction->width;
	State *state;

	members = with_constraints_met(construction, members);
	if (bms_is_empty(members))
		return ENGINE_MATCH_FAILED;
	if (bms_is_member(construction->nfa->post, members))
		return construction->accepted;
	state = hash_search(construction->known, &members, HASH_FIND, NULL);
	if (state)
		return state->number;
	if (entries + construction->width > MOST_ENTRIES)
	{
		construction->is_cut_short = true;
		return ENGINE_MATCH_UNDECIDED;
	}
	state = hash_search(construction->known, &members, HASH_ENTER, NULL);
	state->number = ENGINE_FIRST_STATE + entries;
	construction->states = lappend(construction->states, members);
	return state->number;
}

/* The start and the end of a string have pseudo-colours, which "any character" does not match. */
static Bitmapset *
follow(Construction *construction, const Bitmapset *members, color read)
{
	bool is_character = !(construction->map->cd[read].flags & PSEUDO);
	Bitmapset *next = NULL;

	for (int i = -1; (i = bms_next_member(members, i)) >= 0;)
		for (const struct carc *arc = construction->nfa->states[i]; arc->co != COLORLESS;
			 arc++, construction->steps++)
			if (arc->co == read || (arc->co == RAINBOW && is_character))
				next = bms_add_member(next, arc->to);
	return next;
}

/* The list of states grows meanwhile. */
static void
write_transitions(Construction *construction, StringInfo bytes)
{
	const struct cnfa *nfa = construction->nfa;

	for (int i = 0; i < list_length(construction->states); i++)
	{
		CHECK_FOR_INTERRUPTS();
		for (int read = 0; read < construction->width; read++)
		{
			uint16 next = ENGINE_MATCH_UNDECIDED;

			if (construction->steps > MOST_STEPS)
				construction->is_cut_short = true;
			else if (read < nfa->ncolors)
			{
				Bitmapset *members = follow(construction, list_nth(construction->states, i), (color) read);

				next = read != nfa->eos[1] ? number_of(construction, members)
					   : bms_is_member(nfa->post, with_constraints_met(construction, members))
						   ? construction->accepted
						   : ENGINE_MATCH_FAILED;
			}
			appendBinaryStringInfo(bytes, (char *) &next, sizeof(next));
		}
	}
}

static void
write_range(StringInfo bytes, pg_wchar first, uint32 its_color)
{
	unsigned char encoded[MAX_UNICODE_EQUIVALENT_STRING + 1];
	EngineColorRange range = {0, its_color};

	unicode_to_utf8(first, encoded);
	for (int i = 0; i < pg_utf_mblen(encoded); i++)
		range.first = range.first << BITS_PER_BYTE | encoded[i];
	appendBinaryStringInfo(bytes, (char *) &range, sizeof(range));
}

static void
write_ranges(const Construction *construction, StringInfo bytes)
{
	struct colormap *map = construction->map;
	bool are_alike = GetDatabaseEncoding() != PG_UTF8 || (map->numcmranges == 0 && map->hiarraycols == 1);
	color last = COLORLESS;

	for (pg_wchar code = ENGINE_LOW_CHARACTERS;
		 code <= (are_alike ? ENGINE_LOW_CHARACTERS : LAST_LISTED_CHARACTER); code++)
	{
		color found = GETCOLOR(map, code);

		if (found != last)
			write_range(bytes, code, found);
		last = found;
	}
	if (!are_alike)
		write_range(bytes, LAST_LISTED_CHARACTER + 1, construction->width - 1);
}

/* The expression has just been compiled, so its collation is still the one that classifies characters. */
static void
determinize(const regex_t *regex, Automaton *automaton)
{
	struct guts *guts = (struct guts *) regex->re_guts;
	const struct cnfa *nfa = &guts->search;
	bool is_filter = (regex->re_info & REG_UBACKREF) || (nfa->flags & HASLACONS);
	HASHCTL options = {.keysize = sizeof(Bitmapset *),
					   .entrysize = sizeof(State),
					   .hash = bitmap_hash,
					   .match = bitmap_match,
					   .hcxt = CurrentMemoryContext};
	Construction construction = {nfa, &guts->cmap, nfa->ncolors + 1,
								 is_filter ? ENGINE_MATCH_UNDECIDED : ENGINE_MATCH_FOUND};
	EngineAutomaton header = {.end_color = nfa->eos[1]};
	StringInfoData ranges;

	if (nfa->ncolors > MOST_COLORS)
		return;
	construction.known = hash_create("gpuext automaton", 64, &options,
									 HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);
	header.start = number_of(&construction, follow(&construction, bms_make_singleton(nfa->pre), nfa->bos[1]));
	for (pg_wchar code = 0; code < ENGINE_LOW_CHARACTERS; code++)
		header.colors[code] = GETCOLOR(construction.map, code);
	initStringInfo(&ranges);
	write_ranges(&construction, &ranges);
	header.nranges = ranges.len / sizeof(EngineColorRange);
	appendBinaryStringInfo(&automaton->bytes, (char *) &header, sizeof(header));
	appendBinaryStringInfo(&automaton->bytes, ranges.data, ranges.len);
	write_transitions(&construction, &automaton->bytes);
	automaton->is_exact = !is_filter && !construction.is_cut_short;
}

static void
compile(const text *pattern, Oid collation, bool ignores_case, Automaton *automaton)
{
	int size = (int) VARSIZE_ANY_EXHDR(pattern);
	pg_wchar *characters = palloc((size + 1) * sizeof(pg_wchar));
	int length = pg_mb2wchar_with_len(VARDATA_ANY(pattern), characters, size);
	regex_t regex;

	automaton->is_valid =
		pg_regcomp(&regex, characters, length, REG_ADVANCED | REG_NOSUB | (ignores_case ? REG_ICASE : 0),
				   collation) == REG_OKAY;

	/* PostgreSQL 15 reports a cancel as a failure to compile. */
	CHECK_FOR_INTERRUPTS();
	if (!automaton->is_valid)
		return;
	PG_TRY();
	{
		determinize(&regex, automaton);
	}
	PG_FINALLY();
	{
		pg_regfree(&regex);
	}
	PG_END_TRY();
}

/* A statement asks for the same one several times, as it is planned and then run.  The collation is
 * deterministic. */
const Automaton *
automaton_for(const text *pattern, Oid collation, bool ignores_case)
{
	static struct
	{
		MemoryContext context;
		char *key;
		Automaton automaton;
	} kept[KEPT_AUTOMATA];
	static int next;
	static const Automaton none;
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch;
	int slot = next;
	char *key;

	if (VARSIZE_ANY_EXHDR(pattern) > ENGINE_MAX_STRING_BYTES || !text_is_valid(PointerGetDatum(pattern)))
		return &none;
	key = psprintf("%u %d %.*s", collation, ignores_case, (int) VARSIZE_ANY_EXHDR(pattern),
				   VARDATA_ANY(pattern));
	for (int i = 0; i < KEPT_AUTOMATA; i++)
		if (kept[i].key && strcmp(kept[i].key, key) == 0)
			return &kept[i].automaton;

	next = (next + 1) % KEPT_AUTOMATA;
	kept[slot].key = NULL;
	if (!kept[slot].context)
		kept[slot].context =
			AllocSetContextCreate(TopMemoryContext, "gpuext automaton", ALLOCSET_SMALL_SIZES);
	MemoryContextReset(kept[slot].context);
	scratch = AllocSetContextCreate(caller, "gpuext automaton's states", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(kept[slot].context);
	kept[slot].automaton = none;
	initStringInfo(&kept[slot].automaton.bytes);
	MemoryContextSwitchTo(scratch);
	compile(pattern, collation, ignores_case, &kept[slot].automaton);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	kept[slot].key = MemoryContextStrdup(kept[slot].context, key);
	return &kept[slot].automaton;
}
