// Carries nullness, the ranges of integers and the scales of numerics through a program.
#include "plan/facts.hpp"

namespace GPUEXT_DEVICE {
namespace {

ValueRange only(int64_t number) { return {number, number}; }

ValueRange either(ValueRange a, const ValueRange &b) {
    a.include(b);
    return a;
}

// In an operator that asks the host, one that is undecided may yet get any value.
Facts of_scalar(const EngineOperator &op, const Value &value) {
    if (value.is_undecided() && op.kind != ENGINE_OPERATOR_GROUP)
        return {};
    return {!value.present(), value.present() ? only(Numeric::unpack(value.integer).scale) : ValueRange{}};
}

// Any operation that is null only if an argument is.
ValueRange strict_scales(const EngineProgram &program, const Bound &bound, const EngineNode &node, const ValueRange &a,
                         const ValueRange &b) {
    switch (node.op) {
    case ENGINE_OP_CAST:
        return only(0);
    case ENGINE_OP_NEGATE:
    case ENGINE_OP_ABS:
        return a;
    case ENGINE_OP_ADD:
    case ENGINE_OP_SUBTRACT:
    case ENGINE_OP_MODULO:
        return {max(a.lowest, b.lowest), max(a.highest, b.highest)};
    case ENGINE_OP_MULTIPLY:
        return a.empty() || b.empty() ? ValueRange{} : ValueRange{a.lowest + b.lowest, a.highest + b.highest};
    default:
        break;
    }
    const bool rounds = engine_op_is(node.op, ENGINE_ROUNDING) && node.args[1] != ENGINE_NONE &&
                        program.nodes[node.args[1]].op == ENGINE_OP_SCALAR &&
                        bound.scalar(program.nodes[node.args[1]]).present();
    return rounds ? only(std::clamp<int64_t>(bound.scalar(program.nodes[node.args[1]]).integer, 0, ENGINE_MAX_SCALE))
                  : Facts{}.scales;
}

Facts of_operation(const EngineProgram &program, const Bound &bound, const EngineNode &node,
                   const std::vector<Facts> &known) {
    const auto argument = [&](int i) { return node.args[i] == ENGINE_NONE ? Facts{true, {}} : known[node.args[i]]; };
    const Facts a = argument(0);
    const Facts b = argument(1);
    switch (node.op) {
    case ENGINE_OP_IS_NULL:
        return {false, {}};
    case ENGINE_OP_AND:
    case ENGINE_OP_OR:
        return {a.may_be_null || b.may_be_null, {}};
    case ENGINE_OP_COALESCE:
    case ENGINE_OP_GREATEST:
    case ENGINE_OP_LEAST:
        return {a.may_be_null && b.may_be_null, either(a.scales, b.scales)};
    case ENGINE_OP_IF:
        return {b.may_be_null || argument(2).may_be_null, either(b.scales, argument(2).scales)};
    default:
        if (!engine_op_is(node.op, ENGINE_STRICT))
            return {};
        return {std::any_of(node.args, node.args + ENGINE_MAX_ARGS,
                            [&](uint16_t arg) { return arg != ENGINE_NONE && known[arg].may_be_null; }),
                node.type == ENGINE_NUMERIC ? strict_scales(program, bound, node, a.scales, b.scales) : ValueRange{}};
    }
}

// Nothing overflows while both ends are within 62 bits.
bool is_moderate(const ValueRange &range) {
    return !range.empty() && range.lowest > INT64_MIN / 2 && range.highest < INT64_MAX / 2;
}

// The range of an operation that gives an integer.
ValueRange values_of(const EngineProgram &program, const EngineNode &node, const std::vector<Facts> &known) {
    const auto argument = [&](int i) { return has_arg(node, i) ? known[node.args[i]].values : ValueRange{}; };
    const ValueRange a = argument(0);
    const ValueRange b = argument(1);
    const ValueRange any = Facts{}.values;
    const bool divides = !a.empty() && b.span() == 1 && b.lowest > 0;
    switch (node.op) {
    case ENGINE_OP_CAST:
        return is_integral(program.nodes[node.args[0]].type) ? a : any;
    case ENGINE_OP_ADD:
        return is_moderate(a) && is_moderate(b) ? ValueRange{a.lowest + b.lowest, a.highest + b.highest} : any;
    case ENGINE_OP_SUBTRACT:
        return is_moderate(a) && is_moderate(b) ? ValueRange{a.lowest - b.highest, a.highest - b.lowest} : any;
    case ENGINE_OP_DIVIDE:
        return divides ? ValueRange{a.lowest / b.lowest, a.highest / b.lowest} : any;
    case ENGINE_OP_MODULO:
        return divides ? ValueRange{a.lowest < 0 ? 1 - b.lowest : 0, b.lowest - 1} : any;
    case ENGINE_OP_COALESCE:
    case ENGINE_OP_GREATEST:
    case ENGINE_OP_LEAST:
        return either(a, b);
    case ENGINE_OP_IF:
        return either(b, argument(2));
    default:
        return any;
    }
}

ValueRange values_of(const Context &context, int index, const EngineNode &node, const std::vector<Facts> &known) {
    const EngineProgram &program = context.op(index).program;
    if (node.type == ENGINE_BOOL || !is_integral(node.type))
        return node.type == ENGINE_BOOL ? ValueRange{0, 1} : Facts{}.values;
    if (node.op == ENGINE_OP_COLUMN)
        return context.facts(program.columns[node.args[0]]).range;
    if (node.op != ENGINE_OP_SCALAR)
        return values_of(program, node, known);
    const Value value = context.programs[index].scalar(node);
    return value.present() ? only(value.integer) : value.is_null() ? ValueRange{} : Facts{}.values;
}

} // namespace

std::vector<Facts> facts_of(const Context &context, int index, const InputSet &nullable) {
    const EngineOperator &op = context.op(index);
    std::vector<Facts> known;
    for (int i = 0; i < op.program.nnodes; ++i) {
        const EngineNode &node = op.program.nodes[i];
        Facts facts;
        if (node.op == ENGINE_OP_COLUMN) {
            const EngineField field = op.program.columns[node.args[0]];
            facts = {nullable[field.input] || context.facts(field).has_nulls, context.facts(field).range};
        } else {
            facts = node.op == ENGINE_OP_SCALAR ? of_scalar(op, context.programs[index].scalar(node))
                                                : of_operation(op.program, context.programs[index], node, known);
        }

        // A larger scale is undecided.
        facts.scales.highest = min<int64_t>(facts.scales.highest, ENGINE_MAX_SCALE);
        known.push_back({facts.may_be_null, node.type == ENGINE_NUMERIC ? facts.scales : ValueRange{},
                         values_of(context, index, node, known)});
    }
    return known;
}

} // namespace GPUEXT_DEVICE
