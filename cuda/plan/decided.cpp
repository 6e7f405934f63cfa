// Each way of evaluating takes only the rows that the one before has left undecided.
#include "plan/decided.hpp"

#include "plan/evaluate.hpp"
#include "plan/records.hpp"
#include "plan/schedule.hpp"

namespace GPUEXT_DEVICE {
namespace {

// A first question is short, as PostgreSQL may well raise an error for it.
constexpr uint32_t kFirstQuestion = 64;
constexpr uint32_t kQuestionGrowth = 16;
constexpr uint32_t kLongestQuestion = 1U << 13;

[[noreturn]] void decline() {
    throw Failure(ENGINE_DECLINED, "a key or an argument has a value that a device cannot take");
}

void note_values(Stream &stream, const EngineBindings &answer, uint8_t type, const uint32_t *which,
                 DecidedValues &decided) {
    const uint8_t *text = decided.supplied.emplace_back(stream, answer.text, answer.text_size).data();
    std::vector<Value> values;
    for (const EngineScalar *scalar = answer.scalars; scalar < answer.scalars + answer.nscalars; ++scalar) {
        if (scalar->state == ENGINE_UNDECIDED)
            decline();
        values.push_back(
            scalar_value(*scalar, type == ENGINE_NUMERIC && scalar->size > 0 ? uint8_t{ENGINE_BYTES} : type, text));
    }
    const Buffer<Value> copy(stream, values.data(), values.size());
    const Value *from = copy.data();
    Value *to = decided.values.data();
    for_each_index(stream, copy.size(), 2, [=] GPUEXT_SHARED(uint32_t i) { to[which[i]] = from[i]; });
}

void ask_for_values(Context &context, int index, const Rows &rows, int node, const Numbers &which,
                    DecidedValues &decided) {
    if (!context.op(index).host_values)
        decline();
    const Rows asked = rows.take(context.stream, which);
    for (uint32_t first = 0, most = kFirstQuestion; first < asked.count;) {
        const uint32_t count =
            write_records(context, index, asked, first, most, context.host.questions, context.host.questions_size)
                .records;
        const EngineBindings *answer = nullptr;
        context.ask(context.host.evaluate, index, node, count, &answer);
        note_values(context.stream, *answer, context.op(index).program.nodes[node].type, which.data() + first, decided);
        context.counters[index].rechecked += answer->nscalars;
        first += answer->nscalars;

        // The host stops when its answer is full.
        most = answer->nscalars < count ? answer->nscalars + 1 : min(count * kQuestionGrowth, kLongestQuestion);
    }
}

} // namespace

Numbers undecided_in(Stream &stream, const Buffer<Value> &values) {
    const Value *value = values.data();
    const Flags states =
        tabulate<uint8_t>(stream, values.size(), 1, [=] GPUEXT_SHARED(uint32_t i) { return value[i].state; });
    return select_few(stream, states, ENGINE_UNDECIDED);
}

DecidedValues decide_node(Context &context, int index, const Rows &rows, int node) {
    Stream &stream = context.stream;
    const EngineProgram &program = context.op(index).program;
    DecidedValues decided{evaluate_node(context, index, rows, node)};
    if (rows.count == 0 || is_always_decided(context, index, nodes_under(program, {node})))
        return decided;

    Numbers open = undecided_in(stream, decided.values);
    decided.has_odd = open.size() > 0;
    if (decided.has_odd && has_numerics(program, {node})) {
        if (const EngineNode &wanted = program.nodes[node]; wanted.op == ENGINE_OP_COLUMN)
            decided.values = load_wide_values(stream, context.view(rows, program.columns[wanted.args[0]]), rows.count);
        else
            decided.wide = evaluate_wide(context, index, rows, node, open, decided.values);
        open = undecided_in(stream, decided.values);
    }
    if (open.size() > 0)
        ask_for_values(context, index, rows, node, open, decided);
    return decided;
}

Value decide_scalar(Context &context, int index, int node) {
    Rows one;
    one.count = 1;
    const Value value = read_back(context.stream, evaluate_node(context, index, one, node).data());
    if (value.is_undecided())
        decline();
    return value;
}

MadeColumn make_column(Stream &stream, const Buffer<Value> &values, uint8_t type, const DecidedValues &origin) {
    return origin.has_odd && type == ENGINE_NUMERIC ? make_wide_column(stream, values)
                                                    : make_column(stream, values, type);
}

} // namespace GPUEXT_DEVICE
