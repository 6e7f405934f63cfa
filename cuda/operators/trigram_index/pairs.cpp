// An entry is tested by its size, depth and parity, then by its row's signature, and then the trigrams are counted.
#include "operators/trigram_index/pairs.hpp"

#include "fused/atomics.hpp"

namespace GPUEXT_DEVICE {
namespace {

constexpr uint32_t kLanes = kSharesHostMemory ? 1 : 32;
constexpr uint32_t kRunEntries = 1024;
constexpr size_t kEntryWeight = kSharesHostMemory ? 4 : 16;

// A cpu thread takes so many entries through one test after another, so that it can fetch ahead for the next.
constexpr uint32_t kStretch = kSharesHostMemory ? kRunEntries : 1;

// Signatures are read in order by a scan of all rows, and at random by that of a trigram.
constexpr uint32_t kListCost = 2;

// In place of a scan's "before".
constexpr int kAllRows = -1;

struct Scan {
    EntryRange entries;
    uint32_t probe;
    int before; // the probe's trigrams that come before the scan's own
};

GPUEXT_INLINE int lowered_cut(const TrigramSearch &search, uint32_t probe) {
    const int lowered = search.want > 0 ? static_cast<int>(Atomic<false>::load(&search.counts[probe].lowered)) : 0;
    return min(search.cuts[probe], kTrigramSteps - lowered);
}

GPUEXT_INLINE int cut_of(const TrigramSearch &search, uint32_t probe) {
    return min(lowered_cut(search, probe), search.within);
}

// How deep a row's first common trigram can be, if that is a probe's with so many before it.  -1 if it cannot be that.
GPUEXT_INLINE int deepest(DistanceKind distance, int size, int before, int cut) {
    if (distance != DistanceKind::OfSecondTrigrams && depth_of(before, size) > cut)
        return -1;
    if (distance != DistanceKind::OfAllTrigrams)
        return distance == DistanceKind::OfFirstTrigrams ? kTrigramSteps : cut;

    // The fewer trigrams the probe has left, the smaller the row must be, and the more of its own must be common.
    const int64_t share = kTrigramSteps - 1 - cut;
    const int64_t rest = size - before;
    const int64_t largest = rest * (kTrigramSteps + share) - share * size;
    return min(cut, kTrigramSteps - static_cast<int>(divide_up(kTrigramSteps * rest * share, largest)));
}

// The scans of some probes, each probe's in the order of its set and then that of all rows.
struct Scans {
    TrigramSearch search;
    TrigramPart part;
    Scan *scans;
    uint64_t first_scan;

    GPUEXT_INLINE Scan *of(uint32_t probe) const {
        return scans + ((probe > 0 ? search.scan_ends[probe - 1] : 0) - first_scan);
    }
};

struct FindEntries {
    const Scans &all;
    const Trigrams &set;
    uint32_t probe;
    int cut;
    uint64_t &total;

    GPUEXT_INLINE void operator()(int place, int before) const {
        const ListsView &lists = all.part.prefixes;
        const int depth = deepest(all.search.distance, set.size(), before, cut);
        const EntryRange entries =
            depth < 0 ? EntryRange{} : lists.down_to(lists.list_of(all.search.probes[probe].block, set[place]), depth);
        all.of(probe)[place] = {entries, probe, before};
        total += entries.end - entries.first;
    }
};

GPUEXT_SHARED void plan_scans(const Scans &all, uint32_t probe) {
    const TrigramProbe &own = all.search.probes[probe];
    const Trigrams set(own.trigrams);
    const int cut = cut_of(all.search, probe);
    const bool is_searched = cut > all.search.beyond;
    const EntryRange rows =
        is_searched ? all.part.rows.down_to(all.part.rows.list_of(own.block, 0), kTrigramSteps) : EntryRange{};
    bool by_prefixes = is_searched && cut <= all.part.depth;
    if (by_prefixes) {
        uint64_t total = 0;
        all.part.rarities.in_order(set, FindEntries{all, set, probe, cut, total});
        by_prefixes = all.search.insists || total * kListCost < rows.end - rows.first;
    }
    Scan *scans = all.of(probe);
    for (int i = 0; !by_prefixes && i < set.size(); ++i)
        scans[i] = {};
    scans[set.size()] = {by_prefixes ? EntryRange{} : rows, probe, kAllRows};
}

struct CommonTrigrams {
    const Scan *scans;
    int &count;
    int &first;

    GPUEXT_INLINE void operator()(int place, bool is_common) const {
        count += is_common;
        first = is_common ? min(first, scans[place].before) : first;
    }
};

// One thread's part in a run.
class Run {
  public:
    GPUEXT_INLINE Run(const Scans &all, const Scan &scan)
        : all_(all), search_(all.search), scan_(scan), probe_(search_.probes[scan.probe]), set_(probe_.trigrams),
          lists_(scan.before == kAllRows ? all.part.rows : all.part.prefixes), cut_(cut_of(search_, scan.probe)) {}

    GPUEXT_INLINE void take(uint32_t first, uint32_t end) {
        ListEntry own = probe_.entry;
        own.rest -= max(scan_.before, 0);
        const TrigramSignature signature = probe_.signature;
        const TrigramSignature *signatures = all_.part.signatures;
        const ListEntry *entries = lists_.entries;
        const uint32_t *slots = lists_.slots;

        while (first < end && cut_ > search_.beyond) {
            const TrigramLimit limit(search_.distance, own.size, cut_);
            uint32_t kept[kStretch];
            uint32_t count = 0;
            for (const uint32_t stop = min(first + kStretch * kLanes, end); first < stop; first += kLanes) {
                const ListEntry entry = entries[first];
                kept[count] = first;
                count += limit.admits(entry.size, own.most_common(entry));
            }
            for (uint32_t i = 0; kSharesHostMemory && scan_.before != kAllRows && i < count; ++i)
                prefetch(signatures + slots[kept[i]]);

            uint32_t signed_alike = 0;
            for (uint32_t i = 0; i < count; ++i) {
                const uint32_t slot = slots[kept[i]];
                const int size = entries[kept[i]].size;
                kept[signed_alike] = slot;
                signed_alike += limit.admits(size, most_common(signature, own.size, signatures[slot], size));
            }
            prefetch_rows(kept, kSharesHostMemory ? signed_alike : 0);
            for (uint32_t i = 0; i < signed_alike; ++i)
                verify(kept[i]);
        }
    }

  private:
    // Each step needs what the one before has fetched.
    GPUEXT_INLINE void prefetch_rows(const uint32_t *slots, uint32_t count) const {
        constexpr uint32_t kLine = 64;
        const TrigramPart &part = all_.part;
        for (uint32_t i = 0; i < count; ++i) {
            part.trigrams.prefetch(slots[i]);
            if (search_.has_order)
                part.order.prefetch(slots[i]);
        }
        for (uint32_t i = 0; i < count; ++i) {
            const Value value = part.trigrams.load(slots[i]);
            for (uint32_t at = sizeof(TrigramSignature); at < min(value.size, 4 * kLine); at += kLine)
                prefetch(value.bytes + at);
        }
    }

    // A pair is met in the list of each trigram that the prefixes share, and is taken from the first.
    GPUEXT_INLINE void verify(uint32_t slot) {
        if (search_.has_order && !probe_.order.has(all_.part.order.load(slot), all_.part.order.type))
            return;
        int common = 0;
        int first = scan_.before;
        const Trigrams row(all_.part.trigrams.load(slot));
        intersect(set_, row, CommonTrigrams{all_.of(scan_.probe), common, first});
        const int distance =
            trigram_distance(search_.distance, set_.size(), row.size(), min(common, min(set_.size(), row.size())));
        cut_ = cut_of(search_, scan_.probe);
        if (first != scan_.before || distance <= search_.beyond || distance > cut_)
            return;
        if (const uint64_t place = Atomic<false>::increment(search_.used); place < search_.capacity)
            search_.pairs[place] = pair_word(scan_.probe, search_.label_bits, all_.part.labels[slot], distance);
        else
            cut_ = -1;
        if (search_.want > 0)
            count_pair(search_.counts[scan_.probe], distance);
    }

    GPUEXT_INLINE void count_pair(CutCounts &counts, int distance) const {
        const int own = search_.wants_any ? 0 : divide_up(distance, CutCounts::kBinWidth);
        Atomic<false>::increment(counts.bins + own);
        uint64_t seen = 0;
        for (int bin = 0; bin * CutCounts::kBinWidth < cut_ || bin == 0; ++bin) {
            if ((seen += Atomic<false>::load(counts.bins + bin)) >= search_.want) {
                Atomic<false>::raise_to(&counts.lowered,
                                        kTrigramSteps - (search_.wants_any ? -1 : bin * CutCounts::kBinWidth));
                return;
            }
        }
    }

    const Scans &all_;
    const TrigramSearch &search_;
    const Scan scan_;
    const TrigramProbe &probe_;
    const Trigrams set_;
    const ListsView &lists_;
    int cut_;
};

struct RunEnds {
    const uint64_t *ends;
    GPUEXT_SHARED uint64_t operator()(uint32_t scan) const { return ends[scan]; }
};

GPUEXT_WIDEST GPUEXT_SHARED void take_run(const Scans &all, RunEnds ends, uint32_t scans, uint64_t run, uint32_t lane) {
    if (Atomic<false>::load(all.search.used) > all.search.capacity)
        return;
    const uint32_t number = find_owner(ends, 0, scans, run);
    const Scan &scan = all.scans[number];
    const auto first =
        static_cast<uint32_t>(scan.entries.first + (run - (number > 0 ? ends(number - 1) : 0)) * kRunEntries);
    Run(all, scan).take(first + lane, min(first + kRunEntries, scan.entries.end));
}

Words count_runs(Stream &stream, const Buffer<Scan> &scans) {
    const Scan *scan = scans.data();
    Words ends = tabulate<uint64_t>(stream, scans.size(), 1, [=] GPUEXT_SHARED(uint32_t i) {
        return divide_up(scan[i].entries.end - scan[i].entries.first, kRunEntries);
    });
    running_sum(stream, ends);
    return ends;
}

} // namespace

double search_part(Stream &stream, const TrigramSearch &search, const TrigramPart &part, uint32_t first_probe,
                   uint32_t end_probe, uint64_t first_scan, uint64_t end_scan) {
    const auto count = static_cast<uint32_t>(end_scan - first_scan);
    const Buffer<Scan> scans(stream, count);
    const Scans all{search, part, scans.data(), first_scan};
    for_each_index(stream, end_probe - first_probe, size_t{32} * count / (end_probe - first_probe),
                   [=] GPUEXT_SHARED(uint32_t i) { plan_scans(all, first_probe + i); });

    const Words ends = count_runs(stream, scans);
    const RunEnds run_ends{ends.data()};
    const uint64_t runs = read_back(stream, ends.end() - 1);
    constexpr uint64_t kSliceRuns = kSliceWork / (kRunEntries * kEntryWeight);
    for (uint64_t first = 0; first < runs; first += kSliceRuns) {
        const auto slice = static_cast<uint32_t>(min(kSliceRuns, runs - first));
        check_interrupt(stream);
        for_each_index(stream, slice * kLanes, kRunEntries * kEntryWeight / kLanes, [=] GPUEXT_SHARED(uint32_t i) {
            take_run(all, run_ends, count, first + i / kLanes, i % kLanes);
        });
        if (read_back(stream, search.used) > search.capacity)
            return min(static_cast<double>(first + slice) / static_cast<double>(runs), 0.9);
    }
    return 1;
}

void store_cuts(Stream &stream, const TrigramSearch &search, uint32_t probes, int *cuts) {
    for_each_index(stream, probes, 2, [=] GPUEXT_SHARED(uint32_t probe) { cuts[probe] = lowered_cut(search, probe); });
}

} // namespace GPUEXT_DEVICE
