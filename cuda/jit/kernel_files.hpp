// Compiled kernels in the data directory, so that they outlast the service.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace gpuext::jit {

// The cubin, or nothing if its file is missing or damaged.  The key is a kernel_key().
std::string read_kernel(uint64_t key);

// The keys of all files.
std::vector<uint64_t> stored_kernels();

void note_kernel_use(uint64_t key);

// Of the files, only the "most" that were last used or written stay.  A failure is logged.
void write_kernel(uint64_t key, const std::string &cubin, size_t most);

void remove_kernel(uint64_t key);

} // namespace gpuext::jit
