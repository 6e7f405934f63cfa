// search_pairs() for the GPU: a warp takes an item.
//
// Its threads test 32 neighbouring signatures at a time.  The strings that pass wait in a queue
// until there is one for each thread, so that edits are counted by full warps.
//
// The atomics are CUDA's own.  libcu++'s atomic_ref uses generic addresses, whose registers this kernel has to spill.
#include "operators/edit_index/pairs.hpp"

#include "primitives/primitives.hpp"
#include "primitives/radix.hpp"

namespace GPUEXT_DEVICE {
namespace {

constexpr uint32_t kWarp = 32;
constexpr uint32_t kWarps = 4;
constexpr uint32_t kAll = UINT32_MAX;
constexpr uint32_t kNoPlace = UINT32_MAX;
constexpr uint32_t kLoads = 4; // that a thread has in flight
constexpr uint32_t kBlocksPerUnit = 12;

// So many probes are worth sorting, by so many of their first bits.
constexpr uint32_t kLeastSorted = 1U << 15;
constexpr int kSortedBits = 48;

// A launch takes no further items after so many clock cycles, so that it can be cancelled.
constexpr long long kLaunchCycles = 30'000'000;

// Fewer blocks on a multiprocessor leave each more registers.  Turing has room for eight.
constexpr int blocks_at_once(int words) {
#if __CUDA_ARCH__ >= 800
    constexpr int kMost = 10;
#else
    constexpr int kMost = 8;
#endif
    return words == 1 ? kMost : words == 8 ? 5 : 8;
}

// Returns what the counter was.
__device__ uint64_t add_to(uint64_t &counter, uint32_t more) {
    return atomicAdd(reinterpret_cast<unsigned long long *>(&counter), more);
}

// Takes a warp through the runs that its threads have looked up.
class RunReader {
  public:
    __device__ void begin(EntryRun own) {
        own_ = own;
        unread_ = __ballot_sync(kAll, own.size > 0);
    }

    __device__ bool is_done() const { return place_ >= end_ && !unread_; }

    // The thread's own of the next 32 places of a run, or kNoPlace.
    __device__ uint32_t next(uint32_t lane) {
        if (place_ >= end_ && unread_) {
            const int owner = __ffs(unread_) - 1;
            unread_ &= unread_ - 1;
            place_ = __shfl_sync(kAll, own_.first, owner);
            end_ = place_ + __shfl_sync(kAll, own_.size, owner);
        }
        const uint32_t place = place_ + lane;
        place_ += kWarp;
        return place < end_ ? place : kNoPlace;
    }

  private:
    EntryRun own_{};
    uint32_t unread_ = 0; // a bit for each thread whose run is still to be read
    uint32_t place_ = 0;
    uint32_t end_ = 0;
};

template <int kWords> struct WarpMemory {
    uint32_t matches[kWords * 256];
    uint32_t queue[(kLoads + 1) * kWarp];
    EntryRun slots[kWarp]; // by step
};

template <int kWords> class WarpSearch {
  public:
    __device__ WarpSearch(const PairSearch &search, WarpMemory<kWords> &memory)
        : search_(search), memory_(memory), lane_(threadIdx.x % kWarp) {
        for (uint32_t i = lane_; i < kWords * 256; i += kWarp)
            memory.matches[i] = 0;
    }

    // False if the pairs have overflowed.
    __device__ bool run(uint32_t number, uint32_t share) {
        number_ = number;
        cut_ = current_cut();
        if (cut_ < 0)
            return true;
        const SearchProbe probe = search_.probes[number];
        length_ = probe.length;
        const auto *symbols = reinterpret_cast<const uint8_t *>(search_.symbols_of(number));
        __syncwarp();
        for (int i = lane_; i < length_; i += kWarp)
            atomicOr(memory_.matches + i / kWarp * 256 + symbols[i], 1U << lane_);
        __syncwarp();

        for (int step = 0; step <= 2 * cut_ && !is_full_; ++step) {
            if (step % kWarp == 0)
                find_slots(probe, step);
            if (search_.reaches(probe, step, cut_, visit_) &&
                search_.plan_visit(probe, memory_.slots[step % kWarp], visit_))
                visit(share);
        }

        __syncwarp();
        for (int i = lane_; i < length_; i += kWarp)
            memory_.matches[i / kWarp * 256 + symbols[i]] = 0;
        return !is_full_;
    }

  private:
    __device__ int current_cut() const { return __shfl_sync(kAll, __ldcg(search_.cuts + number_), 0); }

    // A bisection waits for each of its loads, so each thread does that of one step.
    __device__ void find_slots(const SearchProbe &probe, int first_step) {
        const int step = first_step + lane_;
        __syncwarp();
        if (Visit own; step <= 2 * cut_ && search_.reaches(probe, step, cut_, own))
            memory_.slots[lane_] = search_.slots_for(probe, own.length);
        __syncwarp();
    }

    // Each thread looks up one run.  One loop does everything, so that the code of verify() is there once.
    __device__ void visit(uint32_t share) {
        const uint64_t *signatures = search_.signatures_for(visit_);
        signature_ = search_.own_signature(visit_, number_);
        const uint32_t runs = max(visit_.choices, 1U);
        uint32_t next_run = 0;
        RunReader reader;
        uint32_t queued = 0;
        while (!is_full_ && visit_.limit >= visit_.gap) {
            if (queued < kWarp && !reader.is_done()) {
                queued = screen(signatures, reader, queued);
            } else if (queued < kWarp && next_run < runs) {
                uint64_t key = 0;
                const bool has_key = next_run + lane_ < runs && search_.key_of(visit_, number_, next_run + lane_, key);
                reader.begin(has_key ? search_.run_of(visit_, key, share) : EntryRun{});
                next_run += kWarp;
            } else if (queued > 0) {
                const uint32_t count = min(queued, kWarp);
                queued -= count;
                verify(queued, count);
            } else {
                return;
            }
        }
    }

    // Most runs are short, so the loads that are in flight together may be of several.
    __device__ uint32_t screen(const uint64_t *signatures, RunReader &reader, uint32_t queued) {
        uint32_t places[kLoads];
        uint64_t loaded[kLoads];
#pragma unroll
        for (uint32_t i = 0; i < kLoads; ++i) {
            places[i] = reader.next(lane_);
            loaded[i] = places[i] != kNoPlace ? signatures[places[i]] : 0;
        }
#pragma unroll
        for (uint32_t i = 0; i < kLoads; ++i) {
            const uint32_t place = places[i];
            const bool passes =
                place != kNoPlace && count_bits(loaded[i] ^ signature_) <= search_.most_differences(visit_);
            const uint32_t passers = __ballot_sync(kAll, passes);
            if (passes)
                memory_.queue[queued + count_bits(passers & ((1U << lane_) - 1))] = place;
            queued += count_bits(passers);
        }
        return queued;
    }

    __device__ void verify(uint32_t first, uint32_t count) {
        __syncwarp();
        const uint32_t slot = search_.slot_at(visit_, memory_.queue[first + min(lane_, count - 1)]);
        const int elsewhere = search_.want ? __ldcg(search_.cuts + number_) : cut_;
        const int edits = search_.distance == DistanceKind::Letters
                              ? 0
                              : count_edits_to<kWords>(memory_.matches, length_,
                                                       search_.string_index.string(visit_.strings, visit_.length, slot),
                                                       visit_.length, edits_within(search_.distance, visit_.limit));
        const int apart = lane_ < count && search_.second_is_near(number_, slot)
                              ? search_.apart(visit_, number_, slot, edits)
                              : INT32_MAX;
        lower_cut(__shfl_sync(kAll, elsewhere, 0));
        if (!__any_sync(kAll, apart <= visit_.limit))
            return;

        bool gives = apart <= visit_.limit;
        if (search_.want) {
            if (gives)
                atomicAdd(search_.histograms + size_t{number_} * search_.bins + apart, 1);
            __syncwarp();
            const int lowered = __shfl_sync(kAll, lane_ == 0 ? search_.lowered_cut(number_, cut_) : 0, 0);
            if (lane_ == 0 && lowered < cut_)
                atomicMin(search_.cuts + number_, lowered);
            lower_cut(lowered);
            gives &= search_.wants_any || apart <= lowered;
        }
        const uint32_t givers = __ballot_sync(kAll, gives);
        uint64_t place = lane_ == 0 ? add_to(search_.stats->pairs, count_bits(givers)) : 0;
        place = __shfl_sync(kAll, place, 0);
        is_full_ = place + count_bits(givers) > search_.capacity;
        if (!is_full_ && gives)
            search_.pairs[place + count_bits(givers & ((1U << lane_) - 1))] =
                pair_word(number_, search_.label_bits, search_.string_index.labels[slot], apart);
    }

    __device__ void lower_cut(int cut) {
        cut_ = min(cut_, cut);
        visit_.limit = min(visit_.limit, cut);
    }

    const PairSearch &search_;
    WarpMemory<kWords> &memory_;
    const uint32_t lane_;
    uint32_t number_ = 0;
    uint64_t signature_ = 0;
    int length_ = 0;
    int cut_ = 0;
    Visit visit_{};
    bool is_full_ = false;
};

// "order" has the probes in the order in which to take them, or is null.
template <int kWords>
__global__ __launch_bounds__(kWarps *kWarp,
                             blocks_at_once(kWords)) void search_items(const __grid_constant__ PairSearch search,
                                                                       const uint32_t *order) {
    __shared__ WarpMemory<kWords> memory[kWarps];
    WarpSearch<kWords> warp(search, memory[threadIdx.x / kWarp]);
    const long long deadline = clock64() + kLaunchCycles;
    for (;;) {
        uint64_t item = UINT64_MAX;
        if (threadIdx.x % kWarp == 0 && clock64() < deadline)
            item = add_to(search.stats->next_item, 1);
        item = __shfl_sync(kAll, item, 0);
        if (item >= search.items())
            return;
        const uint32_t share = search.shares == 1 ? 0 : item / search.nprobes;
        const uint32_t place = item - uint64_t{share} * search.nprobes;
        if (!warp.run(order ? order[place] : place, share))
            return;
    }
}

// Probes that begin alike look up the same runs, which stay in the L2 cache if they are taken together.
Numbers order_by_beginning(Stream &stream, const PairSearch &search) {
    Words beginnings = tabulate<uint64_t>(stream, search.nprobes, 1, [=] GPUEXT_SHARED(uint32_t probe) {
        return search.probes[probe].length > 0 ? *search.symbols_of(probe) : 0;
    });
    Numbers order = sequence(stream, search.nprobes);
    radix_sort(stream, beginnings, &order, 0, kSortedBits);
    return order;
}

} // namespace

SearchStats search_pairs(Stream &stream, const PairSearch &search, int longest, size_t /* work */) {
    static const uint32_t most_blocks = kBlocksPerUnit * device_attribute(cudaDevAttrMultiProcessorCount);
    const auto kernel = longest <= 32    ? search_items<1>
                        : longest <= 64  ? search_items<2>
                        : longest <= 128 ? search_items<4>
                                         : search_items<8>;
    const uint32_t blocks = min<uint64_t>(divide_up<uint64_t>(search.items(), kWarps), most_blocks);
    const Numbers order =
        search.string_index.cuts && search.nprobes >= kLeastSorted ? order_by_beginning(stream, search) : Numbers();
    for (;;) {
        kernel<<<blocks, kWarps * kWarp, 0, stream.handle()>>>(search, order.data());
        check(cudaGetLastError());
        const SearchStats stats = read_back(stream, search.stats);
        if (stats.next_item >= search.items() || stats.pairs > search.capacity)
            return stats;
        check_interrupt(stream);
    }
}

} // namespace GPUEXT_DEVICE
