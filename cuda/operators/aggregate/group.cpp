// The group op.  It hashes if it can, and otherwise runs its source again and sorts.
#include "operators/aggregate/group.hpp"

#include "operators/sort/sort_runs.hpp"
#include "plan/operators.hpp"

namespace GPUEXT_DEVICE {
namespace {

class GroupRows final : public Operator {
  public:
    GroupRows(Context &context, int step) : Operator(context, step, true) {}

    std::optional<Rows> produce() override {
        if (std::exchange(grouped_, true))
            return std::nullopt;
        std::optional<Groups> hashed = group_by_hashing(context_, index_);
        Groups groups = hashed ? std::move(*hashed) : group_in_partitions(context_, index_);
        Rows &rows = groups.rows;
        const uint32_t input = op_.group.input;
        context_.inputs[input] = {stream_, input, context_.plan.inputs[input], MadeTable{rows.count, std::move(groups.columns)}};
        if (rows.count == 0)
            return std::nullopt;
        rows.slots[input] = std::move(context_.inputs[input].rows_from(stream_, 0, rows.count).slots[input]);
        if (groups.are_sorted || !op_.group.sorted)
            return std::move(rows);
        return rows.take(stream_, order_by_keys(context_, index_, rows));
    }

    bool is_drained() const override { return grouped_; }

  private:
    bool grouped_ = false;
};

} // namespace

std::unique_ptr<Operator> make_group(Context &context, int step) { return std::make_unique<GroupRows>(context, step); }

} // namespace GPUEXT_DEVICE
