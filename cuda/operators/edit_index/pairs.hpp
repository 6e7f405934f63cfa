// The hot kernel of a fuzzy join: for each of some probes, the right strings within its limit.
// Each device has its own loops over runs of strings, and this is what they share.
//
// A probe visits the lengths nearest to its own first.  Of each it takes all strings, or those that a
// segment index gives.  A string is dropped by its signature, or else by counting edits.
#pragma once

#include "expr/measures.hpp"
#include "fused/atomics.hpp"
#include "fused/join_table.hpp"
#include "operators/fuzzy_join/candidates.hpp"
#include "operators/fuzzy_join/signature.hpp"

namespace GPUEXT_DEVICE {

GPUEXT_SHARED inline int edits_within(DistanceKind distance, int limit) {
    return distance == DistanceKind::Swaps ? 2 * limit : limit;
}

// The most segments that differ within a limit, between strings whose lengths have a gap.
GPUEXT_SHARED inline int changes_within(DistanceKind distance, int limit, int gap) {
    return distance == DistanceKind::Letters ? 2 * limit - gap : edits_within(distance, limit);
}

// A string's symbols lie eight to a word.
GPUEXT_SHARED inline uint32_t words_for(uint32_t length) { return (length + 7) / 8; }

struct LengthClass {
    uint32_t first; // slot
    uint32_t end;
    uint64_t first_word;

    // The segment index cuts strings into edits + kept segments, and any "kept" of those make a key.
    int16_t edits; // -1 if the index does not have this length
    uint8_t kept;
    uint32_t first_list;
};

constexpr int kMostKept = 4;
constexpr int kCutsPerLength = 32;

// Some segments of a string, and how far each may have moved in a probe.
struct SegmentChoice {
    uint8_t segments[kMostKept];
    int8_t shifts[kMostKept];
    uint32_t classes; // if not 0, the segments are of the alphabet, and have these classes of symbols
};

// Strings sorted by length, and then by their order key.
struct StringIndexView {
    const LengthClass *classes;
    int longest;
    const uint64_t *symbols;
    const uint64_t *signatures;
    const uint64_t *second_signatures; // of another field; null if there is none
    const uint64_t *orders;            // null if there is no such key
    const uint32_t *labels;

    // Its labels are slots.  A length has a list of choices for each difference from a probe's, and then one of its own
    // keys.
    HashTableView segments;
    const uint64_t *segment_signatures;
    bool screens_second; // those are the other field's
    const uint32_t *lists;
    const SegmentChoice *choices;
    const uint8_t *cuts;  // by length, where each segment begins and the last one ends
    uint64_t prefix_mask; // of the first symbols, which count among a row's own keys

    GPUEXT_SHARED uint32_t with_prefix(uint32_t block, const uint64_t *words, int length) const {
        return prefix_mask && length > 0 ? block + scramble(static_cast<uint32_t>(*words & prefix_mask)) : block;
    }

    GPUEXT_SHARED const uint64_t *string(const LengthClass &strings, int length, uint32_t slot) const {
        return symbols + strings.first_word + size_t{slot - strings.first} * words_for(length);
    }
};

// The key of a choice, taken from a string or a probe.  False if that does not reach so far.
GPUEXT_SHARED inline bool segment_key(const LengthClass &strings, int length, const uint8_t *cuts,
                                      const SegmentChoice &choice, const uint64_t *words, uint64_t signature,
                                      int own_length, uint32_t block, uint64_t &key) {
    const auto *symbols = reinterpret_cast<const uint8_t *>(words);
    uint32_t hash = block + length;
    if (choice.classes) {
        hash = scramble(scramble(hash) + choice.classes) + (static_cast<uint32_t>(signature) & choice.classes);
        hash = scramble(hash) + (static_cast<uint32_t>(signature >> 32) & choice.classes);
    }
    for (int i = 0; i < strings.kept && !choice.classes; ++i) {
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): an index that keeps segments has cuts
        const int begin = cuts[length * kCutsPerLength + choice.segments[i]] + choice.shifts[i];
        const int end = cuts[length * kCutsPerLength + choice.segments[i] + 1] + choice.shifts[i];
        if (begin < 0 || end > own_length)
            return false;
        hash = (hash ^ hash >> 15) * 0x9E3779B1U + choice.segments[i];
        for (int at = begin; at < end; ++at)
            hash = (hash ^ hash >> 15) * 0x9E3779B1U + symbols[at];
    }
    key = uint64_t{scramble(hash)} << kHashShift;
    return true;
}

struct SearchProbe {
    uint64_t signature;
    uint64_t lowest_order;
    uint64_t highest_order;
    uint32_t block; // the hash of its keys
    int length;
};

struct SearchStats {
    uint64_t pairs;
    uint64_t next_item;
};

// The strings of one length that a probe has to look at.
struct Visit {
    LengthClass strings;
    int length;
    int gap;
    int limit;
    EntryRun slots;
    uint32_t first_choice;
    uint32_t choices; // 0 if it takes all of the slots
};

struct PairSearch {
    StringIndexView string_index;
    DistanceKind distance;

    const SearchProbe *probes;
    const uint64_t *probe_symbols;
    const uint64_t *second_signatures;
    int second_limit;
    uint32_t nprobes;
    uint32_t probe_words;
    uint32_t shares; // an item of work is one probe's share of each run

    const int16_t *limits; // by the probe's length, then the string's
    uint32_t limits_stride;

    // Each probe's own limit.  It falls to the least within which "want" pairs have been counted, if that is not 0.  If
    // any pairs will do, it falls to -1 then.
    int *cuts;
    uint32_t want;
    bool wants_any;
    uint32_t *histograms;
    uint32_t bins;

    uint64_t *pairs;
    uint64_t capacity; // the search stops when it has found more pairs than this
    int label_bits;
    SearchStats *stats;

    GPUEXT_SHARED uint64_t items() const { return uint64_t{nprobes} * shares; }
    GPUEXT_SHARED const uint64_t *symbols_of(uint32_t probe) const {
        return probe_symbols + size_t{probe} * probe_words;
    }

    // The steps from 0 up to twice a probe's cut visit each length that it can reach.  False if this is none.
    GPUEXT_SHARED bool reaches(const SearchProbe &probe, int step, int cut, Visit &visit) const {
        visit.gap = (step + 1) / 2;
        visit.length = probe.length + (step % 2 ? -visit.gap : visit.gap);
        if (visit.length < 0 || visit.length > string_index.longest)
            return false;
        visit.limit = min<int>(limits[probe.length * limits_stride + visit.length], cut);
        return visit.limit >= visit.gap;
    }

    // The strings of a length whose order keys suit the probe.
    GPUEXT_SHARED EntryRun slots_for(const SearchProbe &probe, int length) const {
        const LengthClass &strings = string_index.classes[length];
        const auto order = [this](uint32_t slot) { return string_index.orders[slot]; };
        const uint32_t first = probe.lowest_order > 0
                                   ? find_owner(order, strings.first, strings.end, probe.lowest_order - 1)
                                   : strings.first;
        const uint32_t end =
            probe.highest_order < UINT64_MAX ? find_owner(order, first, strings.end, probe.highest_order) : strings.end;
        return {first, end - first};
    }

    // For a length that the probe reaches.  False if there is nothing to do.
    GPUEXT_SHARED bool plan_visit(const SearchProbe &probe, EntryRun slots, Visit &visit) const {
        const LengthClass &strings = visit.strings = string_index.classes[visit.length];
        visit.slots = slots;
        visit.choices = 0;
        if (strings.edits >= 0 &&
            (strings.kept == 0 || changes_within(distance, visit.limit, visit.gap) <= strings.edits)) {
            const uint32_t *list = string_index.lists + strings.first_list +
                                   (strings.kept ? strings.edits + probe.length - visit.length : 0);
            visit.first_choice = list[0];
            visit.choices = list[1] - list[0];
        }
        return slots.size > 0;
    }

    // False if the choice lies outside the probe.
    GPUEXT_SHARED bool key_of(const Visit &visit, uint32_t probe, uint32_t choice, uint64_t &key) const {
        return visit.choices == 0 ||
               segment_key(visit.strings, visit.length, string_index.cuts,
                           string_index.choices[visit.first_choice + choice], symbols_of(probe),
                           probes[probe].signature, probes[probe].length,
                           string_index.with_prefix(probes[probe].block, symbols_of(probe), probes[probe].length), key);
    }

    // Slots, or entries of the index.
    GPUEXT_SHARED EntryRun run_of(const Visit &visit, uint64_t key, uint32_t share) const {
        const EntryRun &slots = visit.slots;
        const EntryRun run =
            visit.choices ? string_index.segments.between(key | slots.first, key | (slots.first + slots.size - 1))
                          : slots;
        if (shares == 1)
            return run;
        const uint32_t size = divide_up(divide_up(run.size, shares), 32U) * 32;
        const uint32_t skipped = min<uint64_t>(uint64_t{size} * share, run.size);
        return {run.first + skipped, min(size, run.size - skipped)};
    }

    GPUEXT_SHARED const uint64_t *signatures_for(const Visit &visit) const {
        return visit.choices ? string_index.segment_signatures : string_index.signatures;
    }
    GPUEXT_SHARED bool screens_second(const Visit &visit) const { return string_index.screens_second && visit.choices; }
    GPUEXT_SHARED uint64_t own_signature(const Visit &visit, uint32_t probe) const {
        return screens_second(visit) ? second_signatures[probe] : probes[probe].signature;
    }

    // The most bits in which a string's signature may differ from the probe's own.
    GPUEXT_SHARED int most_differences(const Visit &visit) const {
        return screens_second(visit) ? 2 * second_limit : 2 * visit.limit - visit.gap;
    }

    GPUEXT_SHARED uint32_t slot_at(const Visit &visit, uint32_t place) const {
        return visit.choices ? label_in(string_index.segments.entries[place]) : place;
    }

    GPUEXT_SHARED bool second_is_near(uint32_t probe, uint32_t slot) const {
        return !second_signatures ||
               count_bits(second_signatures[probe] ^ string_index.second_signatures[slot]) <= 2 * second_limit;
    }

    GPUEXT_SHARED int apart(const Visit &visit, uint32_t probe, uint32_t slot, int edits) const {
        if (distance == DistanceKind::Edits)
            return edits;
        return max((count_bits(probes[probe].signature ^ string_index.signatures[slot]) + visit.gap) / 2,
                   (edits + 1) / 2);
    }

    // Once a probe's new pairs have been counted.
    GPUEXT_SHARED int lowered_cut(uint32_t probe, int cut) const {
        const volatile uint32_t *histogram = histograms + size_t{probe} * bins;
        uint32_t seen = 0;
        for (int edits = 0; edits <= cut; ++edits)
            if ((seen += histogram[edits]) >= want)
                return wants_any ? -1 : edits;
        return cut;
    }
};

// No cell of the diagonal that ends in the result is above it.  Is it worth looking at the one in this column?
GPUEXT_SHARED inline bool may_stop_at(int column, int probe_length, int length, int limit) {
    return column > limit + 8 && length - column >= 8 && column + probe_length >= length;
}

// Counts the edits from a probe, of which "matches" has each word's places for each symbol.  Beyond the limit it may
// give too few.
template <int kWords>
GPUEXT_INLINE int count_edits_to(const uint32_t *matches, int probe_length, const uint64_t *words, int length,
                                 int limit) {
    using Word = uint32_t;
    constexpr int kBits = 32;
    if constexpr (kWords > 1)
        if (probe_length <= kWords / 2 * kBits)
            return count_edits_to<kWords / 2>(matches, probe_length, words, length, limit);

    constexpr int kSymbols = 256;
    Deltas<Word> deltas[kWords];
    const auto advance = [&](uint32_t symbol) GPUEXT_INLINED {
        Word carry_plus = 1;
        Word carry_minus = 0;
        for (int word = 0; word < kWords; ++word)
            deltas[word].advance(matches[word * kSymbols + symbol], carry_plus, carry_minus);
    };

    const auto on_diagonal = [&](int column) GPUEXT_INLINED {
        int total = column;
        for (int word = 0; word < kWords; ++word)
            total += deltas[word].total(column + probe_length - length - word * kBits);
        return total;
    };

    int column = 0;
    uint64_t eight = length > 0 ? *words : 0;
    while (length - column >= 8) {
        const uint64_t now = eight;
        column += 8;
        if (column < length)
            eight = *++words;
        for (int i = 0; i < 8; ++i)
            advance(now >> 8 * i & 0xFF);
        if (may_stop_at(column, probe_length, length, limit) && on_diagonal(column) > limit)
            return limit + 1;
    }
    for (; column < length; ++column, eight >>= 8)
        advance(eight & 0xFF);
    return on_diagonal(length);
}

// Does all items, unless the pairs overflow.  No probe is longer than "longest".  Returns the statistics.
SearchStats search_pairs(Stream &stream, const PairSearch &search, int longest, size_t work);

} // namespace GPUEXT_DEVICE
