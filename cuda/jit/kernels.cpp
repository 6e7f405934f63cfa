// Keeps the kernels that were last asked for, and compiles the most recently wanted first.
#include "jit/kernels.hpp"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <list>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include <sys/resource.h>
#include <unistd.h>

#include "jit/compiler.hpp"
#include "jit/kernel_files.hpp"

namespace gpuext::jit {
namespace {

constexpr size_t kMostKernels = 256;
constexpr int kNiceness = 10;

// A kernel takes a second or more, and a query of several groupings and joins has several.
constexpr unsigned kCoresPerCompiler = 4;
constexpr unsigned kMostCompilers = 4;
constexpr std::chrono::milliseconds kPoll{10};

struct Entry {
    std::string signature;
    int arch;
    Loader loader;
    Kernel kernel;
    std::string cubin;     // never changes once it is there
    bool is_taken = false; // by a compiling thread, or it needs none
    uint64_t key = 0;
};

// A kernel of an earlier service, whose signature is not known until a query wants it.
struct Preloaded {
    std::string cubin;
    std::shared_ptr<void> loaded;
};

using Outcome = std::pair<EngineKernel, std::string>;

Outcome with_cubin(const Entry &entry, const std::string &cubin) {
    return entry.loader ? Outcome{ENGINE_KERNEL_COMPILED, cubin} : Outcome{ENGINE_KERNEL_VERIFIED, ""};
}

Outcome make_cubin(const Entry &entry) {
    try {
        const std::optional<std::string> cubin = compile(entry.signature, entry.arch);
        if (!cubin)
            return {ENGINE_KERNEL_NO_NVRTC, ""};
        write_kernel(entry.key, *cubin, kMostKernels);
        return with_cubin(entry, *cubin);
    } catch (const std::exception &error) {
        std::fprintf(stderr, "could not compile a kernel: %.2000s\n", error.what());
        return {ENGINE_KERNEL_FAILED, ""};
    }
}

class Kernels {
  public:
    static Kernels &all() {
        // Its threads never end, so it is never destroyed.
        static Kernels &kernels = *new Kernels;
        return kernels;
    }

    void unload() {
        const std::lock_guard<std::mutex> held(lock_);
        for (const auto &entry : entries_)
            entry->kernel.loaded.reset();
        preloaded_.clear();
    }

    void preload(uint64_t key, Loader loader) {
        Preloaded kernel{read_kernel(key), nullptr};
        if (kernel.cubin.empty())
            return;
        kernel.loaded = loader(kernel.cubin);
        const std::lock_guard<std::mutex> held(lock_);
        preloaded_.emplace(key, std::move(kernel));
    }

    Kernel find(const Entry &wanted, const std::function<bool()> &waits) {
        std::shared_ptr<Entry> evicted; // unloading can take long, so it is done without the lock
        std::shared_ptr<Entry> fresh;   // and so is reading a file
        std::unique_lock<std::mutex> held(lock_);
        for (;;) {
            const auto found = std::find_if(entries_.begin(), entries_.end(), [&](const auto &entry) {
                return entry->loader == wanted.loader && entry->signature == wanted.signature;
            });
            if (found != entries_.end()) {
                entries_.splice(entries_.begin(), entries_, found);
            } else if (!fresh) {
                held.unlock();
                fresh = new_entry(wanted);
                held.lock();
                continue;
            } else {
                std::call_once(started_, [this] { start_compilers(); });
                entries_.push_front(std::exchange(fresh, nullptr));
                changed_.notify_all();
            }
            if (entries_.size() > kMostKernels) {
                evicted = std::move(entries_.back());
                entries_.pop_back();
            }
            if (entries_.front()->kernel.state != ENGINE_KERNEL_PENDING || !waits || !waits())
                return loaded(entries_.front(), held);
            changed_.wait_for(held, kPoll);
        }
    }

  private:
    Preloaded take_preloaded(uint64_t key) {
        const std::lock_guard<std::mutex> held(lock_);
        auto found = preloaded_.extract(key);
        return found ? std::move(found.mapped()) : Preloaded{};
    }

    // It is ready at once if an earlier service has compiled it.
    std::shared_ptr<Entry> new_entry(const Entry &wanted) {
        auto entry = std::make_shared<Entry>(wanted);
        entry->key = kernel_key(wanted.signature, wanted.arch);
        Preloaded stored = wanted.loader ? take_preloaded(entry->key) : Preloaded{};
        if (!stored.loaded)
            stored.cubin = read_kernel(entry->key);
        if (stored.cubin.empty())
            return entry;
        note_kernel_use(entry->key);
        entry->is_taken = true;
        entry->kernel.loaded = std::move(stored.loaded);
        std::tie(entry->kernel.state, entry->cubin) = with_cubin(wanted, stored.cubin);
        return entry;
    }

    // A load that fails is tried again for the next query.  Its file may be for another driver, and so is removed.
    // NOLINTNEXTLINE(performance-unnecessary-value-param): the entry may be evicted meanwhile
    static Kernel loaded(std::shared_ptr<Entry> entry, std::unique_lock<std::mutex> &held) {
        if (entry->kernel.state != ENGINE_KERNEL_COMPILED || entry->kernel.loaded)
            return entry->kernel;
        held.unlock();
        Kernel kernel{ENGINE_KERNEL_COMPILED, nullptr};
        try {
            kernel.loaded = entry->loader(entry->cubin);
        } catch (const std::exception &error) {
            std::fprintf(stderr, "could not load a kernel: %s\n", error.what());
            remove_kernel(entry->key);
            return {ENGINE_KERNEL_FAILED, nullptr};
        }
        held.lock();
        return entry->kernel = kernel;
    }

    std::shared_ptr<Entry> next_pending() {
        std::unique_lock<std::mutex> held(lock_);
        for (;; changed_.wait(held))
            for (const auto &entry : entries_)
                if (!std::exchange(entry->is_taken, true))
                    return entry;
    }

    void start_compilers() {
        for (unsigned left = std::clamp(std::thread::hardware_concurrency() / kCoresPerCompiler, 1U, kMostCompilers);
             left > 0; --left)
            std::thread([this] { compile_all(); }).detach();
    }

    void compile_all() {
        setpriority(PRIO_PROCESS, gettid(), kNiceness);
        for (;;) {
            const std::shared_ptr<Entry> entry = next_pending();
            auto made = make_cubin(*entry);
            const std::lock_guard<std::mutex> held(lock_);
            std::tie(entry->kernel.state, entry->cubin) = std::move(made);
            changed_.notify_all();
        }
    }

    std::once_flag started_;
    std::mutex lock_;
    std::condition_variable changed_;
    std::list<std::shared_ptr<Entry>> entries_; // the last asked for is first
    std::map<uint64_t, Preloaded> preloaded_;
};

} // namespace

Kernel find_kernel(const std::string &signature, int arch, Loader loader, const std::function<bool()> &waits) {
    return Kernels::all().find({signature, arch, loader, {}, {}}, waits);
}

void preload_kernels(Loader loader) {
    for (const uint64_t key : stored_kernels()) {
        try {
            Kernels::all().preload(key, loader);
        } catch (const std::exception &) {
            // It may be for another GPU.  A query that wants it tries again, and reports that.
        }
    }
}

void unload_kernels() { Kernels::all().unload(); }

} // namespace gpuext::jit
