/*
 * common.h
 *		What all parts of the library need.
 */
#ifndef GPUEXT_COMMON_H
#define GPUEXT_COMMON_H

#include "compat.h"
#include "protocol/protocol.h"
#include "settings.h"

/* Why something was not done, and perhaps what the user can do about it. */
typedef struct Reason
{
	const char *text;
	const char *hint;
} Reason;

static inline bool
give_reason(Reason *reason, const char *text, const char *hint)
{
	reason->text = text;
	reason->hint = hint;
	return false;
}

/* Makes room for an element after the first "count" of an array, which is NULL at first. */
#define RESERVE_ONE(array, count) ((array) = reserve_one(array, count, sizeof(*(array))))

static inline void *
reserve_one(void *array, int count, size_t item_size)
{
	if (!array)
		return palloc(8 * item_size);
	return count >= 8 && (count & (count - 1)) == 0 ? repalloc(array, (size_t) 2 * count * item_size) : array;
}

#endif /* GPUEXT_COMMON_H */
