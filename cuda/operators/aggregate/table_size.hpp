// Chooses between a dense and a hashed table of groups, and how large that is.  A full table gives way to a larger.
#pragma once

#include "plan/context.hpp"

namespace GPUEXT_DEVICE {

struct TableLayout {
    uint32_t slots;
    bool is_dense;
};

// What is known of some tables that have the same keys, and so the same layout.
struct TableNeeds {
    uint64_t estimate;    // of the groups
    uint64_t rows;        // that are scanned.  A join may make more.
    uint64_t at_hand;     // the most rows that a chunk is known to have
    uint64_t slot_words;  // of all those tables together
    uint64_t dense_slots; // 0 if they cannot be dense
    uint64_t bytes;       // that they may take
};

// The working memory that all the tables of a grouping may take now.
uint64_t room_for_tables(const EnginePlan &plan, int index);

// In place of the estimate that the planner does not make of a grouping's distinct values.
uint64_t guess_distinct_values(uint64_t groups, uint64_t rows);

class TableSize {
  public:
    TableLayout choose(const TableNeeds &needs);

    // Set by a kernel that found no room for a group.
    bool is_full = false;

    // Makes the next choice a larger one if the last was full.  False if there is none.
    bool grow();

  private:
    TableLayout layout() const;
    uint64_t usual_slots() const;

    TableNeeds needs_{};
    uint64_t wanted_slots_ = 0;
};

} // namespace GPUEXT_DEVICE
