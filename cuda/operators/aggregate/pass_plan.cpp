// Strings the steps' programs together, and gives each aggregate its cells.
#include "operators/aggregate/pass_plan.hpp"

#include "operators/join/join_side.hpp"
#include "plan/evaluate.hpp"
#include "plan/facts.hpp"
#include "plan/schedule.hpp"

namespace GPUEXT_DEVICE {
namespace {

// The inputs in which a group's row needs a position.  Putting the groups in order reads their keys.
InputSet inputs_kept_by(const EnginePlan &plan, int group) {
    const EngineOperator &op = plan.operators[group];
    InputSet read = inputs_read_after(plan, group);
    for (int key = 0; op.group.sorted && key < op.order.nkeys; ++key) {
        const NodeSet nodes = nodes_under(op.program, {op.order.keys[key].node});
        for (int i = 0; i < op.program.nnodes; ++i)
            if (nodes[i] && op.program.nodes[i].op == ENGINE_OP_COLUMN)
                read.set(op.program.columns[op.program.nodes[i].args[0]].input);
    }
    return op.order.nkeys > 0 ? read & presence_in(plan, op.source).inputs : InputSet{};
}

// Thrown at any of a shape's limits, and where only sorting will do.
struct Unsuited {};

class Builder {
  public:
    Builder(Context &context, PassPlan &pass, const FloatFormats &formats)
        : context_(context), plan_(context.plan), formats_(formats), pass_(pass), shape_(pass.shape) {
        shape_.scanned = kNoArg;
    }

    void add_step(int index) {
        const EngineOperator &op = plan_.operators[index];
        ensure(shape_.nsteps < kMaxFusedOperators);
        if (op.kind == ENGINE_OPERATOR_SCAN) {
            const Input &input = context_.inputs[op.scan.input];
            shape_.scanned = add_input(op.scan.input);
            shape_.has_dead_rows = input.has_dead_rows;
            pass_.args.scanned = input.view();
            pass_.args.npieces = input.pieces();
        } else if (op.kind == ENGINE_OPERATOR_JOIN) {
            add_join(index);
        } else {
            add_program(index, false);
        }
        // A cpu thread gains nothing by a screen, but verifies the kernel that a GPU would get.
        if ((!kSharesHostMemory || plan_.compile == ENGINE_COMPILE_VERIFY) && shape_.screen == 0 &&
            is_likely_to_drop(op))
            shape_.screen = shape_.ncode;
        emit(kStepDone, kNoArg);
        pass_.steps.push_back(index);
        shape_.nsteps++;
    }

    void add_group(int index) {
        const EngineOperator &op = plan_.operators[index];
        ensure(op.order.group_keys <= kMaxGroupKeys);
        shape_.nkept = add_inputs(inputs_kept_by(plan_, index), shape_.kept);
        nullable_ |= presence_in(plan_, op.source).nullable;
        first_ = add_program(index, false);
        for (; shape_.nkeys < op.order.group_keys; ++shape_.nkeys)
            shape_.keys[shape_.nkeys] = require(op.order.keys[shape_.nkeys].node, true);
        for (int i = 0; i < plan_.inputs[op.group.input].ncolumns; ++i)
            pass_.aggregates.push_back(cells_for(op.group.aggregates[i]));
    }

  private:
    static void ensure(bool condition) {
        if (!condition)
            throw Unsuited{};
    }

    // A join to a whole table usually follows a foreign key.
    bool is_likely_to_drop(const EngineOperator &op) const {
        if (op.kind != ENGINE_OPERATOR_JOIN)
            return op.kind == ENGINE_OPERATOR_FILTER;
        return !engine_join_gives_pairs(op.join.kind) ||
               (op.join.kind == ENGINE_JOIN_INNER &&
                (op.program.nnodes > 0 || plan_.operators[op.join.right].kind != ENGINE_OPERATOR_SCAN));
    }

    uint8_t append(const Instruction &instruction) {
        ensure(shape_.ncode < kMaxCode);
        shape_.code[shape_.ncode] = instruction;
        return shape_.ncode++;
    }

    // One on a value is not repeated.
    uint8_t emit(PassOp op, uint8_t first, uint8_t second = kNoArg) {
        const bool on_value = op == kRequire || op == kDigits;
        for (uint8_t i = 0; on_value && i < shape_.ncode; ++i)
            if (shape_.code[i].node.op == op && shape_.code[i].node.args[0] == first)
                return i;
        pass_.weight += kOperationWeight;
        return append({{op, ENGINE_INT64, {first, second}},
                       on_value ? shape_.code[first].node.type : uint8_t{0},
                       false,
                       kNoArg});
    }

    uint8_t add_input(int input) {
        const size_t number = std::find(pass_.inputs.begin(), pass_.inputs.end(), input) - pass_.inputs.begin();
        if (number == pass_.inputs.size()) {
            ensure(number < kMaxKernelInputs);
            pass_.inputs.push_back(input);
            shape_.ninputs++;
        }
        return number;
    }

    // Lists their numbers in the shape, and returns how many they are.
    uint8_t add_inputs(const InputSet &inputs, uint8_t *list) {
        uint8_t count = 0;
        for (int input = 0; input < plan_.ninputs; ++input) {
            if (inputs[input]) {
                const uint8_t number = add_input(input);
                list[count++] = number;
            }
        }
        return count;
    }

    uint8_t add_field(EngineField field) {
        const uint8_t input = add_input(field.input);
        const ColumnFacts &facts = context_.facts(field);
        const uint8_t type = plan_.inputs[field.input].column_types[field.column];
        const bool may_lack_row = nullable_[field.input];
        for (uint8_t i = 0; i < shape_.nfields; ++i)
            if (pass_.fields[i].column == field.column && shape_.fields[i].input == input &&
                shape_.fields[i].may_lack_row == may_lack_row)
                return i;

        ensure(shape_.nfields < kMaxPassFields);

        pass_.fields.push_back(field);
        pass_.args.fields[shape_.nfields] = context_.inputs[field.input].column(field.column);
        shape_.fields[shape_.nfields] = {input, type, facts.has_nulls || facts.has_undecided, may_lack_row};
        return shape_.nfields++;
    }

    // Returns where it starts.
    uint8_t add_program(int index, bool guarded) {
        const EngineOperator &op = plan_.operators[index];
        const uint8_t first = shape_.ncode;
        facts_ = facts_of(context_, index, nullable_);
        shape_.utf8 |= op.program.utf8;
        pass_.weight += weight_of(context_, index);
        for (int i = 0; i < op.program.nnodes; ++i) {
            const EngineNode &node = op.program.nodes[i];
            Operation operation{node.op, node.type, {}};
            uint8_t given = 0;
            if (node.op == ENGINE_OP_COLUMN) {
                operation.args[0] = add_field(op.program.columns[node.args[0]]);
            } else if (node.op == ENGINE_OP_SCALAR) {
                ensure(pass_.scalars.size() < kMaxPassScalars);
                pass_.scalars.emplace_back(index, node);
                operation.args[1] = context_.programs[index].scalar(node).present();
                operation.args[0] = pass_.scalars.size() - 1;
            } else {
                given = op.program.nodes[node.args[0]].type;
                for (int arg = 0; arg < ENGINE_MAX_ARGS; ++arg)
                    operation.args[arg] = has_arg(node, arg) ? first + node.args[arg] : kNoArg;
            }
            const ValueRange &scales = facts_[i].scales;
            append({operation, given, guarded, static_cast<uint8_t>(scales.span() == 1 ? scales.lowest : kNoArg)});
        }
        return first;
    }

    void add_join(int index) {
        constexpr size_t kProbeWeight = 32;
        const EngineOperator &op = plan_.operators[index];
        const Presence right = presence_in(plan_, op.join.right);
        const uint8_t kind = op.join.kind;
        const uint8_t number = njoins_++;
        ensure(number < kMaxPassJoins);
        pass_.weight += kProbeWeight;
        nullable_ |= right.nullable;

        JoinShape &join = shape_.joins[number];
        join.kind = kind;
        join.nkeys = op.join.nkeys;
        join.ninputs = add_inputs(right.inputs, join.inputs);
        for (int key = 0; key < op.join.nkeys; ++key) {
            join.left_keys[key] = add_field(op.join.left_keys[key]);
            join.right_keys[key] = add_field(op.join.right_keys[key]);
        }
        JoinSide &side = side_of(context_, index);
        const uint32_t *positions[ENGINE_MAX_INPUTS] = {};
        side.describe(join, pass_.args.joins[number], positions);
        for (int i = 0; i < join.ninputs; ++i)
            pass_.args.positions[join.inputs[i]] = positions[pass_.inputs[join.inputs[i]]];

        const uint8_t probe = emit(kProbe, number);
        const bool guarded = engine_join_is(kind, ENGINE_KEEPS_LEFT);
        if (const std::optional<int> filter = side.filter())
            add_program(*filter, guarded);
        add_program(index, guarded);
        join.any_match = !engine_join_gives_pairs(kind) && shape_.ncode == probe + 1;
        if (guarded)
            emit(kSettle, number);
        nullable_ |= kind == ENGINE_JOIN_LEFT ? right.inputs : InputSet{};
    }

    // Takes a node of the group step, and returns its instruction.
    uint8_t require(uint8_t node, bool compared) {
        ensure(!compared || facts_[node].has_one_scale());
        emit(kRequire, first_ + node);
        return first_ + node;
    }

    // Returns the number of cells if there is none such.
    uint8_t find_cell(CellKind kind, uint8_t node) const {
        return std::find_if(shape_.cells, shape_.cells + shape_.ncells,
                            [&](Cell cell) { return cell.kind == kind && cell.node == node; }) -
               shape_.cells;
    }

    // Returns the first of a run of cells, which is not repeated.
    uint8_t cell(CellKind kind, uint8_t node, uint8_t format = 0, int count = 1) {
        const uint8_t first = find_cell(kind, node);
        if (first < shape_.ncells)
            return first;
        ensure(first + count <= kMaxCells);
        for (int digit = 0; digit < count; ++digit)
            shape_.cells[shape_.ncells++] = {kind, node, format, static_cast<uint8_t>(digit)};
        return first;
    }

    void add_float_sum(uint8_t node, bool with_squares, AggregateCells &cells) {
        const uint8_t known = find_cell(kSumDigit, node);
        const uint8_t number = known < shape_.ncells ? shape_.cells[known].format : nformats_++;
        ensure(number < kMaxFormats);
        cells.format = formats_[number];
        shape_.format_digits[number] = cells.format.digits;
        pass_.args.format_exponents[number] = cells.format.exponent;
        cells.value = cell(kSumDigit, node, number, cells.format.digits);
        if (with_squares)
            cells.squares = cell(kSquareDigit, node, number, 2 * cells.format.digits);
    }

    void add_sum(uint8_t node, const Facts &facts, AggregateCells &cells) {
        const uint8_t type = shape_.code[node].node.type;
        if (is_small_integral(type)) {
            cells.value = cell(kSum, node);
            return;
        }
        if (type == ENGINE_NUMERIC) {
            cells.scale = max<int64_t>(facts.scales.highest, 0);
            cells.max_scale = facts.has_one_scale() ? kNoArg : cell(kMaxScale, node);
            node = emit(kDigits, node, facts.has_one_scale() ? kNoArg : cells.scale);
        }
        cells.value = cell(kSumLow, node);
        cells.high = cell(kSumHigh, node);
    }

    AggregateCells cells_for(const EngineAggregate &aggregate) {
        assert(engine_aggregate_is(aggregate.kind, ENGINE_HASHABLE));
        AggregateCells cells;
        const bool is_sum = engine_aggregate_is(aggregate.kind, ENGINE_SUMMING);
        const bool is_extreme = engine_aggregate_is(aggregate.kind, ENGINE_EXTREME);
        const uint8_t node = aggregate.node == ENGINE_NONE ? kNoArg : require(aggregate.node, is_extreme);
        if (node != kNoArg && facts_[aggregate.node].may_be_null)
            cells.count = cell(kCount, node);
        else if (aggregate.kind == ENGINE_AGGREGATE_COUNT || aggregate.kind == ENGINE_AGGREGATE_SQUARES)
            cells.count = cell(kCount, kNoArg);

        if (is_extreme)
            cells.value = cell(aggregate.kind == ENGINE_AGGREGATE_MIN ? kMin : kMax, node);
        else if (is_sum && is_real(shape_.code[node].node.type))
            add_float_sum(node, aggregate.kind == ENGINE_AGGREGATE_SQUARES, cells);
        else if (is_sum)
            add_sum(node, facts_[aggregate.node], cells);
        return cells;
    }

    Context &context_;
    const EnginePlan &plan_;
    const FloatFormats &formats_;
    PassPlan &pass_;
    Shape &shape_;

    uint8_t njoins_ = 0;
    uint8_t nformats_ = 0;
    InputSet nullable_;

    // What is known of the last program that was added, which in the end is the group step's.
    std::vector<Facts> facts_;
    uint8_t first_ = 0;
};

bool is_fusable(const EnginePlan &plan, const EngineOperator &op) {
    if (op.kind != ENGINE_OPERATOR_JOIN)
        return op.kind == ENGINE_OPERATOR_SCAN || (op.kind == ENGINE_OPERATOR_FILTER && !op.host_conditions);
    return engine_join_is(op.join.kind, ENGINE_BY_LEFT_ROW) && !op.join.fuzzy.enabled &&
           op.join.nkeys <= kMaxProbeKeys && op.join.method != ENGINE_METHOD_PARTITIONED &&
           op.join.method != ENGINE_METHOD_SPARSE && !op.host_conditions &&
           !(op.join.indexed && plan.operators[op.join.right].host_conditions);
}

} // namespace

void PassPlan::bind(const Context &context) {
    for (size_t i = 0; i < scalars.size(); ++i)
        args.scalars[i] = context.programs[scalars[i].first].scalar(scalars[i].second);
}

std::vector<int> fusable_steps(const EnginePlan &plan, int group) {
    std::vector<int> steps;
    for (int index = group; plan.operators[index].kind != ENGINE_OPERATOR_SCAN;) {
        index = plan.operators[index].source;
        if (!is_fusable(plan, plan.operators[index]))
            return {};
        steps.insert(steps.begin(), index);
    }
    return steps;
}

std::optional<PassPlan> plan_pass(Context &context, int group, const std::vector<int> &steps,
                                  const FloatFormats &formats) {
    PassPlan pass;
    try {
        Builder builder(context, pass, formats);
        for (const int step : steps)
            builder.add_step(step);
        builder.add_group(group);
    } catch (const Unsuited &) {
        return std::nullopt;
    }
    return pass;
}

} // namespace GPUEXT_DEVICE
