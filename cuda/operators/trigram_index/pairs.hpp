// Finds the pairs of some probes in the lists of one part.
//
// Each probe has a scan for each of its trigrams, and one of all rows in its block, of which it uses either kind.
// Scans are cut into runs of like size, and a warp or a cpu thread takes one run.
#pragma once

#include "operators/fuzzy_join/measure_index.hpp"
#include "operators/trigram_index/lists.hpp"

namespace GPUEXT_DEVICE {

struct TrigramProbe {
    Value trigrams;
    TrigramSignature signature;
    ListEntry entry;
    OrderRange order;
    uint32_t block;
};

// One part of the right side, by slot.
struct TrigramPart {
    ListsView rows;
    ListsView prefixes;
    int depth; // the widest cut that the prefixes serve, or -1
    Rarities rarities;
    const TrigramSignature *signatures;
    FieldView trigrams;
    FieldView order; // only if the join has one
    const uint32_t *labels;
};

// The pairs that are found are counted by their distances, so that a probe's cut can fall once it has enough.
struct CutCounts {
    static constexpr int kBinWidth = 5;
    static constexpr int kBins = kTrigramSteps / kBinWidth + 1;

    uint64_t lowered; // by so much below kTrigramSteps
    uint64_t bins[kBins];
};

struct TrigramSearch {
    DistanceKind distance;
    const TrigramProbe *probes;
    const uint64_t *scan_ends; // of each probe, were all searched at once
    const int *cuts;
    bool has_order;
    bool insists; // on prefixes, even where all rows are fewer

    uint32_t want; // as in IndexQuery
    bool wants_any;
    CutCounts *counts; // if some are wanted

    // Only the pairs beyond one distance, and within another, are looked for.
    int beyond;
    int within;

    uint64_t *pairs;
    uint64_t capacity;
    uint64_t *used;
    int label_bits;
};

// Returns the share of the work that it did, which is less than 1 if the pairs overflowed.
double search_part(Stream &stream, const TrigramSearch &search, const TrigramPart &part, uint32_t first_probe,
                   uint32_t end_probe, uint64_t first_scan, uint64_t end_scan);

// Sets each cut to what the search has lowered it to.
void store_cuts(Stream &stream, const TrigramSearch &search, uint32_t probes, int *cuts);

// The working memory of a scan.
constexpr size_t kScanBytes = 32;

} // namespace GPUEXT_DEVICE
