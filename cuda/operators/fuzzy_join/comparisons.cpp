// Covers a join's conditions by comparisons, and takes the cover that is expected to leave the fewest pairs.
#include "operators/fuzzy_join/comparisons.hpp"

#include "operators/fuzzy_join/measure_index.hpp"
#include "operators/fuzzy_join/pair_sample.hpp"

namespace GPUEXT_DEVICE {
namespace {

// Any limit is better than none, and so are those of all operands of a joint cover.
constexpr double kWholeShare = 0.2;

// In a join that is not sampled.
constexpr double kEqualShare = 0.01;

// A search for a row takes as long as evaluating so many pairs.
constexpr double kPairsPerSearch = 8;

// With so few right rows to a left row's keys, they are evaluated sooner than searched.
constexpr uint32_t kSmallestFanout = 4;

// Each comparison of a cover is searched by itself.
constexpr size_t kMostComparisons = 32;

// Most signatures are within a wider limit.
constexpr int kWidestSecond = 6;

constexpr uint8_t kTellingPrefix = 2;

// The choice reads at most so many nodes, in all of its tries together.
constexpr int64_t kMostEffort = 1 << 20;

NodeSet nodes_of_condition(const EngineProgram &program, uint16_t condition) {
    return nodes_under(program, roots_of(program, condition));
}

struct Cover {
    std::vector<Comparison> comparisons;
    double share = kEndless; // of all pairs, that they are expected to find
};

// Winkler's bonus widens the limits of only those pairs that begin alike, so these are searched by themselves.
void split_by_prefix(std::vector<Comparison> &comparisons) {
    for (size_t i = comparisons.size(); i-- > 0;) {
        if (comparisons[i].measure != ENGINE_OP_JARO_WINKLER || comparisons[i].has_given_limit())
            continue;
        Comparison alike = comparisons[i];
        alike.least_prefix = kTellingPrefix;
        comparisons[i].most_prefix = kTellingPrefix - 1;
        comparisons.push_back(std::move(alike));
    }
}

class Chooser {
  public:
    explicit Chooser(const JoinTask &task)
        : task_(task), context_(task.context), index_(task.index), op_(task.op()), program_(op_.program),
          left_columns_(left_columns_of(context_.plan, index_)), has_choice_(has_choice()) {}

    std::vector<Comparison> choose() {
        if (op_.join.nkeys > 0 && op_.join.fuzzy.fanout < kSmallestFanout && op_.join.method == ENGINE_METHOD_AUTO)
            return {};
        if (has_choice_ && PairSample::size_for(task_) > 0)
            sample_.emplace(task_);
        Cover best = cover(kAllFilters, {});
        for (Comparison &comparison : best.comparisons)
            if (has_choice_ && !comparison.by_hash)
                comparison.second = second_field(comparison);
        if (op_.join.fuzzy.nearest == 0 || best.share < 1)
            return best.comparisons;
        for (const Comparison &comparison :
             comparisons_among(nodes_under(program_, {op_.order.keys[0].node}), kAllFilters))
            if (DistanceLimits(context_, index_, comparison).orders_pairs())
                return {comparison};
        return best.comparisons;
    }

  private:
    using Blocks = std::vector<EqualColumns>;

    bool may_go_on() {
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

    bool has_choice() const {
        const NodeSet nodes = nodes_of_condition(program_, kAllFilters);
        size_t count = comparisons_among(nodes, kAllFilters).size();
        for (uint16_t i = 0; i < program_.nnodes; ++i)
            count += nodes[i] && as_equality(i);
        return count > 1;
    }

    double share_equal(const Comparison &equality) {
        const auto [known, is_new] = equal_shares_.try_emplace(equality.condition, kEqualShare);
        const EngineField left = program_.columns[equality.left];
        const EngineField right = program_.columns[equality.right];
        if (is_new && sample_ && can_block(equality))
            known->second = sample_->share_equal(left, right);
        return known->second;
    }

    // Equal values then have equal hashes.
    bool can_block(const Comparison &equality) const {
        const uint16_t *args = program_.nodes[equality.condition].args;
        return program_.nodes[args[0]].type == program_.nodes[args[1]].type &&
               !context_.may_be_undecided(program_.columns[equality.left]) &&
               !context_.may_be_undecided(program_.columns[equality.right]);
    }

    // Adds the equalities that hold wherever a node does.
    void add_blocks(uint16_t condition, Blocks &blocks) {
        const EngineNode &node = program_.nodes[condition];
        if (blocks.size() == BlockingKeys::kMost || --effort_ < 0)
            return;
        if (node.op == ENGINE_OP_AND) {
            add_blocks(node.args[0], blocks);
            add_blocks(node.args[1], blocks);
        } else if (node.op == ENGINE_OP_EQUAL) {
            const std::optional<Comparison> equality = compared_by(node, condition);
            const auto is_same = [&](const EqualColumns &block) { return block.right == equality->right; };
            if (equality && can_block(*equality) && std::none_of(blocks.begin(), blocks.end(), is_same))
                blocks.push_back({equality->left, equality->right, share_equal(*equality)});
        }
    }

    Cover blocked(Comparison comparison, const Blocks &blocks) {
        double share = share_of(comparison);
        for (const EqualColumns &block : blocks) {
            if (block.right == comparison.right)
                continue;
            comparison.blocks.push_back(block);
            share *= share < 1 ? block.share : 1;
        }
        if (sample_)
            share += kWholeShare * kPairsPerSearch / task_.right.whole().end;
        return {{comparison}, share};
    }

    double share_of(const Comparison &comparison) {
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
        const double guess = index_method(comparison.measure).share_within(length, view.limit({length, length}));
        return kWholeShare * (sample_ ? sample_->share_within(limits, guess) : guess);
    }

    // Of the other columns that the same condition limits, those that leave the fewest pairs.
    std::optional<NearColumns> second_field(const Comparison &first) {
        constexpr int kAny = LimitsView::kAnyLength;
        constexpr int kNull = LimitsView::kNull;
        std::optional<NearColumns> best;
        double least = kWholeShare;
        for (const uint16_t condition : {first.condition, kAllFilters}) {
            for (const Comparison &other : comparisons_among(nodes_of_condition(program_, condition), condition)) {
                if (other.right == first.right || is_by_trigrams(other.distance()) || !may_go_on())
                    continue;
                const DistanceLimits limits(context_, index_, other);
                const LimitsView view = limits.on_host();
                const int limit = view.limit({kAny, kAny});
                if (limit > kWidestSecond || view.may_need({kAny, kNull}, 0) || view.may_need({kNull, kAny}, 0) ||
                    view.may_need({kNull, kNull}, 0))
                    continue;
                if (const double share = share_of(other); share < least) {
                    least = share;
                    best = {other.left, other.right, limit};
                }
            }
        }
        return best;
    }

    // For a score such as a sum of levels, which any of several columns can reach.  This tries the first few, at each
    // level.
    Cover joint_cover(uint16_t condition) {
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

    // One comparison may limit the whole condition.  Or else an OR has a cover for each operand, and an AND for any.
    Cover cover(uint16_t condition, Blocks blocks) {
        Cover best;
        const auto consider = [&](Cover other) {
            if (other.share < best.share && other.comparisons.size() <= kMostComparisons)
                best = std::move(other);
        };
        if (!may_go_on())
            return best;
        if (const std::optional<Comparison> equality = as_equality(condition))
            return {{*equality}, (sample_ ? kWholeShare : 1) * share_equal(*equality)};
        if (condition != kAllFilters)
            add_blocks(condition, blocks);
        for (const Comparison &comparison : comparisons_among(nodes_of_condition(program_, condition), condition))
            consider(blocked(comparison, blocks));
        if (best.share < 1 && !has_choice_)
            return best;

        if (condition == kAllFilters) {
            for (int i = 0; i < program_.nnodes; ++i)
                if (program_.nodes[i].op == ENGINE_OP_FILTER)
                    consider(cover(program_.nodes[i].args[0], blocks));
        } else if (const EngineNode &node = program_.nodes[condition]; node.op == ENGINE_OP_AND) {
            consider(cover(node.args[0], blocks));
            consider(cover(node.args[1], blocks));
        } else if (node.op == ENGINE_OP_OR) {
            Cover both = cover(node.args[0], blocks);
            const Cover second = cover(node.args[1], blocks);
            both.comparisons.insert(both.comparisons.end(), second.comparisons.begin(), second.comparisons.end());
            both.share += second.share;
            consider(std::move(both));
        }
        if (best.share >= 1)
            consider(joint_cover(condition));
        return best;
    }

    const JoinTask &task_;
    const Context &context_;
    const int index_;
    const EngineOperator &op_;
    const EngineProgram &program_;
    const ColumnSet left_columns_;
    const bool has_choice_;
    std::optional<PairSample> sample_;
    std::map<uint16_t, double> equal_shares_; // by node
    int64_t effort_ = kMostEffort;
};

} // namespace

std::vector<Comparison> choose_comparisons(const JoinTask &task) {
    std::vector<Comparison> comparisons = Chooser(task).choose();

    // A join that wants only some pairs of a row ends its search early, if it has just one.
    const EngineJoin &join = task.op().join;
    if (engine_join_gives_pairs(join.kind) && join.fuzzy.nearest == 0 &&
        (join.method == ENGINE_METHOD_AUTO ? PairSample::size_for(task) > 0 : join.method == ENGINE_METHOD_SEGMENTS))
        split_by_prefix(comparisons);
    return comparisons;
}

} // namespace GPUEXT_DEVICE
