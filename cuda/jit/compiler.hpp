// Generates and compiles the kernel for a signature.  This needs NVRTC, but no GPU.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

namespace gpuext::jit {

constexpr char kKernelName[] = "gpuext_fused";

// "signature" has the bytes of a Signature, and "arch" is as in sm_90.  Gives a cubin, or nothing
// if there is no NVRTC.  Throws the compiler's log.
std::optional<std::string> compile(const std::string &signature, int arch);

// A hash of all that compile() would be given: the source, the headers and the options.
uint64_t kernel_key(const std::string &signature, int arch);

} // namespace gpuext::jit
