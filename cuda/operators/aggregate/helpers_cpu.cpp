// The helpers are the calling thread's OpenMP team, less that thread.
#include "operators/aggregate/helpers.hpp"

#include <exception>

#include <omp.h>

#include "operators/fused/batch_cpu.hpp"

namespace gpuext {
namespace {

using namespace on_cpu;

// A thread that has deferred so many rows is of no help.
constexpr size_t kMostDeferred = 1U << 16;

std::vector<uint32_t> take_batches(const HelperJob &job, RowQueue &queue) {
    const auto &signature = *static_cast<const Signature *>(job.signature);
    KernelArgs args = *static_cast<const KernelArgs *>(job.args);
    std::vector<uint64_t> memory(BatchedKernel::memory_words(signature));
    std::vector<uint8_t> flags(job.batch_rows);
    std::vector<uint32_t> deferred;
    args.flags = flags.data();

    BatchedKernel batched(signature, args, memory.data());
    while (const std::optional<RowSpan> span = queue.take_last(job.batch_rows)) {
        args.first = span->first;
        const bool has_deferred = batched.take(span->first, span->end) > 0;
        for (uint32_t i = 0; has_deferred && i < span->size(); ++i)
            if (std::exchange(flags[i], 0))
                deferred.push_back(span->first + i);
        if (deferred.size() > kMostDeferred || batched.has_failed())
            break;
    }
    batched.finish();
    return deferred;
}

} // namespace

void RowQueue::add(RowSpan span) {
    append_span(spans_, span);
    left_ += span.size();
}

std::optional<RowSpan> RowQueue::take_first(uint32_t most) {
    const std::lock_guard<std::mutex> held(lock_);
    if (spans_.empty())
        return std::nullopt;
    RowSpan &rest = spans_.front();
    const RowSpan span{rest.first, rest.first + std::min(most, rest.size())};
    rest.first = span.end;
    if (rest.size() == 0)
        spans_.pop_front();
    left_ -= span.size();
    return span;
}

std::optional<RowSpan> RowQueue::take_last(uint32_t most) {
    const std::lock_guard<std::mutex> held(lock_);
    if (spans_.empty() || is_dismissed_)
        return std::nullopt;
    RowSpan &rest = spans_.back();
    const RowSpan span{rest.end - std::min(most, rest.size()), rest.end};
    rest.end = span.first;
    if (rest.size() == 0)
        spans_.pop_back();
    left_ -= span.size();
    taken_by_helpers_ += span.size();
    return span;
}

void RowQueue::stop_helpers() {
    const std::lock_guard<std::mutex> held(lock_);
    is_dismissed_ = true;
}

uint32_t RowQueue::left() const {
    const std::lock_guard<std::mutex> held(lock_);
    return left_;
}

uint32_t RowQueue::taken_by_helpers() const {
    const std::lock_guard<std::mutex> held(lock_);
    return taken_by_helpers_;
}

std::vector<uint32_t> work_beside(const HelperJob &job, RowQueue &queue, const std::function<void()> &lead) {
    Stream team(nullptr, 0, nullptr, nullptr);
    std::vector<uint32_t> deferred;
    std::exception_ptr failure;
    std::mutex lock;
    team.choose_threads(SIZE_MAX);
#pragma omp parallel num_threads(std::max(omp_get_max_threads(), job.insists ? 2 : 1))
    try {
        if (omp_get_thread_num() == 0) {
            lead();
        } else {
            const std::vector<uint32_t> own = take_batches(job, queue);
            const std::lock_guard<std::mutex> held(lock);
            deferred.insert(deferred.end(), own.begin(), own.end());
        }
    } catch (...) {
        queue.stop_helpers();
        const std::lock_guard<std::mutex> held(lock);
        failure = failure ? failure : std::current_exception();
    }
    team.wait();
    if (failure)
        std::rethrow_exception(failure);
    return deferred;
}

void end_helpers() { Stream::rest(); }

} // namespace gpuext
