// What the operators need from a device: a stream and memory.
// Everything is compiled once per device, into the namespace GPUEXT_DEVICE.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

#include "expr/basics.hpp"

namespace GPUEXT_DEVICE {

struct Failure : std::runtime_error {
    Failure(EngineStatus status, const std::string &message) : std::runtime_error(message), status(status) {}
    EngineStatus status;
};

struct Cancelled : Failure {
    Cancelled() : Failure(ENGINE_CANCELLED, "the request was cancelled") {}
};

// The first three are working memory, which is ordered by its stream.  The others outlive it.
enum class Lifetime {
    Scratch,
    Bulk,   // large and held for long, so a GPU soon leaves it in host memory
    Staged, // the host can read it too
    Resident,
    Mapped // a GPU's, in host memory
};

inline bool is_work(Lifetime lifetime) { return lifetime <= Lifetime::Staged; }

inline Lifetime lifetime_in(EnginePlace place) {
    return place == ENGINE_IN_WORK ? Lifetime::Bulk : place == ENGINE_ON_DEVICE ? Lifetime::Resident : Lifetime::Mapped;
}

// Counts the working memory of all streams.
struct Scratch {
    // Steps size their work by the limits, so a thread keeps those that its work began with.
    static inline thread_local EngineLimits limits{};
    static inline std::atomic<uint64_t> used{0};

    // Bounds on the room: that of this thread's plan, and what others have left of the device.  0 is no bound.
    static inline thread_local uint64_t plan_room = 0;
    static inline std::atomic<uint64_t> found_room{0};

    static uint64_t device_room() {
        const uint64_t found = found_room;
        return found ? std::min(found, limits.room) : limits.room;
    }

    // What a step sizes its work by.
    static uint64_t room() { return plan_room ? std::min(plan_room, device_room()) : device_room(); }

    // The rows that a step takes at once, if each needs so much.  Half of the room is left to the other steps.
    static uint32_t rows_that_fit(uint64_t row_bytes) {
        constexpr uint64_t kFewest = 64;
        return std::clamp<uint64_t>(room() / 2 / row_bytes, kFewest, INT32_MAX);
    }

    // Set while a thread's work cannot be left to PostgreSQL any more.  What it still needs is bounded by a chunk.
    static inline thread_local bool committed = false;

    // Only a build for tests sets or reads this.
    static inline thread_local bool fails_next = false;

    static void take(size_t bytes); // declines the work if the limit has no room
    static bool try_take(size_t bytes, bool force) noexcept;
    static void give(size_t bytes) noexcept { used -= bytes; }
    static uint64_t take_peak() noexcept;
};

// Counts working memory that is in no Buffer, such as Thrust's temporaries.
class Reservation {
  public:
    explicit Reservation(size_t bytes) : bytes_(bytes) { Scratch::take(bytes); }
    Reservation(const Reservation &) = delete;
    ~Reservation() { Scratch::give(bytes_); }

  private:
    size_t bytes_;
};

void start_device(EngineInfo &info);
void stop_device() noexcept;
void trim_device(uint64_t kept) noexcept;

} // namespace GPUEXT_DEVICE

#ifdef __CUDACC__
#include "runtime/stream_cuda.hpp"
#else
#include "runtime/stream_cpu.hpp"
#endif

namespace GPUEXT_DEVICE {

inline void check_interrupt(const Stream &stream) {
    if (stream.interrupted())
        throw Cancelled();
}

// The most rows that a step passes on at once.
inline uint32_t chunk_rows() {
    constexpr uint64_t kRowBytes = 96;
    return min(Scratch::rows_that_fit(kRowBytes), kChunkRows);
}

// Uninitialised device memory that frees itself.
template <typename T> class Buffer {
  public:
    Buffer() = default;
    Buffer(Stream &stream, size_t count, Lifetime lifetime = Lifetime::Scratch) : Buffer() {
        if (is_work(lifetime)) {
            Scratch::take(count * sizeof(T));
            owner_ = &stream;
            charged_ = count * sizeof(T);
        }
#ifdef __clang_analyzer__
        __builtin_assume(count > 0); // an empty buffer has no address, but nothing reads it either
#endif
        count_ = count;
        if (count)
            data_ = static_cast<T *>(stream.allocate(bytes(), lifetime));
    }
    Buffer(Stream &stream, const T *host, size_t count, Lifetime lifetime = Lifetime::Scratch)
        : Buffer(stream, count, lifetime) {
        if (count)
            stream.to_device(data_, host, bytes());
    }
    Buffer(Buffer &&other) noexcept { swap(other); }
    Buffer &operator=(Buffer &&other) noexcept {
        swap(other);
        return *this;
    }
    ~Buffer() {
        if (charged_)
            Scratch::give(charged_);
        // The analyzer has std::optional destroy its value twice.
        // NOLINTBEGIN(clang-analyzer-unix.Malloc)
        if (data_ && owner_)
            owner_->release(data_);
        else if (data_)
            Stream::release_resident(data_);
        // NOLINTEND(clang-analyzer-unix.Malloc)
    }

    T *data() const { return data_; }
    T *end() const { return data_ + count_; }
    size_t size() const { return count_; }
    size_t bytes() const { return count_ * sizeof(T); }

    // Forgets the elements from "count" on, and keeps their memory.
    void shorten(size_t count) { count_ = count; }

  private:
    void swap(Buffer &other) noexcept {
        std::swap(owner_, other.owner_);
        std::swap(data_, other.data_);
        std::swap(count_, other.count_);
        std::swap(charged_, other.charged_);
    }

    Stream *owner_ = nullptr;
    T *data_ = nullptr;
    size_t count_ = 0;
    size_t charged_ = 0;
};

template <typename T> Buffer<T> copy_of(Stream &stream, const T *source, size_t count, Lifetime lifetime) {
    Buffer<T> copy(stream, count, lifetime);
    if (count)
        stream.copy(copy.data(), source, copy.bytes());
    return copy;
}

// Copies a part into a buffer, from an element on.
template <typename T> void paste(Stream &stream, Buffer<T> &whole, size_t first, const T *part, size_t count) {
    if (count)
        stream.copy(whole.data() + first, part, count * sizeof(T));
}

// Waits for the stream and reads one value from the device.
template <typename T> T read_back(Stream &stream, const T *source) {
    T value;
    stream.to_host(&value, source, sizeof(T));
    return value;
}

// Calls body(i) for i below count.  "weight" is one call's cost in simple steps.
template <typename Body> void for_each_index(Stream &stream, uint32_t count, size_t weight, Body body) {
    stream.for_each(count, count * weight, body);
}

// The bits that a number needs.
} // namespace GPUEXT_DEVICE
