// A pass on the cpu device, which always interprets its shape.
#include "kernels/pass.hpp"

#include <omp.h>

namespace GPUEXT_DEVICE {
namespace {

constexpr int kOldestArch = 75;

} // namespace

jit::Kernel kernel_for(Stream &stream, const Shape &shape, uint8_t compile, uint32_t /* rows */) {
    return compile == ENGINE_COMPILE_VERIFY ? find_kernel(stream, shape, kOldestArch, nullptr, true)
                                            : jit::Kernel{ENGINE_KERNEL_NO_GPU, nullptr};
}

void run_pass(Stream &stream, const Shape &shape, const jit::Kernel & /* kernel */, const PassArgs &args,
              size_t weight) {
    const size_t work = args.count * weight;
    stream.choose_threads(work);
    const uint32_t blocks = omp_get_max_threads();
    const Buffer<BlockMemory> memory(stream, blocks);
    const Interpreted plan{&shape};
    stream.for_each(blocks, work, [&](uint32_t block) {
        PassThread<Interpreted>(plan, args, memory.data()[block], 0).run(block, blocks);
    });
}

} // namespace GPUEXT_DEVICE
