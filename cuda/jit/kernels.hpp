// The generated kernels by signature.  Background threads compile those that are asked for.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "engine.h"

namespace gpuext::jit {

struct Kernel {
    EngineKernel state = ENGINE_KERNEL_PENDING;
    std::shared_ptr<void> loaded;
};

// Puts a cubin on its device, on the thread that wants the kernel.  It may throw.
using Loader = std::shared_ptr<void> (*)(const std::string &cubin);

// Never waits, unless "waits" is given: then for as long as that returns true.
Kernel find_kernel(const std::string &signature, int arch, Loader loader, const std::function<bool()> &waits);

// Loads the kernels that earlier services have compiled, so that no query waits for that.
void preload_kernels(Loader loader);

// Keeps their cubins.  None may be in use.
void unload_kernels();

} // namespace gpuext::jit
