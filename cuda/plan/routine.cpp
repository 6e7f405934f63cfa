// Links a program's scheduled nodes to the columns and scalars that they read.
#include "plan/routine.hpp"

#include "plan/schedule.hpp"

namespace GPUEXT_DEVICE {
namespace {

// Only then is a distance a multiple of its edits.
bool has_uniform_costs(const EngineProgram &program, const Bound &scalars, const EngineNode &distance) {
    if (!has_arg(distance, ENGINE_ARG_INSERT))
        return true;
    const auto cost = [&](int arg) -> std::optional<int64_t> {
        const EngineNode &node = program.nodes[distance.args[arg]];
        return node.op == ENGINE_OP_SCALAR ? std::optional(scalars.scalar_on_host(node).integer) : std::nullopt;
    };
    const std::optional<int64_t> insert = cost(ENGINE_ARG_INSERT);
    return insert && insert == cost(ENGINE_ARG_DELETE) && insert == cost(ENGINE_ARG_SUBSTITUTE);
}

KnownEdits known_edits(const Context &context, int index, const EngineNode &distance, const Rows &rows,
                       uint32_t first) {
    const EngineProgram &program = context.op(index).program;
    const Bound &scalars = context.programs[index];
    const EngineNode *column = &program.nodes[distance.args[ENGINE_ARG_SOURCE]];
    const EngineNode *scalar = &program.nodes[distance.args[ENGINE_ARG_TARGET]];
    if (column->op != ENGINE_OP_COLUMN)
        std::swap(column, scalar);
    if (column->op != ENGINE_OP_COLUMN || scalar->op != ENGINE_OP_SCALAR ||
        !has_uniform_costs(program, scalars, distance))
        return {};
    const EngineField field = program.columns[column->args[0]];
    const CountedEdits *counted = context.inputs[field.input].find_edits(field.column, scalars.scalar_on_host(*scalar));
    return counted ? KnownEdits{context.view(rows, field).from(first).positions, counted->view()} : KnownEdits{};
}

struct StringSizes {
    size_t longest;
    size_t mean;
};

StringSizes sizes_of(const Context &context, int index, const EngineNode &string) {
    if (string.op == ENGINE_OP_SCALAR) {
        const size_t size = context.programs[index].scalar_on_host(string).size;
        return {size, size};
    }
    const EngineField *field =
        string.op == ENGINE_OP_COLUMN ? &context.op(index).program.columns[string.args[0]] : nullptr;
    if (!field || context.inputs[field->input].rows == 0)
        return {ENGINE_MAX_CHARS, ENGINE_MAX_CHARS};
    const ColumnFacts &facts = context.facts(*field);
    return {facts.longest, facts.text_size / context.inputs[field->input].rows};
}

} // namespace

size_t weight_of_node(const Context &context, int index, const EngineNode &node) {
    const EngineProgram &program = context.op(index).program;
    const size_t weight = engine_op_weight(node.op);
    if (engine_op_is(node.op, ENGINE_LEAF) || !is_string(program.nodes[node.args[0]].type))
        return weight;
    const StringSizes first = sizes_of(context, index, program.nodes[node.args[0]]);
    if (!engine_op_is(node.op, ENGINE_MEASURE))
        return first.longest > ENGINE_SHORT_STRING_BYTES ? weight + first.mean : weight;
    const StringSizes second = sizes_of(context, index, program.nodes[node.args[1]]);
    if (engine_op_is(node.op, ENGINE_BY_TRIGRAMS))
        return weight + (first.mean + second.mean) * weight / ENGINE_MAX_CHARS;
    const size_t most = node.op == ENGINE_OP_LONG_DISTANCE ? ENGINE_SHORT_STRING_BYTES : ENGINE_MAX_CHARS;
    return max(weight, min(first.longest, most) * min(second.longest, most));
}

LinkedRoutine::LinkedRoutine(const Context &context, int index, const std::vector<int> &roots, const Rows &rows,
                             uint32_t first, Width width)
    : utf8_(context.op(index).program.utf8) {
    const EngineProgram &program = context.op(index).program;
    const Bound &scalars = context.programs[index];
    std::vector<Statement> statements;
    for (const Scheduled &next : schedule(program, roots)) {
        const EngineNode &node = program.nodes[next.node];
        Statement &statement =
            statements.emplace_back(Statement{next.operation, next.given, next.target, next.node, {}});
        if (node.op == ENGINE_OP_COLUMN)
            statement.column = context.view(rows, program.columns[node.args[0]]).from(first);
        else if (node.op == ENGINE_OP_SCALAR)
            statement.scalar = width == Width::Wide ? scalars.wide_scalar(node) : scalars.scalar(node);
        else if (edits_per_unit(node.op) == 1)
            statement.edits = known_edits(context, index, node, rows, first);
        weight_ += weight_of_node(context, index, node);
    }
    statements_ = {context.stream, statements.data(), statements.size()};
}

} // namespace GPUEXT_DEVICE
