// The CUDA context, its memory pools and streams.
#include <cstdio>
#include <cstdlib>
#include <exception>

#include "runtime/runtime.hpp"

namespace GPUEXT_DEVICE {
namespace {

// Freed scratch memory up to this share of the card is kept for the next query.
constexpr uint64_t kScratchShare = 16;

// A stream keeps up to so many blocks of these two sizes.
constexpr size_t kSmallBlocks = 64;
constexpr size_t kTinyBytes = 4 << 10;
constexpr size_t kSmallBytes = 64 << 10;

// For compute-sanitizer, which cannot see a write beyond a buffer within a larger block.
const bool exact_memory = std::getenv("GPUEXT_EXACT_MEMORY") != nullptr;

cudaMemPool_t scratch_pool;
cudaMemPool_t resident_pool;

cudaMemPool_t make_pool(uint64_t kept) {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    cudaMemPool_t pool;
    check(cudaMemPoolCreate(&pool, &properties));
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept));
    return pool;
}

// Fails on a card that the build has no code for.
__global__ void probe() {}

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

void start_device(int /* threads */, EngineInfo &info) {
    int driver = 0;
    if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0)
        throw Failure(ENGINE_BROKEN, "no NVIDIA driver is installed");

    cudaDeviceProp properties;
    check(cudaGetDeviceProperties(&properties, 0));
    probe<<<1, 1>>>();
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
    scratch_pool = make_pool(properties.totalGlobalMem / kScratchShare);
    resident_pool = make_pool(0);

    std::snprintf(info.model, sizeof(info.model), "%.127s", properties.name);
    info.memory = properties.totalGlobalMem;
    info.units = properties.multiProcessorCount;
}

Stream::Stream(void *buffer, size_t size, EngineInterrupt interrupt, void *arg) : interrupt_(interrupt), arg_(arg) {
    small_blocks_.reserve(kSmallBlocks);
    check(cudaStreamCreateWithFlags(&handle_, cudaStreamNonBlocking));
    // An unpinned buffer works too, only more slowly.
    if (cudaHostRegister(buffer, size, cudaHostRegisterDefault) == cudaSuccess)
        pinned_ = buffer;
    else
        cudaGetLastError();
}

Stream::~Stream() {
    for (const SmallBlock &block : small_blocks_)
        cudaFreeAsync(block.memory, handle_);
    cudaStreamSynchronize(handle_);
    cudaStreamDestroy(handle_);
    if (pinned_)
        cudaHostUnregister(pinned_);
}

void *Stream::allocate(size_t bytes, Lifetime lifetime) {
    const bool is_small = lifetime == Lifetime::Scratch && bytes <= kSmallBytes && !exact_memory;
    const size_t rounded = bytes <= kTinyBytes ? kTinyBytes : kSmallBytes;
    for (SmallBlock &block : small_blocks_)
        if (is_small && block.bytes == rounded && std::exchange(block.is_free, false))
            return block.memory;

    const bool is_kept = is_small && small_blocks_.size() < kSmallBlocks;
    void *memory = nullptr;
    check(cudaMallocFromPoolAsync(&memory, is_kept ? rounded : bytes,
                                  lifetime == Lifetime::Scratch ? scratch_pool : resident_pool, handle_));
    if (is_kept)
        small_blocks_.push_back({memory, rounded, false});
    return memory;
}

void Stream::release(void *memory) noexcept {
    for (SmallBlock &block : small_blocks_) {
        if (block.memory == memory) {
            block.is_free = true;
            return;
        }
    }
    cudaFreeAsync(memory, handle_);
}

void Stream::release_resident(void *memory) noexcept {
    // Unlike a column that was finished, one given up half-built may still have work queued.
    if (std::uncaught_exceptions() > 0)
        cudaDeviceSynchronize();
    cudaFree(memory);
    cudaMemPoolTrimTo(resident_pool, 0);
}

} // namespace GPUEXT_DEVICE
