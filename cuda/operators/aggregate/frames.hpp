// Sets of consecutive places, which may overlap, and the table that combines any such set's words at once.
#pragma once

#include "primitives/primitives.hpp"

namespace GPUEXT_DEVICE {

struct Span {
    uint32_t first;
    uint32_t end;
};

// A frame is a span, which may have a hole.  The frame's own place may be spared by that.
struct Frames {
    static constexpr int kMostSpans = 3;

    const uint32_t *firsts;
    const uint32_t *ends; // one that is before its first leaves the frame empty
    uint32_t count;
    const Span *holes = nullptr;
    bool keeps_own_place = false;

    GPUEXT_SHARED int spans() const { return holes ? kMostSpans : 1; }

    // The spans are in order, and any may be empty.
    GPUEXT_SHARED Span span(uint32_t frame, int which) const {
        const uint32_t first = firsts[frame];
        const uint32_t end = max(ends[frame], first);
        if (!holes)
            return {first, end};
        const Span whole = which == 0   ? Span{first, holes[frame].first}
                           : which == 1 ? Span{frame, frame + keeps_own_place}
                                        : Span{holes[frame].end, end};
        return {min(max(whole.first, first), end), min(max(whole.end, first), end)};
    }
};

enum class Combining { Greatest, Union };

// For each frame the greatest of its places' words, or the union of their bits.  An empty frame gets 0.
Words combine_frames(Stream &stream, const Frames &frames, const Words &words, Combining how);

} // namespace GPUEXT_DEVICE
