/*
 * trigrams.h
 *		Makes the trigrams of a string as pg_trgm does, in the form of engine_trigrams.h.
 */
#ifndef GPUEXT_TRIGRAMS_H
#define GPUEXT_TRIGRAMS_H

extern bytea *make_trigrams(Datum string, bool with_sequence);

/* These count distinct ones, of what make_trigrams() has given. */
extern int count_trigrams(const bytea *trigrams);
extern int count_common_trigrams(const bytea *a, const bytea *b);

#endif /* GPUEXT_TRIGRAMS_H */
