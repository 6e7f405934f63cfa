// A term is a distance between a column and a scalar: what measure() computes.
//
// How many edits a row may have is found by trying.  The program is evaluated
// on the host for each length and distance, with everything else undecided.
// That bounds any condition or sort key built from a distance and a length,
// whatever its form.
#pragma once

#include "operators/search/measure.hpp"
#include "operators/search/top.hpp"

namespace GPUEXT_DEVICE {

struct Limits {
    Search search;
    int widest;       // the highest of search.limits
    bool narrows;     // some row that could exist is beyond its limit
    bool keeps_nulls; // a row whose column is null may be needed
};

class Term {
  public:
    static std::vector<Term> find_all(const EngineScanPlan &plan, const EngineBindings &bindings);

    int node() const { return node_; }
    uint32_t column() const { return column_; }

    // The edits that measure() counts give the distance, not only a bound on it.
    bool exact() const { return exact_; }

    // The first sort key depends on nothing but this distance and the length.
    bool orders_rows() const;

    Search unlimited() const;
    Limits limits(uint32_t longest, const std::optional<SortKey> &threshold) const;

  private:
    Term(const EngineScanPlan &plan, const EngineBindings &bindings)
        : plan_(&plan), program_(&plan.program), bindings_(&bindings) {}

    bool bind(int node, const Value *scalars);
    bool suppose(const Value &length, const Value &distance, Value *values) const;
    bool may_need(const Value &length, const Value &distance, const std::optional<SortKey> &threshold) const;
    int limit_at(int length, const std::optional<SortKey> &threshold) const;

    const EngineScanPlan *plan_;
    const EngineProgram *program_;
    const EngineBindings *bindings_;
    int node_ = 0;
    int column_node_ = 0;
    uint32_t column_ = 0;
    Pattern pattern_{};
    Costs costs_;
    int64_t bound_ = -1;
    bool column_is_source_ = false;
    bool always_null_ = false;
    bool swaps_ = false;
    bool exact_ = false;
};

} // namespace GPUEXT_DEVICE
