// Gives a grouping's keys their instructions, and each aggregate its cells.
#include "operators/aggregate/group_plan.hpp"

#include "fused/folding.hpp"
#include "plan/schedule.hpp"

namespace GPUEXT_DEVICE {
namespace {

// Where several kernels are needed anyway, each takes no more cells than a GPU's thread keeps in registers.
// It takes fewer if all the groups then fit a block's own table.
int cells_in_share(uint64_t groups) {
    constexpr int kMost = 24;
    constexpr int kFewest = 6;
    constexpr int kOtherWords = 3;
    const int fitting = static_cast<int>(kLocalWords / (2 * groups + 1)) - kOtherWords;
    return fitting < kFewest ? kMost : min(fitting, kMost);
}

struct NeedsSort {};

std::vector<int> key_nodes(const EngineOperator &op) {
    std::vector<int> nodes;
    for (const EngineKey *key = op.order.keys; key < op.order.keys + op.order.group_keys; ++key)
        nodes.push_back(key->node);
    return nodes;
}

InputSet inputs_under(const EngineProgram &program, const std::vector<int> &roots) {
    const NodeSet nodes = nodes_under(program, roots);
    InputSet inputs;
    for (int i = 0; i < program.nnodes; ++i)
        if (nodes[i] && program.nodes[i].op == ENGINE_OP_COLUMN)
            inputs.set(program.columns[program.nodes[i].args[0]].input);
    return inputs;
}

// A kernel computes only the nodes that its own keys and aggregates need.
class GroupBuilder {
  public:
    GroupBuilder(KernelBuilder &kernel, GroupPlan &plan, const EngineProgram &program, int index,
                 const std::vector<Facts> &facts, const FloatFormats &formats)
        : kernel_(kernel), plan_(plan), signature_(plan.signature), program_(program), index_(index), facts_(facts),
          formats_(formats), places_(program.nnodes, kNoArg) {}

    // The values of a key that is only counted need not be told apart, if they are equal.
    void add_key(int node, bool is_counted) {
        KernelBuilder::ensure(signature_.nkeys < kMaxGroupKeys);
        narrow_dense_slots(node);
        signature_.keys[signature_.nkeys++] = is_counted ? require_canonical(node) : require(node, true);
    }

    AggregateCells cells_for(const EngineAggregate &aggregate) {
        AggregateCells cells;
        const bool is_sum = engine_aggregate_is(aggregate.kind, ENGINE_SUMMING);
        const bool is_extreme = engine_aggregate_is(aggregate.kind, ENGINE_EXTREME);
        const uint8_t place = aggregate.node == ENGINE_NONE                       ? kNoArg
                              : aggregate.kind == ENGINE_AGGREGATE_COUNT_DISTINCT ? require_canonical(aggregate.node)
                                                                                  : require(aggregate.node, is_extreme);
        if (place != kNoArg && facts_[aggregate.node].may_be_null)
            cells.count = cell(kCount, place);
        else if (engine_aggregate_is(aggregate.kind, ENGINE_COUNTING) || aggregate.kind == ENGINE_AGGREGATE_SQUARES)
            cells.count = cell(kCount, kNoArg);

        if (is_extreme)
            cells.value = cell(aggregate.kind == ENGINE_AGGREGATE_MIN ? kMin : kMax, place);
        else if (is_sum && is_real(program_.nodes[aggregate.node].type))
            add_float_sum(aggregate.node, aggregate.kind == ENGINE_AGGREGATE_SQUARES, cells);
        else if (is_sum)
            add_sum(aggregate.node, cells);
        return cells;
    }

  private:
    void narrow_dense_slots(int node) {
        const ValueRange &range = facts_[node].values;
        const uint64_t with_null = max<uint64_t>(range.span() + facts_[node].may_be_null, 1);
        const bool is_small = range.empty() || (range.span() > 0 && range.span() < kMostDenseSlots);
        plan_.dense_slots =
            is_small && plan_.dense_slots * with_null < kMostDenseSlots ? plan_.dense_slots * with_null : 0;
        plan_.args.key_ranges[signature_.nkeys] = {range.lowest, static_cast<uint32_t>(range.span()),
                                                   static_cast<uint32_t>(with_null)};
    }

    uint8_t place_of(int node) {
        if (places_[node] != kNoArg)
            return places_[node];
        const NodeSet needed = nodes_under(program_, {node});
        for (int i = 0; i <= node; ++i)
            if (needed[i] && places_[i] == kNoArg)
                places_[i] = kernel_.add_node(index_, i, facts_[i], places_, false);
        return places_[node];
    }

    // Returns the node's instruction.
    uint8_t require(int node, bool is_compared) {
        if (is_compared && !facts_[node].has_one_scale())
            throw NeedsSort{};
        kernel_.emit(kRequire, place_of(node));
        return places_[node];
    }

    uint8_t require_canonical(int node) {
        if (!is_real(program_.nodes[node].type) && facts_[node].has_one_scale())
            return require(node, true);
        const uint8_t place = kernel_.emit(kCanonical, place_of(node));
        kernel_.emit(kRequire, place);
        return place;
    }

    // Returns the first of a run of cells, which is not repeated.
    uint8_t cell(CellKind kind, uint8_t place, uint8_t format = 0, int count = 1) {
        const uint8_t first = std::find_if(signature_.cells, signature_.cells + signature_.ncells,
                                           [&](Cell cell) { return cell.kind == kind && cell.node == place; }) -
                              signature_.cells;
        if (first < signature_.ncells)
            return first;
        KernelBuilder::ensure(first + count <= kMaxCells);
        for (int digit = 0; digit < count; ++digit)
            signature_.cells[signature_.ncells++] = {kind, place, format, static_cast<uint8_t>(digit)};
        return first;
    }

    void add_float_sum(int node, bool with_squares, AggregateCells &cells) {
        std::vector<int> &nodes = plan_.float_nodes;
        const size_t number = std::find(nodes.begin(), nodes.end(), node) - nodes.begin();
        KernelBuilder::ensure(number < kMaxFormats);
        if (number == nodes.size())
            nodes.push_back(node);
        cells.format = formats_[node];
        signature_.format_digits[number] = cells.format.digits;
        plan_.args.format_exponents[number] = cells.format.exponent;
        cells.value = cell(kSumDigit, places_[node], number, cells.format.digits);
        if (with_squares)
            cells.squares = cell(kSquareDigit, places_[node], number, 2 * cells.format.digits);
    }

    void add_sum(int node, AggregateCells &cells) {
        const Facts &facts = facts_[node];
        const uint8_t type = program_.nodes[node].type;
        uint8_t place = places_[node];
        if (is_small_integral(type)) {
            cells.value = cell(kSum, place);
            return;
        }
        if (type == ENGINE_NUMERIC) {
            cells.scale = max<int64_t>(facts.scales.highest, 0);
            cells.max_scale = facts.has_one_scale() ? kNoArg : cell(kMaxScale, place);
            place = kernel_.emit(kDigits, place, facts.has_one_scale() ? kNoArg : cells.scale);
        }
        cells.value = cell(kSumLow, place);
        cells.high = cell(kSumHigh, place);
    }

    KernelBuilder &kernel_;
    GroupPlan &plan_;
    Signature &signature_;
    const EngineProgram &program_;
    const int index_;
    const std::vector<Facts> &facts_;
    const FloatFormats &formats_;
    std::vector<uint8_t> places_; // each node's instruction
};

} // namespace

GroupPlanner::GroupPlanner(Context &context, int index, const FloatFormats &formats)
    : context_(context), op_(context.op(index)), index_(index), formats_(formats),
      facts_(facts_of(context, index, presence_in(context.plan, op_.source).nullable)) {}

// The rows of distinct values are grouped again, and putting groups in order reads their keys.
InputSet GroupPlanner::kept_inputs(const GroupJob &job) const {
    std::vector<int> nodes = key_nodes(op_);
    InputSet kept = job.keeps_rows && !nodes.empty() ? inputs_read_after(context_.plan, index_) : InputSet{};
    if (job.distinct != ENGINE_NONE)
        nodes.push_back(job.distinct);
    if (job.distinct != ENGINE_NONE || (job.keeps_rows && op_.group.sorted))
        kept |= inputs_under(op_.program, nodes);
    return kept & presence_in(context_.plan, op_.source).inputs;
}

// After a failure, the plan has cells for the columns that did fit.  The first may have more than "most_cells".
bool GroupPlanner::build(GroupPlan &plan, const OperatorRun &operators, int most_cells) const {
    KernelBuilder kernel(context_, plan, operators.empty() ? op_.source : operators.front(), operators);
    GroupBuilder group(kernel, plan, op_.program, index_, facts_, formats_);
    plan.signature.groups = true;
    plan.dense_slots = 1;
    try {
        for (const int index : operators)
            kernel.add_operator(index);
        kernel.keep(kept_inputs(plan.job));
        for (const int node : key_nodes(op_))
            group.add_key(node, false);
        if (plan.job.distinct != ENGINE_NONE)
            group.add_key(plan.job.distinct, true);
        for (const int column : plan.job.columns) {
            const int before = plan.signature.ncells;
            const AggregateCells cells = group.cells_for(op_.group.aggregates[column]);
            KernelBuilder::ensure(before == 0 || plan.signature.ncells <= max(before, most_cells));
            plan.cells.push_back(cells);
        }
        return true;
    } catch (const KernelBuilder::TooLarge &) {
        return false;
    } catch (const NeedsSort &) {
        plan.cells.clear();
        return false;
    }
}

std::optional<GroupPlan> GroupPlanner::plan(const GroupJob &job, const OperatorRun &operators) const {
    GroupPlan plan;
    plan.job = job;
    if (!build(plan, operators, kMaxCells))
        return std::nullopt;
    return plan;
}

std::vector<GroupPlan> GroupPlanner::plan_shares(GroupJob job) const {
    if (std::optional<GroupPlan> whole = plan(job, {}))
        return {std::move(*whole)};
    std::vector<GroupPlan> shares;
    while (!job.columns.empty()) {
        GroupPlan trial;
        trial.job = job;
        build(trial, {}, cells_in_share(op_.group.estimate));
        trial.job.columns.resize(trial.cells.size());
        std::optional<GroupPlan> share = trial.cells.empty() ? std::nullopt : plan(trial.job, {});
        if (!share)
            return {};
        shares.push_back(std::move(*share));
        job.columns.erase(job.columns.begin(), job.columns.begin() + static_cast<int>(trial.cells.size()));
        job.keeps_rows = false;
    }
    return shares;
}

bool GroupPlanner::is_sorted_if_dense() const {
    return std::none_of(op_.order.keys, op_.order.keys + op_.order.group_keys, [&](const EngineKey &key) {
        return key.descending || (key.nulls_first && facts_[key.node].may_be_null);
    });
}

} // namespace GPUEXT_DEVICE
