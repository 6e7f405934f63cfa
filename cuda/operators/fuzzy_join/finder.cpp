// Prepares a comparison's limits, lexicons and indexes, and runs search_pairs() over them.
#include "operators/fuzzy_join/finder.hpp"

namespace GPUEXT_DEVICE {
namespace {

// An index that is kept is expected to serve so many joins.
constexpr double kExpectedReuse = 4;

// An item takes some milliseconds at most, and there are enough to keep the device busy.  Work is in words of strings.
constexpr size_t kMostItemWork = kSharesHostMemory ? 1U << 19 : 1U << 17;
constexpr size_t kLeastItemWork = 1U << 12;
constexpr uint32_t kEnoughItems = kSharesHostMemory ? 64 : 1U << 15;

// Further keys are only compared afterwards.
uint32_t block_keys_of(const EngineOperator &op) { return min<uint32_t>(op.join.nkeys, 4); }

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
            const int length = value.present() ? static_cast<int>(value.text(utf8).length() - other.text(utf8).length())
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

Buffer<int16_t> tabulate_limits(Stream &stream, const BoundView &bounder, const LengthsSeen &left, int rows,
                                int stride) {
    return tabulate<int16_t>(stream, size_t{1} * rows * stride, 1024, [=] GPUEXT_SHARED(uint32_t cell) {
        const int length = static_cast<int>(cell) / stride;
        return static_cast<int16_t>(left.has(length) ? bounder.limit({length, static_cast<int>(cell) % stride}) : -1);
    });
}

// What is read of a probe.
struct ProbeView {
    FieldView text;
    FieldView order; // the text again if there is none
    KeysView blocks;
    bool utf8;
};

ProbeView view_of_probes(const Context &context, const Rows &probes, const EngineOperator &op, EngineField text,
                         const std::optional<OrderCondition> &order) {
    return {context.view(probes, text),
            context.view(probes, order ? order->left : text),
            {context, probes, op.join.left_keys, block_keys_of(op)},
            op.program.utf8 != 0};
}

struct NeedRules {
    int widest;
    int longest_right;
    bool by_row;
    bool by_length;
    bool has_nulls;
};

Buffer<Need> tabulate_needs(Stream &stream, uint32_t count, const BoundView &bounder, const ProbeView &view,
                            const NeedRules &rules, const double *thresholds, const uint8_t *flagged) {
    const size_t weight = thresholds || rules.by_row ? 1024 : 32;
    return tabulate<Need>(stream, count, weight, [=] GPUEXT_SHARED(uint32_t row) -> Need {
        const Value text = view.text.load(row);
        if ((flagged && flagged[row]) || text.is_undecided())
            return {-1, false, true};
        if (view.blocks.has_null(row) || (text.present() && view.order.load(row).is_null()))
            return {-1, false, false};

        BoundView::Pair pair{text.present() ? static_cast<int>(text.text(view.utf8).length()) : BoundView::kNull,
                             BoundView::kNull, row};
        if (thresholds)
            pair.threshold = thresholds[row];
        const bool nulls = rules.has_nulls && bounder.may_need(pair, 0);
        pair.right_length = BoundView::kAnyLength;
        if (!text.present())
            return {-1, false, nulls || bounder.may_need(pair, 0)};

        int limit = rules.by_row || pair.threshold < kEndless ? -1 : rules.widest;
        if (limit < rules.widest && !rules.by_length)
            limit = bounder.limit(pair);
        for (pair.right_length = 0; rules.by_length && limit < rules.widest && pair.right_length <= rules.longest_right;
             ++pair.right_length)
            limit = bounder.limit(pair, limit);
        return {static_cast<int16_t>(min(limit, rules.widest)), nulls, false};
    });
}

Buffer<SearchProbe> spell_probes(Stream &stream, uint32_t count, const ProbeView &view,
                                 const std::optional<OrderCondition> &condition, const int *cuts, uint64_t *symbols,
                                 uint32_t words) {
    const bool has_order = condition.has_value();
    const OrderCondition order = condition.value_or(OrderCondition{});
    return tabulate<SearchProbe>(stream, count, 64, [=] GPUEXT_SHARED(uint32_t row) {
        SearchProbe probe{0, 0, UINT64_MAX, 0, 0};
        if (cuts[row] < 0)
            return probe;
        const Text text = view.text.load(row).text(view.utf8);
        probe.signature = spell(text, symbols + size_t{row} * words);
        probe.length = static_cast<int>(text.length());
        probe.block = view.blocks.hash(row);
        const uint64_t key = has_order ? sortable(view.order.load(row), view.order.type) : 0;
        if (has_order && order.right_is_greater)
            probe.lowest_order = key + (order.is_strict && key < UINT64_MAX);
        else if (has_order)
            probe.highest_order = key - (order.is_strict && key > 0);
        return probe;
    });
}

// A row with a null key gets a hash all the same.  If that finds it, the keys are compared.
Numbers hash_blocks(Stream &stream, const KeysView &keys, uint32_t rows) {
    return tabulate<uint32_t>(stream, rows, size_t{16} * keys.count, [=] GPUEXT_SHARED(uint32_t row) {
        return keys.has_null(row) ? UINT32_MAX : keys.hash(row);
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
        flag_state(context.stream, context.view(rows, column), state, flags);
    return flags;
}

Finder::Finder(Context &context, int index, JoinSide &right, const Rows &left, const Comparison &comparison)
    : context_(context), stream_(context.stream), index_(index), op_(context.op(index)), right_(right),
      bounder_(context, index, comparison), left_text_(op_.program.columns[comparison.left]),
      right_text_(op_.program.columns[comparison.right]), order_(find_order(context, index)),
      block_keys_(block_keys_of(op_)) {
    for (const JoinSide::Part &rows : right.row_parts())
        add_part(rows);
    relate_lengths(left);

    const bool may_need_nulls = bounder_.on_host().may_need({BoundView::kAnyLength, BoundView::kNull}, 0) ||
                                bounder_.on_host().may_need({BoundView::kNull, BoundView::kNull}, 0);
    if (may_need_nulls && context.may_be_null(right_text_)) {
        const Rows all = right.rows_of(right.whole());
        null_labels_ = gather(stream_, all.slots[Rows::kRight],
                              select(stream_, find_state(context, all, {right_text_}, ENGINE_NULL), 1));
    }

    IndexDemand demand{find_limits(left), 0, 1, block_keys_ > 0, op_.join.method};
    is_capped_ = block_keys_ == 0 && widest_ > 2 * kFirstCap && bounder_.orders_pairs();
    for (int &edits : demand.edits)
        edits = edits < 0 ? edits : edits_within(comparison.distance_kind, is_capped_ ? min(edits, kFirstCap) : edits);
    if (comparison.distance_kind == DistanceKind::Letters)
        demand.method = ENGINE_METHOD_SWEEP;

    // Joins of like sizes then ask the cache for the same index.
    demand.probes = std::exp2(bit_width(left.count) / 3 * 3);
    if (demand.has_blocks)
        demand.block_share = min(std::exp2(bit_width(op_.join.fuzzy.fanout)) / max(right.whole().end, 1U), 1.0);
    for (Part &part : parts_)
        index_part(part, demand);
}

EngineRecipe Finder::recipe_for(EngineDerivedKind kind) const {
    EngineRecipe recipe{kind, order_.has_value(), 1, {right_text_.column}};
    if (order_)
        recipe.columns[recipe.ncolumns++] = order_->right.column;
    for (uint32_t i = 0; kind == ENGINE_SEGMENT_INDEX && i < block_keys_; ++i)
        recipe.columns[recipe.ncolumns++] = op_.join.right_keys[i].column;
    return recipe;
}

void Finder::add_part(const JoinSide::Part &part) {
    const Derived *lexicon = right_.derive(part, recipe_for(ENGINE_LEXICON), [&] {
        const Rows rows = right_.rows_of(part);
        const FieldView order = context_.view(rows, order_ ? order_->right : right_text_);
        return build_lexicon(stream_, rows, context_.view(rows, right_text_), order_ ? &order : nullptr,
                             op_.program.utf8);
    });
    if (lexicon->numbers.size() == 0)
        return;
    parts_.push_back({part, lexicon, classes_of(*lexicon)});
    longest_right_ = max(longest_right_, static_cast<int>(parts_.back().classes.size()) - 1);
}

void Finder::relate_lengths(const Rows &left) {
    const ColumnSet left_columns = left_columns_of(context_.plan, index_);
    std::optional<Rows> right;
    for (const uint16_t column : bounder_.other_measured_columns()) {
        const bool is_left = left_columns[column];
        const Rows &rows = is_left ? left : right ? *right : right.emplace(right_.rows_of(right_.whole()));
        const LengthsSeen seen =
            LengthsSeen::in(stream_, rows.count, context_.view(rows, op_.program.columns[column]),
                            context_.view(rows, is_left ? left_text_ : right_text_), true, op_.program.utf8);
        bounder_.relate_length(column, {seen.outermost(-ENGINE_MAX_CHARS), seen.outermost(LengthsSeen::kTooLong),
                                        seen.has(LengthsSeen::kNull)});
    }
}

// Returns the widest for each right length.
std::vector<int> Finder::find_limits(const Rows &left) {
    const LengthsSeen lengths =
        LengthsSeen::in(stream_, left.count, context_.view(left, left_text_), {}, false, op_.program.utf8);
    longest_left_ = lengths.outermost(ENGINE_MAX_CHARS);
    limits_ = tabulate_limits(stream_, bounder_.on_device(stream_), lengths, longest_left_ + 1, longest_right_ + 1);

    std::vector<int16_t> limits(limits_.size());
    stream_.to_host(limits.data(), limits_.data(), limits_.bytes());
    std::vector<int> widest(longest_right_ + 1, -1);
    for (size_t cell = 0; cell < limits.size(); ++cell)
        widest[cell % widest.size()] = max<int>(widest[cell % widest.size()], limits[cell]);
    widest_ = *std::max_element(widest.begin(), widest.end());
    return widest;
}

void Finder::index_part(Part &part, IndexDemand demand) {
    demand.probes *= part.rows.is_cached ? kExpectedReuse : 1;
    SegmentPlan &segments = part.segments.emplace(part.classes, demand);
    const Derived &lexicon = *part.lexicon;
    LexiconView &view = part.view;
    part.stored_classes = {stream_, part.classes.data(), part.classes.size()};
    view.classes = part.stored_classes.data();
    view.longest = static_cast<int>(part.classes.size()) - 1;
    view.symbols = lexicon.symbols.data();
    view.signatures = lexicon.signatures.data();
    view.orders = lexicon.entries.data();
    view.labels = lexicon.numbers.data();
    has_segments_ |= segments.has_segments();
    context_.counters[index_].methods |= 1U << (segments.has_segments() ? ENGINE_METHOD_SEGMENTS : ENGINE_METHOD_SWEEP);
    if (!segments.has_index())
        return;

    segments.store(stream_, view);
    EngineRecipe recipe = recipe_for(ENGINE_SEGMENT_INDEX);
    uint32_t hash = 0;
    for (const uint32_t number : segments.outline())
        hash = scramble(hash + number) + 1;
    recipe.variant |= hash << 1;
    const auto build = [&] {
        if (block_keys_ == 0)
            return segments.build(stream_, view, nullptr);
        const Rows rows = right_.rows_of(copy_of(stream_, view.labels, lexicon.numbers.size(), Lifetime::Scratch));
        return segments.build(
            stream_, view, hash_blocks(stream_, {context_, rows, op_.join.right_keys, block_keys_}, rows.count).data());
    };
    const Derived &index = *right_.derive(part.rows, recipe, build, &segments.outline());
    view.index = view_of(index);
    view.index_signatures = index.signatures.data();
}

Buffer<Need> Finder::needs(const Rows &probes, const double *thresholds, const uint8_t *flagged) {
    bounder_.look_at(context_, probes);
    return tabulate_needs(stream_, probes.count, bounder_.on_device(stream_),
                          view_of_probes(context_, probes, op_, left_text_, order_),
                          {widest_, longest_right_, bounder_.depends_on_left_row(), bounder_.depends_on_right_length(),
                           null_labels_.size() > 0},
                          thresholds, flagged);
}

// Also gives the work of one probe.
uint32_t Finder::shares_for(const Part &part, uint32_t probes, bool is_capped, size_t &work) const {
    work = 1;
    for (size_t length = 0; length < part.classes.size(); ++length) {
        const LengthClass &strings = part.classes[length];
        const double share = part.segments && is_capped == is_capped_ ? part.segments->share_read_of(length) : 1;
        work += static_cast<size_t>(share * (strings.end - strings.first) * words_for(length + 1));
    }
    work *= divide_up(longest_left_ + 1, 64);
    return max(divide_up(work, kMostItemWork),
               min<size_t>(divide_up(kEnoughItems, probes), divide_up(work, kLeastItemWork)));
}

double Finder::search(const Rows &probes, int *cuts, uint32_t want, bool is_capped, PairSpace &space) {
    if (widest_ < 0)
        return 1;
    PairSearch search{};
    search.distance_kind = bounder_.comparison().distance_kind;
    search.nprobes = probes.count;
    search.probe_words = words_for(longest_left_);
    const Words symbols(stream_, size_t{probes.count} * search.probe_words);
    const Buffer<SearchProbe> spelled =
        spell_probes(stream_, probes.count, view_of_probes(context_, probes, op_, left_text_, order_), order_, cuts,
                     symbols.data(), search.probe_words);
    search.probes = spelled.data();
    search.probe_symbols = symbols.data();
    search.limits = limits_.data();
    search.limits_stride = longest_right_ + 1;
    search.cuts = cuts;
    search.wants_any = !engine_join_gives_pairs(op_.join.kind);
    search.bins = widest_ + 1;
    const Numbers histograms(stream_, want ? size_t{probes.count} * search.bins : 0);
    if (want)
        stream_.fill(histograms.data(), 0, histograms.bytes());
    search.histograms = histograms.data();
    search.pairs = space.pairs.data();
    search.capacity = space.pairs.size();
    search.label_bits = right_.label_bits();

    for (const Part &part : parts_) {
        const SearchStats start{space.used, 0};
        const Buffer<SearchStats> stats(stream_, &start, 1);
        size_t work = 0;
        search.stats = stats.data();
        search.lexicon = part.view;
        search.shares = shares_for(part, probes.count, is_capped, work);

        // An index may find a pair by each of its keys.
        search.want = want * (is_capped == is_capped_ && part.segments ? part.segments->most_keys() : 1);
        const SearchStats end =
            search_pairs(stream_, search, longest_left_, (work + kLeastItemWork / 16) * probes.count);
        space.used = end.pairs;
        if (end.pairs > search.capacity)
            return min(static_cast<double>(end.next_item) / static_cast<double>(search.items()), 0.9);
    }
    return 1;
}

} // namespace GPUEXT_DEVICE
