/*
 * column_facts.h
 *		What statistics say of a device plan's columns.
 */
#ifndef GPUEXT_COLUMN_FACTS_H
#define GPUEXT_COLUMN_FACTS_H

#include "planner/translate/builder.h"

extern double column_width(const PlanBuilder *builder, const Expr *column);
extern double column_distinct(const PlanBuilder *builder, const Expr *column, double rows);
extern bool column_may_be_wide(const PlanBuilder *builder, const Expr *column);

#endif /* GPUEXT_COLUMN_FACTS_H */
