// Consecutive rows of an input, by their numbers.  Both builds of the operators share this type.
#pragma once

#include <cstdint>
#include <deque>

namespace gpuext {

struct RowSpan {
    uint32_t first;
    uint32_t end;

    uint32_t size() const { return end - first; }
};

// Joins it to the last one, unless more than so many rows lie between them.
inline void append_span(std::deque<RowSpan> &spans, RowSpan span, uint32_t gap = 0) {
    if (!spans.empty() && span.first - spans.back().end <= gap)
        spans.back().end = span.end;
    else
        spans.push_back(span);
}

} // namespace gpuext
