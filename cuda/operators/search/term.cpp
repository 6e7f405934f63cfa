// Finds a program's terms and the limits that its conditions put on them.
#include "operators/search/term.hpp"

namespace GPUEXT_DEVICE {
namespace {

// With unequal costs every total is tried, so a substitution must be cheap.
constexpr int64_t kLargestTriedCost = 16;

bool any_argument_in(const EngineNode &node, const std::vector<bool> &nodes) {
    return !engine_op_is(node.op, ENGINE_LEAF) && std::any_of(node.args, node.args + ENGINE_MAX_ARGS, [&](int arg) {
        return arg != ENGINE_NONE && nodes[arg];
    });
}

// Every other node is undecided.
std::vector<Value> scalar_nodes(const EngineProgram &program, const Bound &scalars) {
    std::vector<Value> values(program.nnodes, Value::undecided());
    for (int i = 0; i < program.nnodes; ++i)
        if (program.nodes[i].op == ENGINE_OP_SCALAR)
            values[i] = scalars.scalar_on_host(program.nodes[i]);
    return values;
}

} // namespace

// Evaluates the program for a row of which only a length and a distance are known.
class Term::Trial {
  public:
    Trial(const Term &term, const SortKey &threshold)
        : term_(term), program_(*term.program_), threshold_(threshold),
          values_(scalar_nodes(program_, *term.scalars_)) {
        std::vector<bool> varies(program_.nnodes);
        for (int i = 0; i < program_.nnodes; ++i) {
            const EngineNode &node = program_.nodes[i];
            varies[i] = i == term.node_ || term.is_length(node) || any_argument_in(node, varies);
            if (varies[i])
                varying_.push_back(i);
            else if (!engine_op_is(node.op, ENGINE_LEAF))
                may_pass_ &= evaluate(i);
        }
    }

    // False if a filter is sure to reject the row, or the threshold rules it out.
    bool may_need(const Value &length, const Value &distance) {
        for (const int i : varying_) {
            if (i == term_.node_)
                values_[i] = distance;
            else if (term_.is_length(program_.nodes[i]))
                values_[i] = length;
            else if (!evaluate(i))
                return false;
        }
        if (!may_pass_ || !threshold_.decided)
            return may_pass_;
        SortKey key{{}, {}, true};
        key.set(term_.top_, 0, values_[term_.top_.keys[0].node]);
        return !threshold_.rules_out(key, 1);
    }

  private:
    bool evaluate(int i) {
        const EngineNode &node = program_.nodes[i];
        if (node.op == ENGINE_OP_FILTER)
            return !values_[node.args[0]].is_null() && !values_[node.args[0]].is(false);
        values_[i] = apply(program_, node, values_.data(), kUncounted);
        return true;
    }

    const Term &term_;
    const EngineProgram &program_;
    SortKey threshold_;
    std::vector<Value> values_;
    std::vector<int> varying_; // the nodes that depend on the length or the distance
    bool may_pass_ = true;
};

std::vector<Term> Term::find_all(const EngineOperator &op, const Bound &scalars, const Input &input) {
    const std::vector<Value> values = scalar_nodes(op.program, scalars);
    std::vector<Term> terms;
    for (int i = 0; i < op.program.nnodes; ++i)
        if (edits_per_unit(op.program.nodes[i].op) > 0)
            if (Term term(op, scalars); term.bind(i, values.data()))
                terms.push_back(term);
    for (Term &term : terms)
        term.longest_ = min<uint32_t>(input.facts[term.column_].longest, ENGINE_MAX_CHARS);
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
        if (scalars[call.args[i]].is_undecided() ||
            (i <= ENGINE_ARG_TARGET && scalars[call.args[i]].text(program_->utf8).is_overlong()))
            return false;
        always_null_ |= scalars[call.args[i]].is_null();
    }

    node_ = node;
    column_is_source_ = side == ENGINE_ARG_SOURCE;
    column_node_ = call.args[side];
    column_ = program_->columns[program_->nodes[column_node_].args[0]].column;
    if (always_null_)
        return true;

    costs_ = costs_of(call, scalars);
    bound_ = bound_of(call, scalars);
    edits_per_unit_ = edits_per_unit(call.op);
    exact_ = costs_.uniform() && edits_per_unit_ == 1;
    string_ = scalars[call.args[column_is_source_ ? ENGINE_ARG_TARGET : ENGINE_ARG_SOURCE]];
    for (Text rest = string_.text(program_->utf8); !rest.empty();) {
        const uint8_t symbol = pattern_.symbols[pattern_.length++] = rest.next_symbol();
        pattern_.letters |= letter_bit(symbol);
        exact_ = exact_ && (symbol < 0x80 || !program_->utf8);
    }
    return costs_.usable() && costs_.least() > 0 && (costs_.uniform() || costs_.substitute <= kLargestTriedCost);
}

bool Term::orders_rows() const {
    if (top_.count == 0)
        return false;
    std::vector<bool> reads_more(program_->nnodes);
    for (int i = 0; i <= top_.keys[0].node; ++i) {
        const EngineNode &node = program_->nodes[i];
        reads_more[i] =
            node.op == ENGINE_OP_COLUMN || (i != node_ && !is_length(node) && any_argument_in(node, reads_more));
    }
    return !reads_more[top_.keys[0].node];
}

// The difference in length takes insertions or deletions at a known cost.  Each
// further edit costs at least the least, and substitutions alone would do.
int Term::limit_at(Trial &trial, int length) const {
    const Value characters = Value::of_integer(length);
    if (always_null_)
        return trial.may_need(characters, Value::null()) ? length : -1;

    const int shorter = min(length, pattern_.length);
    const int gap = max(length, pattern_.length) - shorter;
    const int64_t gap_cost = gap * ((length > pattern_.length) == column_is_source_ ? costs_.remove : costs_.insert);
    const int64_t stride = costs_.uniform() ? costs_.least() : 1;
    for (int64_t rest = shorter * costs_.substitute; rest >= 0; rest -= stride)
        if (trial.may_need(characters, Value::of_integer(apply_bound(gap_cost + rest, bound_, shorter == 0))))
            return gap + static_cast<int>(min<int64_t>(edits_per_unit_ * rest / costs_.least(), shorter));
    return -1;
}

Probe Term::unlimited() const {
    Probe probe{pattern_, {}, 0, ENGINE_MAX_CHARS, 0};
    std::fill_n(probe.limits, kLengths, kUnlimited);
    return probe;
}

Term::Limits Term::limits(const Stream &stream, const SortKey &threshold) const {
    Trial trial(*this, threshold);
    Limits found{{pattern_, {}, kLengths, -1, 0}, -1, false, trial.may_need(Value::null(), Value::null())};
    std::fill_n(found.probe.limits, kLengths, -1);
    for (int length = 0; length <= static_cast<int>(longest_); ++length) {
        check_interrupt(stream);
        const int limit = limit_at(trial, length);
        found.probe.limits[length] = static_cast<int16_t>(limit);
        found.widest = max(found.widest, limit);
        found.narrows |= limit < max(length, pattern_.length);
        if (limit >= 0) {
            found.probe.shortest = min(found.probe.shortest, length);
            found.probe.longest = length;
        }
    }
    return found;
}

int Term::measure(Stream &stream, const TilesView &tiles, Limits limits, uint32_t want, uint8_t *codes) {
    limits.probe.want = want;
    return GPUEXT_DEVICE::measure(stream, tiles, limits.probe, codes);
}

} // namespace GPUEXT_DEVICE
