/*
 * engine_wide.h
 *		The bytes of a wide numeric, which is one that does not fit a word.
 *
 * They need no alignment:
 *
 * - Eight are a word that is the same for equal numerics.  It is the narrow one's without trailing
 *   zeros, if there is one.
 * - Two are the display scale.
 * - The rest sort byte by byte as the numerics do: an EngineWideKind, the weight, the digits and an end.
 *
 * As in PostgreSQL, a digit is below 10000, and the weight is the first one's exponent.  The rest is missing
 * if it would be too long.  Such a numeric can only be hashed.
 */
#ifndef GPUEXT_ENGINE_WIDE_H
#define GPUEXT_ENGINE_WIDE_H

#include "engine.h"

#define ENGINE_DIGIT_BASE 10000
#define ENGINE_DIGIT_PLACES 4

/* In their order. */
typedef enum EngineWideKind {
    ENGINE_MINUS_INFINITY,
    ENGINE_NEGATIVE,
    ENGINE_ZERO,
    ENGINE_POSITIVE,
    ENGINE_INFINITY,
    ENGINE_NAN
} EngineWideKind;

typedef struct EngineDigits {
    EngineWideKind kind;
    int scale;
    int weight;
    int count; /* neither the first nor the last is 0 */
} EngineDigits;

/* The halves before the digits are the scale, the kind and the weight. */
#define ENGINE_WIDE_DIGITS_AT (ENGINE_WIDE_ORDER_AT + 4)
#define ENGINE_MAX_WIDE_DIGITS ((ENGINE_MAX_WIDE_BYTES - ENGINE_WIDE_DIGITS_AT) / 2 - 1)

ENGINE_INLINE void engine_put_half(uint8_t *bytes, unsigned half) {
    bytes[0] = (uint8_t)(half >> 8);
    bytes[1] = (uint8_t)half;
}

ENGINE_INLINE unsigned engine_half_at(const uint8_t *bytes) { return (unsigned)bytes[0] << 8 | bytes[1]; }

ENGINE_INLINE int64_t engine_word_of_digits(const EngineDigits *number, const uint16_t *digits) {
    const int most_narrow_digits = 6;
    int exponent = ENGINE_DIGIT_PLACES * (number->weight + 1 - number->count);
    uint64_t hash = number->kind == ENGINE_ZERO ? 0 : (uint64_t)number->weight * 8 + number->kind + 1;
    unsigned __int128 whole = 0;

    for (int i = 0; i < number->count; ++i) {
        hash = (hash ^ digits[i]) * 0x9E3779B97F4A7C15;
        whole = whole * ENGINE_DIGIT_BASE + digits[i];
    }
    if (number->count == 0 || number->count > most_narrow_digits)
        return (int64_t)hash;
    for (unsigned last = digits[number->count - 1]; exponent < 0 && last % 10 == 0 && last > 0; last /= 10, ++exponent)
        whole /= 10;
    for (; exponent > 0 && whole <= ENGINE_MAX_DIGITS; --exponent)
        whole *= 10;
    if (whole > ENGINE_MAX_DIGITS || -exponent > ENGINE_MAX_SCALE)
        return (int64_t)hash;
    return (number->kind == ENGINE_NEGATIVE ? -(int64_t)whole : (int64_t)whole) * (1 << ENGINE_SCALE_BITS) - exponent;
}

ENGINE_INLINE void engine_put_wide_word(uint8_t *bytes, int64_t word) {
    for (int i = 0; i < 8; ++i)
        bytes[i] = (uint8_t)((uint64_t)word >> 8 * i);
}

/* Returns the size. */
ENGINE_INLINE uint32_t engine_write_wide(const EngineDigits *number, const uint16_t *digits, uint8_t *bytes) {
    const unsigned flip = number->kind == ENGINE_NEGATIVE ? 0xFFFF : 0;
    uint8_t *next = bytes + ENGINE_WIDE_DIGITS_AT;

    engine_put_wide_word(bytes, engine_word_of_digits(number, digits));
    engine_put_half(bytes + sizeof(int64_t), number->scale);
    if (number->count > ENGINE_MAX_WIDE_DIGITS)
        return ENGINE_WIDE_ORDER_AT;
    engine_put_half(bytes + ENGINE_WIDE_ORDER_AT, number->kind);
    engine_put_half(bytes + ENGINE_WIDE_ORDER_AT + 2, (number->weight + 0x8000) ^ flip);
    for (int i = 0; i < number->count; ++i, next += 2)
        engine_put_half(next, (digits[i] + 1U) ^ flip);
    engine_put_half(next, flip);
    return (uint32_t)(next + 2 - bytes);
}

/* The count is negative if the bytes have no value. */
ENGINE_INLINE EngineDigits engine_read_wide(const uint8_t *bytes, uint32_t size) {
    EngineDigits number = {ENGINE_ZERO, 0, 0, -1};

    if (size < ENGINE_WIDE_DIGITS_AT + 2 || engine_half_at(bytes + ENGINE_WIDE_ORDER_AT) > ENGINE_NAN)
        return number;
    number.kind = (EngineWideKind)engine_half_at(bytes + ENGINE_WIDE_ORDER_AT);
    number.scale = (int)engine_half_at(bytes + sizeof(int64_t));
    number.weight =
        (int)(engine_half_at(bytes + ENGINE_WIDE_ORDER_AT + 2) ^ (number.kind == ENGINE_NEGATIVE ? 0xFFFF : 0)) -
        0x8000;
    number.count = (int)(size - ENGINE_WIDE_DIGITS_AT) / 2 - 1;
    return number;
}

ENGINE_INLINE uint16_t engine_wide_digit(const uint8_t *bytes, const EngineDigits *number, int place) {
    const unsigned half = engine_half_at(bytes + ENGINE_WIDE_DIGITS_AT + (size_t)2 * place);

    return (uint16_t)((number->kind == ENGINE_NEGATIVE ? ~half : half) - 1);
}

#endif /* GPUEXT_ENGINE_WIDE_H */
