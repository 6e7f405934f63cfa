// Launches a grouping's kernel, with its blocks' own tables sized for the estimated groups.
#pragma once

#include "operators/aggregate/group_plan.hpp"
#include "operators/fused/launch.hpp"

namespace GPUEXT_DEVICE {

// Few groups get several slots in a block's table, so that fewer threads meet at each.
inline uint32_t copies_for(const Signature &signature, uint64_t groups) {
    constexpr uint32_t kMostCopies = 16;
    const uint64_t room = kLocalWords / local_stride(signature) / 3;
    uint32_t copies = 1;
    while (copies < min(kMostCopies, kKernelThreads) && groups * 2 * copies <= room)
        copies *= 2;
    return copies;
}

// What shared memory a GPU's blocks do without is cache for the joins' tables.  Half is kept for a low estimate.
inline uint32_t spared_by(const Signature &signature, uint64_t groups, uint32_t copies) {
    if (kSharesHostMemory)
        return 0;
    const uint64_t slots = min<uint64_t>(groups, kLocalWords) * copies * 5 / 2;
    return kLocalWords - std::clamp<uint64_t>(slots * local_stride(signature), kLocalWords / 2, kLocalWords);
}

// Takes the rows from "first" on.  The plan has its table and its statistics.
inline void launch_grouping(Context &context, GroupPlan &plan, const jit::Kernel &kernel, uint64_t groups,
                            uint32_t first, uint32_t count) {
    plan.bind(context);
    plan.args.first = first;
    plan.args.count = count;
    plan.args.copies = copies_for(plan.signature, groups);
    plan.args.spared = spared_by(plan.signature, groups, plan.args.copies);
    run_kernel(context.stream, plan.signature, kernel, plan.args, plan.weight);
}

} // namespace GPUEXT_DEVICE
