// A table of groups in the device's memory, from its first kernel to the columns that are made of it.
#pragma once

#include "operators/aggregate/group_plan.hpp"
#include "operators/aggregate/table_size.hpp"

namespace GPUEXT_DEVICE {

class GroupStore {
  public:
    GroupStore(Stream &stream, GroupPlan plan, TableLayout layout);

    // Points a kernel at the table.  Its plan has the same job as the table's own.
    void lend_to(GroupPlan &user) const;

    // Ends the folding.  The order of the groups depends on their keys alone, and on whether the table is dense.
    void list_groups();

    // These follow list_groups().  A column is given by its place in the job.
    Rows rows() const;
    MadeColumn column(int place, uint8_t kind, uint8_t type) const;

    GroupPlan plan; // for rows that are given
    const TableLayout layout;
    uint64_t counted_groups = 0; // as in KernelStats

  private:
    Stream &stream_;
    Words words_;
    Numbers listed_; // the slots that have a group
};

} // namespace GPUEXT_DEVICE
