// A program is evaluated once for a piece, on the ranges of its columns.  That ends where a row could be undecided,
// so no error is skipped.
#include "plan/skipping.hpp"

#include "expr/expression.hpp"

namespace GPUEXT_DEVICE {
namespace {

// A GPU reads so many rows in the time that a further chunk costs it.
constexpr uint32_t kLeastGap = kSharesHostMemory ? 0 : 1U << 22;

// What a node's present values lie between, or nothing if that is not known.
using Extremes = std::optional<std::pair<Value, Value>>;

Extremes extremes_of(const ValueRange &range) {
    return range.empty() ? std::nullopt : Extremes{{Value::of_integer(range.lowest), Value::of_integer(range.highest)}};
}

bool may_hold(const Extremes &truth) { return !truth || truth->second.integer != 0; }

Extremes truth(bool may_be_true) { return std::pair{Value::of_integer(0), Value::of_integer(may_be_true)}; }

bool may_satisfy(uint8_t op, const Extremes &a, const Extremes &b, uint8_t type) {
    if (!a || !b)
        return true;
    const int least = compare(a->first, b->second, type);
    const int greatest = compare(a->second, b->first, type);
    return satisfies(op, least) || satisfies(op, greatest) || (least < 0 && greatest > 0 && satisfies(op, 0));
}

class PieceTest {
  public:
    PieceTest(const Input &input, const EngineProgram &program, const Bound &scalars)
        : input_(input), program_(program), scalars_(scalars), known_(program.nnodes) {}

    bool rules_out(uint32_t piece) {
        for (int i = 0; i < program_.nnodes; ++i) {
            const EngineNode &node = program_.nodes[i];
            if (may_be_undecided(node, piece))
                return false;
            if (node.op == ENGINE_OP_FILTER && !may_hold(known_[node.args[0]]))
                return true;
            known_[i] = evaluate(node, piece);
        }
        return false;
    }

  private:
    const PieceFacts &column_of(const EngineNode &node, uint32_t piece) const {
        return input_.piece_facts(program_.columns[node.args[0]].column, piece);
    }

    // One that is null has no bytes, and may be undecided.
    Set set_of(const EngineNode &node) const { return Set(scalars_.scalar_on_host(program_.nodes[node.args[1]])); }

    bool may_be_undecided(const EngineNode &node, uint32_t piece) const {
        switch (node.op) {
        case ENGINE_OP_COLUMN:
            return column_of(node, piece).has_undecided;
        case ENGINE_OP_SCALAR:
            return scalars_.scalar_on_host(node).is_undecided();
        case ENGINE_OP_IN_SET:
            return set_of(node).may_be_undecided();
        default:
            return !engine_op_is(node.op, ENGINE_TOTAL);
        }
    }

    Extremes evaluate(const EngineNode &node, uint32_t piece) const {
        if (node.op == ENGINE_OP_COLUMN)
            return extremes_of(column_of(node, piece).extremes);
        if (node.op == ENGINE_OP_SCALAR) {
            const Value value = scalars_.scalar_on_host(node);
            return value.present() && !is_string(node.type) ? Extremes{{value, value}} : std::nullopt;
        }
        const Extremes &a = known_[node.args[0]];
        const Extremes &b = has_arg(node, 1) ? known_[node.args[1]] : a;
        const uint8_t given = program_.nodes[node.args[0]].type;
        switch (node.op) {
        case ENGINE_OP_AND:
            return truth(may_hold(a) && may_hold(b));
        case ENGINE_OP_OR:
            return truth(may_hold(a) || may_hold(b));
        case ENGINE_OP_IN_SET:
            return truth(!a || set_of(node).has_member_between(a->first, a->second, given));
        default:
            return engine_op_is(node.op, ENGINE_COMPARISON) ? truth(may_satisfy(node.op, a, b, given)) : std::nullopt;
        }
    }

    const Input &input_;
    const EngineProgram &program_;
    const Bound &scalars_;
    std::vector<Extremes> known_;
};

} // namespace

std::deque<RowSpan> spans_to_scan(Context &context, int scan) {
    const Input &input = context.inputs[context.op(scan).scan.input];
    int filter = scan + 1;
    while (filter < context.plan.noperators && context.op(filter).source != scan)
        ++filter;
    if (input.rows == 0)
        return {};
    if (input.is_made() || filter == context.plan.noperators || context.op(filter).kind != ENGINE_OPERATOR_FILTER)
        return {{0, input.rows}};

    PieceTest test(input, context.op(filter).program, context.programs[filter]);
    std::deque<RowSpan> spans;
    uint32_t first = 0;
    for (const EnginePiece &piece : input.sources) {
        const RowSpan span{first, first + piece.end_row - piece.first_row};
        if (span.size() > 0 && !test.rules_out(&piece - input.sources.data()))
            append_span(spans, span, kLeastGap);
        first = span.end;
    }
    context.counters[scan].skipped += input.rows;
    for (const RowSpan span : spans)
        context.counters[scan].skipped -= span.size();
    return spans;
}

} // namespace GPUEXT_DEVICE
