/*
 * stock_order.h
 *		The order in which a node of a finished plan may have promised its rows.
 */
#ifndef GPUEXT_STOCK_ORDER_H
#define GPUEXT_STOCK_ORDER_H

#include "nodes/plannodes.h"

#include "common.h"

typedef struct OrderKey
{
	AttrNumber column; /* of the node's targets */
	Oid sort_operator;
	Oid collation;
	bool nulls_first;
} OrderKey;

extern Node *traced_target(const PlannedStmt *statement, const Plan *plan, AttrNumber column);
extern bool visible_order(const PlannedStmt *statement, const Plan *plan, List **keys);

#endif /* GPUEXT_STOCK_ORDER_H */
