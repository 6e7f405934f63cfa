// The right side of a join: its rows, their hash table, and which have matched.
//
// An indexed side is a table as the cache has it, with rows that the query must
// not see.  Its labels are positions, its hash table is shared with other queries,
// and its filter is applied to the pairs.  Streamed rows get a small table of
// their own.  Any other side is run to its end first, and its labels number its rows.
#pragma once

#include "pipeline/hash_table.hpp"

namespace GPUEXT_DEVICE {

class JoinSide {
  public:
    JoinSide(Context &context, int join);

    const std::vector<const Derived *> &parts() const { return parts_; }

    // For NOT IN.
    bool has_rows();
    bool has_null_key();

    // Adds the positions for Rows::kRight.
    void complete(Rows &pairs) const;

    // Rejects the pairs whose right row the query does not have.  Nothing if there can be none.
    std::optional<Flags> screen(const Rows &pairs);

    void mark(const Rows &pairs);
    std::optional<Rows> next_unmarked();

  private:
    void index_table(uint32_t input);
    const Derived *keep(Derived table);
    KeysView keys_of(const Rows &rows) const;
    const InputPiece *numbering() const;

    Context &context_;
    Stream &stream_;
    const EngineStep &step_;
    EngineStepCounters &counters_;
    std::optional<uint32_t> input_; // if it is indexed
    std::optional<int> filter_;
    Rows rows_; // if it is not
    std::optional<Derived> own_;
    std::vector<const Derived *> parts_;

    Flags marks_;
    std::unique_ptr<Operator> rescan_;
};

} // namespace GPUEXT_DEVICE
