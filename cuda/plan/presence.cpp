// Follows inputs through the operators of a plan.
#include "plan/presence.hpp"

namespace GPUEXT_DEVICE {
namespace {

Presence presence_in_join(const EnginePlan &plan, const EngineOperator &op) {
    const uint8_t kind = op.join.kind;
    if (!engine_join_gives_pairs(kind))
        return presence_in(plan, engine_join_is(kind, ENGINE_GIVES_LEFT) ? op.source : op.join.right);
    const Presence left = presence_in(plan, op.source);
    const Presence right = presence_in(plan, op.join.right);
    return {left.inputs | right.inputs, (engine_join_is(kind, ENGINE_KEEPS_RIGHT) ? left.inputs : left.nullable) |
                                            (engine_join_is(kind, ENGINE_KEEPS_LEFT) ? right.inputs : right.nullable)};
}

Presence with_input(Presence presence, int input) {
    presence.inputs.set(input);
    return presence;
}

void add_inputs(const EngineField *fields, int count, InputSet &inputs) {
    for (const EngineField *field = fields; field < fields + count; ++field)
        if (field->input != ENGINE_COMPUTED)
            inputs.set(field->input);
}

} // namespace

Presence presence_in(const EnginePlan &plan, int index) {
    const EngineOperator &op = plan.operators[index];
    switch (static_cast<EngineOperatorKind>(op.kind)) {
    case ENGINE_OPERATOR_SCAN:
        return with_input({}, op.scan.input);
    case ENGINE_OPERATOR_JOIN:
        return presence_in_join(plan, op);
    case ENGINE_OPERATOR_GROUP:
        return with_input(op.order.nkeys > 0 ? presence_in(plan, op.source) : Presence{}, op.group.input);
    case ENGINE_OPERATOR_PROJECT:
        return with_input(presence_in(plan, op.source), op.project.input);
    case ENGINE_OPERATOR_UNNEST:
        return with_input(presence_in(plan, op.source), op.unnest.input);
    case ENGINE_OPERATOR_WINDOW:
        return with_input(presence_in(plan, op.source), op.window.input);
    case ENGINE_OPERATOR_COMPONENTS:
        return with_input({}, op.components.input);
    case ENGINE_OPERATOR_FILTER:
    case ENGINE_OPERATOR_SEARCH:
    case ENGINE_OPERATOR_SORT:
    case ENGINE_OPERATOR_LIMIT:
    case ENGINE_OPERATOR_RESULT:
        break;
    }
    return presence_in(plan, op.source);
}

// A sort without keys reads the row ids of all inputs.
InputSet inputs_read_after(const EnginePlan &plan, int index) {
    InputSet inputs;
    for (const EngineOperator *op = plan.operators + index + 1; op < plan.operators + plan.noperators; ++op) {
        if (op->kind == ENGINE_OPERATOR_SORT && op->order.nkeys == 0)
            return inputs.set();
        add_inputs(op->program.columns, op->program.ncolumns, inputs);
        add_inputs(op->record.fields, op->record.nfields, inputs);
        if (op->kind == ENGINE_OPERATOR_JOIN) {
            add_inputs(op->join.left_keys, op->join.nkeys, inputs);
            add_inputs(op->join.right_keys, op->join.nkeys, inputs);
        }
    }
    return inputs;
}

} // namespace GPUEXT_DEVICE
