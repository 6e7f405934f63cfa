// Finds a program's terms and the limits that its conditions put on them.
#include "operators/search/term.hpp"

namespace GPUEXT_DEVICE {
namespace {

// With unequal costs every total is tried, so a substitution must be cheap.
constexpr int64_t kLargestTriedCost = 16;

} // namespace

std::vector<Term> Term::find_all(const EngineScanPlan &plan, const EngineBindings &bindings) {
    const EngineProgram &program = plan.program;
    Value scalars[ENGINE_SCAN_NODES];
    std::vector<Term> terms;
    for (int i = 0; i < program.nnodes; ++i) {
        const EngineNode &node = program.nodes[i];
        scalars[i] = node.op == ENGINE_OP_SCALAR
                         ? scalar_value(bindings.scalars[node.args[0]], node.type, bindings.text)
                         : Value::undecided();
        const bool counts_edits = node.op == ENGINE_OP_DISTANCE || node.op == ENGINE_OP_DAMERAU;
        if (Term term(plan, bindings); counts_edits && term.bind(i, scalars))
            terms.push_back(term);
    }
    return terms;
}

bool Term::bind(int node, const Value *scalars) {
    const EngineNode &call = program_->nodes[node];
    const int side =
        program_->nodes[call.args[ENGINE_ARG_SOURCE]].op == ENGINE_OP_COLUMN ? ENGINE_ARG_SOURCE : ENGINE_ARG_TARGET;
    if (program_->nodes[call.args[side]].op != ENGINE_OP_COLUMN)
        return false;
    for (int i = 0; i < ENGINE_MAX_ARGS; ++i) {
        if (i == side || call.args[i] == ENGINE_NONE)
            continue;
        if (scalars[call.args[i]].is_undecided())
            return false;
        always_null_ |= scalars[call.args[i]].is_null();
    }

    node_ = node;
    column_is_source_ = side == ENGINE_ARG_SOURCE;
    column_node_ = call.args[side];
    column_ = program_->nodes[column_node_].args[0];
    if (always_null_)
        return true;

    costs_ = costs_of(call, scalars);
    bound_ = bound_of(call, scalars);
    swaps_ = call.op == ENGINE_OP_DAMERAU;
    exact_ = costs_.uniform() && !swaps_;
    const Value &pattern = scalars[call.args[column_is_source_ ? ENGINE_ARG_TARGET : ENGINE_ARG_SOURCE]];
    for (Text rest = pattern.text(program_->utf8); !rest.empty();) {
        const uint8_t symbol = pattern_.symbols[pattern_.length++] = rest.next_symbol();
        pattern_.letters |= letter_bit(symbol);
        exact_ = exact_ && (symbol < 0x80 || !program_->utf8);
    }
    return costs_.usable() && costs_.least() > 0 && (costs_.uniform() || costs_.substitute <= kLargestTriedCost);
}

// Evaluates the program for a row of which only this much is known.  False if
// some filter is sure to reject it.
bool Term::suppose(const Value &length, const Value &distance, Value *values) const {
    for (int i = 0; i < program_->nnodes; ++i) {
        const EngineNode &node = program_->nodes[i];
        if (i == node_)
            values[i] = distance;
        else if (node.op == ENGINE_OP_LENGTH && node.args[0] == column_node_)
            values[i] = length;
        else if (node.op == ENGINE_OP_COLUMN)
            values[i] = Value::undecided();
        else if (node.op == ENGINE_OP_SCALAR)
            values[i] = scalar_value(bindings_->scalars[node.args[0]], node.type, bindings_->text);
        else if (node.op != ENGINE_OP_FILTER)
            values[i] = apply(*program_, node, values, kUncounted);
        else if (values[node.args[0]].is_null() || values[node.args[0]].is(false))
            return false;
    }
    return true;
}

bool Term::may_need(const Value &length, const Value &distance, const std::optional<SortKey> &threshold) const {
    Value values[ENGINE_SCAN_NODES];
    if (!suppose(length, distance, values))
        return false;
    if (!threshold)
        return true;
    const SortKey key = SortKey::of(*plan_, values, 1);
    return !key.decided || !threshold->before(key, 1);
}

bool Term::orders_rows() const {
    if (plan_->nkeys == 0)
        return false;
    bool ours[ENGINE_SCAN_NODES];
    for (int i = 0; i <= plan_->keys[0].node; ++i) {
        const EngineNode &node = program_->nodes[i];
        ours[i] = node.op != ENGINE_OP_COLUMN;
        const bool leaf = engine_op_is(node.op, ENGINE_LEAF) || i == node_ ||
                          (node.op == ENGINE_OP_LENGTH && node.args[0] == column_node_);
        for (const uint16_t arg : node.args)
            ours[i] = ours[i] && (leaf || arg == ENGINE_NONE || ours[arg]);
    }
    return ours[plan_->keys[0].node];
}

// The difference in length takes insertions or deletions at a known cost.  Each
// further edit costs at least the least, and substitutions alone would do.  A swap is two edits.
int Term::limit_at(int length, const std::optional<SortKey> &threshold) const {
    const Value characters = Value::of_integer(length);
    if (always_null_)
        return may_need(characters, Value::null(), threshold) ? length : -1;

    const int shorter = min(length, pattern_.length);
    const int gap = max(length, pattern_.length) - shorter;
    const int64_t gap_cost = gap * ((length > pattern_.length) == column_is_source_ ? costs_.remove : costs_.insert);
    const int64_t stride = costs_.uniform() ? costs_.least() : 1;
    for (int64_t rest = shorter * costs_.substitute; rest >= 0; rest -= stride)
        if (may_need(characters, Value::of_integer(apply_bound(gap_cost + rest, bound_, shorter == 0)), threshold))
            return gap + static_cast<int>(min<int64_t>(swaps_ ? 2 * rest : rest / costs_.least(), shorter));
    return -1;
}

Search Term::unlimited() const {
    Search search{pattern_, column_, {}, 0, ENGINE_MAX_CHARS, 0};
    std::fill_n(search.limits, kLengths, kUnlimited);
    return search;
}

Limits Term::limits(uint32_t longest, const std::optional<SortKey> &threshold) const {
    Limits found{
        {pattern_, column_, {}, kLengths, -1, 0}, -1, false, may_need(Value::null(), Value::null(), threshold)};
    std::fill_n(found.search.limits, kLengths, -1);
    for (int length = 0; length <= static_cast<int>(longest); ++length) {
        const int limit = limit_at(length, threshold);
        found.search.limits[length] = static_cast<int16_t>(limit);
        found.widest = max(found.widest, limit);
        found.narrows |= limit < max(length, pattern_.length);
        if (limit >= 0) {
            found.search.shortest = min(found.search.shortest, length);
            found.search.longest = length;
        }
    }
    return found;
}

} // namespace GPUEXT_DEVICE
