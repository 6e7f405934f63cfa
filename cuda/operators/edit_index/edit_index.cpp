// The index for edit distances and Jaro's similarity: the right strings by length, and if it pays, their segments.
#include "operators/edit_index/segments.hpp"
#include "operators/fuzzy_join/measure_index.hpp"

namespace GPUEXT_DEVICE {
namespace {

// If the nearest pairs are wanted and the limits are wider, the segments serve just the limits up to this.
constexpr int kFirstCap = 2;

// About this share of unrelated pairs is left by each further character that must agree.
constexpr double kSharePerCharacter = 0.3;

// And this share by each of the first two.
constexpr double kSharePerLeader = 0.1;

// An index that is kept is expected to serve so many joins.
constexpr double kExpectedReuse = 4;

// Strings that share a segment have much of their signatures in common.  Another field screens them better if it lets
// less than this share of a sample of pairs through.
constexpr double kSecondShare = 0.02;
constexpr uint32_t kSampledPairs = 4096;

// An item takes some milliseconds at most, and there are enough to keep the device busy.  Work is in words of strings.
constexpr size_t kMostItemWork = kSharesHostMemory ? 1U << 19 : 1U << 17;
constexpr size_t kLeastItemWork = 1U << 12;
constexpr uint32_t kEnoughItems = kSharesHostMemory ? 64 : 1U << 15;

Buffer<SearchProbe> spell_probes(Stream &stream, uint32_t count, const ProbeView &view, const int *cuts,
                                 uint64_t *symbols, uint32_t words) {
    return tabulate<SearchProbe>(stream, count, 64, [=] GPUEXT_SHARED(uint32_t row) {
        SearchProbe probe{0, 0, UINT64_MAX, 0, 0};
        if (cuts[row] < 0)
            return probe;
        const Text text = view.text.load(row).text(view.utf8);
        probe.signature = spell(text, symbols + size_t{row} * words);
        probe.length = static_cast<int>(text.length());
        probe.block = view.blocks.hash(row);
        const OrderRange orders = view.orders_of(row);
        probe.lowest_order = orders.lowest;
        probe.highest_order = orders.highest;
        return probe;
    });
}

double share_passing(Stream &stream, const uint64_t *signatures, uint32_t count, int limit) {
    const Flags passes = tabulate<uint8_t>(stream, kSampledPairs, 4, [=] GPUEXT_SHARED(uint32_t pair) {
        return count_bits(signatures[scramble(2 * pair) % count] ^ signatures[scramble(2 * pair + 1) % count]) <=
               2 * limit;
    });
    return static_cast<double>(select(stream, passes, 1).size()) / kSampledPairs;
}

// A row with a null key gets a hash all the same.  If that finds it, the keys are compared.
Numbers hash_blocks(Stream &stream, const KeysView &keys, uint32_t rows) {
    return tabulate<uint32_t>(stream, rows, size_t{16} * keys.count, [=] GPUEXT_SHARED(uint32_t row) {
        return keys.has_null(row) ? UINT32_MAX : keys.hash(row);
    });
}

class EditIndex final : public MeasureIndex {
  public:
    explicit EditIndex(const IndexSubject &subject)
        : subject_(subject), context_(subject.task.context), stream_(context_.stream), op_(subject.task.op()),
          right_(subject.task.right), block_keys_(subject.keys.count) {
        for (const JoinSide::Part &rows : right_.row_parts())
            add_part(rows);
    }

    int longest() const override { return longest_right_; }
    void prepare(const LimitTable &table) override;
    double search(const IndexQuery &query, PairSpace &space) override;
    int cap() const override { return is_capped_ && has_segments_ ? kFirstCap : kMostDistance; }
    bool counts_exactly() const override { return subject_.distance == DistanceKind::Edits; }

  private:
    struct Part {
        JoinSide::Part rows;
        const DeviceIndex *string_index;
        std::vector<LengthClass> classes;
        Buffer<LengthClass> stored_classes{};
        std::optional<SegmentPlan> segments{};
        StringIndexView view{};
    };

    EngineRecipe recipe_for(EngineIndexKind kind) const;
    void add_part(const JoinSide::Part &part);
    Rows rows_by_slot(const Part &part) const;
    const uint64_t *second_signatures(const Part &part, const SecondField &second);
    void index_part(Part &part, IndexDemand demand);
    uint32_t shares_for(const Part &part, uint32_t probes, bool is_capped, size_t &work) const;

    const IndexSubject subject_;
    Context &context_;
    Stream &stream_;
    const EngineOperator &op_;
    JoinSide &right_;
    const uint32_t block_keys_;

    std::vector<Part> parts_;
    int longest_right_ = 0;
    LimitTable table_{};
    bool is_capped_ = false;
    bool has_segments_ = false;
};

EngineRecipe EditIndex::recipe_for(EngineIndexKind kind) const {
    EngineRecipe recipe{kind, subject_.order.has_value(), 1, {subject_.right_text.column}};
    if (subject_.order)
        recipe.columns[recipe.ncolumns++] = subject_.order->right.column;
    for (uint32_t i = 0; kind == ENGINE_SEGMENT_INDEX && i < block_keys_; ++i)
        recipe.columns[recipe.ncolumns++] = subject_.keys.right[i].column;
    return recipe;
}

void EditIndex::add_part(const JoinSide::Part &part) {
    const DeviceIndex *string_index = right_.derive(part, recipe_for(ENGINE_STRING_INDEX), [&] {
        const Rows rows = right_.rows_of(part);
        const FieldView order = context_.view(rows, subject_.order ? subject_.order->right : subject_.right_text);
        return build_string_index(stream_, rows, context_.measured_view(rows, subject_.right_text),
                                  subject_.order ? &order : nullptr, op_.program.utf8);
    });
    if (string_index->numbers.size() == 0)
        return;
    parts_.push_back({part, string_index, classes_of(*string_index)});
    longest_right_ = max(longest_right_, static_cast<int>(parts_.back().classes.size()) - 1);
}

void EditIndex::prepare(const LimitTable &table) {
    table_ = table;
    IndexDemand demand{std::vector<int>(longest_right_ + 1, -1),
                       0,
                       std::pow(kSharePerLeader, subject_.prefix),
                       block_keys_ > 0 || subject_.prefix > 0,
                       op_.join.method,
                       subject_.distance == DistanceKind::Letters,
                       subject_.prefix};
    is_capped_ = block_keys_ == 0 && table.widest > 2 * kFirstCap && table.wants_nearest;
    for (size_t cell = 0; cell < table.on_host.size(); ++cell) {
        const int left = static_cast<int>(cell) / (longest_right_ + 1);
        const int right = static_cast<int>(cell) % (longest_right_ + 1);
        const int limit = is_capped_ ? min<int>(table.on_host[cell], kFirstCap) : table.on_host[cell];
        if (limit >= 0)
            demand.edits[right] =
                std::max({demand.edits[right], changes_within(subject_.distance, limit, std::abs(left - right)), 0});
    }

    // Joins of like sizes then ask the cache for the same index.
    demand.probes = std::exp2(bit_width(subject_.task.left.count) / 3 * 3);
    if (block_keys_ > 0)
        demand.block_share *= min(std::exp2(bit_width(subject_.keys.fanout)) / max(right_.whole().end, 1U), 1.0);
    for (Part &part : parts_)
        index_part(part, demand);
}

Rows EditIndex::rows_by_slot(const Part &part) const {
    const Numbers &labels = part.string_index->numbers;
    return right_.rows_of(copy_of(stream_, labels.data(), labels.size(), Lifetime::Scratch));
}

const uint64_t *EditIndex::second_signatures(const Part &part, const SecondField &second) {
    EngineRecipe recipe = recipe_for(ENGINE_SECOND_FIELD);
    recipe.columns[recipe.ncolumns++] = second.right.column;
    const auto build = [&] {
        const Rows rows = rows_by_slot(part);
        DeviceIndex index;
        index.signatures =
            sign_strings(stream_, context_.measured_view(rows, second.right), rows.count, op_.program.utf8);
        return index;
    };
    return right_.derive(part.rows, recipe, build)->signatures.data();
}

void EditIndex::index_part(Part &part, IndexDemand demand) {
    demand.probes *= part.rows.is_cached ? kExpectedReuse : 1;
    SegmentPlan &segments = part.segments.emplace(part.classes, demand);
    const DeviceIndex &string_index = *part.string_index;
    StringIndexView &view = part.view;
    part.stored_classes = {stream_, part.classes.data(), part.classes.size()};
    view.classes = part.stored_classes.data();
    view.longest = static_cast<int>(part.classes.size()) - 1;
    view.symbols = string_index.symbols.data();
    view.signatures = string_index.signatures.data();
    view.second_signatures = subject_.second ? second_signatures(part, *subject_.second) : nullptr;
    view.orders = string_index.entries.data();
    view.labels = string_index.numbers.data();
    view.prefix_mask = (uint64_t{1} << 8 * subject_.prefix) - 1;
    has_segments_ |= segments.has_segments();
    subject_.task.note(segments.has_segments() ? ENGINE_METHOD_SEGMENTS : ENGINE_METHOD_SWEEP);
    if (!segments.has_index())
        return;

    segments.store(stream_, view);
    view.screens_second =
        subject_.second && !demand.has_blocks &&
        share_passing(stream_, view.second_signatures, part.classes.back().end, subject_.second->limit) < kSecondShare;
    EngineRecipe recipe = recipe_for(ENGINE_SEGMENT_INDEX);
    recipe.variant |= view.screens_second << 1;
    if (view.screens_second)
        recipe.columns[recipe.ncolumns++] = subject_.second->right.column;
    uint32_t hash = 0;
    for (const uint32_t number : segments.outline())
        hash = scramble(hash + number) + 1;
    recipe.variant |= hash << 2;
    const auto build = [&] {
        if (block_keys_ == 0)
            return segments.build(stream_, view, nullptr);
        const Rows rows = rows_by_slot(part);
        return segments.build(
            stream_, view, hash_blocks(stream_, {context_, rows, subject_.keys.right, block_keys_}, rows.count).data());
    };
    const DeviceIndex &index = *right_.derive(part.rows, recipe, build, &segments.outline());
    view.segments = view_of(index);
    view.segment_signatures = index.signatures.data();
    view.cuts = index.cuts.data();
}

// Also gives the work of one probe.
uint32_t EditIndex::shares_for(const Part &part, uint32_t probes, bool is_capped, size_t &work) const {
    work = 1;
    for (size_t length = 0; length < part.classes.size(); ++length) {
        const LengthClass &strings = part.classes[length];
        const double share = part.segments && is_capped == is_capped_ ? part.segments->share_read_of(length) : 1;
        work += static_cast<size_t>(share * (strings.end - strings.first) * words_for(length + 1));
    }
    work *= divide_up(table_.longest_left + 1, 64);
    return max(divide_up(work, kMostItemWork),
               min<size_t>(divide_up(kEnoughItems, probes), divide_up(work, kLeastItemWork)));
}

double EditIndex::search(const IndexQuery &query, PairSpace &space) {
    const auto &[probes, cuts, want, is_capped] = query;
    if (table_.widest < 0)
        return 1;
    PairSearch search{};
    search.distance = subject_.distance;
    search.nprobes = probes.count;
    search.probe_words = words_for(table_.longest_left);
    const Words symbols(stream_, size_t{probes.count} * search.probe_words);
    const Buffer<SearchProbe> spelled =
        spell_probes(stream_, probes.count, {subject_, probes}, cuts, symbols.data(), search.probe_words);
    search.probes = spelled.data();
    search.probe_symbols = symbols.data();
    Words seconds;
    if (subject_.second) {
        seconds = sign_strings(stream_, context_.measured_view(probes, subject_.second->left), probes.count,
                               op_.program.utf8);
        search.second_signatures = seconds.data();
        search.second_limit = subject_.second->limit;
    }
    search.limits = table_.limits;
    search.limits_stride = longest_right_ + 1;
    search.cuts = cuts;
    search.wants_any = !engine_join_gives_pairs(op_.join.kind);
    search.bins = table_.widest + 1;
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
        search.string_index = part.view;
        search.shares = shares_for(part, probes.count, is_capped, work);

        // An index may find a pair by each of its keys.
        search.want = want * (is_capped == is_capped_ && part.segments ? part.segments->most_keys() : 1);
        const SearchStats end =
            search_pairs(stream_, search, table_.longest_left, (work + kLeastItemWork / 16) * probes.count);
        space.used = end.pairs;
        if (end.pairs > search.capacity)
            return min(static_cast<double>(end.next_item) / static_cast<double>(search.items()), 0.9);
    }
    return 1;
}

std::unique_ptr<MeasureIndex> make_index(const IndexSubject &subject) { return std::make_unique<EditIndex>(subject); }

double share_within_edits(int length, int limit) { return std::pow(kSharePerCharacter, max(length - limit, 0)); }

// A limit of swaps or letters lets about as many strings through as one of twice as many edits.
double share_within_loosely(int length, int limit) { return share_within_edits(length, 2 * limit); }

} // namespace

IndexMethod index_method_of(Levenshtein /* measure */) { return {make_index, share_within_edits}; }
IndexMethod index_method_of(LongLevenshtein /* measure */) { return index_method_of(Levenshtein()); }
IndexMethod index_method_of(Damerau /* measure */) { return {make_index, share_within_loosely}; }
IndexMethod index_method_of(JaroWinkler /* measure */) { return {make_index, share_within_loosely}; }
IndexMethod index_method_of(Jaro /* measure */) { return index_method_of(JaroWinkler()); }
IndexMethod index_method_of(Jaccard /* measure */) { return index_method_of(JaroWinkler()); }

} // namespace GPUEXT_DEVICE
