// Runs the evaluator over rows, and asks the host about those that it leaves undecided.
#include "plan/evaluate.hpp"

#include "plan/records.hpp"
#include "plan/schedule.hpp"

namespace GPUEXT_DEVICE {
namespace {

// The first question is short: its answer may bring the scalars that decide the other rows.
constexpr uint32_t kFirstQuestion = 64;
constexpr uint32_t kQuestionGrowth = 16;
constexpr uint32_t kLongestQuestion = 1U << 16;

// A scheduled node, with what it reads if it is a leaf.
struct Statement {
    Operation operation;
    uint8_t given;
    uint8_t target;
    union {
        FieldView column;
        Value scalar;
    };
};

// The part of a program that some nodes need, for given rows.
struct Routine {
    const Statement *statements;
    uint32_t count;
    bool utf8;

    // Stops at the first filter that does not pass.  Otherwise "last" gets the value of the last statement.
    GPUEXT_SHARED Verdict run(uint32_t row, Value &last) const {
        Value registers[kRegisters];
        for (const Statement *statement = statements; statement < statements + count; ++statement) {
            const Operation operation = statement->operation;
            if (operation.op == ENGINE_OP_COLUMN) {
                last = statement->column.load(row);
            } else if (operation.op == ENGINE_OP_SCALAR) {
                last = statement->scalar;
            } else if (operation.op != ENGINE_OP_FILTER) {
                last = apply(operation, statement->given, utf8, registers, kUncounted);
                GPUEXT_ASSERT(has_its_traits(operation, registers, last));
            } else if (const Value &condition = registers[operation.args[0]]; !condition.is(true)) {
                return condition.is_undecided() ? Verdict::Undecided : Verdict::Reject;
            }
            registers[statement->target] = last;
        }
        return Verdict::Pass;
    }
};

FieldView view_from(const Context &context, const Rows &rows, uint32_t first, EngineField field) {
    FieldView view = context.view(rows, field);
    view.positions = view.positions ? view.positions + first : nullptr;
    return view;
}

// The rows are numbered from "first".
Buffer<Statement> link(const Context &context, int index, const std::vector<int> &roots, const Rows &rows,
                       uint32_t first) {
    const EngineProgram &program = context.op(index).program;
    std::vector<Statement> statements;
    for (const Scheduled &next : schedule(program, roots)) {
        const EngineNode &node = program.nodes[next.node];
        Statement &statement = statements.emplace_back(Statement{next.operation, next.given, next.target, {}});
        if (node.op == ENGINE_OP_COLUMN)
            statement.column = view_from(context, rows, first, program.columns[node.args[0]]);
        else if (node.op == ENGINE_OP_SCALAR)
            statement.scalar = context.programs[index].scalar(node);
    }
    return {context.stream, statements.data(), statements.size()};
}

// Calls body(i) for all rows, looking for a cancel request in between.
template <typename Body> struct Shifted {
    uint32_t first;
    Body body;
    GPUEXT_SHARED void operator()(uint32_t i) const { body(first + i); }
};

template <typename Body> void for_each_sliced(Stream &stream, uint32_t count, size_t weight, Body body) {
    const uint32_t slice = std::clamp<size_t>(kSliceWork / max<size_t>(weight, 1), 1, INT32_MAX);
    for (uint32_t first = 0; first < count; first += slice) {
        if (first > 0) {
            stream.wait();
            check_interrupt(stream);
        }
        for_each_index(stream, min(slice, count - first), weight, Shifted<Body>{first, body});
    }
}

void run_filters(Stream &stream, Routine routine, size_t weight, bool may_pass, Flags &flags) {
    uint8_t *verdicts = flags.data();
    for_each_sliced(stream, flags.size(), weight, [=] GPUEXT_SHARED(uint32_t i) {
        if (verdicts[i] < kOpen)
            return;
        Value last = Value::null();
        const Verdict verdict = routine.run(i, last);
        if (verdict == Verdict::Reject)
            verdicts[i] = kRejected;
        else if (verdict == Verdict::Pass && may_pass && verdicts[i] == kOpen)
            verdicts[i] = kPassed;
    });
}

void note_answers(Stream &stream, const uint8_t *answers, const uint32_t *which, uint32_t count, uint8_t *verdicts) {
    const Flags copy(stream, answers, count);
    const uint8_t *passed = copy.data();
    for_each_index(stream, count, 2,
                   [=] GPUEXT_SHARED(uint32_t i) { verdicts[which[i]] = passed[i] ? kPassed : kRejected; });
}

// False if the operator has new scalars, and the program should run again.
bool ask_host(Context &context, int index, const Rows &rows, Flags &verdicts) {
    Stream &stream = context.stream;
    const EngineOperator &op = context.op(index);
    const Numbers open = select(stream, verdicts, kOpen, kForHost);
    if (op.declines && open.size() > 0)
        throw Failure(ENGINE_DECLINED, "a condition might raise an error for a row that PostgreSQL need not read");
    const Rows asked = rows.take(stream, open);

    uint32_t most = kFirstQuestion;
    for (uint32_t first = 0; first < asked.count; most = min(most * kQuestionGrowth, kLongestQuestion)) {
        const uint32_t count = write_records(context, index, asked, first, most, context.host.questions,
                                             context.host.questions_size)
                                   .records;
        const uint8_t *answers = nullptr;
        const EngineBindings *bindings = nullptr;
        context.ask(context.host.judge, index, count, &answers, &bindings);
        note_answers(stream, answers, open.data() + first, count, verdicts.data());
        context.counters[index].judged += count;
        first += count;
        if (bindings) {
            context.bind(index, *bindings);
            return false;
        }
    }
    return true;
}

// Comparisons and logic are decided wherever their operands are.
bool decides_all(const Context &context, int index) {
    const EngineOperator &op = context.op(index);
    return op.kind != ENGINE_OPERATOR_JOIN && !op.host_conditions &&
           std::all_of(op.program.nodes, op.program.nodes + op.program.nnodes, [&](const EngineNode &node) {
               if (node.op == ENGINE_OP_SCALAR)
                   return !context.programs[index].scalar(node).is_undecided();
               if (node.op != ENGINE_OP_COLUMN)
                   return engine_op_is(node.op, ENGINE_TOTAL);
               return !context.may_be_undecided(op.program.columns[node.args[0]]);
           });
}

Buffer<Value> compute_values(Stream &stream, Routine routine, size_t weight, uint32_t count) {
    Buffer<Value> result(stream, count);
    Value *results = result.data();
    for_each_sliced(stream, count, weight, [=] GPUEXT_SHARED(uint32_t i) {
        Value last = Value::undecided();
        routine.run(i, last);
        results[i] = last;
    });
    return result;
}

size_t weight_of_node(const Context &context, const EngineProgram &program, const EngineNode &node) {
    const auto longest = [&](int arg) -> size_t {
        const EngineNode &string = program.nodes[node.args[arg]];
        const EngineField *field = string.op == ENGINE_OP_COLUMN ? &program.columns[string.args[0]] : nullptr;
        return field && context.inputs[field->input].pieces() > 0 ? context.facts(*field).longest : ENGINE_MAX_CHARS;
    };
    return engine_op_is(node.op, ENGINE_MEASURE)
               ? max(engine_op_weight(node.op), longest(ENGINE_ARG_SOURCE) * longest(ENGINE_ARG_TARGET))
               : engine_op_weight(node.op);
}

} // namespace

size_t weight_of(const Context &context, int index) {
    const EngineProgram &program = context.op(index).program;
    size_t weight = 0;
    for (const EngineNode *node = program.nodes; node < program.nodes + program.nnodes; ++node)
        weight += weight_of_node(context, program, *node);
    return weight;
}

void judge_on_device(Context &context, int index, const Rows &rows, Flags &verdicts) {
    const EngineOperator &op = context.op(index);
    const Buffer<Statement> statements = link(context, index, filters_of(op.program), rows, 0);
    run_filters(context.stream, {statements.data(), static_cast<uint32_t>(statements.size()), op.program.utf8 != 0},
                weight_of(context, index), !op.host_conditions, verdicts);
}

void judge(Context &context, int index, const Rows &rows, Flags &verdicts) {
    do
        judge_on_device(context, index, rows, verdicts);
    while (!decides_all(context, index) && !ask_host(context, index, rows, verdicts));
}

Buffer<Value> evaluate_node(Context &context, int index, const Rows &rows, int node, uint32_t first, uint32_t count) {
    const EngineProgram &program = context.op(index).program;
    if (const EngineNode &wanted = program.nodes[node]; wanted.op == ENGINE_OP_COLUMN)
        return load_values(context.stream, view_from(context, rows, first, program.columns[wanted.args[0]]), count);

    const NodeSet needed = nodes_under(program, {node});
    size_t weight = 0;
    for (int i = 0; i <= node; ++i)
        weight += needed[i] ? weight_of_node(context, program, program.nodes[i]) : 0;
    const Buffer<Statement> statements = link(context, index, {node}, rows, first);
    return compute_values(context.stream,
                          {statements.data(), static_cast<uint32_t>(statements.size()), program.utf8 != 0}, weight, count);
}

} // namespace GPUEXT_DEVICE
