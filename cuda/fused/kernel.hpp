// The entry to either kind of fused kernel.  A generated kernel's source includes just this.
#pragma once

#include "fused/group_kernel.hpp"
#include "fused/select_kernel.hpp"

namespace GPUEXT_DEVICE {

template <bool kGroups, typename Plan>
GPUEXT_INLINE void run_block(const Plan &plan, const KernelArgs &args, BlockMemory &memory, uint32_t thread,
                             uint32_t block, uint32_t blocks) {
    if constexpr (kGroups)
        GroupThread<Plan>(plan, args, memory, thread).run(block, blocks);
    else
        select_rows(plan, args, memory, thread, block, blocks);
}

#ifdef __CUDACC__
template <bool kGroups, typename Plan>
__device__ inline GPUEXT_INLINED void run_gpu_block(const Plan &plan, const KernelArgs &args) {
    extern __shared__ BlockMemory memory[];
    run_block<kGroups>(plan, args, *memory, threadIdx.x, blockIdx.x, gridDim.x);
}
#endif

} // namespace GPUEXT_DEVICE
