/*
 * engine_trigrams.h
 *		The bytes of a string's trigrams, which the server makes and a device compares.
 *
 * They are little-endian words of 32 bits:
 *
 * - The signature has the bit engine_trigram_bit() of each trigram.
 * - One word counts the distinct trigrams.
 * - The set has those in ascending order.  A trigram is pg_trgm's three bytes as a number.
 * - The sequence has a word for each trigram in the order of the text, repeats included.  Only a string
 *   that is searched for its best words has one.
 */
#ifndef GPUEXT_ENGINE_TRIGRAMS_H
#define GPUEXT_ENGINE_TRIGRAMS_H

#include "engine.h"

#define ENGINE_SIGNATURE_WORDS 8
#define ENGINE_TRIGRAM_HEADER_WORDS (ENGINE_SIGNATURE_WORDS + 1)

/*
 * A word of the sequence has the trigram's place in the set, a flag for the first of a word, and above
 * those where the same trigram comes next.  All fit, unless the bytes are more than a device takes.
 */
#define ENGINE_STARTS_WORD 0x8000
#define ENGINE_NEXT_SHIFT 16
#define ENGINE_NO_NEXT 0xFFFF

ENGINE_INLINE uint32_t engine_trigram_hash(uint32_t trigram) { return trigram * 0x9E3779B1U; }

ENGINE_INLINE uint32_t engine_trigram_bit(uint32_t trigram) { return engine_trigram_hash(trigram) >> 24; }

#endif /* GPUEXT_ENGINE_TRIGRAMS_H */
