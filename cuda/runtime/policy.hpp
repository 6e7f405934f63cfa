// Runs Thrust's algorithms on a stream.  Thrust takes seconds to parse, so only the files that call one include this.
#pragma once

#include <thrust/iterator/counting_iterator.h>

#ifdef __CUDACC__
#include <thrust/system/cuda/execution_policy.h>
#else
#include <thrust/execution_policy.h>
#include <thrust/system/omp/execution_policy.h>
#endif

#include "runtime/runtime.hpp"

namespace GPUEXT_DEVICE {

#ifdef __CUDACC__

// Thrust's own allocator would synchronise the whole device.
struct Temporaries {
    using value_type = char;
    char *allocate(std::ptrdiff_t bytes) { return static_cast<char *>(stream->allocate(bytes, Lifetime::Scratch)); }
    void deallocate(char *memory, size_t /* bytes */) { stream->release(memory); }
    Stream *stream;
};

inline auto policy(Stream &stream, size_t /* work */) {
    return thrust::cuda::par_nosync(Temporaries{&stream}).on(stream.handle());
}

inline auto serial_policy(Stream &stream) { return policy(stream, 0); }

#else

// For so many simple steps.
inline auto policy(Stream &stream, size_t work) {
    stream.choose_threads(work);
    return thrust::omp::par;
}

// For scans and selections, which Thrust's OpenMP system does in more passes and still serially.
inline auto serial_policy(Stream & /* stream */) { return thrust::seq; }

#endif

} // namespace GPUEXT_DEVICE
