// Lets the cpu device's threads do part of another device's kernel.  Both builds of the operators call the same
// helpers.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include "column/row_span.hpp"

namespace gpuext {

// The rows that either may take.  The device takes from the front, and the helpers from the back.
class RowQueue {
  public:
    void add(RowSpan span);
    std::optional<RowSpan> take_first(uint32_t most);
    std::optional<RowSpan> take_last(uint32_t most);
    void stop_helpers();

    uint32_t left() const;
    uint32_t taken_by_helpers() const;

  private:
    mutable std::mutex lock_;
    std::deque<RowSpan> spans_;
    uint32_t left_ = 0;
    uint32_t taken_by_helpers_ = 0;
    bool is_dismissed_ = false;
};

// A Signature and its KernelArgs, which both builds lay out alike.  All that they point to is in host memory.
struct HelperJob {
    const void *signature;
    const void *args;
    uint32_t batch_rows;
    bool insists; // on a thread, even if other queries have them all
};

// Calls lead() on this thread while the others work.  Returns the rows that they have deferred.
// They may stop before the queue is empty, or never start.
std::vector<uint32_t> work_beside(const HelperJob &job, RowQueue &queue, const std::function<void()> &lead);

// Ends this thread's helpers.
void end_helpers();

} // namespace gpuext
