// A second interpreter, so that the first one's threads need no room for wide numerics.
#include "plan/wide.hpp"

#include "expr/wide_expression.hpp"
#include "plan/evaluate.hpp"
#include "plan/routine.hpp"
#include "plan/schedule.hpp"

namespace GPUEXT_DEVICE {
namespace {

// A step takes so many times longer than with narrow numerics.
constexpr size_t kWideFactor = 32;

struct WideResult {
    Outcome outcome = Outcome::Pass;
    Value last = Value::undecided();
    Wide number{}; // if the last value is a present numeric
};

GPUEXT_RARE WideResult run_wide(const Routine &routine, uint32_t row) {
    Value registers[kRegisters];
    Wide numbers[kRegisters];
    WideResult result;
    for (const Statement *statement = routine.statements; statement < routine.statements + routine.count; ++statement) {
        const Operation operation = statement->operation;
        if (operation.op == ENGINE_OP_FILTER) {
            if (const Value &condition = registers[operation.args[0]]; !condition.is(true))
                return {condition.is_undecided() ? Outcome::Undecided : Outcome::Reject, condition, {}};
            continue;
        }
        const bool is_leaf = engine_op_is(operation.op, ENGINE_LEAF);
        Wide number{};
        Value value = !is_leaf ? apply_wide(operation, statement->given, routine.utf8, registers, numbers, number)
                      : operation.op == ENGINE_OP_COLUMN ? statement->column.load_wide(row)
                                                         : statement->scalar;
        if (operation.type == ENGINE_NUMERIC && value.present()) {
            number = is_leaf ? Wide::of(value) : number;
            value = number.kind == Wide::kUndecided ? Value::undecided() : Value::of_integer(statement->target);
        }
        result.last = registers[statement->target] = value;
        result.number = numbers[statement->target] = number;
    }
    return result;
}

} // namespace

bool has_numerics(const EngineProgram &program, const std::vector<int> &roots) {
    const NodeSet nodes = nodes_under(program, roots);
    for (int i = 0; i < program.nnodes; ++i)
        if (nodes[i] && program.nodes[i].type == ENGINE_NUMERIC)
            return true;
    return false;
}

void apply_wide_conditions(Context &context, int index, const Rows &rows, const Numbers &which, Flags &flags) {
    const EngineOperator &op = context.op(index);
    const LinkedRoutine linked(context, index, filters_of(op.program), rows, 0, Width::Wide);
    const Routine routine = linked.view();
    const bool may_pass = !op.host_conditions;
    const uint32_t *row = which.data();
    uint8_t *outcomes = flags.data();
    for_each_sliced(context.stream, which.size(), linked.weight() * kWideFactor, [=] GPUEXT_SHARED(uint32_t i) {
        const Outcome outcome = run_wide(routine, row[i]).outcome;
        if (outcome == Outcome::Reject)
            outcomes[row[i]] = kRejected;
        else if (outcome == Outcome::Pass && may_pass && outcomes[row[i]] == kOpen)
            outcomes[row[i]] = kPassed;
    });
}

Buffer<WideBytes> evaluate_wide(Context &context, int index, const Rows &rows, int node, const Numbers &which,
                                Buffer<Value> &values) {
    const LinkedRoutine linked(context, index, {node}, rows, 0, Width::Wide);
    const Routine routine = linked.view();
    const bool is_numeric = context.op(index).program.nodes[node].type == ENGINE_NUMERIC;
    Buffer<WideBytes> bytes(context.stream, is_numeric ? which.size() : 0);
    WideBytes *room = bytes.data();
    const uint32_t *row = which.data();
    Value *value = values.data();
    for_each_sliced(context.stream, which.size(), linked.weight() * kWideFactor, [=] GPUEXT_SHARED(uint32_t i) {
        const WideResult result = run_wide(routine, row[i]);
        value[row[i]] = is_numeric && result.last.present() ? result.number.value(room[i]) : result.last;
    });
    return bytes;
}

Buffer<WideBytes> as_ordered_bytes(Stream &stream, Buffer<Value> &numerics) {
    Buffer<WideBytes> bytes(stream, numerics.size());
    WideBytes *room = bytes.data();
    Value *value = numerics.data();
    for_each_sliced(stream, numerics.size(), kOperationWeight * kWideFactor, [=] GPUEXT_SHARED(uint32_t i) {
        if (value[i].present())
            value[i] = ordered_bytes(value[i].size > 0 ? value[i] : Wide::of(value[i]).write(room[i]));
    });
    return bytes;
}

} // namespace GPUEXT_DEVICE
