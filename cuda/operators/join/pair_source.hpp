// Where a join gets its pairs.
//
// A source serves one chunk of left rows, in batches of consecutive rows.  For each batch it gives candidates: at
// least the pairs that the join needs, and each once.  The join compares their keys and filters them, so a source
// need not be exact, and it knows nothing of outer joins.
#pragma once

#include "operators/join/join_side.hpp"

namespace GPUEXT_DEVICE {

// All of this outlives a source.
struct JoinTask {
    Context &context;
    int index; // of the join
    const Rows &left;
    uint32_t first;  // the left rows before this one are done
    JoinSide &right; // it is not empty

    const EngineOperator &op() const { return context.op(index); }
    KeysView left_keys(const Rows &rows) const { return {context, rows, op().join.left_keys, op().join.nkeys}; }
    void note(EngineJoinMethod method) const { context.counters[index].methods |= 1U << method; }
};

class PairSource {
  public:
    explicit PairSource(const JoinTask &task) : task_(task), stream_(task.context.stream), op_(task.op()) {}
    PairSource(const PairSource &) = delete;
    virtual ~PairSource() = default;

    // More candidates, with a left row's number as Rows::kLeft and a label as Rows::kRight.  Nothing ends the batch,
    // and the next call starts another.  "most" is the size of chunk that the consumer would like.
    //
    // If one match settles a left row, "matched" has a flag for each, and those with a 1 need no more pairs.
    // Otherwise it is null.
    virtual std::optional<Rows> next(uint32_t most, const uint8_t *matched) = 0;

    // Is shown those of the last candidates that have passed, even if none has.  It may drop pairs that are not wanted
    // after all, or that it will give again.
    virtual void review(Rows & /* pairs */, const uint8_t * /* matched */) {}

    // True if the last candidates are known to pass, so that the join need not filter them.
    virtual bool has_given_matches() const { return false; }

    // Only then do the pairs that it is shown have their labels.
    virtual bool reviews_labels() const { return false; }

    // The left row after the batch that has ended.
    virtual uint32_t batch_end() const { return task_.left.count; }

  protected:
    const JoinTask task_;
    Stream &stream_;
    const EngineOperator &op_;
};

// Merges parts that are each in the order of Rows::kLeft.
Rows by_left_row(Stream &stream, std::vector<Rows> parts, uint32_t left_rows);

template <typename Source> std::unique_ptr<PairSource> make_source(const JoinTask &task) {
    return std::make_unique<Source>(task);
}

// A way to find pairs.
struct PairMethod {
    bool (*serves)(Stream &stream, const EngineOperator &op);
    std::unique_ptr<PairSource> (*make)(const JoinTask &task);

    // The one chunk has all left rows, and the join reports its progress after each batch.
    bool takes_all_left_rows;

    // The join stands for a nested loop.  Its rows come in the order of the left rows, as the candidates of each call
    // must, and a row that needs one match is spared the errors of its other candidates.
    bool acts_as_loop;
};

PairMethod fuzzy_method();
PairMethod range_method();
PairMethod product_method();
PairMethod hash_method();

// The first method that serves a join.
inline PairMethod choose_pair_method(Stream &stream, const EngineOperator &op) {
    for (const PairMethod &method : {fuzzy_method(), range_method(), product_method(), hash_method()})
        if (method.serves(stream, op))
            return method;
    GPUEXT_UNREACHABLE();
}

} // namespace GPUEXT_DEVICE
