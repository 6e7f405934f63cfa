// A term is a distance between a column and a scalar: what measure() computes.
//
// How many edits a row may have is found by trying.  The program is evaluated
// on the host for each length and distance, with everything else undecided.
// That bounds any condition or sort key built from a distance and a length,
// whatever its form.
#pragma once

#include "column/input.hpp"
#include "operators/search/measure.hpp"
#include "operators/search/threshold.hpp"
#include "plan/bound.hpp"

namespace GPUEXT_DEVICE {

// A term must not outlast the scalars that it was found with.
class Term {
  public:
    struct Limits {
        Probe probe;
        int widest;       // the highest of probe.limits
        bool narrows;     // some row that could exist is beyond its limit
        bool keeps_nulls; // a row whose column is null may be needed
    };

    static std::vector<Term> find_all(const EngineOperator &op, const Bound &scalars, const Input &input);

    uint32_t column() const { return column_; } // of the input
    std::vector<uint32_t> columns() const { return {column_}; }
    const Value &string() const { return string_; }

    // The edits that measure() counts give the distance, not only a bound on it.
    bool exact() const { return exact_; }

    // The first of the top's keys depends on nothing but this distance and the length.
    bool orders_rows() const;

    Probe unlimited() const;
    Limits limits(const Stream &stream, const SortKey &threshold) const;
    static int measure(Stream &stream, const TilesView &tiles, Limits limits, uint32_t want, uint8_t *codes);

  private:
    class Trial;

    Term(const EngineOperator &op, const Bound &scalars) : program_(&op.program), scalars_(&scalars), top_(op) {}

    bool bind(int node, const Value *scalars);
    bool is_length(const EngineNode &node) const { return node.op == ENGINE_OP_LENGTH && node.args[0] == column_node_; }
    int limit_at(Trial &trial, int length) const;

    const EngineProgram *program_;
    const Bound *scalars_;
    TopKeys top_;
    int node_ = 0;
    int column_node_ = 0;
    uint32_t column_ = 0;
    uint32_t longest_ = 0;         // of the column's strings that are measured
    Value string_ = Value::null(); // on the host
    Pattern pattern_{};
    Costs costs_;
    int64_t bound_ = -1;
    int edits_per_unit_ = 1;
    bool column_is_source_ = false;
    bool always_null_ = false;
    bool exact_ = false;
};

} // namespace GPUEXT_DEVICE
