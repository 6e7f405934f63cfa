// Schedules a join's conditions and its first key, and notes what is known of each node.
#include "operators/fuzzy_join/limits.hpp"

namespace GPUEXT_DEVICE {
namespace {

Interval known_of_column(const Context &context, EngineField field, uint8_t type) {
    const ValueRange &range = context.facts(field).range;
    const bool has_range = is_integral(type) && !range.empty() && !context.may_be_undecided(field);
    return has_range ? Interval::of(static_cast<double>(range.lowest), static_cast<double>(range.highest), type,
                                    context.may_be_null(field))
                     : Interval::any(context.may_be_null(field));
}

} // namespace

std::vector<int> roots_of(const EngineProgram &program, uint16_t condition) {
    return condition == kAllFilters ? filters_of(program) : std::vector<int>{condition};
}

ColumnSet left_columns_of(const EnginePlan &plan, int index) {
    const EngineOperator &op = plan.operators[index];
    const InputSet inputs = presence_in(plan, op.source).inputs;
    ColumnSet columns(op.program.ncolumns);
    for (int i = 0; i < op.program.ncolumns; ++i)
        columns[i] = inputs[op.program.columns[i].input];
    return columns;
}

DistanceLimits::DistanceLimits(const Context &context, int index, const Comparison &comparison)
    : program_(context.op(index).program), comparison_(comparison), is_left_(left_columns_of(context.plan, index)) {
    std::vector<int> roots = roots_of(program_, comparison.condition);
    depends_on_left_row_ =
        std::any_of(roots.begin(), roots.end(), [this](int root) { return has_left_number_beside_measure(root); });
    if (const EngineOperator &op = context.op(index); op.join.fuzzy.nearest > 0) {
        key_ = op.order.keys[0];
        if (!nodes_under(program_, roots)[key_.node])
            roots.push_back(key_.node);
    }
    for (const Scheduled &next : schedule(program_, roots))
        statements_.push_back(prepare(context, index, next));
}

uint16_t DistanceLimits::column_of(int node) const {
    return program_.nodes[node].op == ENGINE_OP_COLUMN ? program_.nodes[node].args[0] : uint16_t{ENGINE_NONE};
}

DistanceKind DistanceLimits::distance_as_in(const EngineNode &node, const Compared &columns) const {
    return column_of(node.args[0]) == columns.left ? columns.distance() : reversed(columns.distance());
}

// Equal sets of trigrams are far apart if they are empty.
bool DistanceLimits::compares(const EngineNode &node, const Compared &columns) const {
    if (node.op == ENGINE_OP_EQUAL && is_by_trigrams(columns.distance()))
        return false;
    const uint16_t a = column_of(node.args[0]);
    const uint16_t b = column_of(node.args[1]);
    return (a == columns.left && b == columns.right) || (a == columns.right && b == columns.left);
}

IntervalStatement DistanceLimits::prepare(const Context &context, int index, const Scheduled &next) const {
    const EngineNode &node = program_.nodes[next.node];
    IntervalStatement statement{};
    statement.operation = next.operation;
    statement.target = next.target;
    statement.must_hold = node.op == ENGINE_OP_FILTER || next.node == comparison_.condition;
    statement.is_key = next.node == key_.node;
    statement.column = column_of(node.op == ENGINE_OP_LENGTH ? node.args[0] : next.node);
    statement.is_left = statement.column != ENGINE_NONE && is_left_[statement.column];

    if (node.op == ENGINE_OP_SCALAR) {
        statement.role = IntervalStatement::kKnown;
        statement.known = context.programs[index].is_wide(node)
                              ? Interval::any()
                              : Interval::of(context.programs[index].scalar(node), node.type);
    } else if (node.op == ENGINE_OP_COLUMN) {
        const bool is_ours = statement.column == comparison_.left || statement.column == comparison_.right;
        statement.role = is_ours             ? IntervalStatement::kString
                         : statement.is_left ? IntervalStatement::kLeftColumn
                                             : IntervalStatement::kKnown;
        statement.known = known_of_column(context, program_.columns[statement.column], node.type);
    } else if (node.op == ENGINE_OP_EQUAL || engine_op_is(node.op, ENGINE_MEASURE)) {
        statement.role = node.op == ENGINE_OP_EQUAL ? IntervalStatement::kEquality : IntervalStatement::kMeasure;
        statement.is_ours = compares(node, comparison_);
        statement.most_prefix = comparison_.most_prefix;
        statement.distance = distance_as_in(node, comparison_);
        for (const Compared *other = comparison_.others; other < comparison_.others + comparison_.nothers; ++other) {
            if (compares(node, *other)) {
                statement.apart = static_cast<int16_t>(other->limit_at(comparison_.given_level) + 1);
                statement.distance = distance_as_in(node, *other);
            }
        }
    } else {
        statement.role = node.op == ENGINE_OP_FILTER   ? IntervalStatement::kFilter
                         : node.op == ENGINE_OP_LENGTH ? IntervalStatement::kLength
                                                       : IntervalStatement::kOther;
    }
    return statement;
}

LimitsView DistanceLimits::view_of(const IntervalStatement *statements) const {
    return {statements, static_cast<uint32_t>(statements_.size()),
            comparison_.has_given_limit() ? comparison_.limit_at(comparison_.given_level) : -1, comparison_.distance(),
            key_};
}

LimitsView DistanceLimits::on_device(Stream &stream) {
    stored_ = {stream, statements_.data(), statements_.size()};
    return view_of(stored_.data());
}

std::vector<uint16_t> DistanceLimits::other_measured_columns() const {
    std::vector<uint16_t> columns;
    for (const IntervalStatement &statement : statements_)
        if (statement.role == IntervalStatement::kLength && statement.column != ENGINE_NONE &&
            statement.column != comparison_.left && statement.column != comparison_.right)
            columns.push_back(statement.column);
    return columns;
}

void DistanceLimits::relate_length(uint16_t column, const Slack &slack) {
    for (IntervalStatement &statement : statements_)
        if (statement.column == column)
            statement.slack = slack;
}

void DistanceLimits::look_at(const Context &context, const Rows &left_rows) {
    for (IntervalStatement &statement : statements_)
        if (statement.role == IntervalStatement::kLeftColumn)
            statement.left = context.view(left_rows, program_.columns[statement.column]);
}

bool DistanceLimits::has_left_number_beside_measure(int condition) const {
    const NodeSet nodes = nodes_under(program_, {condition});
    bool has_measure = false;
    bool has_number = false;
    for (int i = 0; i < condition; ++i) {
        const EngineNode &node = program_.nodes[i];
        has_measure |= nodes[i] && engine_op_is(node.op, ENGINE_MEASURE) && compares(node, comparison_);
        has_number |= nodes[i] && node.op == ENGINE_OP_COLUMN && is_left_[node.args[0]] && !is_string(node.type);
    }
    return has_measure && has_number;
}

bool DistanceLimits::depends_on_right_length() const {
    return traits_of_measure(comparison_.measure).reads_lengths ||
           std::any_of(statements_.begin(), statements_.end(), [](const IntervalStatement &statement) {
               return statement.role == IntervalStatement::kLength && statement.column != ENGINE_NONE &&
                      !statement.is_left;
           });
}

bool DistanceLimits::orders_pairs() const {
    const LimitsView view = on_host();
    const LimitsView::Pair pair{ENGINE_MAX_CHARS, ENGINE_MAX_CHARS};
    return key_.node != ENGINE_NONE && view.prospect(pair, 0) < view.prospect(pair, max(view.limit(pair), 0));
}

} // namespace GPUEXT_DEVICE
