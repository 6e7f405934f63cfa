// Searches the right side of a fuzzy join by one comparison: works out its limits, and has its measure's index.
#pragma once

#include "operators/fuzzy_join/limits.hpp"
#include "operators/fuzzy_join/measure_index.hpp"

namespace GPUEXT_DEVICE {

// What a left row needs of the right rows.
struct Need {
    int16_t limit;   // those within this distance; -1 for none
    bool nulls;      // those without a string
    bool everything; // it has no string that could be searched for

    GPUEXT_SHARED bool covers(const Need &other) const {
        return everything || (limit >= other.limit && (nulls || !other.nulls));
    }
};

class Searcher {
  public:
    Searcher(const JoinTask &task, const Comparison &comparison);

    MeasureIndex &index() const { return *index_; }
    EngineField left_text() const { return subject_.left_text; }
    bool has_order() const { return subject_.order.has_value(); }
    bool orders_pairs() const { return limits_.orders_pairs(); }

    // The right rows without a string, if any probe may need them.
    const Numbers &null_labels() const { return null_labels_; }

    // Rows that are flagged need everything.  Both arrays may be null.
    Buffer<Need> needs(const Rows &probes, const double *thresholds, const uint8_t *flagged);

  private:
    void relate_lengths();
    LimitTable find_limits();

    const JoinTask &task_;
    Stream &stream_;
    DistanceLimits limits_;
    const IndexSubject subject_;
    const std::unique_ptr<MeasureIndex> index_;
    Numbers null_labels_;
    Buffer<int16_t> table_;
    int widest_ = -1;
};

// A flag for each row: 1 if one of the columns is in that state.
Flags find_state(Context &context, const Rows &rows, const std::vector<EngineField> &columns, EngineState state);

// The labels of the right rows in which one of the columns is in that state.
Numbers labels_with_state(const JoinTask &task, const std::vector<EngineField> &columns, EngineState state);

} // namespace GPUEXT_DEVICE
