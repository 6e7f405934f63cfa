// The cuda device's stream.  Include runtime.hpp instead of this file.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include <cuda_runtime.h>

// Only the cpu device has several builds of a loop.
#define GPUEXT_WIDEST

namespace GPUEXT_DEVICE {

constexpr bool kSharesHostMemory = false;

// Simple steps between two looks for a cancel request: some milliseconds.
constexpr size_t kSliceWork = size_t{1} << 33;
constexpr uint32_t kSliceRows = 1U << 21;

// The largest chunk_rows().
constexpr uint32_t kChunkRows = 1U << 24;

void check(cudaError_t error);
int device_attribute(cudaDeviceAttr name);

constexpr uint32_t kBlockThreads = 256;

// Thrust's for_each copies a body that has arrays to each thread's stack, which takes ten times as long as the work.
template <typename Body>
__global__ __launch_bounds__(kBlockThreads) void for_each_kernel(uint32_t count, const __grid_constant__ Body body) {
    if (const uint32_t i = blockIdx.x * kBlockThreads + threadIdx.x; i < count)
        body(i);
}

class Stream {
  public:
    Stream(void *buffer, size_t size, EngineInterrupt interrupt, void *arg);
    Stream(const Stream &) = delete;
    ~Stream();

    void *allocate(size_t bytes, Lifetime lifetime);
    void release(void *memory) noexcept;
    static void release_resident(void *memory) noexcept;

    // A pinned source must stay unchanged until the next wait.
    void to_device(void *target, const void *source, size_t bytes) {
        check(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, handle_));
    }
    void to_host(void *target, const void *source, size_t bytes) {
        check(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, handle_));
        wait();
    }
    void copy(void *target, const void *source, size_t bytes) {
        check(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, handle_));
    }
    void fill(void *target, uint8_t byte, size_t bytes) { check(cudaMemsetAsync(target, byte, bytes, handle_)); }
    void wait() { check(cudaStreamSynchronize(handle_)); }
    void settle() noexcept { cudaStreamSynchronize(handle_); } // a fault shows at the next wait
    static void rest();
    void trap() noexcept;

    // A GPU starts an urgent stream's blocks before any others.  This waits for the work so far.
    void set_urgent(bool urgent) noexcept;

    // Working memory that was taken from the host since the last call.
    uint64_t take_spilled() noexcept { return std::exchange(spilled_, 0); }

    bool interrupted() const { return interrupt_(arg_); }
    cudaStream_t handle() const { return handle_; }

    // cuSPARSE's handle, which takes long to make.
    std::shared_ptr<void> sparse_library;

    template <typename Body> void for_each(uint32_t count, size_t /* work */, const Body &body) {
        if (count == 0)
            return;
        for_each_kernel<<<(count - 1) / kBlockThreads + 1, kBlockThreads, 0, handle_>>>(count, body);
        check(cudaGetLastError());
    }

  private:
    // Asking CUDA for a small block takes as long as a launch.  Work is in order, so one can be reused at once.
    struct SmallBlock {
        void *memory;
        size_t bytes;
        bool is_free;
    };

    struct LargeBlock {
        size_t bytes;
        bool is_on_host;
    };

    void *allocate_on_host(size_t bytes);
    void *allocate_small(size_t bytes);
    void *allocate_large(size_t bytes, Lifetime lifetime);

    std::vector<SmallBlock> small_blocks_;
    std::unordered_map<void *, LargeBlock> large_blocks_;
    uint64_t spilled_ = 0;
    cudaStream_t handles_[2] = {}; // the second is the urgent one
    cudaStream_t handle_ = nullptr;
    void *pinned_ = nullptr;
    EngineInterrupt interrupt_;
    void *arg_;
};

} // namespace GPUEXT_DEVICE
