// The CUDA context, its memory pools and streams.
#include <cstdio>
#include <exception>
#include <string>

#include "runtime/mapped_cuda.hpp"
#include "runtime/pool_cuda.hpp"
#include "runtime/runtime.hpp"
#include "runtime/testing.hpp"

namespace GPUEXT_DEVICE {
namespace {

// Freed scratch memory up to this share of the card is kept for the next query.
constexpr uint64_t kScratchShare = 16;

// Growing a pool takes milliseconds, so the cache's keeps this much for the patches that come and go.
constexpr uint64_t kResidentSlack = 64 << 20;

// Bulk memory is the device's only while no more than such a share of the room is taken.
constexpr uint64_t kBulkShare = 3;

// After an allocation has failed, steps still count on this much.
constexpr uint64_t kLeastFoundRoom = 8 << 20;

// A stream keeps up to so many blocks of these two sizes.
constexpr size_t kSmallBlocks = 64;
constexpr size_t kTinyBytes = 4 << 10;
constexpr size_t kSmallBytes = 64 << 10;

// For compute-sanitizer, which cannot see a write beyond a buffer within a larger block.
const bool exact_memory = test_asks_for("GPUEXT_EXACT_MEMORY");

Pool scratch_pool;
Pool resident_pool;
std::atomic<uint64_t> large_bytes{0}; // of working memory on the device

// Another program may have taken the card's memory.  The cache then gives up some of its own.
void *from_pool_by_evicting(const Pool &pool, size_t bytes, cudaStream_t stream) {
    if (void *memory = pool.allocate(bytes, stream))
        return memory;
    Scratch::limits.shed();
    check(cudaStreamSynchronize(stream));
    resident_pool.trim(0, 0);
    scratch_pool.trim(0, 0);
    return pool.allocate(bytes, stream);
}

void *or_fail(void *memory) {
    if (!memory)
        throw Failure(ENGINE_NO_MEMORY, "out of memory");
    return memory;
}

// Fails on a card that the build has no code for.
__global__ void probe() {}

// CUDA counts a major version as so many.  A driver runs any toolkit of its own major version.
constexpr int kMajorVersion = 1000;

// The kernels need Volta's features.  CUDA 13 compiles only for Turing and later.
constexpr int kVolta = 70;
constexpr int kTuring = 75;
constexpr int kLastToolkitForVolta = 12;

cudaDeviceProp find_usable_gpu(EngineInfo &info) {
    const auto refuse_if = [&](bool refused, const std::string &problem, const std::string &remedy) {
        if (!refused)
            return;
        std::snprintf(info.remedy, sizeof(info.remedy), "%s, and restart the server.", remedy.c_str());
        throw Failure(ENGINE_BROKEN, problem.c_str());
    };
    const std::string toolkit = std::to_string(CUDART_VERSION / kMajorVersion);
    int driver = 0;
    refuse_if(cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0, "no NVIDIA driver is installed",
              "Install one for CUDA " + toolkit + ", or give the container the GPU");
    const std::string supported = std::to_string(driver / kMajorVersion);
    refuse_if(driver / kMajorVersion < CUDART_VERSION / kMajorVersion,
              "the NVIDIA driver is too old: it supports CUDA " + supported + ", and gpuext was built with " + toolkit,
              "Upgrade the driver, or build gpuext with CUDA " + supported);

    cudaDeviceProp properties;
    const cudaError_t error = cudaGetDeviceProperties(&properties, 0);
    refuse_if(error == cudaErrorNoDevice, "the NVIDIA driver shows no GPU",
              "Check nvidia-smi as the server's user and its CUDA_VISIBLE_DEVICES");
    check(error);
    const int arch = test_asks_for("GPUEXT_TEST_VOLTA") ? kVolta : 10 * properties.major + properties.minor;
    const std::string archs = "CUDA_ARCHS=" + std::to_string(arch);
    refuse_if(arch < kVolta, "the GPU is too old: its compute capability is below 7.0", "Install a newer GPU");
    refuse_if(arch < kTuring && CUDART_VERSION / kMajorVersion > kLastToolkitForVolta,
              "CUDA " + toolkit + " does not support this GPU",
              "Build gpuext with CUDA " + std::to_string(kLastToolkitForVolta) + " and " + archs);
    probe<<<1, 1>>>();
    const cudaError_t launched = cudaGetLastError();
    refuse_if(launched == cudaErrorNoKernelImageForDevice, "gpuext was not built for this GPU",
              "Build it with " + archs);
    check(launched);
    return properties;
}

} // namespace

void check(cudaError_t error) {
    if (error == cudaSuccess)
        return;
    cudaGetLastError();
    throw Failure(error == cudaErrorMemoryAllocation ? ENGINE_NO_MEMORY : ENGINE_BROKEN, cudaGetErrorString(error));
}

int device_attribute(cudaDeviceAttr name) {
    int value = 0;
    check(cudaDeviceGetAttribute(&value, name, 0));
    return value;
}

void start_device(EngineInfo &info) {
    const cudaDeviceProp properties = find_usable_gpu(info);
    check(cudaDeviceSynchronize());
    if (device_attribute(cudaDevAttrMemoryPoolsSupported) && !test_asks_for("GPUEXT_TEST_NO_POOLS")) {
        scratch_pool.create(properties.totalGlobalMem / kScratchShare);
        resident_pool.create(UINT64_MAX);
    } else {
        std::fprintf(stderr, "the GPU has no memory pools, so each query allocates its memory anew\n");
    }

    std::snprintf(info.model, sizeof(info.model), "%.127s", properties.name);
    check(cudaDeviceGetPCIBusId(info.bus_id, sizeof(info.bus_id), 0));
    info.memory = properties.totalGlobalMem;
    info.integrated = properties.integrated || test_asks_for("GPUEXT_TEST_INTEGRATED");
    info.units = properties.multiProcessorCount;
}

void stop_device() noexcept {
    free_mapped();
    scratch_pool.destroy();
    resident_pool.destroy();
    cudaDeviceReset();
    cudaGetLastError();
}

void trim_device(uint64_t kept) noexcept {
    trim_mapped();
    scratch_pool.trim(kept, kept + kResidentSlack);
}

Stream::Stream(void *buffer, size_t size, EngineInterrupt interrupt, void *arg) : interrupt_(interrupt), arg_(arg) {
    small_blocks_.reserve(kSmallBlocks);
    int priorities[2];
    check(cudaDeviceGetStreamPriorityRange(&priorities[0], &priorities[1]));
    for (int i = 0; i < 2; ++i)
        check(cudaStreamCreateWithPriority(&handles_[i], cudaStreamNonBlocking, priorities[i]));
    handle_ = handles_[1];
    // An unpinned buffer works too, only more slowly.
    if (cudaHostRegister(buffer, size, cudaHostRegisterDefault) == cudaSuccess)
        pinned_ = buffer;
    else
        cudaGetLastError();
}

Stream::~Stream() {
    sparse_library.reset();
    for (const SmallBlock &block : small_blocks_)
        scratch_pool.release(block.memory, handle_);
    cudaStreamSynchronize(handle_);
    for (cudaStream_t handle : handles_)
        cudaStreamDestroy(handle);
    if (pinned_)
        cudaHostUnregister(pinned_);
}

void Stream::set_urgent(bool urgent) noexcept {
    if (handle_ != handles_[urgent])
        settle();
    handle_ = handles_[urgent];
}

#ifdef GPUEXT_TEST_SETTINGS
static __global__ void fail() { __trap(); }

void Stream::trap() noexcept { fail<<<1, 1, 0, handle_>>>(); }
#endif

void Stream::rest() { Scratch::found_room = 0; }

void *Stream::allocate(size_t bytes, Lifetime lifetime) {
    // Kernels read strings in whole words.
    bytes = divide_up(bytes, sizeof(uint64_t)) * sizeof(uint64_t);
    if (lifetime == Lifetime::Mapped)
        return or_fail(map_memory(bytes));
    if (lifetime == Lifetime::Resident)
        return or_fail(from_pool_by_evicting(resident_pool, bytes, handle_));
    if (lifetime == Lifetime::Staged)
        return allocate_on_host(bytes);
    return bytes <= kSmallBytes ? allocate_small(bytes) : allocate_large(bytes, lifetime);
}

void *Stream::allocate_on_host(size_t bytes) {
    return large_blocks_.emplace(or_fail(borrow_mapped(bytes)), LargeBlock{bytes, true}).first->first;
}

void *Stream::allocate_small(size_t bytes) {
    const size_t rounded = bytes <= kTinyBytes ? kTinyBytes : kSmallBytes;
    for (SmallBlock &block : small_blocks_)
        if (block.bytes == rounded && std::exchange(block.is_free, false))
            return block.memory;

    const bool is_kept = !exact_memory && small_blocks_.size() < kSmallBlocks;
    void *memory = from_pool_by_evicting(scratch_pool, is_kept ? rounded : bytes, handle_);
    if (!memory)
        return allocate_on_host(bytes);
    if (is_kept)
        small_blocks_.push_back({memory, rounded, false});
    return memory;
}

// What has no room on the device is put in host memory, where kernels find it at the same address.
void *Stream::allocate_large(size_t bytes, Lifetime lifetime) {
    const uint64_t room = Scratch::device_room() / (lifetime == Lifetime::Bulk ? kBulkShare : 1);
    const uint64_t before = large_bytes.fetch_add(bytes);
    const bool has_room = before + bytes <= room;
    if (void *memory = has_room ? from_pool_by_evicting(scratch_pool, bytes, handle_) : nullptr)
        return large_blocks_.emplace(memory, LargeBlock{bytes, false}).first->first;
    large_bytes -= bytes;
    if (has_room)
        Scratch::found_room = max(before, kLeastFoundRoom);
    spilled_ += bytes;
    return allocate_on_host(bytes);
}

void Stream::release(void *memory) noexcept {
    for (SmallBlock &block : small_blocks_) {
        if (block.memory == memory) {
            block.is_free = true;
            return;
        }
    }
    const auto large = large_blocks_.extract(memory);
    if (large && large.mapped().is_on_host) {
        settle();
        return_mapped(memory, large.mapped().bytes);
        return;
    }
    large_bytes -= large ? large.mapped().bytes : 0;
    scratch_pool.release(memory, handle_);
}

void Stream::release_resident(void *memory) noexcept {
    // Unlike a column that was finished, one given up half-built may still have work queued.
    if (std::uncaught_exceptions() > 0)
        cudaDeviceSynchronize();
    cudaPointerAttributes attributes{};
    cudaPointerGetAttributes(&attributes, memory);
    if (attributes.type == cudaMemoryTypeHost) {
        cudaFreeHost(memory);
        return;
    }
    cudaFree(memory);
    resident_pool.trim(kResidentSlack, 2 * kResidentSlack);
}

} // namespace GPUEXT_DEVICE
