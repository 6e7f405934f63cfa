// The few parallel primitives that the operators are made of.  Each of Thrust's
// algorithms is instantiated once, here, since each costs nvcc seconds.
#pragma once

#include "runtime/runtime.hpp"

namespace GPUEXT_DEVICE {

using Numbers = Buffer<uint32_t>;
using Flags = Buffer<uint8_t>;
using Words = Buffer<uint64_t>;

// Consecutive numbers, from 0 or from "first".
Numbers sequence(Stream &stream, uint32_t count);
Numbers sequence(Stream &stream, uint32_t first, uint32_t count);
Flags filled(Stream &stream, size_t count, uint8_t flag);

// The ascending indexes at which the flag is from "lowest" to "highest".
Numbers select(Stream &stream, const Flags &flags, uint8_t lowest, uint8_t highest);
inline Numbers select(Stream &stream, const Flags &flags, uint8_t flag) { return select(stream, flags, flag, flag); }

// Like select(), but takes memory only for the indexes that have the flag.
Numbers select_few(Stream &stream, const Flags &flags, uint8_t flag);

void raise_flags(Stream &stream, const Numbers &numbers, uint8_t *flags);

// The words without those that equal the one before from "first_bit" up.
Words without_repeats(Stream &stream, const Words &words, int first_bit);

// Replaces each element by the sum, or the maximum, of it and those before.
void running_sum(Stream &stream, uint64_t *words, size_t count);
inline void running_sum(Stream &stream, Words &words) { running_sum(stream, words.data(), words.size()); }
void running_max(Stream &stream, Numbers &numbers);

// It starts anew wherever the key changes.
void running_max(Stream &stream, const Numbers &keys, Words &words);

// Calls body(i) and keeps what it returns.
template <typename T, typename Body> struct Store {
    T *target;
    Body body;
    GPUEXT_SHARED void operator()(uint32_t i) const { target[i] = body(i); }
};

template <typename T, typename Body> Buffer<T> tabulate(Stream &stream, size_t count, size_t weight, Body body) {
    Buffer<T> result(stream, count);
    for_each_index(stream, count, weight, Store<T, Body>{result.data(), body});
    return result;
}

template <typename T> struct Gather {
    const T *source;
    const uint32_t *which;
    GPUEXT_SHARED T operator()(uint32_t i) const { return source[which[i]]; }
};

template <typename T> Buffer<T> gather(Stream &stream, const T *source, const uint32_t *which, size_t count) {
    return tabulate<T>(stream, count, 4, Gather<T>{source, which});
}

template <typename T> Buffer<T> gather(Stream &stream, const Buffer<T> &source, const Numbers &which) {
    return gather(stream, source.data(), which.data(), which.size());
}

// The first owner of each tile of items is found among all.  A GPU thread then
// searches between two of those for its item, and a cpu thread walks a whole tile.
constexpr uint32_t kOwnedTile = kSharesHostMemory ? 2048 : 32;
constexpr uint32_t kOwnedPerThread = kSharesHostMemory ? kOwnedTile : 1;

template <typename Ends> struct FindTileOwner {
    Ends ends;
    uint32_t owners;
    uint64_t first;
    GPUEXT_SHARED uint32_t operator()(uint32_t tile) const {
        return find_owner(ends, 0, owners, first + uint64_t{tile} * kOwnedTile);
    }
};

template <typename Ends, typename Body> struct VisitOwned {
    Ends ends;
    const uint32_t *tile_owners;
    uint64_t first;
    uint32_t count;
    Body body;

    GPUEXT_SHARED void operator()(uint32_t thread) const {
        const uint32_t begin = thread * kOwnedPerThread;
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): there is always a tile
        const uint32_t last = tile_owners[begin / kOwnedTile + 1];
        uint32_t owner = find_owner(ends, tile_owners[begin / kOwnedTile], last, first + begin);
        body(begin, owner);
        for (uint32_t i = begin + 1; i - begin < kOwnedPerThread && i < count; ++i) {
            while (owner < last && ends(owner) <= first + i)
                ++owner;
            body(i, owner);
        }
    }
};

// Owners hold consecutive items, up to ends(owner).  Calls body(i, owner) for the
// items from first + 0 to first + count, with equal work however they are shared.
template <typename Ends, typename Body>
void for_each_owned(Stream &stream, Ends ends, uint32_t owners, uint64_t first, uint32_t count, Body body) {
    const Numbers tile_owners =
        tabulate<uint32_t>(stream, divide_up(count, kOwnedTile) + 1, 64, FindTileOwner<Ends>{ends, owners, first});
    for_each_index(stream, divide_up(count, kOwnedPerThread), size_t{8} * kOwnedPerThread,
                   VisitOwned<Ends, Body>{ends, tile_owners.data(), first, count, body});
}

} // namespace GPUEXT_DEVICE
