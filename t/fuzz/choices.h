/*
 * choices.h
 *		The fuzzer's decisions, as its input makes them.
 *
 * A plan takes hundreds of decisions, and one wrong one has it refused.  So only some sessions are
 * unruly, and only in those do the highest bytes stand for any value in place of a sound one.
 */
#ifndef GPUEXT_FUZZ_CHOICES_H
#define GPUEXT_FUZZ_CHOICES_H

#include "engine_wide.h"
#include "service/common/service.h"

#define WILD_BYTE 254

static const uint8_t *choices;
static const uint8_t *choices_end;
static uint64_t noise;
static bool is_unruly;

/* Past the input's end, bytes come from a generator that the input has seeded. */
static inline uint8_t
next_byte(void)
{
	noise = noise * 6364136223846793005U + 1 + (choices < choices_end ? *choices : 0);
	return choices < choices_end ? *choices++ : noise >> 56;
}

static inline uint64_t
any(int bytes)
{
	uint64_t value = 0;

	while (bytes-- > 0)
		value = value << 8 | next_byte();
	return value;
}

static inline uint32_t
below(uint32_t limit)
{
	return any(limit > 256 ? 2 : 1) % max(limit, 1);
}

static inline bool
one_in(uint32_t count)
{
	return below(count) == count - 1;
}

static inline uint64_t
mostly(uint64_t value)
{
	if (!is_unruly || next_byte() < WILD_BYTE)
		return value;
	return one_in(2) ? value + below(5) - 2 : any(1 + (int) below(8));
}

static inline uint64_t
mostly_below(uint32_t limit)
{
	return mostly(below(limit));
}

/* Small values, so that rows match, and now and then any of the type. */
static inline uint64_t
make_word(EngineType type)
{
	double real = below(5);
	float narrow = (float) real;
	uint64_t bits = 0;

	if (type == ENGINE_NUMERIC)
		return mostly((one_in(16) ? any(7) : below(5)) << ENGINE_SCALE_BITS | below(3));
	if (type == ENGINE_BOOL)
		return mostly_below(2);
	if (one_in(16))
		return mostly((int64_t) any(8) >> (64 - 8 * engine_type_width(type)));
	if (!engine_type_is(type, ENGINE_FLOATING))
		return below(5);
	memcpy(&bits, type == ENGINE_FLOAT32 ? (void *) &narrow : &real, engine_type_width(type));
	return bits;
}

/* Writes at most ENGINE_SHORT_STRING_BYTES, and returns the size. */
static inline uint32_t
make_string(uint8_t *bytes)
{
	uint32_t size =
		mostly(one_in(32) ? below(ENGINE_MAX_CHARS + 1) : below(5)) % (ENGINE_SHORT_STRING_BYTES + 1);
	static const char *const characters[] = {"\u00e9", "\u20ac", "\U0001F600"};
	const char *last = characters[below(3)];

	memset(bytes, one_in(16) ? (uint8_t) mostly_below(0x80) : 'a', size);
	for (uint32_t i = 0; i < min(size, 4); i++)
		bytes[i] = one_in(16) ? mostly_below(0x80) : one_in(4) ? "{,\"\\"[below(4)] : 'a' + below(3);
	if (size >= strlen(last) && one_in(4))
		memcpy(bytes + size - strlen(last), last, strlen(last));
	return size;
}

/* Writes at most ENGINE_SHORT_STRING_BYTES, and returns the size. */
static inline uint32_t
make_wide(uint8_t *bytes)
{
	uint16_t digits[16];
	EngineDigits number = {below(ENGINE_NAN + 1), (uint16_t) mostly_below(40),
						   (int16_t) (mostly_below(12) - 6), (int) below(13)};
	uint32_t size;

	for (int i = 0; i < number.count; i++)
		digits[i] = one_in(2) ? ENGINE_DIGIT_BASE - 1 : mostly_below(3);
	size = engine_write_wide(&number, digits, bytes);
	if (one_in(16))
		bytes[below(size)] = next_byte();
	return size;
}

#endif /* GPUEXT_FUZZ_CHOICES_H */
