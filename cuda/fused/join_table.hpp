// Hashes a join's keys, and finds them in its table.  operators/join/hash_table.hpp has the layout.
#pragma once

#include "expr/value.hpp"

namespace GPUEXT_DEVICE {

constexpr int kHashShift = 32;

GPUEXT_SHARED inline uint32_t hash_in(uint64_t entry) { return entry >> kHashShift; }
GPUEXT_SHARED inline uint32_t label_in(uint64_t entry) { return static_cast<uint32_t>(entry); }

// A permutation of the 32-bit numbers that leaves 0 in place.
GPUEXT_SHARED inline uint32_t scramble(uint32_t x) {
    x = (x ^ x >> 16) * 0x7FEB352DU;
    x = (x ^ x >> 15) * 0x846CA68BU;
    return x ^ x >> 16;
}

// A number that fits 32 bits stays itself.
GPUEXT_SHARED inline uint32_t fold(uint64_t word) {
    const auto low = static_cast<uint32_t>(word);
    return low ^ scramble(static_cast<uint32_t>(word >> 32) + (low >> 31));
}

GPUEXT_SHARED inline uint64_t hash_bytes(const Value &string) {
    if (!string.is_undecided())
        return engine_hash_bytes(string.bytes, string.size);
    return string.size > 0 ? engine_load_word(string.bytes, string.size) : 0;
}

// A wide one is given as its bytes.
GPUEXT_SHARED inline uint64_t hash_numeric(const Value &numeric) {
    return numeric.size > 0 ? engine_wide_word(numeric.bytes) : Numeric::unpack(numeric.integer).reduced().pack();
}

// Adds a key to a hash.  Equal values add the same, whatever their width.  An undecided string has its stand-in.
GPUEXT_SHARED inline uint32_t hash_key(uint32_t hash, const Value &value, uint8_t type) {
    const uint64_t word = is_string(type)          ? hash_bytes(value)
                          : is_real(type)          ? sortable(value, type)
                          : type == ENGINE_NUMERIC ? hash_numeric(value)
                                                   : value.integer;
    return scramble(hash * 0x9E3779B1U + fold(word));
}

struct EntryRun {
    uint32_t first;
    uint32_t size;
};

struct HashTableView {
    const uint64_t *entries;
    const uint32_t *directory;
    int shift; // leaves of an entry its bucket

    // The entries from "lowest" to "highest", which have one hash.  A GPU does not speculate, so its two bisections go
    // in step, and their loads do not wait for one another.
    GPUEXT_SHARED EntryRun between(uint64_t lowest, uint64_t highest) const {
#ifdef __CUDA_ARCH__
        uint32_t first = directory[lowest >> shift];
        uint32_t end = first;
        for (uint32_t left = directory[(lowest >> shift) + 1] - first; left > 0; left /= 2) {
            const uint32_t step = (left + 1) / 2;
            const uint64_t at_first = entries[first + step - 1];
            const uint64_t at_end = entries[end + step - 1];
            first += at_first < lowest ? step : 0;
            end += at_end <= highest ? step : 0;
        }
        return {first, end - first};
#else
        const uint32_t end = directory[(lowest >> shift) + 1];
        const auto entry = [this](uint32_t i) { return entries[i]; };
        const uint32_t first = lowest ? find_owner(entry, directory[lowest >> shift], end, lowest - 1) : 0;
        return {first, find_owner(entry, first, end, highest) - first};
#endif
    }

    // Most buckets are small, and are read whole: those loads do not wait for one another.
    GPUEXT_SHARED EntryRun find(uint32_t hash) const {
        constexpr uint32_t kSmallBucket = 4;
        const uint64_t lowest = uint64_t{hash} << kHashShift;
        const uint32_t begin = directory[lowest >> shift];
        const uint32_t end = directory[(lowest >> shift) + 1];
        if (end - begin > kSmallBucket)
            return between(lowest, lowest | UINT32_MAX);
        EntryRun run{begin, 0};
        for (uint32_t i = 0; i < kSmallBucket && begin < end; ++i) {
            const uint32_t other = hash_in(entries[min(begin + i, end - 1)]);
            run.first += (begin + i < end) & (other < hash);
            run.size += (begin + i < end) & (other == hash);
        }
        return run;
    }
};

// In place of a label.
constexpr uint32_t kNoLabel = UINT32_MAX;
constexpr uint32_t kManyLabels = UINT32_MAX - 1;

// For one integer key whose values lie close together: the label of each.
struct DenseTableView {
    const uint32_t *labels;
    uint64_t lowest;
    uint32_t span;

    GPUEXT_SHARED uint32_t find(int64_t key) const { return key - lowest < span ? labels[key - lowest] : kNoLabel; }
};

} // namespace GPUEXT_DEVICE
