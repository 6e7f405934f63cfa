// Decides which kernels a run needs, and in what order.
#include "operators/search/scan.hpp"

namespace GPUEXT_DEVICE {
namespace {

// Slices start small, so that a LIMIT stops early and a threshold is soon known.
constexpr uint32_t kFirstSlice = kSliceRows / 64;

// Measuring a whole column beats evaluating more than this share of it row by row.
constexpr uint32_t kDenseShare = 16;

// How much further to look when too few of the nearest rows passed the filters.
constexpr uint64_t kWidening = 32;

// A scan has its best keys, and a run has a trial copy of twice the size while it merges more into that.
constexpr size_t kBestCopies = 5;

// The most working memory that evaluating a row of a slice takes, beside two copies of its result.
constexpr uint64_t kSliceRowBytes = 4 * sizeof(SortKey);

} // namespace

Scan::Scan(Stream &stream, const EngineScanPlan &given, const EngineBindings &values)
    : stream(stream), nodes(given.program.nodes, given.program.nodes + given.program.nnodes),
      scalars(values.scalars, values.scalars + values.nscalars), text(values.text, values.text + values.text_size),
      device_nodes(stream, nodes.data(), nodes.size()), device_scalars(stream, scalars.data(), scalars.size()),
      device_text(stream, text.data(), text.size()),
      plan(given), bindings{scalars.data(), text.data(), values.nscalars, values.text_size},
      best(plan.nkeys > 0 ? plan.top : 0), best_copies(kBestCopies * best.capacity() * sizeof(SortKey)) {
    plan.program.nodes = nodes.data();
    terms = Term::find_all(plan, bindings);
}

Run::Run(Scan &scan, const EnginePiece *pieces, uint32_t npieces)
    : scan_(scan), table_(scan.stream, pieces, npieces, scan.plan.program.ncolumns),
      candidates_(table_.view().positions) {
    for (const Term &term : scan_.terms) {
        const Limits limits = limits_of(term, scan_.best.threshold());
        if (limits.narrows || (scan_.best.capacity() > 0 && term.orders_rows())) {
            narrow(term, limits);
            return;
        }
    }
    measure_remaining_terms();
    scan_.best = rank_candidates();
}

Limits Run::limits_of(const Term &term, const std::optional<SortKey> &threshold) const {
    return term.limits(table_.summary(term.column()).longest, threshold);
}

// For a top-k this first bets that the answer is among the nearest rows.  The bet
// is won if the threshold that they give rules out every row that was cut.
void Run::narrow(const Term &term, Limits limits) {
    const TableView &table = table_.view();
    measured_.push_back({&term, {stream(), table.positions}});
    uint8_t *codes = measured_.front().codes.data();

    for (uint64_t want = term.orders_rows() ? uint64_t{2} * scan_.best.capacity() : 0;;) {
        limits.search.want = want < table.positions ? want : 0;
        const int cut = measure(stream(), table, limits.search, codes);
        const bool betting = cut < limits.widest;
        force_undecided(codes);
        if (!betting && limits.keeps_nulls && table_.summary(term.column()).has_nulls)
            force_candidates(stream(), table, term.column(), ENGINE_NULL, codes);
        candidates_ = Candidates(stream(), measured_.front().codes, cut);
        measure_remaining_terms();

        Best trial = rank_candidates();
        if (betting && !trial.threshold()) {
            want *= kWidening;
            continue;
        }
        if (betting)
            limits = limits_of(term, trial.threshold());
        if (!betting || (limits.widest <= cut && !(limits.keeps_nulls && table_.summary(term.column()).has_nulls))) {
            scan_.best = std::move(trial);
            return;
        }
        want = 0;
    }
}

// A string too long for a distance is an error if core gets that far with its
// row, so core must see the row whichever term narrows.
void Run::force_undecided(uint8_t *codes) {
    const EngineProgram &program = scan_.plan.program;
    uint32_t columns_under[ENGINE_SCAN_NODES];
    uint32_t measured_columns = 0;
    for (int i = 0; i < program.nnodes; ++i) {
        const EngineNode &node = program.nodes[i];
        columns_under[i] = node.op == ENGINE_OP_COLUMN ? 1U << node.args[0] : 0;
        for (const uint16_t arg : node.args)
            if (!engine_op_is(node.op, ENGINE_LEAF) && arg != ENGINE_NONE)
                columns_under[i] |= columns_under[arg];
        if (engine_op_is(node.op, ENGINE_MEASURE))
            measured_columns |= columns_under[i];
    }
    for (uint32_t column = 0; column < program.ncolumns; ++column)
        if ((measured_columns >> column & 1) && table_.summary(column).has_undecided)
            force_candidates(stream(), table_.view(), column, ENGINE_UNDECIDED, codes);
}

void Run::measure_remaining_terms() {
    const TableView &table = table_.view();
    if (candidates_.count() < table.positions / kDenseShare)
        return;
    for (const Term &term : scan_.terms) {
        const auto same = [&](const Measured &measured) { return measured.term == &term; };
        if (!term.exact() || measured_.size() == kMaxMeasured || std::any_of(measured_.begin(), measured_.end(), same))
            continue;
        measured_.push_back({&term, {stream(), table.positions}});
        measure(stream(), table, term.unlimited(), measured_.back().codes.data());
    }
}

Best Run::rank_candidates() const {
    Best best = scan_.best;
    for (uint32_t first = 0; best.capacity() > 0 && first < candidates_.count();) {
        const Slice slice = slice_at(first);
        check_interrupt(stream());
        rank_rows(stream(), source(), slice, best);
        first += slice.count;
    }
    return best;
}

RowSource Run::source() const {
    RowSource source{scan_.plan,
                     {scan_.device_scalars.data(), scan_.device_text.data(), 0, 0},
                     table_.view(),
                     candidates_.view(),
                     0,
                     {},
                     {},
                     row_weight()};
    source.plan.program.nodes = scan_.device_nodes.data();
    for (const Measured &measured : measured_) {
        if (!measured.term->exact())
            continue;
        source.measured_nodes[source.nmeasured] = measured.term->node();
        source.measured_codes[source.nmeasured++] = measured.codes.data();
    }
    return source;
}

// An upper estimate: every distance as a full matrix of the longest strings.
size_t Run::row_weight() const {
    const EngineProgram &program = scan_.plan.program;
    const auto longest = [&](const EngineNode &node) -> size_t {
        return node.op == ENGINE_OP_COLUMN   ? table_.summary(node.args[0]).longest
               : node.op == ENGINE_OP_SCALAR ? scan_.bindings.scalars[node.args[0]].size
                                             : ENGINE_MAX_CHARS;
    };
    size_t weight = 16;
    for (const EngineNode *node = program.nodes; node < program.nodes + program.nnodes; ++node) {
        weight += 4;
        if (engine_op_is(node->op, ENGINE_MEASURE))
            weight += longest(program.nodes[node->args[ENGINE_ARG_SOURCE]]) *
                      longest(program.nodes[node->args[ENGINE_ARG_TARGET]]);
    }
    return weight;
}

Slice Run::slice_at(uint32_t first) const {
    const uint32_t fitting = Scratch::rows_that_fit(kSliceRowBytes + 2 * sizeof(uint64_t) * scan_.plan.noutputs);
    const size_t most = std::clamp<size_t>(kSliceWork / row_weight(), 1, min(kSliceRows, fitting));
    const size_t grown = max<size_t>(kFirstSlice, size_t{first} * 8);
    return {first, static_cast<uint32_t>(std::min<size_t>({most, grown, candidates_.count() - first}))};
}

uint32_t Run::fetch(uint64_t *rows, uint32_t capacity) {
    const uint32_t width = 1 + scan_.plan.noutputs;
    while (fetched_ == rows_.size() && evaluated_ < candidates_.count()) {
        const Slice slice = slice_at(evaluated_);
        check_interrupt(stream());
        rows_ = select_rows(stream(), source(), slice, width, scan_.best.threshold());
        fetched_ = 0;
        evaluated_ += slice.count;
    }
    const size_t words = min(rows_.size() - fetched_, size_t{capacity} * width);
    if (words > 0)
        stream().to_host(rows, rows_.data() + fetched_, words * sizeof(uint64_t));
    fetched_ += words;
    return words / width;
}

} // namespace GPUEXT_DEVICE
