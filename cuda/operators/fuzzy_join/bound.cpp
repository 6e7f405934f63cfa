// Chooses the comparisons by which a fuzzy join finds its pairs.
#include "operators/fuzzy_join/bound.hpp"

#include "plan/evaluate.hpp"

namespace GPUEXT_DEVICE {
namespace {

// About this share of unrelated pairs is left by each further character that must agree.
constexpr double kSharePerCharacter = 0.3;

// Any limit is better than none, and so are those of all operands of a joint cover.
constexpr double kWholeShare = 0.2;

constexpr double kEqualShare = 0.01;
constexpr int kWidestGivenLimit = 8;

// With so few right rows to a left row's keys, they are evaluated sooner than searched.
constexpr uint32_t kSmallestFanout = 4;

// Each comparison of a cover is searched by itself.
constexpr size_t kMostComparisons = 32;

// The choice reads at most so many nodes, in all of its tries together.
constexpr int64_t kMostEffort = 1 << 20;

Interval known_of_column(const Context &context, EngineField field, uint8_t type) {
    const ValueRange &range = context.facts(field).range;
    const bool has_range = is_integral(type) && !range.empty() && !context.may_be_undecided(field);
    return has_range ? Interval::of(static_cast<double>(range.lowest), static_cast<double>(range.highest), type,
                                    context.may_be_null(field))
                     : Interval::any(context.may_be_null(field));
}

std::vector<int> roots_of(const EngineProgram &program, uint16_t condition) {
    return condition == kAllFilters ? filters_of(program) : std::vector<int>{condition};
}

NodeSet nodes_of_condition(const EngineProgram &program, uint16_t condition) {
    return nodes_under(program, roots_of(program, condition));
}

struct Cover {
    std::vector<Comparison> comparisons;
    double share = kEndless; // of all pairs, that they are expected to find
};

class Chooser {
  public:
    Chooser(const Context &context, int index)
        : context_(context), index_(index), op_(context.op(index)), program_(op_.program),
          left_columns_(left_columns_of(context.plan, index)) {}

    std::vector<Comparison> choose() const {
        if (op_.join.nkeys > 0 && op_.join.fuzzy.fanout < kSmallestFanout && op_.join.method == ENGINE_METHOD_AUTO)
            return {};
        Cover best = cover(kAllFilters);
        if (op_.join.fuzzy.nearest == 0 || best.share < 1)
            return best.comparisons;
        for (const Comparison &comparison :
             comparisons_among(nodes_under(program_, {op_.order.keys[0].node}), kAllFilters))
            if (Bounder(context_, index_, comparison).orders_pairs())
                return {comparison};
        return best.comparisons;
    }

  private:
    bool may_go_on() const {
        check_interrupt(context_.stream);
        return (effort_ -= program_.nnodes) >= 0;
    }

    // Nothing unless the node's arguments are a column of each side.
    std::optional<Comparison> compared_by(const EngineNode &node, uint16_t condition) const {
        const EngineNode *a = &program_.nodes[node.args[0]];
        const EngineNode *b = &program_.nodes[node.args[1]];
        if (a->op != ENGINE_OP_COLUMN || b->op != ENGINE_OP_COLUMN)
            return std::nullopt;
        if (left_columns_[b->args[0]])
            std::swap(a, b);
        if (!left_columns_[a->args[0]] || left_columns_[b->args[0]])
            return std::nullopt;
        const DistanceKind distance_kind = node.op == ENGINE_OP_DAMERAU        ? DistanceKind::Swaps
                                           : node.op == ENGINE_OP_JARO_WINKLER ? DistanceKind::Letters
                                                                               : DistanceKind::Edits;
        return Comparison{
            {a->args[0], b->args[0], distance_kind}, condition, a->type != ENGINE_TEXT || b->type != ENGINE_TEXT};
    }

    std::optional<Comparison> as_equality(uint16_t condition) const {
        if (condition == kAllFilters || program_.nodes[condition].op != ENGINE_OP_EQUAL)
            return std::nullopt;
        const std::optional<Comparison> comparison = compared_by(program_.nodes[condition], condition);
        return comparison && comparison->by_hash ? comparison : std::nullopt;
    }

    std::vector<Comparison> comparisons_among(const NodeSet &nodes, uint16_t condition) const {
        std::vector<Comparison> found;
        for (int i = 0; i < program_.nnodes; ++i) {
            const EngineNode &node = program_.nodes[i];
            if (!nodes[i] || !(engine_op_is(node.op, ENGINE_MEASURE) || node.op == ENGINE_OP_EQUAL))
                continue;
            const std::optional<Comparison> next = compared_by(node, condition);
            const auto is_same = [&](const Comparison &other) {
                return other.left == next->left && other.right == next->right &&
                       other.distance_kind == next->distance_kind;
            };
            if (next && !next->by_hash && std::none_of(found.begin(), found.end(), is_same))
                found.push_back(*next);
        }
        return found;
    }

    double share_of(const Comparison &comparison) const {
        if (!may_go_on())
            return kEndless;
        const Bounder bounder(context_, index_, comparison);
        if (bounder.on_host().limit({ENGINE_MAX_CHARS, ENGINE_MAX_CHARS}) == ENGINE_MAX_CHARS)
            return bounder.depends_on_left_row() ? 1 : kEndless;
        const EngineField field = op_.program.columns[comparison.right];
        const Input &input = context_.inputs[field.input];
        const auto length = static_cast<int>(
            min<uint64_t>(context_.facts(field).text_size / max(input.rows, 1U) + 1, ENGINE_MAX_CHARS));
        const int limit =
            bounder.on_host().limit({length, length}) * (comparison.distance_kind == DistanceKind::Edits ? 1 : 2);
        return kWholeShare * std::pow(kSharePerCharacter, max(length - limit, 0));
    }

    // For a score such as a sum of levels, which any of several columns can reach.  This tries the first few, at each
    // small limit.
    Cover joint_cover(uint16_t condition) const {
        std::vector<Comparison> distinct;
        for (const Comparison &next : comparisons_among(nodes_of_condition(program_, condition), condition)) {
            const auto same = [&](const Comparison &other) {
                return other.left == next.left && other.right == next.right;
            };
            const auto known = std::find_if(distinct.begin(), distinct.end(), same);
            if (known != distinct.end())
                known->distance_kind = max(known->distance_kind, next.distance_kind);
            else
                distinct.push_back(next);
        }

        Cover best;
        for (int16_t limit = 0; limit <= kWidestGivenLimit; ++limit) {
            Cover given{{}, 0};
            for (size_t i = 0; i < distinct.size() && i <= Comparison::kMostOthers; ++i) {
                Comparison last = distinct[i];
                last.given_limit = limit;
                std::copy_n(distinct.begin(), last.nothers = i, last.others);
                if (const double share = i > 0 ? given.share + share_of(last) : kEndless;
                    share < min(best.share, 1.0)) {
                    best = {given.comparisons, share};
                    best.comparisons.push_back(last);
                }
                last.nothers = 0;
                given.share += share_of(given.comparisons.emplace_back(last));
            }
        }
        return best;
    }

    // One comparison may limit the whole condition.  Otherwise an OR needs one for each operand, and an AND for any.
    Cover cover(uint16_t condition) const {
        Cover best;
        const auto consider = [&](Cover other) {
            if (other.share < best.share && other.comparisons.size() <= kMostComparisons)
                best = std::move(other);
        };
        if (!may_go_on())
            return best;
        if (const std::optional<Comparison> equality = as_equality(condition))
            return {{*equality}, kEqualShare};
        for (const Comparison &comparison : comparisons_among(nodes_of_condition(program_, condition), condition))
            consider({{comparison}, share_of(comparison)});
        if (best.share < 1)
            return best;

        if (condition == kAllFilters) {
            for (int i = 0; i < program_.nnodes; ++i)
                if (program_.nodes[i].op == ENGINE_OP_FILTER)
                    consider(cover(program_.nodes[i].args[0]));
        } else if (const EngineNode &node = program_.nodes[condition]; node.op == ENGINE_OP_AND) {
            consider(cover(node.args[0]));
            consider(cover(node.args[1]));
        } else if (node.op == ENGINE_OP_OR) {
            Cover both = cover(node.args[0]);
            const Cover second = cover(node.args[1]);
            both.comparisons.insert(both.comparisons.end(), second.comparisons.begin(), second.comparisons.end());
            both.share += second.share;
            consider(std::move(both));
        }
        if (best.share >= 1)
            consider(joint_cover(condition));
        return best;
    }

    const Context &context_;
    const int index_;
    const EngineOperator &op_;
    const EngineProgram &program_;
    const ColumnSet left_columns_;
    mutable int64_t effort_ = kMostEffort;
};

} // namespace

ColumnSet left_columns_of(const EnginePlan &plan, int index) {
    const EngineOperator &op = plan.operators[index];
    const InputSet inputs = presence_in(plan, op.source).inputs;
    ColumnSet columns(op.program.ncolumns);
    for (int i = 0; i < op.program.ncolumns; ++i)
        columns[i] = inputs[op.program.columns[i].input];
    return columns;
}

Bounder::Bounder(const Context &context, int index, const Comparison &comparison)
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

uint16_t Bounder::column_of(int node) const {
    return program_.nodes[node].op == ENGINE_OP_COLUMN ? program_.nodes[node].args[0] : uint16_t{ENGINE_NONE};
}

bool Bounder::compares(const EngineNode &node, const Compared &columns) const {
    const uint16_t a = column_of(node.args[0]);
    const uint16_t b = column_of(node.args[1]);
    return (a == columns.left && b == columns.right) || (a == columns.right && b == columns.left);
}

BoundStatement Bounder::prepare(const Context &context, int index, const Scheduled &next) const {
    const EngineNode &node = program_.nodes[next.node];
    BoundStatement statement{};
    statement.operation = next.operation;
    statement.target = next.target;
    statement.must_hold = node.op == ENGINE_OP_FILTER || next.node == comparison_.condition;
    statement.is_key = next.node == key_.node;
    statement.column = column_of(node.op == ENGINE_OP_LENGTH ? node.args[0] : next.node);
    statement.is_left = statement.column != ENGINE_NONE && is_left_[statement.column];

    if (node.op == ENGINE_OP_SCALAR) {
        statement.role = BoundStatement::kKnown;
        statement.known = Interval::of(context.programs[index].scalar(node), node.type);
    } else if (node.op == ENGINE_OP_COLUMN) {
        const bool is_ours = statement.column == comparison_.left || statement.column == comparison_.right;
        statement.role = is_ours             ? BoundStatement::kString
                         : statement.is_left ? BoundStatement::kLeftColumn
                                             : BoundStatement::kKnown;
        statement.known = known_of_column(context, program_.columns[statement.column], node.type);
    } else if (node.op == ENGINE_OP_EQUAL || engine_op_is(node.op, ENGINE_MEASURE)) {
        statement.role = node.op == ENGINE_OP_EQUAL ? BoundStatement::kEquality : BoundStatement::kMeasure;
        statement.is_ours = compares(node, comparison_);
        statement.distance_kind = comparison_.distance_kind;
        for (const Compared *other = comparison_.others; other < comparison_.others + comparison_.nothers; ++other) {
            if (compares(node, *other)) {
                statement.apart = static_cast<int16_t>(comparison_.given_limit + 1);
                statement.distance_kind = other->distance_kind;
            }
        }
    } else {
        statement.role = node.op == ENGINE_OP_FILTER   ? BoundStatement::kFilter
                         : node.op == ENGINE_OP_LENGTH ? BoundStatement::kLength
                                                       : BoundStatement::kOther;
    }
    return statement;
}

BoundView Bounder::view_of(const BoundStatement *statements) const {
    return {statements, static_cast<uint32_t>(statements_.size()),
            comparison_.has_given_limit() ? comparison_.given_limit : -1, key_};
}

BoundView Bounder::on_device(Stream &stream) {
    stored_ = {stream, statements_.data(), statements_.size()};
    return view_of(stored_.data());
}

std::vector<uint16_t> Bounder::other_measured_columns() const {
    std::vector<uint16_t> columns;
    for (const BoundStatement &statement : statements_)
        if (statement.role == BoundStatement::kLength && statement.column != ENGINE_NONE &&
            statement.column != comparison_.left && statement.column != comparison_.right)
            columns.push_back(statement.column);
    return columns;
}

void Bounder::relate_length(uint16_t column, const Slack &slack) {
    for (BoundStatement &statement : statements_)
        if (statement.column == column)
            statement.slack = slack;
}

void Bounder::look_at(const Context &context, const Rows &left_rows) {
    for (BoundStatement &statement : statements_)
        if (statement.role == BoundStatement::kLeftColumn)
            statement.left = context.view(left_rows, program_.columns[statement.column]);
}

bool Bounder::has_left_number_beside_measure(int condition) const {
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

bool Bounder::depends_on_right_length() const {
    return comparison_.distance_kind == DistanceKind::Letters ||
           std::any_of(statements_.begin(), statements_.end(), [](const BoundStatement &statement) {
               return statement.role == BoundStatement::kLength && statement.column != ENGINE_NONE &&
                      !statement.is_left;
           });
}

bool Bounder::orders_pairs() const {
    const BoundView view = on_host();
    const BoundView::Pair pair{ENGINE_MAX_CHARS, ENGINE_MAX_CHARS};
    return key_.node != ENGINE_NONE && view.prospect(pair, 0) < view.prospect(pair, max(view.limit(pair), 0));
}

std::vector<Comparison> choose_comparisons(const Context &context, int index) {
    return Chooser(context, index).choose();
}

} // namespace GPUEXT_DEVICE
