// Runs a fused kernel: one that was generated for its signature, or the one that interprets any.
#pragma once

#include "fused/kernel.hpp"
#include "jit/kernels.hpp"
#include "runtime/runtime.hpp"

namespace GPUEXT_DEVICE {

// With fewer rows, a generated kernel saves next to nothing.
constexpr uint32_t kRowsWorthCompiling = 1U << 20;

// A GPU takes memory for its threads' stacks when a kernel first needs it, and then the card may be full.
// So this takes it at once, for the kernel that needs the most.
void reserve_stacks();

void preload_kernels();

// Whether a kernel that only selects rows is likely to be quicker than the operators, for so many.
inline bool is_worth_selecting(uint8_t compile, uint32_t rows) {
    constexpr uint32_t kRowsWorthBatching = 1U << 14;
    if (compile != ENGINE_COMPILE_AUTO)
        return compile != ENGINE_COMPILE_OFF;
    return rows >= (kSharesHostMemory ? kRowsWorthBatching : kRowsWorthCompiling);
}

// Starts compiling, if that is worth it for so many rows.
jit::Kernel kernel_for(Stream &stream, const Signature &signature, uint8_t compile, uint32_t rows);

// The rows of one launch, after which the work can be cancelled.  The cpu device can be cancelled within one.
inline uint32_t slice_rows(size_t weight) {
    return std::clamp<size_t>(kSharesHostMemory ? SIZE_MAX : kSliceWork / (weight + 1), 1, size_t{4} * chunk_rows());
}

// A GPU interprets only groupings.
void run_kernel(Stream &stream, const Signature &signature, const jit::Kernel &kernel, const KernelArgs &args,
                size_t weight);

inline jit::Kernel find_kernel(Stream &stream, const Signature &signature, int arch, jit::Loader loader, bool waits) {
    const std::function<bool()> not_cancelled = [&] { return !stream.interrupted(); };
    jit::Kernel kernel = jit::find_kernel({reinterpret_cast<const char *>(&signature), sizeof(signature)}, arch, loader,
                                          waits ? not_cancelled : nullptr);
    check_interrupt(stream);
    return kernel;
}

} // namespace GPUEXT_DEVICE
