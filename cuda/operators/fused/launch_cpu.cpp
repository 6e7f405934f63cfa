// A fused kernel on the cpu device, which always interprets its signature.
#include "operators/fused/launch.hpp"

#include <omp.h>

#include "operators/fused/batch_cpu.hpp"

namespace GPUEXT_DEVICE {
namespace {

constexpr int kOldestArch = 75;

// A thread takes so many simple steps at a time.  In between, the first looks for a cancel request.
constexpr size_t kStintWork = size_t{1} << 21;

// As a GPU's threads do.
void run_row_by_row(Stream &stream, const Signature &signature, const KernelArgs &args, uint32_t blocks, size_t work) {
    const Buffer<BlockMemory> memory(stream, blocks);
    const Interpreted plan{&signature};
    stream.for_each(blocks, work, [&](uint32_t block) {
        if (signature.groups)
            run_block<true>(plan, args, memory.data()[block], 0, block, blocks);
        else
            run_block<false>(plan, args, memory.data()[block], 0, block, blocks);
    });
}

} // namespace

void reserve_stacks() {}

void preload_kernels() {}

jit::Kernel kernel_for(Stream &stream, const Signature &signature, uint8_t compile, uint32_t /* rows */) {
    return compile == ENGINE_COMPILE_VERIFY ? find_kernel(stream, signature, kOldestArch, nullptr, true)
                                            : jit::Kernel{ENGINE_KERNEL_NO_GPU, nullptr};
}

void run_kernel(Stream &stream, const Signature &signature, const jit::Kernel &kernel, const KernelArgs &args,
                size_t weight) {
    const size_t work = args.count * weight;
    stream.choose_threads(work);
    const uint32_t threads = omp_get_max_threads();
    if (kernel.state != ENGINE_KERNEL_NO_GPU)
        return run_row_by_row(stream, signature, args, threads, work);

    const size_t words = BatchedKernel::memory_words(signature);
    const Buffer<uint64_t> memory(stream, threads * words);
    const uint32_t stint = min<size_t>(divide_up(kStintWork, weight + 1), divide_up(args.count, threads));
    bool is_cancelled = false;
    std::atomic<uint32_t> taken{0};
    stream.for_each(threads, work, [&](uint32_t thread) {
        BatchedKernel batched(signature, args, memory.data() + thread * words);
        for (uint32_t first; (first = taken.fetch_add(stint)) < args.count;) {
            batched.take(args.first + first, args.first + min(first + stint, args.count));
            if (batched.has_failed())
                taken = args.count;
            if (thread == 0 && stream.interrupted()) {
                is_cancelled = true;
                taken = args.count;
            }
        }
        batched.finish();
    });
    if (is_cancelled)
        throw Cancelled();
}

} // namespace GPUEXT_DEVICE
