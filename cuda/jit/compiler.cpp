// Loads NVRTC when it is first needed, and gives it cuda/expr/ and cuda/fused/ as headers.
#include "jit/compiler.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <numeric>
#include <vector>

#include <dlfcn.h>
#include <link.h>
#include <malloc.h>

namespace gpuext::jit {
namespace {

struct Header {
    const char *name;
    const char *text;
};

// NVRTC has no C library.
constexpr char kStandardTypes[] = R"(#pragma once
typedef short int16_t;
typedef int int32_t;
typedef long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned uint32_t;
typedef unsigned long uint64_t;
#define INT64_C(n) n##L
#define INT16_MAX 0x7FFF
#define INT32_MAX 0x7FFFFFFF
#define INT32_MIN (-INT32_MAX - 1)
#define INT64_MAX 0x7FFFFFFFFFFFFFFFL
#define UINT32_MAX 0xFFFFFFFFU
)";

const Header kHeaders[] = {
    {"stdbool.h", ""},
    {"stddef.h", ""},
    {"stdint.h", kStandardTypes},
#if __has_include("kernel_source.inc")
#include "kernel_source.inc"
#endif
};

using Program = struct NvrtcProgram *;

class Nvrtc {
  public:
    Nvrtc() : library_(open()) {
        if (library_)
            load_builtins();
    }

    bool is_loaded() const { return library_ != nullptr; }

    // Each of its functions returns 0 on success.
    template <typename... Args> bool call(const char *name, Args... args) const {
        auto *function = reinterpret_cast<int (*)(Args...)>(dlsym(library_, name));
        return function && function(args...) == 0;
    }

    std::string output(const std::string &name, Program program) const {
        size_t size = 0;
        std::string text(call((name + "Size").c_str(), program, &size) ? size : 0, '\0');
        return !text.empty() && call(name.c_str(), program, text.data()) ? text : "";
    }

  private:
    // GPUEXT_NVRTC names the library, in place of the one that the build found.
    static void *open() {
        if (const char *named = std::getenv("GPUEXT_NVRTC"))
            return dlopen(named, RTLD_NOW);
        void *library = nullptr;
#ifdef GPUEXT_NVRTC_NAME
        for (const char *name : {GPUEXT_NVRTC_FOLDER GPUEXT_NVRTC_NAME, GPUEXT_NVRTC_NAME})
            library = library ? library : dlopen(name, RTLD_NOW);
#endif
        return library;
    }

    // NVRTC opens its builtins by their bare name, which finds them off the library path only if they are loaded.
    void load_builtins() const {
        int major = 0;
        int minor = 0;
        const link_map *loaded = nullptr;
        if (!call("nvrtcVersion", &major, &minor) || dlinfo(library_, RTLD_DI_LINKMAP, &loaded) != 0)
            return;
        const std::string name = "libnvrtc-builtins.so." + std::to_string(major) + '.' + std::to_string(minor);
        dlopen(std::filesystem::canonical(loaded->l_name).replace_filename(name).c_str(), RTLD_NOW);
    }

    void *library_;
};

std::string source_for(const std::string &signature) {
    std::string source =
        "#include \"fused/kernel.hpp\"\nusing namespace GPUEXT_DEVICE;\n__device__ constexpr Signature kSignature = {";
    for (const char byte : signature)
        source += std::to_string(static_cast<uint8_t>(byte)) + ',';
    return source + "};\nextern \"C\" __global__ __launch_bounds__(kKernelThreads, kSignature.blocks_at_once()) void " +
           kKernelName +
           "(const __grid_constant__ KernelArgs args) { run_gpu_block<kSignature.groups != "
           "0>(Specialised<kSignature>{}, args); }\n";
}

std::vector<std::string> options_for(int arch) {
    return {"--gpu-architecture=sm_" + std::to_string(arch), "--std=c++17", "--fmad=false", "--device-int128",
            "--device-as-default-execution-space"};
}

} // namespace

uint64_t kernel_key(const std::string &signature, int arch) {
    static const std::string headers = [] {
        std::string texts;
        for (const Header &header : kHeaders)
            texts += header.text;
        return std::to_string(std::hash<std::string>{}(texts));
    }();
    const std::vector<std::string> options = options_for(arch);
    return std::hash<std::string>{}(std::accumulate(options.begin(), options.end(), headers + source_for(signature)));
}

std::optional<std::string> compile(const std::string &signature, int arch) {
    static const Nvrtc nvrtc;
    if (!nvrtc.is_loaded())
        return std::nullopt;

    std::vector<const char *> names;
    std::vector<const char *> texts;
    for (const Header &header : kHeaders) {
        names.push_back(header.name);
        texts.push_back(header.text);
    }
    const std::vector<std::string> words = options_for(arch);
    std::vector<const char *> options(words.size());
    std::transform(words.begin(), words.end(), options.begin(), [](const std::string &word) { return word.c_str(); });

    Program program = nullptr;
    if (!nvrtc.call("nvrtcCreateProgram", &program, source_for(signature).c_str(), "fused.cu",
                    static_cast<int>(names.size()), texts.data(), names.data()))
        throw std::runtime_error("NVRTC could not take the program");
    const bool compiled = nvrtc.call("nvrtcCompileProgram", program, static_cast<int>(options.size()), options.data());
    std::string result = nvrtc.output(compiled ? "nvrtcGetCUBIN" : "nvrtcGetProgramLog", program);
    nvrtc.call("nvrtcDestroyProgram", &program);
#ifdef __GLIBC__
    // The compiler's memory counts against no limit, so it is not kept.
    malloc_trim(0);
#endif
    if (!compiled || result.empty())
        throw std::runtime_error(result);
    return result;
}

} // namespace gpuext::jit
