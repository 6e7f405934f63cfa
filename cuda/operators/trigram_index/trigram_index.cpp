// The index for pg_trgm's scores: the right rows' signatures, and if it pays, lists of their prefixes.
#include "operators/trigram_index/pairs.hpp"

namespace GPUEXT_DEVICE {
namespace {

// Listing a row's prefix takes as long as so many probes take to pass over the row.
constexpr double kListingProbes = 256;

// An index that is kept is expected to serve so many joins.
constexpr double kExpectedReuse = 4;

// Depths are rounded up to this, so that joins with like thresholds share their lists.
constexpr int kDepthStep = kTrigramSteps / 10;

// Deeper lists have the common words, so scanning all rows is quicker.
constexpr int kDeepest = 7 * kDepthStep;

// The nearest pairs are looked for within each of these in turn, and then among all rows.
constexpr int kLevels[] = {2 * kDepthStep, 4 * kDepthStep, 6 * kDepthStep, kDeepest};

// The share of unrelated pairs within a distance is about this power of it.
constexpr double kShareExponent = 12;

// Each end is that of a probe's scans, counted by themselves.
Buffer<TrigramProbe> describe_probes(Stream &stream, const IndexSubject &subject, const IndexQuery &query,
                                     Words &scan_ends) {
    const ProbeView view(subject, query.probes);
    const int *cuts = query.cuts;
    uint64_t *scans = scan_ends.data();
    return tabulate<TrigramProbe>(stream, query.probes.count, 256, [=] GPUEXT_SHARED(uint32_t row) {
        TrigramProbe probe{Value::null(), {}, {}, {}, 0};
        if (cuts[row] >= 0) {
            const Value value = view.text.load(row);
            probe = {value, Trigrams(value).signature(), ListEntry::of(Trigrams(value)), view.orders_of(row),
                     view.blocks.hash(row)};
        }
        scans[row] = Trigrams(probe.trigrams).size() + 1;
        return probe;
    });
}

class TrigramIndex final : public MeasureIndex {
  public:
    explicit TrigramIndex(const IndexSubject &subject)
        : subject_(subject), context_(subject.task.context), stream_(context_.stream), op_(subject.task.op()),
          right_(subject.task.right) {}

    int longest() const override { return 0; }
    void prepare(const LimitTable &table) override;
    double search(const IndexQuery &query, PairSpace &space) override;

  private:
    struct Part {
        Rows rows;
        TrigramPart view;
    };

    EngineRecipe recipe_for(EngineIndexKind kind, int depth) const;
    bool pays_for_prefixes(const JoinSide::Part &part) const;
    void add_part(const JoinSide::Part &part);
    double search_probes(const TrigramSearch &search, const std::vector<uint64_t> &scan_ends) const;

    const IndexSubject subject_;
    Context &context_;
    Stream &stream_;
    const EngineOperator &op_;
    JoinSide &right_;

    std::vector<Part> parts_;
    int widest_ = -1;
    bool has_prefixes_ = false;
};

EngineRecipe TrigramIndex::recipe_for(EngineIndexKind kind, int depth) const {
    EngineRecipe recipe{kind, static_cast<uint32_t>(depth), 1, {subject_.right_text.column}};
    for (uint32_t i = 0; i < subject_.keys.count; ++i)
        recipe.columns[recipe.ncolumns++] = subject_.keys.right[i].column;
    return recipe;
}

bool TrigramIndex::pays_for_prefixes(const JoinSide::Part &part) const {
    if (op_.join.method == ENGINE_METHOD_PREFIXES || op_.join.method == ENGINE_METHOD_SWEEP)
        return op_.join.method == ENGINE_METHOD_PREFIXES;
    const double share = min(1.0 * subject_.keys.fanout / max(right_.whole().end, 1U), 1.0);
    return subject_.task.left.count * share * (part.is_cached ? kExpectedReuse : 1) >= kListingProbes;
}

void TrigramIndex::add_part(const JoinSide::Part &part) {
    Part &added = parts_.emplace_back(Part{right_.rows_of(part), {}});
    const ListedRows listed{added.rows.count,
                            context_.view(added.rows, subject_.right_text),
                            {context_, added.rows, subject_.keys.right, subject_.keys.count},
                            context_.facts(subject_.right_text).text_size /
                                max(context_.inputs[subject_.right_text.input].rows, 1U) * added.rows.count};
    const DeviceIndex &rows =
        *right_.derive(part, recipe_for(ENGINE_TRIGRAM_ROWS, 0), [&] { return build_row_lists(stream_, listed); });
    TrigramPart &view = added.view;
    view.rows = lists_of(rows);
    view.depth = -1;
    view.signatures = reinterpret_cast<const TrigramSignature *>(rows.signatures.data());
    view.trigrams = listed.trigrams;
    view.order = subject_.order ? context_.view(added.rows, subject_.order->right) : FieldView{};
    view.labels = added.rows.slots[Rows::kRight].data();
    subject_.task.note(ENGINE_METHOD_SWEEP);
    if (!pays_for_prefixes(part))
        return;

    // Any of a right row's trigrams may be among those of a probe that it has to contain.
    const int served = min(divide_up(widest_, kDepthStep) * kDepthStep, kDeepest);
    const int depth = subject_.distance == DistanceKind::OfFirstTrigrams ? kTrigramSteps : served;
    if (!has_room_for_prefixes(listed, depth))
        return;
    const DeviceIndex &prefixes = *right_.derive(part, recipe_for(ENGINE_TRIGRAM_PREFIXES, depth),
                                                 [&] { return build_prefix_lists(stream_, listed, depth); });
    view.prefixes = lists_of(prefixes);
    view.depth = served;
    view.rarities = {prefixes.rarities.data()};
    subject_.task.note(ENGINE_METHOD_PREFIXES);
    has_prefixes_ = true;
}

void TrigramIndex::prepare(const LimitTable &table) {
    widest_ = table.widest;
    for (const JoinSide::Part &part : right_.row_parts())
        if (widest_ >= 0 && part.end > part.first)
            add_part(part);
}

// Takes as many probes at a time as there is room for the scans of.
double TrigramIndex::search_probes(const TrigramSearch &search, const std::vector<uint64_t> &scan_ends) const {
    const auto probes = static_cast<uint32_t>(scan_ends.size());
    for (uint32_t first = 0, end = 0; first < probes; first = end) {
        const uint64_t first_scan = first > 0 ? scan_ends[first - 1] : 0;
        end = std::upper_bound(scan_ends.begin() + first + 1, scan_ends.end(),
                               first_scan + Scratch::rows_that_fit(2 * kScanBytes)) -
              scan_ends.begin();
        for (const Part &part : parts_)
            if (const double done = search_part(stream_, search, part.view, first, end, first_scan, scan_ends[end - 1]);
                done < 1)
                return (first + done * (end - first)) / probes;
    }
    return 1;
}

double TrigramIndex::search(const IndexQuery &query, PairSpace &space) {
    const uint32_t count = query.probes.count;
    Words scan_ends(stream_, count);
    const Buffer<TrigramProbe> probes = describe_probes(stream_, subject_, query, scan_ends);
    running_sum(stream_, scan_ends);
    std::vector<uint64_t> ends(count);
    stream_.to_host(ends.data(), scan_ends.data(), scan_ends.bytes());

    const Buffer<CutCounts> counts(stream_, query.want > 0 ? count : 0);
    if (query.want > 0)
        stream_.fill(counts.data(), 0, counts.bytes());
    const Words used(stream_, &space.used, 1);
    TrigramSearch search{};
    search.distance = subject_.distance;
    search.probes = probes.data();
    search.scan_ends = scan_ends.data();
    search.cuts = query.cuts;
    search.has_order = subject_.order.has_value();
    search.insists = op_.join.method == ENGINE_METHOD_PREFIXES;
    search.want = query.want;
    search.wants_any = !engine_join_gives_pairs(op_.join.kind);
    search.counts = counts.data();
    search.pairs = space.pairs.data();
    search.capacity = space.pairs.size();
    search.used = used.data();
    search.label_bits = right_.label_bits();

    double done = 1;
    search.within = -1;
    for (size_t level = 0; done >= 1 && search.within < widest_; ++level) {
        search.beyond = search.within;
        search.within = query.want > 0 && has_prefixes_ && level < std::size(kLevels) ? kLevels[level] : widest_;
        done = search_probes(search, ends);
    }
    space.used = read_back(stream_, used.data());
    if (query.want > 0)
        store_cuts(stream_, search, count, query.cuts);
    return done;
}

std::unique_ptr<MeasureIndex> make_index(const IndexSubject &subject) {
    return std::make_unique<TrigramIndex>(subject);
}

double share_within(int /* length */, int limit) {
    return std::pow(static_cast<double>(limit + 1) / (kTrigramSteps + 1), kShareExponent);
}

} // namespace

IndexMethod index_method_of(Similarity /* measure */) { return {make_index, share_within}; }
IndexMethod index_method_of(WordSimilarity<false> /* measure */) { return index_method_of(Similarity()); }
IndexMethod index_method_of(WordSimilarity<true> /* measure */) { return index_method_of(Similarity()); }

} // namespace GPUEXT_DEVICE
