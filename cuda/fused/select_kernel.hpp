// One block's share of a kernel that selects rows.  The cpu device runs this only to verify it.
//
// Each row that gets through has its flag set and its joined positions stored, at its own number.  So the rows
// keep their order.  A deferred row would lose its place, so the kernel's whole result is then of no use.
#pragma once

#include "fused/block.hpp"
#include "fused/row.hpp"

namespace GPUEXT_DEVICE {

GPUEXT_INLINE void report_deferred(const Signature &signature, KernelStats *stats, int operators_done) {
    raise_flag(&stats->has_deferred);
    Atomic<false>::raise_to(&stats->operators_left, signature.noperators - operators_done);
}

template <typename Plan>
GPUEXT_INLINE void select_rows(const Plan &plan, const KernelArgs &args, BlockMemory &memory, uint32_t thread,
                               uint32_t block, uint32_t blocks) {
    start_block(memory, thread, 0);
    FusedRow<Plan> row(plan, args);
    uint32_t rows[kMaxFusedOperators] = {};
    bool has_failed = false;
    for (uint32_t first = block * kKernelThreads; first < args.count; first += blocks * kKernelThreads) {
        const uint32_t i = first + thread;
        if (any_in_warp(has_failed))
            break;
        if (i >= args.count)
            continue;
        row.take_given(args.first + i);
        const RowOutcome outcome = row.template run<&Signature::ncode>();
        row.count_operators(rows);
        if (outcome == RowOutcome::Deferred) {
            report_deferred(plan.signature(), args.stats, row.operators_done);
            has_failed = true;
        } else if (outcome == RowOutcome::Kept) {
            args.flags[i] = row.is_padded ? kSelectedPadded : kSelected;
            plan.template each<&Signature::nkept>([&](int kept) GPUEXT_INLINED {
                args.found[kept][i] = row.positions[plan.signature().kept[kept]];
                return true;
            });
        }
    }
    report_rows(plan, args, memory, thread, rows);
}

} // namespace GPUEXT_DEVICE
