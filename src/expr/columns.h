/*
 * columns.h
 *		Names a table's column, or an expression of some, to the cache.
 */
#ifndef GPUEXT_COLUMNS_H
#define GPUEXT_COLUMNS_H

#include "nodes/primnodes.h"

#include "common.h"

extern bool column_key(Relation relation, const Expr *column, ColumnKey *key);
extern void column_label(Relation relation, const Expr *column, ColumnLabel *label);
extern AttrNumber column_key_attribute(const ColumnKey *key);
extern Bitmapset *executor_params(const Expr *expr);
extern int only_varno(const Expr *expr);
extern bool is_input_column(const Expr *expr, const Bitmapset *nullable);
extern Expr *as_device_value(const Expr *expr);
extern bool is_plain_column(const Expr *expr);
extern Expr *without_padding(Expr *value);

#endif /* GPUEXT_COLUMNS_H */
