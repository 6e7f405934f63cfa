// Turns a comparison's limits into a table by length, and into what each probe needs.
#include "operators/fuzzy_join/searcher.hpp"

#include "plan/routine.hpp"

namespace GPUEXT_DEVICE {
namespace {

// A long program makes for long work, so this looks for a cancel request between launches.
template <typename T, typename Body>
Buffer<T> tabulate_in_slices(Stream &stream, size_t count, size_t weight, Body body) {
    Buffer<T> result(stream, count);
    for_each_sliced(stream, count, weight, Store<T, Body>{result.data(), body});
    return result;
}

// Strings go by their first eight bytes.
std::optional<OrderCondition> find_order(const Context &context, int index) {
    const EngineOperator &op = context.op(index);
    const EngineNode *nodes = op.program.nodes;
    const ColumnSet left_columns = left_columns_of(context.plan, index);
    for (const EngineNode *filter = nodes; filter < nodes + op.program.nnodes; ++filter) {
        if (filter->op != ENGINE_OP_FILTER)
            continue;
        const EngineNode &test = nodes[filter->args[0]];
        if (!engine_op_is(test.op, ENGINE_COMPARISON) || satisfies(test.op, -1) == satisfies(test.op, 1))
            continue;
        const EngineNode &a = nodes[test.args[0]];
        const EngineNode &b = nodes[test.args[1]];
        if (a.op != ENGINE_OP_COLUMN || b.op != ENGINE_OP_COLUMN || a.type == ENGINE_NUMERIC)
            continue;
        const bool a_is_left = left_columns[a.args[0]];
        const OrderCondition order{op.program.columns[(a_is_left ? a : b).args[0]],
                                   op.program.columns[(a_is_left ? b : a).args[0]], satisfies(test.op, -1) == a_is_left,
                                   !satisfies(test.op, 0) && !is_string(a.type)};
        if (a_is_left != left_columns[b.args[0]] && !context.may_be_undecided(order.left) &&
            !context.may_be_undecided(order.right))
            return order;
    }
    return std::nullopt;
}

BlockingKeys keys_for(const JoinTask &task, const Comparison &comparison) {
    const EngineJoin &join = task.op().join;
    BlockingKeys keys{min<uint32_t>(join.nkeys, BlockingKeys::kMost)};
    std::copy_n(join.left_keys, keys.count, keys.left);
    std::copy_n(join.right_keys, keys.count, keys.right);
    double fanout = join.nkeys > 0 ? join.fuzzy.fanout : task.right.whole().end;
    for (const EqualColumns &block : comparison.blocks) {
        if (keys.count == BlockingKeys::kMost)
            break;
        keys.left[keys.count] = task.op().program.columns[block.left];
        keys.right[keys.count++] = task.op().program.columns[block.right];
        fanout *= block.share;
    }
    keys.fanout = static_cast<uint32_t>(fanout);
    return keys;
}

std::optional<SecondField> second_field_of(const JoinTask &task, const Comparison &comparison) {
    const EngineField *columns = task.op().program.columns;
    if (const std::optional<NearColumns> &second = comparison.second)
        return SecondField{columns[second->left], columns[second->right], second->limit};
    return std::nullopt;
}

// Whether some row has each length, less that of its base if there is one.  An undecided string counts as too long.
class LengthsSeen {
  public:
    static constexpr int kTooLong = ENGINE_MAX_CHARS + 1;
    static constexpr int kNull = -kTooLong;

    static LengthsSeen in(Stream &stream, uint32_t rows, const FieldView &text, const FieldView &base, bool has_base,
                          bool utf8) {
        const Flags flags = filled(stream, 2 * kTooLong + 1, 0);
        uint8_t *seen = flags.data() + kTooLong;
        for_each_index(stream, rows, 32, [=] GPUEXT_SHARED(uint32_t row) {
            const Value value = text.load(row);
            const Value other = has_base ? base.load(row) : Value::of_text(nullptr, 0);
            if (!other.present())
                return;
            const int length = value.present()   ? length_of(text, value, utf8) - length_of(base, other, utf8)
                               : value.is_null() ? kNull
                                                 : kTooLong;
            raise_flag(seen + length);
        });
        LengthsSeen lengths;
        stream.to_host(lengths.seen_, flags.data(), flags.bytes());
        return lengths;
    }

    GPUEXT_SHARED bool has(int length) const { return seen_[kTooLong + length]; }

    // From "from" towards 0, the first that is there.
    int outermost(int from) const {
        while (from != 0 && !has(from))
            from += from < 0 ? 1 : -1;
        return from;
    }

  private:
    uint8_t seen_[2 * kTooLong + 1] = {};
};

Buffer<int16_t> tabulate_limits(Stream &stream, const LimitsView &limits, const LengthsSeen &left, int rows,
                                int stride) {
    return tabulate_in_slices<
        int16_t>(stream, size_t{1} * rows * stride, limits.weight(), [=] GPUEXT_SHARED(uint32_t cell) {
        const int length = static_cast<int>(cell) / stride;
        return static_cast<int16_t>(left.has(length) ? limits.limit({length, static_cast<int>(cell) % stride}) : -1);
    });
}

struct NeedRules {
    int widest;
    int longest_right;
    bool by_row;
    bool by_length;
    bool has_nulls;
};

Buffer<Need> tabulate_needs(Stream &stream, uint32_t count, const LimitsView &limits, const ProbeView &view,
                            const NeedRules &rules, const double *thresholds, const uint8_t *flagged) {
    const size_t weight = thresholds || rules.by_row ? limits.weight() : limits.weight() / 32;
    return tabulate_in_slices<Need>(stream, count, weight, [=] GPUEXT_SHARED(uint32_t row) -> Need {
        const Value text = view.text.load(row);
        if ((flagged && flagged[row]) || text.is_undecided())
            return {-1, false, true};
        if (view.blocks.has_null(row) || (text.present() && view.order.load(row).is_null()))
            return {-1, false, false};

        LimitsView::Pair pair{text.present() ? length_of(view.text, text, view.utf8) : LimitsView::kNull,
                              LimitsView::kNull, row};
        if (thresholds)
            pair.threshold = thresholds[row];
        const bool nulls = rules.has_nulls && limits.may_need(pair, 0);
        pair.right_length = LimitsView::kAnyLength;
        if (!text.present())
            return {-1, false, nulls || limits.may_need(pair, 0)};

        int limit = rules.by_row || pair.threshold < kEndless ? -1 : rules.widest;
        if (limit < rules.widest && !rules.by_length)
            limit = limits.limit(pair);
        for (pair.right_length = 0; rules.by_length && limit < rules.widest && pair.right_length <= rules.longest_right;
             ++pair.right_length)
            limit = limits.limit(pair, limit);
        return {static_cast<int16_t>(min(limit, rules.widest)), nulls, false};
    });
}

void flag_state(Stream &stream, const FieldView &field, uint32_t state, const Flags &flags) {
    uint8_t *flag = flags.data();
    for_each_index(stream, flags.size(), 4,
                   [=] GPUEXT_SHARED(uint32_t row) { flag[row] |= field.load(row).state == state; });
}

} // namespace

Flags find_state(Context &context, const Rows &rows, const std::vector<EngineField> &columns, EngineState state) {
    Flags flags = filled(context.stream, rows.count, 0);
    for (const EngineField column : columns)
        flag_state(context.stream, context.measured_view(rows, column), state, flags);
    return flags;
}

Numbers labels_with_state(const JoinTask &task, const std::vector<EngineField> &columns, EngineState state) {
    Stream &stream = task.context.stream;
    const Rows all = task.right.rows_of(task.right.whole());
    return gather(stream, all.slots[Rows::kRight], select(stream, find_state(task.context, all, columns, state), 1));
}

Searcher::Searcher(const JoinTask &task, const Comparison &comparison)
    : task_(task), stream_(task.context.stream),
      limits_(task.context, task.index, comparison), subject_{task,
                                                              comparison.distance(),
                                                              task.op().program.columns[comparison.left],
                                                              task.op().program.columns[comparison.right],
                                                              find_order(task.context, task.index),
                                                              keys_for(task, comparison),
                                                              comparison.least_prefix,
                                                              second_field_of(task, comparison)},
      index_(index_method(comparison.measure).make(subject_)) {
    relate_lengths();
    const LimitsView view = limits_.on_host();
    const bool may_need_nulls = view.may_need({LimitsView::kAnyLength, LimitsView::kNull}, 0) ||
                                view.may_need({LimitsView::kNull, LimitsView::kNull}, 0);
    if (may_need_nulls && task.context.may_be_null(subject_.right_text))
        null_labels_ = labels_with_state(task, {subject_.right_text}, ENGINE_NULL);
    index_->prepare(find_limits());
}

void Searcher::relate_lengths() {
    const Context &context = task_.context;
    const EngineProgram &program = task_.op().program;
    const ColumnSet left_columns = left_columns_of(context.plan, task_.index);
    std::optional<Rows> right;
    for (const uint16_t column : limits_.other_measured_columns()) {
        const bool is_left = left_columns[column];
        const Rows &rows = is_left ? task_.left
                           : right ? *right
                                   : right.emplace(task_.right.rows_of(task_.right.whole()));
        const LengthsSeen seen = LengthsSeen::in(
            stream_, rows.count, context.measured_view(rows, program.columns[column]),
            context.measured_view(rows, is_left ? subject_.left_text : subject_.right_text), true, program.utf8);
        limits_.relate_length(column, {seen.outermost(-ENGINE_MAX_CHARS), seen.outermost(LengthsSeen::kTooLong),
                                       seen.has(LengthsSeen::kNull)});
    }
}

LimitTable Searcher::find_limits() {
    const LengthsSeen lengths =
        LengthsSeen::in(stream_, task_.left.count, task_.context.measured_view(task_.left, left_text()), {}, false,
                        task_.op().program.utf8);
    const int longest_left = lengths.outermost(ENGINE_MAX_CHARS);
    table_ = tabulate_limits(stream_, limits_.on_device(stream_), lengths, longest_left + 1, index_->longest() + 1);

    std::vector<int16_t> limits(table_.size());
    stream_.to_host(limits.data(), table_.data(), table_.bytes());
    widest_ = *std::max_element(limits.begin(), limits.end());
    return {table_.data(), std::move(limits), widest_, longest_left, orders_pairs()};
}

Buffer<Need> Searcher::needs(const Rows &probes, const double *thresholds, const uint8_t *flagged) {
    limits_.look_at(task_.context, probes);
    const NeedRules rules{widest_, index_->longest(), limits_.depends_on_left_row(), limits_.depends_on_right_length(),
                          null_labels_.size() > 0};
    return tabulate_needs(stream_, probes.count, limits_.on_device(stream_), {subject_, probes}, rules, thresholds,
                          flagged);
}

} // namespace GPUEXT_DEVICE
