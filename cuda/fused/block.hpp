// What the threads of a block share.  On the cpu device a block is a single thread.
#pragma once

#include "fused/folding.hpp"

namespace GPUEXT_DEVICE {

// A launch may leave out the end of the table.
struct BlockMemory {
    uint32_t queues[2 * kKernelThreads];
    uint64_t groups;
    uint64_t rows[kMaxFusedOperators];
    uint64_t table[kLocalWords];
};

GPUEXT_INLINE void wait_for_block() {
#ifdef __CUDA_ARCH__
    __syncthreads();
#endif
}

// True if it is for any thread of the warp.  This also brings together the threads that have parted ways,
// which might otherwise stay apart and each run the next rows alone.
GPUEXT_INLINE bool any_in_warp(bool condition) {
#ifdef __CUDA_ARCH__
    return __any_sync(UINT32_MAX, condition);
#else
    return condition;
#endif
}

// Clears the counters and so many words of the table, and waits for the block.
GPUEXT_INLINE void start_block(BlockMemory &memory, uint32_t thread, uint32_t words) {
    for (uint32_t i = thread; i < words; i += kKernelThreads)
        memory.table[i] = 0;
    for (uint32_t i = thread; i < kMaxFusedOperators; i += kKernelThreads)
        memory.rows[i] = 0;
    if (thread == 0)
        memory.groups = 0;
    wait_for_block();
}

// Waits for the block, and adds its threads' counts of each operator's rows to the statistics.
template <typename Plan>
GPUEXT_INLINE void report_rows(const Plan &plan, const KernelArgs &args, BlockMemory &memory, uint32_t thread,
                               const uint32_t *rows) {
    plan.template each<&Signature::noperators>([&](int i) GPUEXT_INLINED {
        Atomic<true>::add(memory.rows + i, rows[i]);
        return true;
    });
    wait_for_block();
    for (uint32_t i = thread; i < plan.signature().noperators; i += kKernelThreads)
        Atomic<false>::add(args.stats->rows + i, memory.rows[i]);
}

} // namespace GPUEXT_DEVICE
