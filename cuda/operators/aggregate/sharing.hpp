// Shares a grouping's fused kernel between a GPU and the processor.
//
// A GPU reads the pieces that it has no room for over the bus, and then a few cores are about as quick.
// So it does its resident pieces first, and both take the others from one queue.  The helpers' groups are
// folded into the device's table in the end.
#pragma once

#include "operators/aggregate/helpers.hpp"
#include "operators/aggregate/host_args.hpp"

namespace GPUEXT_DEVICE {

class SharedKernel {
  public:
    // Has the device do some rows.  False gives the kernel up.
    using Taker = std::function<bool(RowSpan)>;

    // A quick test, for which the plan need not be bound.
    static bool is_possible(const Context &context, const KernelPlan &plan);

    // The plan is bound.  The helpers' table gets as many slots as the device's.
    SharedKernel(Context &context, const KernelPlan &plan, const std::deque<RowSpan> &spans);

    bool is_worthwhile() const { return is_worthwhile_; }

    // Every row goes to the helpers or to "take".  False if that has given up.
    bool run(const Taker &take);

    uint32_t device_rows() const { return rows_ - helper_rows(); }

    // What the helpers did.
    uint32_t helper_rows() const { return queue_.taken_by_helpers(); }
    const KernelStats &helper_stats() const { return stats_; }
    void hand_over_groups(const KernelArgs &args);
    Rows deferred_rows() const;

  private:
    uint64_t deal_pieces(const std::deque<RowSpan> &spans);
    bool lead(const Taker &take, RowSpan first);

    Context &context_;
    const KernelPlan &plan_;
    const uint32_t slots_;
    const bool is_forced_;
    HostArgs host_;
    bool is_worthwhile_ = false;

    uint32_t rows_ = 0;
    std::deque<RowSpan> own_spans_;
    RowQueue queue_;

    std::vector<uint64_t> table_;
    KernelStats stats_{};
    std::vector<uint32_t> deferred_;
    Buffer<uint8_t> key_text_; // the device's table points into it
};

} // namespace GPUEXT_DEVICE
