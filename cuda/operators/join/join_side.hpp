// The right side of a join: its rows, their hash table, and which have matched.
//
// An indexed side is a table as the cache has it, with rows that the query must
// not see.  Its labels are positions, its hash table is shared with other queries,
// and its filter is applied to the pairs.  Streamed rows get a small table of
// their own.  Any other side is run to its end first, and its labels number its rows.
#pragma once

#include <functional>
#include <list>

#include "fused/fields.hpp"
#include "operators/join/hash_table.hpp"

namespace GPUEXT_DEVICE {

inline bool has_conditions(const EngineOperator &op) {
    return op.host_conditions || std::any_of(op.program.nodes, op.program.nodes + op.program.nnodes,
                                             [](const EngineNode &node) { return node.op == ENGINE_OP_FILTER; });
}

struct RangeIndex;

class JoinSide {
  public:
    JoinSide(Context &context, int join);

    // Tables are built when they are first needed.
    const std::vector<const DeviceIndex *> &parts();

    // For a fused kernel, which applies an indexed side's filter itself.  Sets the positions of the side's inputs.
    void describe(JoinSignature &join, JoinArgs &args, const uint32_t **positions);
    std::optional<int> filter() const { return filter_; }

    // All that describe() may have pointed to, besides inputs, with their sizes.
    std::vector<std::pair<const void *, size_t>> arrays() const;

    // For NOT IN.
    bool has_rows();
    bool has_null_key();

    // True if some row has no null key, so that PostgreSQL's hash table would not be empty.
    bool has_keyed_row();

    // Adds the positions for Rows::kRight.
    void complete(Rows &pairs) const;

    // Rejects the pairs whose right row the query does not have, or whose keys differ.  Nothing if all pass.
    std::optional<Flags> screen(const Rows &pairs);

    // The pairs that screen() does not reject are then still to be filtered.
    bool leaves_open(const Rows &pairs) const;

    // For sources that index the side themselves.  A side is a cached and a streamed part, or one part of its own.
    struct Part {
        uint32_t first;
        uint32_t end;
        bool is_cached;
    };
    std::vector<Part> row_parts() const;
    std::vector<const DeviceIndex *> hash_tables(const EngineField *keys, uint32_t nkeys);
    Part whole() const { return {0, input_ ? context_.inputs[*input_].rows : rows_.count, false}; }
    int label_bits() const;
    bool has_only_live_rows() const { return !input_ || !(filter_ || context_.inputs[*input_].has_dead_rows); }

    Numbers labels_of(const Part &part) const;
    const Numbers &all_labels();

    // These have their labels as Rows::kRight.
    Rows rows_of(const Part &part) const;
    Rows rows_of(Numbers labels) const;

    // What build() makes of a part, or what the cache has.  With an outline, that must have the same.
    const DeviceIndex *derive(const Part &part, const EngineRecipe &recipe, const std::function<DeviceIndex()> &build,
                              const std::vector<uint32_t> *outline = nullptr);

    void mark(const Rows &pairs);
    std::optional<Rows> next_unmarked();
    void forget_marks();

    std::shared_ptr<const RangeIndex> range_index; // once a source has needed it

  private:
    const DeviceIndex *dense_table(const ValueRange &range, const uint32_t *labels);
    bool has_exact_keys(const Rows &pairs) const;
    bool has_row_whose_key(bool is_null);
    const DeviceIndex *keep(DeviceIndex table);
    KeysView keys_of(const Rows &rows) const;
    const InputPiece *numbering() const;

    Context &context_;
    Stream &stream_;
    const EngineOperator &op_;
    EngineCounters &counters_;
    std::optional<uint16_t> input_; // if it is indexed
    std::optional<int> filter_;
    Rows rows_; // if it is not
    std::list<DeviceIndex> own_;
    std::vector<const DeviceIndex *> parts_;
    bool is_hashed_ = false;
    const DeviceIndex *dense_ = nullptr;
    Numbers all_labels_;

    Flags marks_;
    std::unique_ptr<Operator> rescan_;
    bool has_given_unmarked_ = false;
};

// It is made once, however often the join is run.
JoinSide &side_of(Context &context, int join);

} // namespace GPUEXT_DEVICE
