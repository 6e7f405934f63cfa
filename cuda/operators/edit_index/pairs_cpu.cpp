// search_pairs() for the host: a thread takes an item.
//
// The strings whose signatures pass wait in a queue, and a probe then
// counts its edits to several of them at once, each in a lane of a SIMD register.
#include "operators/edit_index/pairs.hpp"

#include <omp.h>

namespace GPUEXT_DEVICE {
namespace {

constexpr uint32_t kLanes = 16;
constexpr uint32_t kFewestLanes = 4; // fewer strings are quicker one by one
constexpr uint32_t kScreened = 64;
constexpr uint32_t kLookups = 32;
constexpr uint32_t kHeldPairs = 256;
constexpr int kMostWords = 8;

class ThreadSearch {
  public:
    explicit ThreadSearch(const PairSearch &search) : search_(search) {}

    // False if the pairs have overflowed.
    bool run(uint32_t number, uint32_t share) {
        number_ = number;
        cut_ = __atomic_load_n(search_.cuts + number, __ATOMIC_RELAXED);
        probe_ = search_.probes[number];
        const auto *symbols = reinterpret_cast<const uint8_t *>(search_.symbols_of(number));
        for (int i = 0; i < probe_.length; ++i)
            matches_[i / 32 * 256 + symbols[i]] |= 1U << i % 32;
        for (int step = 0; step <= 2 * cut_ && !is_full_; ++step)
            if (search_.reaches(probe_, step, cut_, visit_) &&
                search_.plan_visit(probe_, search_.slots_for(probe_, visit_.length), visit_))
                visit(share);
        for (int i = 0; i < probe_.length; ++i)
            matches_[i / 32 * 256 + symbols[i]] = 0;
        return !is_full_;
    }

    void give_pairs() {
        const uint64_t place = __atomic_fetch_add(&search_.stats->pairs, held_, __ATOMIC_RELAXED);
        is_full_ = place + held_ > search_.capacity;
        if (!is_full_)
            std::copy_n(pairs_, held_, search_.pairs + place);
        held_ = 0;
    }

  private:
    // The index is read at random, so each step of several look-ups is asked for before any is waited for.
    void visit(uint32_t share) {
        const HashTableView &index = search_.string_index.segments;
        const uint32_t choices = max(visit_.choices, 1U);
        for (uint32_t choice = 0; choice < choices && visit_.limit >= visit_.gap;) {
            uint64_t keys[kLookups] = {};
            EntryRun runs[kLookups];
            uint32_t count = 0;
            for (; choice < choices && count < kLookups; ++choice)
                count += search_.key_of(visit_, number_, choice, keys[count]);
            for (uint32_t i = 0; i < count && visit_.choices; ++i)
                prefetch(index.directory + (keys[i] >> index.shift));
            for (uint32_t i = 0; i < count && visit_.choices; ++i)
                prefetch(index.entries + index.directory[keys[i] >> index.shift]);
            for (uint32_t i = 0; i < count; ++i) {
                runs[i] = search_.run_of(visit_, keys[i], share);
                if (runs[i].size > 0)
                    prefetch(search_.signatures_for(visit_) + runs[i].first);
            }
            std::for_each_n(runs, count, [this](const EntryRun &run) { screen(run); });
        }
        if (queued_ > 0)
            verify(queue_, std::exchange(queued_, 0));
    }

    void screen(const EntryRun &run) {
        const uint64_t *signatures = search_.signatures_for(visit_);
        const uint64_t own = search_.own_signature(visit_, number_);
        uint32_t queued = queued_;
        for (uint32_t place = run.first, end = run.first + run.size;
             place < end && !is_full_ && visit_.limit >= visit_.gap;) {
            const int most = search_.most_differences(visit_);
            for (const uint32_t stop = min(place + kScreened, end); place < stop; ++place) {
                queue_[queued] = place;
                queued += count_bits(signatures[place] ^ own) <= most;
            }
            for (; queued >= kLanes; queued -= kLanes)
                verify(queue_ + queued - kLanes, kLanes);
        }
        queued_ = queued;
    }

    // Eight symbols of each string against one word of the probe.
    struct Strip {
        uint32_t plus[kLanes];
        uint32_t minus[kLanes];
    };
    struct Carries {
        uint32_t plus[8][kLanes];
        uint32_t minus[8][kLanes];
    };

    template <bool kHasCarries>
    static void advance(Strip &strip, const uint32_t *table, const uint64_t *const *strings, int first, int steps,
                        Carries &carries) {
        uint32_t matches[8][kLanes];
        for (uint32_t lane = 0; lane < kLanes; ++lane)
            for (int step = 0; step < 8; ++step)
                matches[step][lane] = table[reinterpret_cast<const uint8_t *>(strings[lane])[first + step]];
        for (int step = 0; step < steps; ++step) {
#pragma omp simd
            for (uint32_t lane = 0; lane < kLanes; ++lane) {
                Deltas<uint32_t> deltas{strip.plus[lane], strip.minus[lane]};
                uint32_t carry_plus = kHasCarries ? carries.plus[step][lane] : 1;
                uint32_t carry_minus = kHasCarries ? carries.minus[step][lane] : 0;
                deltas.advance(matches[step][lane], carry_plus, carry_minus);
                strip.plus[lane] = deltas.plus;
                strip.minus[lane] = deltas.minus;
                carries.plus[step][lane] = carry_plus;
                carries.minus[step][lane] = carry_minus;
            }
        }
    }

    // As count_edits_to().
    void count_in_lanes(const uint64_t *const *strings, int limit, int *edits) const {
        const int words = max(divide_up(probe_.length, 32), 1);
        Strip strips[kMostWords];
        for (int word = 0; word < words; ++word) {
            std::fill_n(strips[word].plus, kLanes, UINT32_MAX);
            std::fill_n(strips[word].minus, kLanes, 0);
        }
        for (int column = 0;;) {
            const int steps = min(visit_.length - column, 8);
            Carries carries;
            for (int word = 0; word < words && steps > 0; ++word)
                (word == 0 ? advance<false> : advance<true>)(strips[word], matches_ + size_t{256} * word, strings,
                                                             column, steps, carries);
            column += steps;
            if (column < visit_.length && !may_stop_at(column, probe_.length, visit_.length, limit))
                continue;
            std::fill_n(edits, kLanes, column);
            for (int word = 0; word < words; ++word)
                for (uint32_t lane = 0; lane < kLanes; ++lane)
                    edits[lane] += Deltas<uint32_t>{strips[word].plus[lane], strips[word].minus[lane]}.total(
                        column + probe_.length - visit_.length - 32 * word);
            if (column == visit_.length || *std::min_element(edits, edits + kLanes) > limit)
                return;
        }
    }

    void verify(const uint32_t *places, uint32_t count) {
        uint32_t slots[kLanes];
        const uint64_t *strings[kLanes];
        int edits[kLanes] = {};
        for (uint32_t lane = 0; lane < kLanes; ++lane) {
            slots[lane] = search_.slot_at(visit_, places[min(lane, count - 1)]);
            strings[lane] = search_.string_index.string(visit_.strings, visit_.length, slots[lane]);
            prefetch(strings[lane]);
            if (search_.second_signatures)
                prefetch(search_.string_index.second_signatures + slots[lane]);
        }
        const int limit = edits_within(search_.distance, visit_.limit);
        if (search_.distance != DistanceKind::Letters && count >= kFewestLanes)
            count_in_lanes(strings, limit, edits);
        for (uint32_t lane = 0; search_.distance != DistanceKind::Letters && count < kFewestLanes && lane < count;
             ++lane)
            edits[lane] = count_edits_to<kMostWords>(matches_, probe_.length, strings[lane], visit_.length, limit);

        for (uint32_t lane = 0; lane < count; ++lane)
            if (const int apart = search_.apart(visit_, number_, slots[lane], edits[lane]);
                apart <= visit_.limit && search_.second_is_near(number_, slots[lane]))
                add_pair(slots[lane], apart);
    }

    void add_pair(uint32_t slot, int apart) {
        pairs_[held_++] = pair_word(number_, search_.label_bits, search_.string_index.labels[slot], apart);
        if (held_ == kHeldPairs)
            give_pairs();
        if (!search_.want)
            return;
        __atomic_fetch_add(search_.histograms + size_t{number_} * search_.bins + apart, 1, __ATOMIC_RELAXED);
        cut_ = search_.lowered_cut(number_, cut_);
        visit_.limit = min(visit_.limit, cut_);
        for (int old = __atomic_load_n(search_.cuts + number_, __ATOMIC_RELAXED); old > cut_;)
            if (__atomic_compare_exchange_n(search_.cuts + number_, &old, cut_, false, __ATOMIC_RELAXED,
                                            __ATOMIC_RELAXED))
                break;
    }

    const PairSearch &search_;
    uint32_t matches_[kMostWords * 256] = {};
    uint64_t pairs_[kHeldPairs] = {};
    uint32_t held_ = 0;
    uint32_t queue_[kScreened + kLanes] = {};
    uint32_t queued_ = 0;
    uint32_t number_ = 0;
    SearchProbe probe_{};
    int cut_ = 0;
    Visit visit_{};
    bool is_full_ = false;
};

GPUEXT_WIDEST bool run_item(ThreadSearch &thread, uint32_t number, uint32_t share) { return thread.run(number, share); }

} // namespace

SearchStats search_pairs(Stream &stream, const PairSearch &search, int /* longest */, size_t work) {
    std::atomic<bool> cancelled{false};
    stream.choose_threads(work);
#pragma omp parallel
    {
        ThreadSearch thread(search);
        while (!cancelled) {
            const uint64_t item = Atomic<false>::increment(&search.stats->next_item);
            if (item >= search.items() || !run_item(thread, item % search.nprobes, item / search.nprobes))
                break;
            if (omp_get_thread_num() == 0 && stream.interrupted())
                cancelled = true;
        }
        thread.give_pairs();
    }
    if (cancelled)
        throw Cancelled();
    return *search.stats;
}

} // namespace GPUEXT_DEVICE
