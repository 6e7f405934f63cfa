/*
 * types.h
 *		The SQL types that devices compute on.
 */
#ifndef GPUEXT_TYPES_H
#define GPUEXT_TYPES_H

#include "common.h"

/* Values of one family compare with each other once widened. */
typedef enum TypeFamily
{
	FAMILY_BOOL,
	FAMILY_INTEGER,
	FAMILY_FLOAT,
	FAMILY_NUMERIC,
	FAMILY_TEXT,
	FAMILY_BYTEA,
	FAMILY_UUID,
	FAMILY_INET,
	FAMILY_ENUM, /* its storage tells only whether two are equal */
	FAMILY_DATE,
	FAMILY_TIME,
	FAMILY_TIMESTAMP,
	FAMILY_TIMESTAMPTZ
} TypeFamily;

typedef struct DeviceType
{
	Oid oid;
	EngineType storage;
	TypeFamily family;
} DeviceType;

static inline bool
is_time_family(TypeFamily family)
{
	return family == FAMILY_DATE || family == FAMILY_TIME || family == FAMILY_TIMESTAMP ||
		   family == FAMILY_TIMESTAMPTZ;
}

extern const DeviceType *device_type(Oid type);
extern bool is_usual_order(Oid sort_operator, Oid type, bool *is_descending);
extern bool encoding_is_supported(Reason *reason);

#endif /* GPUEXT_TYPES_H */
