// Pinned host memory that kernels read and write over the bus.  These give null if there is none.
#pragma once

#include "runtime/runtime.hpp"

namespace GPUEXT_DEVICE {

// For cudaFreeHost().
void *map_memory(size_t bytes);

// Pinning takes longer than the work, so working memory is kept for the next query, within its limit.
void *borrow_mapped(size_t bytes);
void return_mapped(void *memory, size_t bytes) noexcept;

// Frees what is kept, unless some was borrowed of late.
void trim_mapped() noexcept;
void free_mapped() noexcept; // at once

} // namespace GPUEXT_DEVICE
