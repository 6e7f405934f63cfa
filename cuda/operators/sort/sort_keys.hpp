// Turns keys of any type into few bits that sort as they do, and orders rows by those.
#pragma once

#include "plan/decided.hpp"

namespace GPUEXT_DEVICE {

// A number for each row.  Lower sorts first, and all are below 2^bits.
struct KeyPart {
    Words words;
    int bits;
};

constexpr int kWordBits = 64;

// EngineSort.top, or 0 for any other operator that has keys.
inline uint64_t top_of(const EngineOperator &op) { return op.kind == ENGINE_OPERATOR_SORT ? op.sort.top : 0; }

// Some consecutive parts.
struct PartsView {
    static constexpr int kMaxParts = 2 * (ENGINE_MAX_KEYS + 1);

    const uint64_t *words[kMaxParts];
    uint8_t bits[kMaxParts];
    int count;

    PartsView(const std::vector<KeyPart> &parts, size_t first, size_t end) : words{}, bits{}, count(0) {
        GPUEXT_ASSERT(end - first <= kMaxParts);
        for (size_t i = first; i < end; ++i, ++count) {
            words[count] = parts[i].words.data();
            bits[count] = parts[i].bits;
        }
    }

    // If they take more than a word, the lowest bits are lost.
    GPUEXT_SHARED uint64_t packed(uint32_t row) const {
        uint64_t word = 0;
        for (int i = 0, room = kWordBits; i < count && room > 0; room -= bits[i++]) {
            const int kept = min<int>(bits[i], room);
            word = (kept < kWordBits ? word << kept : 0) | words[i][row] >> (bits[i] - kept);
        }
        return word;
    }

    GPUEXT_SHARED bool differ(uint32_t a, uint32_t b) const {
        for (int i = 0; i < count; ++i)
            if (words[i][a] != words[i][b])
                return true;
        return false;
    }
};

// Like decide_node().  The host collates only the strings that a column has.
DecidedValues decide_key(Context &context, int index, const Rows &rows, int node, uint32_t collation);

// Replaces a node's strings by their ranks, and returns whether those are still to be reversed.
bool rank_strings(Context &context, int index, const EngineKey &order, const EngineCollation &collation,
                  const Rows &rows, Buffer<Value> &values);

// The parts of one key, the most significant first: whether it is null, and its
// value.  A part that is the same for all rows is left out.  Unless "top" is 0, rows after the first so many may tie.
std::vector<KeyPart> key_parts(Context &context, int index, const EngineKey &order, const Rows &rows, uint64_t top);

// The parts that sort some values: ascending, with strings in the order of their bytes.
std::vector<KeyPart> plain_parts(Stream &stream, Buffer<Value> values, uint8_t type);

struct KeyParts {
    std::vector<KeyPart> parts;
    std::vector<size_t> before{0}; // the number of parts before each key, and of all

    PartsView leading(int keys) const { return {parts, 0, before[keys]}; }
};

// The parts of all keys of a sort, a grouping or a fuzzy join.  The part for a left row's number comes first.
KeyParts all_key_parts(Context &context, int index, const Rows &rows);

// Stable.  The parts are packed into as few words as hold them, and radix sorted from the last word to the first.
Numbers sorted_order(Stream &stream, const std::vector<KeyPart> &parts, uint32_t count);

// A flag at each place in an order whose parts differ from those before.
Flags find_heads(Stream &stream, const PartsView &view, const Numbers &order);

// For each place, the number of heads up to it.
Words number_runs(Stream &stream, const Flags &heads);

// The places in an order that EngineSort.per_group would keep.
Numbers first_of_groups(Stream &stream, const KeyParts &keys, const Numbers &order, int group_keys, int rank_keys,
                        uint64_t count);

} // namespace GPUEXT_DEVICE
