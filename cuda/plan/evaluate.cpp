// Runs the evaluator over rows, and asks the host about those that it leaves undecided.
#include "plan/evaluate.hpp"

#include "plan/records.hpp"
#include "plan/routine.hpp"
#include "plan/schedule.hpp"
#include "plan/wide.hpp"

namespace GPUEXT_DEVICE {
namespace {

// The first question is short: its answer may bring the scalars that decide the other rows.
constexpr uint32_t kFirstQuestion = 64;
constexpr uint32_t kQuestionGrowth = 16;
constexpr uint32_t kLongestQuestion = 1U << 16;

// One of the rows that a routine was linked to.
struct NumberedRow {
    uint32_t number;
    Value last = Value::undecided();

    GPUEXT_SHARED uint32_t position(const uint32_t *positions) const {
        return positions ? positions[number] : kNoPosition;
    }
    GPUEXT_SHARED void note(const Statement & /* statement */, const Value &value) { last = value; }
};

// Likewise, and it stores the values of the nodes that have a place.
struct StoringRow : NumberedRow {
    Value *const *places; // by node

    GPUEXT_SHARED void note(const Statement &statement, const Value &value) const {
        if (Value *values = places[statement.node])
            values[number] = value;
    }
};

void run_filters(Stream &stream, Routine routine, size_t weight, bool may_pass, Flags &flags) {
    uint8_t *outcomes = flags.data();
    for_each_sliced(stream, flags.size(), weight, [=] GPUEXT_SHARED(uint32_t i) {
        if (outcomes[i] < kOpen)
            return;
        NumberedRow row{i};
        const Outcome outcome = routine.run(row);
        if (outcome == Outcome::Reject)
            outcomes[i] = kRejected;
        else if (outcome == Outcome::Pass && may_pass && outcomes[i] == kOpen)
            outcomes[i] = kPassed;
    });
}

void note_answers(Stream &stream, const uint8_t *answers, const uint32_t *which, uint32_t count, uint8_t *outcomes) {
    const Flags copy(stream, answers, count);
    const uint8_t *passed = copy.data();
    for_each_index(stream, count, 2,
                   [=] GPUEXT_SHARED(uint32_t i) { outcomes[which[i]] = passed[i] ? kPassed : kRejected; });
}

// False if the operator has new scalars, and the program should run again.
bool ask_host(Context &context, int index, const Rows &rows, Flags &outcomes) {
    Stream &stream = context.stream;
    const EngineOperator &op = context.op(index);
    Numbers open = select(stream, outcomes, kOpen, kForHost);
    if (open.size() > 0 && has_numerics(op.program, filters_of(op.program))) {
        apply_wide_conditions(context, index, rows, open, outcomes);
        open = select(stream, outcomes, kOpen, kForHost);
    }
    if (op.declines && open.size() > 0)
        throw Failure(ENGINE_DECLINED, "a condition might raise an error for a row that PostgreSQL need not read");
    const Rows asked = rows.take(stream, open);

    uint32_t most = kFirstQuestion;
    for (uint32_t first = 0; first < asked.count; most = min(most * kQuestionGrowth, kLongestQuestion)) {
        const uint32_t count =
            write_records(context, index, asked, first, most, context.host.questions, context.host.questions_size)
                .records;
        const uint8_t *answers = nullptr;
        const EngineBindings *bindings = nullptr;
        context.ask(context.host.recheck, index, count, &answers, &bindings);
        note_answers(stream, answers, open.data() + first, count, outcomes.data());
        context.counters[index].rechecked += count;
        first += count;
        if (bindings) {
            context.bind(index, *bindings);
            return false;
        }
    }
    return true;
}

bool decides_all(const Context &context, int index) {
    const EngineOperator &op = context.op(index);
    return op.kind != ENGINE_OPERATOR_JOIN && !op.host_conditions &&
           is_always_decided(context, index, NodeSet(op.program.nnodes, true));
}

Buffer<Value> compute_values(Stream &stream, Routine routine, size_t weight, uint32_t count) {
    Buffer<Value> result(stream, count);
    Value *results = result.data();
    for_each_sliced(stream, count, weight, [=] GPUEXT_SHARED(uint32_t i) {
        NumberedRow row{i};
        routine.run(row);
        results[i] = row.last;
    });
    return result;
}

void store_values(Stream &stream, Routine routine, size_t weight, Value *const *places, uint32_t count) {
    for_each_sliced(stream, count, weight, [=] GPUEXT_SHARED(uint32_t i) {
        StoringRow row{{i}, places};
        routine.run(row);
    });
}

// Halves the nodes until what each part shares fits the registers.
void store_nodes(Context &context, int index, const Rows &rows, const std::vector<int> &nodes, uint32_t first,
                 uint32_t count, Value *const *places) {
    if (nodes.size() > 1 && !fits_registers(context.op(index).program, nodes)) {
        const auto middle = nodes.begin() + static_cast<ptrdiff_t>(nodes.size() / 2);
        store_nodes(context, index, rows, {nodes.begin(), middle}, first, count, places);
        store_nodes(context, index, rows, {middle, nodes.end()}, first, count, places);
        return;
    }
    const LinkedRoutine routine(context, index, nodes, rows, first);
    store_values(context.stream, routine.view(), routine.weight(), places, count);
}

} // namespace

// Comparisons and logic are decided wherever their operands are.
bool is_always_decided(const Context &context, int index, const std::vector<bool> &nodes) {
    const EngineProgram &program = context.op(index).program;
    const auto is_decided = [&](const EngineNode &node) {
        if (node.op == ENGINE_OP_SCALAR)
            return !context.programs[index].scalar(node).is_undecided();
        if (node.op != ENGINE_OP_COLUMN)
            return engine_op_is(node.op, ENGINE_TOTAL);
        return !context.may_be_undecided(program.columns[node.args[0]]);
    };
    for (int i = 0; i < program.nnodes; ++i)
        if (nodes[i] && !is_decided(program.nodes[i]))
            return false;
    return true;
}

size_t weight_of(const Context &context, int index) {
    const EngineProgram &program = context.op(index).program;
    size_t weight = 0;
    for (const EngineNode *node = program.nodes; node < program.nodes + program.nnodes; ++node)
        weight += weight_of_node(context, index, *node);
    return weight;
}

void apply_device_conditions(Context &context, int index, const Rows &rows, Flags &outcomes) {
    const EngineOperator &op = context.op(index);
    const LinkedRoutine routine(context, index, filters_of(op.program), rows, 0);
    run_filters(context.stream, routine.view(), routine.weight(), !op.host_conditions, outcomes);
}

void apply_conditions(Context &context, int index, const Rows &rows, Flags &outcomes) {
    do
        apply_device_conditions(context, index, rows, outcomes);
    while (!decides_all(context, index) && !ask_host(context, index, rows, outcomes));
}

Buffer<Value> evaluate_node(Context &context, int index, const Rows &rows, int node, uint32_t first, uint32_t count) {
    const EngineProgram &program = context.op(index).program;
    if (const EngineNode &wanted = program.nodes[node]; wanted.op == ENGINE_OP_COLUMN)
        return load_values(context.stream, context.view(rows, program.columns[wanted.args[0]]).from(first), count);
    const LinkedRoutine routine(context, index, {node}, rows, first);
    return compute_values(context.stream, routine.view(), routine.weight(), count);
}

Buffer<Value> evaluate_nodes(Context &context, int index, const Rows &rows, const std::vector<int> &nodes,
                             uint32_t first, uint32_t count) {
    if (nodes.size() <= 1)
        return nodes.empty() ? Buffer<Value>() : evaluate_node(context, index, rows, nodes.front(), first, count);
    Buffer<Value> values(context.stream, nodes.size() * count);
    std::vector<Value *> places(context.op(index).program.nnodes);
    for (size_t i = 0; i < nodes.size(); ++i)
        places[nodes[i]] = values.data() + i * count;
    const Buffer<Value *> on_device(context.stream, places.data(), places.size());
    store_nodes(context, index, rows, nodes, first, count, on_device.data());
    return values;
}

} // namespace GPUEXT_DEVICE
