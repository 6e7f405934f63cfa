// The segment index, which finds the strings within a few edits of a probe without looking at the others.
//
// Cut a string into k + r segments.  After k edits, r of them are unchanged, each with no more edits before it
// than there are other segments before it.  So a string has a key for each choice of r segments, and a probe looks
// each choice up at the few places to which it can have moved.  More segments in a key mean more keys and fewer
// strings for each, so r grows with the number of strings.  A key includes the join's own keys, or has only those.
//
// Jaro's similarity lets letters move, so for it the alphabet is cut instead.  A segment is then a string's letters of
// one part, and each letter that only one of two strings has changes one segment.
#pragma once

#include "operators/edit_index/string_index.hpp"

namespace GPUEXT_DEVICE {

struct IndexDemand {
    std::vector<int> edits; // by length, the most that a probe allows; -1 if none visits it
    double probes;          // that will gain from building it
    double block_share;     // of the strings, that have a probe's own keys
    bool has_blocks;
    uint8_t method; // EngineJoinMethod
    bool cuts_alphabet;
    int prefix; // symbols that are part of each key
};

class SegmentPlan {
  public:
    // Sets how each class is indexed, by what a probe is expected to cost.
    SegmentPlan(std::vector<LengthClass> &classes, const IndexDemand &demand);

    bool has_index() const { return entries_ > 0; }
    bool has_segments() const { return has_segments_; }
    uint32_t most_keys() const { return most_keys_; } // of a string

    // The share of one length's strings that a probe is expected to read.
    double share_read_of(size_t length) const { return shares_read_[length]; }

    // Equal outlines give equal indexes.
    const std::vector<uint32_t> &outline() const { return outline_; }

    // Gives the view its lists.
    void store(Stream &stream, StringIndexView &view);

    // "blocks" has the hash of each slot's own keys, or is null.
    DeviceIndex build(Stream &stream, StringIndexView view, const uint32_t *blocks) const;

  private:
    uint32_t add_lists(int edits, int kept, bool cuts_alphabet);

    std::vector<uint32_t> outline_;
    std::vector<uint32_t> lists_;
    std::vector<SegmentChoice> choices_;
    std::vector<uint32_t> first_entries_; // by length
    std::vector<double> shares_read_;
    uint32_t slots_ = 0;
    uint64_t entries_ = 0;
    uint32_t most_keys_ = 1;
    bool has_segments_ = false;
    bool cuts_strings_ = false; // and not the alphabet
    Numbers stored_lists_;
    Buffer<SegmentChoice> stored_choices_;
};

} // namespace GPUEXT_DEVICE
