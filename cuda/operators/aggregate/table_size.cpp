// Estimates of groups are often far too low, and a full table costs a new start.  So tables have wide margins.
#include "operators/aggregate/table_size.hpp"

#include "fused/group_table.hpp"

namespace GPUEXT_DEVICE {
namespace {

constexpr uint64_t kFewestSlots = 1U << 10;

// A table of so many words takes little time to clear and to list.  Its slots count as this wide at least.
constexpr uint64_t kUsualWords = kSharesHostMemory ? 1U << 22 : 1U << 24;
constexpr uint64_t kUsualSlotWords = 8;

// Slots for each estimated group, in a table up to the usual size and in a larger one.
constexpr uint64_t kUsualMargin = 16;
constexpr uint64_t kLargeMargin = 3;

// A table has room for the rows at hand, whatever the estimate, up to this share of the usual size.
constexpr uint64_t kCautiousShare = 8;

// A table grows by the first factor, up to two slots for each row.  If that was too small, it grows by the second.
constexpr uint64_t kGrowth = 16;
constexpr uint64_t kJoinedGrowth = 8;

// A dense table may have so many times the slots of a hashed one, up to so many for each row.
constexpr uint64_t kSparseness = kSharesHostMemory ? 2 : 8;
constexpr uint64_t kSlotsPerRow = 4;

// Listing the groups and making their columns takes up to twice as much as the tables again.
constexpr uint64_t kRoomShare = 3;

bool follows_fuzzy_join(const EnginePlan &plan, int index) {
    for (const EngineOperator *op = plan.operators + index; op->kind != ENGINE_OPERATOR_SCAN;
         op = plan.operators + op->source)
        if (engine_is_fuzzy_join(op))
            return true;
    return false;
}

} // namespace

// Sorting holds all rows, and a fuzzy join may make billions.  So its groups may spill to host memory.
uint64_t room_for_tables(const EnginePlan &plan, int index) {
    const uint64_t left = Scratch::limits.total - min(Scratch::used.load(), Scratch::limits.total);
    return (follows_fuzzy_join(plan, index) ? left : min(Scratch::room(), left)) / kRoomShare;
}

uint64_t guess_distinct_values(uint64_t groups, uint64_t rows) {
    constexpr uint64_t kLargestGuess = kSharesHostMemory ? 1U << 11 : 1U << 17;
    return max(groups, min(rows / 8, kLargestGuess));
}

uint64_t TableSize::usual_slots() const {
    return max(kUsualWords / max(needs_.slot_words, kUsualSlotWords), kFewestSlots);
}

TableLayout TableSize::layout() const {
    const uint64_t fitting = max(needs_.bytes / ((needs_.slot_words + 1) * sizeof(uint64_t)), kFewestSlots);
    const uint64_t hashed = std::min({wanted_slots_, fitting, uint64_t{kMostDenseSlots}});
    const uint64_t dense = max(hashed, std::min({kSparseness * wanted_slots_, kSlotsPerRow * needs_.rows, fitting}));
    if (needs_.dense_slots > 0 && needs_.dense_slots <= dense)
        return {static_cast<uint32_t>(needs_.dense_slots), true};
    return {static_cast<uint32_t>(hashed), false};
}

TableLayout TableSize::choose(const TableNeeds &needs) {
    needs_ = needs;
    if (wanted_slots_ == 0)
        wanted_slots_ = std::max({std::clamp(kUsualMargin * needs.estimate, kFewestSlots, usual_slots()),
                                  min(kLargeMargin * needs.estimate, max(2 * needs.rows, usual_slots())),
                                  min(2 * needs.at_hand, usual_slots() / kCautiousShare)});
    return layout();
}

bool TableSize::grow() {
    if (!std::exchange(is_full, false))
        return true;
    const TableLayout full = layout();
    const uint64_t enough = 2 * needs_.rows;
    wanted_slots_ = max(usual_slots(), 3 * wanted_slots_ / 2 < enough ? min(kGrowth * wanted_slots_, enough)
                                                                      : kJoinedGrowth * wanted_slots_);
    const TableLayout next = layout();
    return !full.is_dense && (next.is_dense || next.slots > full.slots + full.slots / 4);
}

} // namespace GPUEXT_DEVICE
