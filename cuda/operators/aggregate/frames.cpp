// A sparse table over blocks.  A span is the end of one block, some whole ones and the start of another, and two
// entries of the table cover the whole ones.  So its width costs nothing.
#include "operators/aggregate/frames.hpp"

namespace GPUEXT_DEVICE {
namespace {

constexpr uint32_t kBlock = 16;

struct SparseTable {
    const uint64_t *words;
    uint64_t *from_start; // of its block, for each place
    uint64_t *to_end;
    uint64_t *levels; // level k has, for each block, the 2^k from it on
    uint32_t places;
    uint32_t blocks;
    Combining how;

    GPUEXT_SHARED uint64_t combine(uint64_t a, uint64_t b) const { return how == Combining::Union ? a | b : max(a, b); }
    GPUEXT_SHARED uint64_t &entry(int level, uint32_t block) const { return levels[size_t{blocks} * level + block]; }

    GPUEXT_SHARED void fill_block(uint32_t block) const {
        const uint32_t first = block * kBlock;
        const uint32_t end = min(first + kBlock, places);
        uint64_t forward = 0;
        uint64_t backward = 0;
        for (uint32_t i = 0; i < end - first; ++i) {
            from_start[first + i] = forward = combine(forward, words[first + i]);
            to_end[end - 1 - i] = backward = combine(backward, words[end - 1 - i]);
        }
        entry(0, block) = forward;
    }

    GPUEXT_SHARED void fill_entry(int level, uint32_t block) const {
        entry(level, block) =
            combine(entry(level - 1, block), entry(level - 1, min(block + (1U << (level - 1)), blocks - 1)));
    }

    GPUEXT_SHARED uint64_t over(Span span) const {
        const uint32_t inner = span.first / kBlock + 1;
        uint64_t result = 0;
        if (span.end <= inner * kBlock) {
            for (uint32_t place = span.first; place < span.end; ++place)
                result = combine(result, words[place]);
            return result;
        }
        result = combine(to_end[span.first], from_start[span.end - 1]);
        const uint32_t whole = (span.end - 1) / kBlock - inner;
        if (whole == 0)
            return result;
        const int level = bit_width(whole) - 1;
        return combine(result, combine(entry(level, inner), entry(level, inner + whole - (1U << level))));
    }
};

} // namespace

Words combine_frames(Stream &stream, const Frames &frames, const Words &words, Combining how) {
    const uint32_t places = words.size();
    const uint32_t blocks = divide_up(places, kBlock);
    const Words from_start(stream, places);
    const Words to_end(stream, places);
    const Words levels(stream, size_t{blocks} * bit_width(blocks));
    const SparseTable table{words.data(), from_start.data(), to_end.data(), levels.data(), places, blocks, how};
    for_each_index(stream, blocks, size_t{4} * kBlock, [=] GPUEXT_SHARED(uint32_t block) { table.fill_block(block); });
    for (int level = 1; level < bit_width(blocks); ++level)
        for_each_index(stream, blocks, 2, [=] GPUEXT_SHARED(uint32_t block) { table.fill_entry(level, block); });
    return tabulate<uint64_t>(stream, frames.count, kBlock, [=] GPUEXT_SHARED(uint32_t frame) {
        uint64_t result = 0;
        for (int i = 0; i < frames.spans(); ++i)
            result = table.combine(result, table.over(frames.span(frame, i)));
        return result;
    });
}

} // namespace GPUEXT_DEVICE
