// A fused kernel on the GPU.  Generated kernels are loaded and launched through the driver, which cudart has opened.
#include "operators/fused/launch.hpp"

#include <cuda.h>
#include <dlfcn.h>

#include "jit/compiler.hpp"

namespace GPUEXT_DEVICE {
namespace {

// However many blocks a multiprocessor holds at once, this is nearly a multiple.
constexpr uint32_t kBlocksPerUnit = 12;
constexpr uint32_t kLeastThreadRows = 8;

template <typename Function> Function *driver_function(const char *name) {
    static void *const driver = dlopen("libcuda.so.1", RTLD_NOW);
    void *function = driver ? dlsym(driver, name) : nullptr;
    if (!function)
        throw Failure(ENGINE_BROKEN, std::string("the driver has no ") + name);
    return reinterpret_cast<Function *>(function);
}

#define GPUEXT_DRIVER(name) driver_function<decltype(name)>(#name)

// The driver and cudart number their errors alike.
void check_driver(CUresult result) { check(static_cast<cudaError_t>(result)); }

std::shared_ptr<void> load(const std::string &cubin) {
    const auto unload = GPUEXT_DRIVER(cuModuleUnload);
    CUmodule module = nullptr;
    CUfunction function = nullptr;
    check(cudaSetDevice(0)); // makes the context this thread's
    check_driver(GPUEXT_DRIVER(cuModuleLoadData)(&module, cubin.data()));
    const std::shared_ptr<CUmod_st> owner(module, unload);
    check_driver(GPUEXT_DRIVER(cuModuleGetFunction)(&function, module, jit::kKernelName));
    return {owner, function};
}

__global__ __launch_bounds__(kKernelThreads) void interpret_grouping(const __grid_constant__ KernelArgs args,
                                                                     const Signature *signature) {
    run_gpu_block<true>(Interpreted{signature}, args);
}

} // namespace

void reserve_stacks() {
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, interpret_grouping));
    check(cudaDeviceSetLimit(cudaLimitStackSize, attributes.localSizeBytes));
}

void preload_kernels() { jit::preload_kernels(load); }

jit::Kernel kernel_for(Stream &stream, const Signature &signature, uint8_t compile, uint32_t rows) {
    static const int arch =
        10 * device_attribute(cudaDevAttrComputeCapabilityMajor) + device_attribute(cudaDevAttrComputeCapabilityMinor);
    if (compile == ENGINE_COMPILE_OFF)
        return {ENGINE_KERNEL_OFF, nullptr};
    if (compile == ENGINE_COMPILE_AUTO && rows < kRowsWorthCompiling)
        return {ENGINE_KERNEL_FEW_ROWS, nullptr};
    return find_kernel(stream, signature, arch, load, compile != ENGINE_COMPILE_AUTO);
}

void run_kernel(Stream &stream, const Signature &signature, const jit::Kernel &kernel, const KernelArgs &args,
                size_t /* weight */) {
    static const uint32_t most_blocks = kBlocksPerUnit * device_attribute(cudaDevAttrMultiProcessorCount);
    const uint32_t blocks = min(divide_up(args.count, kKernelThreads * kLeastThreadRows), most_blocks);
    const uint32_t shared = sizeof(BlockMemory) - args.spared * sizeof(uint64_t);
    if (kernel.loaded) {
        static const auto launch = GPUEXT_DRIVER(cuLaunchKernel);
        void *parameters[] = {const_cast<KernelArgs *>(&args)};
        check_driver(launch(static_cast<CUfunction>(kernel.loaded.get()), blocks, 1, 1, kKernelThreads, 1, 1, shared,
                            stream.handle(), parameters, nullptr));
        return;
    }
    assert(signature.groups);
    const Buffer<Signature> stored(stream, &signature, 1);
    interpret_grouping<<<blocks, kKernelThreads, shared, stream.handle()>>>(args, stored.data());
    check(cudaGetLastError());
}

} // namespace GPUEXT_DEVICE
