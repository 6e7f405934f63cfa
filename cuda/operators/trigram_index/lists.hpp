// Inverted lists of the right rows, by blocking keys and by the trigrams of their prefixes.
//
// All sets are put in one order, the rarest trigrams first.  If two are alike, their first common trigram comes early
// in both.  So a row is listed only under its first trigrams, and only those are looked up: common words cost nothing.
// A trigram's depth is the share of its set that comes before it, in the steps of a distance.
#pragma once

#include "operators/join/hash_table.hpp"

namespace GPUEXT_DEVICE {

GPUEXT_INLINE int depth_of(int before, int size) { return kTrigramSteps * before / max(size, 1); }

// What rules most pairs out without reading the row.  Each trigram flips one of 96 bits, so two parities differ in no
// more bits than their sets do in trigrams.
struct alignas(16) ListEntry {
    uint64_t low_parity;
    uint32_t high_parity;
    uint16_t size;
    uint16_t rest; // at least the trigrams from the list's own on

    // At depth 0.
    GPUEXT_INLINE static ListEntry of(const Trigrams &set) {
        ListEntry entry{0, 0, static_cast<uint16_t>(set.size()), static_cast<uint16_t>(set.size())};
        for (int i = 0; i < set.size(); ++i) {
            const uint32_t bit = (scramble(set[i]) >> 16) * 96 >> 16;
            entry.low_parity ^= uint64_t{bit < 64} << bit % 64;
            entry.high_parity ^= uint32_t{bit >= 64} << bit % 32;
        }
        return entry;
    }

    GPUEXT_INLINE int depth() const { return depth_of(size - rest, size); }

    // If the trigram of both entries is the first that their sets share.
    GPUEXT_INLINE int most_common(const ListEntry &other) const {
        const int differing =
            count_bits(low_parity ^ other.low_parity) + count_bits(uint64_t{high_parity ^ other.high_parity});
        return min<int>(min(rest, other.rest), (size + other.size - differing) >> 1);
    }
};

// The order of trigrams: by classes of how many rows of a sample have them, and then by value.
struct Rarities {
    static constexpr int kHashBits = 18;
    static constexpr int kClasses = 64;

    const uint8_t *classes;

    GPUEXT_INLINE static uint32_t place_of(uint32_t trigram) { return scramble(trigram) >> (32 - kHashBits); }

    // Calls visit(i, before) for each place in the set, with the number of its trigrams that come before that one.
    template <typename Visit> GPUEXT_INLINE void in_order(const Trigrams &set, Visit visit) const {
        uint16_t before[kClasses + 1] = {};
        for (int i = 0; i < set.size(); ++i)
            ++before[classes[place_of(set[i])] + 1];
        for (int rarity = 1; rarity < kClasses; ++rarity)
            before[rarity] += before[rarity - 1];
        for (int i = 0; i < set.size(); ++i)
            visit(i, before[classes[place_of(set[i])]]++);
    }
};

struct EntryRange {
    uint32_t first;
    uint32_t end;
};

// Lists whose keys have one hash are mixed.  Each is ordered by depth, and then by slot: the row's number in its part.
struct ListsView {
    const uint32_t *directory;
    int bits;
    const ListEntry *entries;
    const uint32_t *slots;

    GPUEXT_INLINE uint32_t list_of(uint32_t block, uint32_t trigram) const {
        return static_cast<uint32_t>(uint64_t{scramble(scramble(block) + trigram)} >> (32 - bits));
    }

    GPUEXT_INLINE EntryRange down_to(uint32_t list, int depth) const {
        EntryRange found{directory[list], directory[list + 1]};
        for (uint32_t low = found.first; low < found.end && depth < kTrigramSteps;) {
            const uint32_t middle = low + (found.end - low) / 2;
            if (entries[middle].depth() > depth)
                found.end = middle;
            else
                low = middle + 1;
        }
        return found;
    }
};

ListsView lists_of(const DeviceIndex &index);

// The rows of one part.  Those whose string or key is null are left out.
struct ListedRows {
    uint32_t count;
    FieldView trigrams;
    KeysView blocks;
    uint64_t bytes; // of all their trigrams, roughly

    GPUEXT_SHARED bool has(uint32_t slot) const { return trigrams.load(slot).present() && !blocks.has_null(slot); }
};

// A list for each block, under the trigram 0, and a signature for each slot.
DeviceIndex build_row_lists(Stream &stream, const ListedRows &rows);

// Lists of the trigrams down to some depth, and their Rarities.
DeviceIndex build_prefix_lists(Stream &stream, const ListedRows &rows, int depth);
bool has_room_for_prefixes(const ListedRows &rows, int depth);

} // namespace GPUEXT_DEVICE
