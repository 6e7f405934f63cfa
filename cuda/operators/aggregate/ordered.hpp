// The aggregates that take a group's rows in an order of their own.
#pragma once

#include "operators/aggregate/aggregates.hpp"
#include "operators/sort/sort_keys.hpp"

namespace GPUEXT_DEVICE {

// The rows by their groups' parts, and then by some more.  That leaves each group at its places.
struct GroupOrder {
    GroupOrder(Stream &stream, std::vector<KeyPart> &of_groups, std::vector<KeyPart> more, uint32_t rows);

    Numbers order;
    Flags heads; // the places that differ from the one before in any part
};

// Makes null all but the first of a group's equal values, by which the rows are sorted.
void drop_repeats(Stream &stream, const GroupOrder &sorted, uint8_t type, Buffer<Value> &values);

// The grouping has the order of the aggregate's keys, and at least one row.
MadeColumn aggregate_in_order(Context &context, int index, const Rows &rows, const EngineAggregate &aggregate,
                              const Grouping &grouping, const Flags &heads, const DecidedValues &argument,
                              uint8_t type);

// The null that such an aggregate gives for the one group of no rows.
MadeColumn aggregate_nothing(Context &context, int index, const EngineAggregate &aggregate, uint8_t type);

} // namespace GPUEXT_DEVICE
