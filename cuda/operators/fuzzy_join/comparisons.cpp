// Covers a join's conditions by comparisons, and takes the cover that is expected to leave the fewest pairs.
#include "operators/fuzzy_join/comparisons.hpp"

#include "operators/fuzzy_join/measure_index.hpp"

namespace GPUEXT_DEVICE {
namespace {

// Any limit is better than none, and so are those of all operands of a joint cover.
constexpr double kWholeShare = 0.2;

constexpr double kEqualShare = 0.01;

// With so few right rows to a left row's keys, they are evaluated sooner than searched.
constexpr uint32_t kSmallestFanout = 4;

// Each comparison of a cover is searched by itself.
constexpr size_t kMostComparisons = 32;

// The choice reads at most so many nodes, in all of its tries together.
constexpr int64_t kMostEffort = 1 << 20;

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
            if (DistanceLimits(context_, index_, comparison).orders_pairs())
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
        const bool is_reversed = left_columns_[b->args[0]];
        if (is_reversed)
            std::swap(a, b);
        if (!left_columns_[a->args[0]] || left_columns_[b->args[0]])
            return std::nullopt;
        const bool is_equality = node.op == ENGINE_OP_EQUAL;
        return Comparison{{a->args[0], b->args[0], is_equality ? kEqualityMeasure : node.op, is_reversed},
                          condition,
                          is_equality && (a->type != ENGINE_TEXT || b->type != ENGINE_TEXT)};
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
                return other.left == next->left && other.right == next->right && other.measure == next->measure &&
                       other.distance() == next->distance();
            };
            if (next && !next->by_hash && std::none_of(found.begin(), found.end(), is_same))
                found.push_back(*next);
        }
        return found;
    }

    double share_of(const Comparison &comparison) const {
        if (!may_go_on())
            return kEndless;
        const DistanceLimits limits(context_, index_, comparison);
        const LimitsView view = limits.on_host();
        const int most = possible_distances(view.distance, ENGINE_MAX_CHARS, ENGINE_MAX_CHARS).most;
        if (view.limit({ENGINE_MAX_CHARS, ENGINE_MAX_CHARS}) == most)
            return limits.depends_on_left_row() ? 1 : kEndless;
        const EngineField field = op_.program.columns[comparison.right];
        const Input &input = context_.inputs[field.input];
        const auto length = static_cast<int>(
            min<uint64_t>(context_.facts(field).text_size / max(input.rows, 1U) + 1, ENGINE_MAX_CHARS));
        return kWholeShare * index_method(comparison.measure).share_within(length, view.limit({length, length}));
    }

    // For a score such as a sum of levels, which any of several columns can reach.  This tries the first few, at each
    // level.
    Cover joint_cover(uint16_t condition) const {
        std::vector<Comparison> distinct;
        for (const Comparison &next : comparisons_among(nodes_of_condition(program_, condition), condition)) {
            const auto same = [&](const Comparison &other) {
                return other.left == next.left && other.right == next.right;
            };
            const auto known = std::find_if(distinct.begin(), distinct.end(), same);
            if (known == distinct.end())
                distinct.push_back(next);
            else if (least_distance(known->distance(), next.distance(), kMostDistance) == kMostDistance)
                static_cast<Compared &>(*known) = next;
        }

        Cover best;
        for (int16_t level = 0; level < Compared::kGivenLevels; ++level) {
            Cover given{{}, 0};
            for (size_t i = 0; i < distinct.size() && i <= Comparison::kMostOthers; ++i) {
                Comparison last = distinct[i];
                last.given_level = level;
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

std::vector<Comparison> choose_comparisons(const Context &context, int index) {
    return Chooser(context, index).choose();
}

} // namespace GPUEXT_DEVICE
