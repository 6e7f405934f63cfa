// This folder has what is done to a single row.  It is compiled for each device.  With cuda/fused/,
// its text is also the whole source of a generated kernel.  So neither folder uses a library.
#pragma once

#ifndef __CUDACC_RTC__
#include <cassert>
#include <cmath>
#endif

#include "engine.h"

// GPUEXT_RARE keeps a long operation out of the registers of a GPU's interpreter.
#if defined(__CUDACC_RTC__)
#define GPUEXT_DEVICE gpuext::on_cuda
#define GPUEXT_SHARED __device__
#define GPUEXT_RARE __device__ inline
#elif defined(__CUDACC__)
#define GPUEXT_DEVICE gpuext::on_cuda
#define GPUEXT_SHARED __host__ __device__
#define GPUEXT_RARE __host__ __device__ inline __attribute__((noinline))
#else
#define GPUEXT_DEVICE gpuext::on_cpu
#define GPUEXT_SHARED
#define GPUEXT_RARE inline
#endif

#ifdef __CUDACC_RTC__
#define GPUEXT_UNROLL _Pragma("unroll")
#else
#define GPUEXT_UNROLL
#endif

// The cpu device checks the assertions of code that kernels share.
#ifdef __CUDA_ARCH__
#define GPUEXT_ASSERT(condition) static_cast<void>(0)
#else
#define GPUEXT_ASSERT(condition) assert(condition)
#endif

// Follows a switch in which every member of an enum returns.
#define GPUEXT_UNREACHABLE()                                                                                           \
    do {                                                                                                               \
        GPUEXT_ASSERT(false);                                                                                          \
        __builtin_unreachable();                                                                                       \
    } while (false)

#define GPUEXT_INLINED __attribute__((always_inline))
#define GPUEXT_INLINE GPUEXT_SHARED inline GPUEXT_INLINED

namespace GPUEXT_DEVICE {

template <typename T> GPUEXT_SHARED constexpr T min(T a, T b) { return b < a ? b : a; }
template <typename T> GPUEXT_SHARED constexpr T max(T a, T b) { return a < b ? b : a; }
template <typename T> GPUEXT_SHARED constexpr T divide_up(T a, T b) { return (a + b - 1) / b; }

// A cpu thread must ask early for memory that it reads at random.  A GPU has other threads to run meanwhile.
constexpr uint32_t kPrefetchAhead = 16;

// GCC drops a call of any function that only prefetches, unless that is always inlined.
GPUEXT_INLINE void prefetch([[maybe_unused]] const void *address) {
#ifndef __CUDACC__
    __builtin_prefetch(address);
#endif
}

// Sets a flag that other threads may be setting too.
GPUEXT_SHARED inline void raise_flag(uint8_t *flag) {
#ifdef __CUDA_ARCH__
    *flag = 1;
#else
    if (!__atomic_load_n(flag, __ATOMIC_RELAXED))
        __atomic_store_n(flag, 1, __ATOMIC_RELAXED);
#endif
}

// Where other threads may be storing too, and any one's value will do.
GPUEXT_SHARED inline void store_any(uint32_t *target, uint32_t value) {
#ifdef __CUDA_ARCH__
    *target = value;
#else
    __atomic_store_n(target, value, __ATOMIC_RELAXED);
#endif
}

GPUEXT_SHARED inline int count_bits(uint64_t word) {
#ifdef __CUDA_ARCH__
    return __popcll(word);
#else
    return __builtin_popcountll(word);
#endif
}

GPUEXT_SHARED inline int count_bits(uint32_t word) {
#ifdef __CUDA_ARCH__
    return __popc(word);
#else
    // Unlike the popcnt instruction, this vectorises.
    word -= (word >> 1) & 0x55555555U;
    word = (word & 0x33333333U) + ((word >> 2) & 0x33333333U);
    word = (word + (word >> 4)) & 0x0F0F0F0FU;
    word += word >> 8;
    return static_cast<int>((word + (word >> 16)) & 0x3FU);
#endif
}

GPUEXT_SHARED inline int bit_width(uint64_t word) {
#ifdef __CUDA_ARCH__
    return 64 - __clzll(static_cast<long long>(word));
#else
    return word ? 64 - __builtin_clzll(word) : 0;
#endif
}

// The place of the lowest byte that is not 0.  There must be one.
GPUEXT_SHARED inline uint32_t first_byte(uint64_t word) { return (bit_width(word & -word) - 1) / 8; }

// The first owner from "low" up to "high" that ends after an item.
template <typename Ends, typename Item>
GPUEXT_SHARED uint32_t find_owner(const Ends &ends, uint32_t low, uint32_t high, Item item) {
    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;
        if (ends(middle) > item)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

} // namespace GPUEXT_DEVICE
