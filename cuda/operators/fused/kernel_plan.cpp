// Strings the operators' programs together.
#include "operators/fused/kernel_plan.hpp"

#include "operators/fused/key_filters.hpp"
#include "operators/join/join_side.hpp"
#include "plan/evaluate.hpp"

namespace GPUEXT_DEVICE {

void KernelPlan::bind(const Context &context) {
    for (size_t i = 0; i < scalars.size(); ++i)
        args.scalars[i] = context.programs[scalars[i].first].scalar(scalars[i].second);
}

void KernelPlan::take(const Rows &rows) {
    assert(signature.scanned == kNoArg);
    for (size_t i = 0; i < inputs.size(); ++i)
        if (!signature.is_joined[i])
            args.positions[i] = rows.slots[inputs[i]].data();
}

void KernelPlan::count(Context &context, const KernelStats &stats) const {
    for (size_t i = 0; i < operators.size(); ++i) {
        context.counters[operators[i]].rows += stats.rows[i];
        context.counters[operators[i]].fused = true;
    }
    for (const int join : key_filters)
        context.counters[join].key_filter = true;
    context.report_rows();
}

KernelBuilder::KernelBuilder(Context &context, KernelPlan &plan, int base, const OperatorRun &run)
    : context_(context), plan_(plan), signature_(plan.signature), run_(run),
      given_(presence_in(context.plan, base).inputs), nullable_(presence_in(context.plan, base).nullable) {
    signature_.scanned = kNoArg;
}

void KernelBuilder::add_operator(int index) {
    const EngineOperator &op = context_.op(index);
    ensure(signature_.noperators < kMaxFusedOperators);
    if (op.kind == ENGINE_OPERATOR_JOIN && njoins_ == 0)
        add_key_filters();
    if (op.kind == ENGINE_OPERATOR_SCAN)
        add_scan(op.scan.input);
    else if (op.kind == ENGINE_OPERATOR_JOIN)
        add_join(index);
    else
        add_conditions(index, false);

    if (is_likely_to_drop(op))
        end_screen();
    emit(kOperatorDone, kNoArg);
    plan_.operators.push_back(index);
    signature_.noperators++;
}

// A cpu thread gains nothing by a screen, but verifies the kernel that a GPU would get.
void KernelBuilder::end_screen() {
    if ((!kSharesHostMemory || context_.plan.compile == ENGINE_COMPILE_VERIFY) && signature_.scanned != kNoArg &&
        signature_.screen == 0)
        signature_.screen = signature_.ncode;
}

void KernelBuilder::add_key_filters() {
    for (const KeyFilter &filter : choose_key_filters(context_, run_, given_)) {
        emit(kKeyFilter, filter.place);
        plan_.key_filters.push_back(filter.join);
    }
    if (!plan_.key_filters.empty())
        end_screen();
}

void KernelBuilder::keep(const InputSet &inputs) { signature_.nkept = add_inputs(inputs, signature_.kept); }

// A join to a whole table usually follows a foreign key.
bool KernelBuilder::is_likely_to_drop(const EngineOperator &op) const {
    if (op.kind != ENGINE_OPERATOR_JOIN)
        return op.kind == ENGINE_OPERATOR_FILTER;
    return !engine_join_gives_pairs(op.join.kind) ||
           (op.join.kind == ENGINE_JOIN_INNER &&
            (op.program.nnodes > 0 || context_.op(op.join.right).kind != ENGINE_OPERATOR_SCAN));
}

uint8_t KernelBuilder::append(const Instruction &instruction) {
    ensure(signature_.ncode < kMaxCode);
    signature_.code[signature_.ncode] = instruction;
    return signature_.ncode++;
}

uint8_t KernelBuilder::emit(KernelOp op, uint8_t first, uint8_t second) {
    const bool on_value = op == kRequire || op == kCanonical || op == kDigits;
    for (uint8_t i = 0; on_value && i < signature_.ncode; ++i)
        if (signature_.code[i].node.op == op && signature_.code[i].node.args[0] == first)
            return i;
    plan_.weight += kOperationWeight;
    return append(
        {{op, ENGINE_INT64, {first, second}}, on_value ? signature_.code[first].node.type : uint8_t{0}, false, kNoArg});
}

uint8_t KernelBuilder::add_input(int input) {
    const size_t number = std::find(plan_.inputs.begin(), plan_.inputs.end(), input) - plan_.inputs.begin();
    if (number == plan_.inputs.size()) {
        ensure(number < kMaxKernelInputs);
        plan_.inputs.push_back(input);
        signature_.ninputs++;
    }
    return number;
}

// Lists the kernel's numbers for the inputs, and returns how many they are.
uint8_t KernelBuilder::add_inputs(const InputSet &inputs, uint8_t *list) {
    uint8_t count = 0;
    for (int input = 0; input < context_.plan.ninputs; ++input) {
        if (inputs[input]) {
            const uint8_t number = add_input(input);
            list[count++] = number;
        }
    }
    return count;
}

uint8_t KernelBuilder::add_field(EngineField field) {
    const ColumnFacts &facts = context_.facts(field);
    const FieldSignature signature{add_input(field.input), context_.plan.inputs[field.input].column_types[field.column],
                                   facts.has_nulls || facts.has_undecided, nullable_[field.input]};
    for (uint8_t i = 0; i < signature_.nfields; ++i)
        if (plan_.fields[i].column == field.column && signature_.fields[i].input == signature.input &&
            signature_.fields[i].may_lack_row == signature.may_lack_row)
            return i;

    ensure(signature_.nfields < kMaxKernelFields);
    plan_.fields.push_back(field);
    plan_.args.fields[signature_.nfields] = context_.inputs[field.input].column(field.column);
    signature_.fields[signature_.nfields] = signature;
    return signature_.nfields++;
}

uint8_t KernelBuilder::add_node(int index, int number, const Facts &facts, const std::vector<uint8_t> &places,
                                bool guarded) {
    const EngineProgram &program = context_.op(index).program;
    const EngineNode &node = program.nodes[number];
    Operation operation{node.op, node.type, {}};
    uint8_t given = 0;
    if (node.op == ENGINE_OP_COLUMN) {
        operation.args[0] = add_field(program.columns[node.args[0]]);
    } else if (node.op == ENGINE_OP_SCALAR) {
        ensure(plan_.scalars.size() < kMaxKernelScalars);
        operation.args[0] = plan_.scalars.size();
        operation.args[1] = context_.programs[index].scalar(node).present();
        plan_.scalars.emplace_back(index, node);
    } else {
        given = program.nodes[node.args[0]].type;
        for (int arg = 0; arg < ENGINE_MAX_ARGS; ++arg)
            operation.args[arg] = has_arg(node, arg) ? places[node.args[arg]] : kNoArg;
    }
    signature_.utf8 |= program.utf8;

    // Only the whole program's weight allows for the lengths of strings.
    plan_.weight += engine_op_is(node.op, ENGINE_MEASURE) ? weight_of(context_, index) : engine_op_weight(node.op);
    return append(
        {operation, given, guarded, static_cast<uint8_t>(facts.scales.span() == 1 ? facts.scales.lowest : kNoArg)});
}

void KernelBuilder::add_scan(int input) {
    const Input &scanned = context_.inputs[input];
    signature_.scanned = add_input(input);
    signature_.has_dead_rows = scanned.has_dead_rows;
    plan_.args.scanned = scanned.view();
    plan_.args.npieces = scanned.pieces();
}

void KernelBuilder::add_conditions(int index, bool guarded) {
    std::vector<uint8_t> places;
    for (const Facts &facts : facts_of(context_, index, nullable_))
        places.push_back(add_node(index, static_cast<int>(places.size()), facts, places, guarded));
}

void KernelBuilder::add_join(int index) {
    constexpr size_t kProbeWeight = 32;
    const EngineJoin &wanted = context_.op(index).join;
    const Presence right = presence_in(context_.plan, wanted.right);
    const uint8_t number = njoins_++;
    ensure(number < kMaxKernelJoins);
    plan_.weight += kProbeWeight;
    nullable_ |= right.nullable;

    JoinSignature &join = signature_.joins[number];
    join.kind = wanted.kind;
    join.nkeys = wanted.nkeys;
    join.ninputs = add_inputs(right.inputs & inputs_read_after(context_.plan, wanted.right), join.inputs);
    for (int key = 0; key < wanted.nkeys; ++key) {
        join.left_keys[key] = add_field(wanted.left_keys[key]);
        join.right_keys[key] = add_field(wanted.right_keys[key]);
    }
    JoinSide &side = side_of(context_, index);
    const uint32_t *positions[ENGINE_MAX_INPUTS] = {};
    side.describe(join, plan_.args.joins[number], positions);
    for (const uint8_t *input = join.inputs; input < join.inputs + join.ninputs; ++input) {
        signature_.is_joined[*input] = true;
        plan_.args.positions[*input] = positions[plan_.inputs[*input]];
    }

    const uint8_t probe = emit(kProbe, number);
    const bool guarded = engine_join_is(wanted.kind, ENGINE_KEEPS_LEFT);
    if (const std::optional<int> filter = side.filter())
        add_conditions(*filter, guarded);
    add_conditions(index, guarded);
    join.any_match = !engine_join_gives_pairs(wanted.kind) && signature_.ncode == probe + 1;
    if (guarded)
        emit(kSettle, number);
    nullable_ |= presence_in(context_.plan, index).nullable;
}

} // namespace GPUEXT_DEVICE
