/*
 * cacheable.h
 *		Which expressions of a table's columns can be cached, and what their values depend on.
 */
#ifndef GPUEXT_CACHEABLE_H
#define GPUEXT_CACHEABLE_H

#include "nodes/pg_list.h"
#include "nodes/primnodes.h"

/* A harmless expression has none. */
typedef enum ColumnTrait
{
	COLUMN_MAY_RAISE = 1 << 0, /* its value for such a row is undecided */
	COLUMN_READS_SETTINGS = 1 << 1,
	COLUMN_IS_PRIVATE = 1 << 2, /* only a role's own statements compute it, and only they get its values */
	COLUMN_IS_REFUSED = 1 << 3
} ColumnTrait;

extern bool has_plain_elements(Oid array_type);
extern int column_traits(const Expr *expr);
extern List *column_settings(void);
extern void adopt_column_settings(const List *values);

#endif /* GPUEXT_CACHEABLE_H */
