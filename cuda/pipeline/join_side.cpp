// Builds or recalls the right side of a join.
#include "pipeline/join_side.hpp"

#include "pipeline/evaluate.hpp"
#include "pipeline/steps.hpp"

namespace GPUEXT_DEVICE {
namespace {

// A dense table may have so many cells for each row, if the cache keeps it and if it does not.
constexpr uint64_t kKeptSparseness = 4;
constexpr uint64_t kOwnSparseness = 16;
constexpr uint64_t kSmallSpan = 4096;

// With pieces, labels are positions in them.
GPUEXT_SHARED uint32_t mark_of(const InputPiece *pieces, uint32_t label) {
    return pieces ? InputView{pieces}.number(label) : label;
}

void set_marks(Stream &stream, const InputPiece *pieces, const Numbers &labels, uint8_t *marks) {
    const uint32_t *label = labels.data();
    for_each_index(stream, labels.size(), 4,
                   [=] GPUEXT_SHARED(uint32_t i) { raise_flag(marks + mark_of(pieces, label[i])); });
}

Flags get_marks(Stream &stream, const InputPiece *pieces, const Numbers &labels, const uint8_t *marks) {
    const uint32_t *label = labels.data();
    return tabulate<uint8_t>(stream, labels.size(), 2,
                             [=] GPUEXT_SHARED(uint32_t i) { return marks[mark_of(pieces, label[i])]; });
}

} // namespace

JoinSide::JoinSide(Context &context, int join)
    : context_(context), stream_(context.stream), step_(context.plan.steps[join]), counters_(context.counters[join]) {
    int source = step_.join.right;
    if (!step_.join.indexed) {
        rows_ = make_operator(context, source, true)->all();
        counters_.built++;
        return;
    }
    if (context.plan.steps[source].kind == ENGINE_STEP_FILTER) {
        filter_ = source;
        source = context.plan.steps[source].source;
    }
    const uint32_t input = context.plan.steps[source].source;
    input_ = input;
    context.supply(input, true);
}

JoinSide &side_of(Context &context, int join) {
    if (!context.sides[join])
        context.sides[join] = std::make_shared<JoinSide>(context, join);
    return *context.sides[join];
}

const Derived *JoinSide::keep(Derived table) { return &own_.emplace_back(std::move(table)); }

KeysView JoinSide::keys_of(const Rows &rows) const { return {context_, rows, step_.join.right_keys, step_.nkeys}; }

const InputPiece *JoinSide::numbering() const { return input_ ? context_.inputs[*input_].view().pieces : nullptr; }

template <typename Build> const Derived *JoinSide::recall_or(EngineDerivedKind kind, const Build &build) {
    const uint32_t input = step_.join.right_keys[0].input;
    EngineRecipe recipe{kind, 0, step_.nkeys, {}};
    for (int i = 0; i < step_.nkeys; ++i)
        recipe.columns[i] = step_.join.right_keys[i].column;
    const Derived *cached = context_.recall(input, recipe);
    (cached ? counters_.recalled : counters_.built)++;
    return cached ? cached : context_.remember(input, recipe, build());
}

void JoinSide::index_table(uint32_t index) {
    const Input &input = context_.inputs[index];
    const auto build = [&](uint32_t first, uint32_t end) {
        const Rows rows = input.rows_from(stream_, first, end - first);
        return build_hash_table(stream_, keys_of(rows), rows.count, rows.slots[index].data());
    };
    if (input.cached_rows > 0)
        parts_.push_back(recall_or(ENGINE_HASH_TABLE, [&] { return build(0, input.cached_rows); }));
    else
        counters_.built++;
    if (input.rows > input.cached_rows)
        parts_.push_back(keep(build(input.cached_rows, input.rows)));
}

const std::vector<const Derived *> &JoinSide::parts() {
    if (std::exchange(is_hashed_, true))
        return parts_;
    if (input_)
        index_table(*input_);
    else if (rows_.count > 0)
        parts_.push_back(keep(build_hash_table(stream_, keys_of(rows_), rows_.count, nullptr)));
    return parts_;
}

// Null if the keys are sparse, or mostly repeated.  A table that has been written keeps its hash table instead.
const Derived *JoinSide::dense_table(const ValueRange &range, const uint32_t *labels) {
    const EngineField key = step_.join.right_keys[0];
    const Input &input = context_.inputs[key.input];
    const uint64_t rows = input_ ? input.rows : rows_.count;
    const uint64_t most = kSmallSpan + rows * (input_ ? kKeptSparseness : kOwnSparseness);
    if (range.span() == 0 || range.span() < rows / 2 || range.span() > lesser<uint64_t>(most, INT32_MAX))
        return nullptr;
    if (!input_)
        return keep(build_dense_table(stream_, context_.view(rows_, key), rows_.count, labels, range));
    if (input.has_dead_rows || input.cached_rows < input.rows)
        return nullptr;
    return recall_or(ENGINE_DENSE_TABLE, [&] {
        const Rows all = input.rows_from(stream_, 0, input.rows);
        return build_dense_table(stream_, context_.view(all, key), all.count, all.slots[key.input].data(), range);
    });
}

void JoinSide::describe(JoinShape &join, JoinArgs &args, const uint32_t **positions) {
    const EngineField key = step_.join.right_keys[0];
    const ValueRange &range = context_.inputs[key.input].ranges[key.column];
    const KeysView keys = keys_of(rows_);
    const bool has_one_input = join.ninputs == 1;
    if (!dense_ && step_.nkeys == 1 && keys.fields[0].type <= ENGINE_INT64)
        dense_ = dense_table(range, has_one_input ? rows_.slots[key.input].data() : nullptr);

    join.dense = dense_ != nullptr;
    join.labels_are_positions = input_ || (dense_ && has_one_input);
    for (int i = 0; i < join.ninputs; ++i)
        positions[join.inputs[i]] = rows_.slots[join.inputs[i]].data();
    if (dense_) {
        args.dense = {dense_->numbers.data(), static_cast<uint64_t>(range.lowest), static_cast<uint32_t>(range.span())};
        return;
    }
    join.exact = keys.hashes_exactly() && KeysView(context_, rows_, step_.join.left_keys, step_.nkeys).hashes_exactly();
    join.has_dead_rows = input_ && context_.inputs[*input_].has_dead_rows;
    args.input = {numbering()};
    for (const Derived *part : parts())
        args.parts[args.nparts++] = view_of(*part);
}

bool JoinSide::has_rows() {
    if (!input_)
        return rows_.count > 0;
    const Input &input = context_.inputs[*input_];
    return filter_ || input.has_dead_rows ? make_operator(context_, step_.join.right, false)->next().has_value()
                                          : input.rows > 0;
}

bool JoinSide::has_null_key() {
    const auto found_in = [&](const Rows &rows) {
        return select(stream_, find_null_keys(stream_, keys_of(rows), rows.count), 1).size() > 0;
    };
    if (!keys_of(rows_).may_be_null)
        return false;
    if (!input_)
        return found_in(rows_);
    const std::unique_ptr<Operator> source = make_operator(context_, step_.join.right, true);
    while (const std::optional<Rows> rows = source->next())
        if (found_in(*rows))
            return true;
    return false;
}

void JoinSide::complete(Rows &pairs) const {
    const Numbers &labels = pairs.slots[Rows::kRight];
    if (input_)
        pairs.slots[*input_] = copy_of(stream_, labels.data(), labels.size(), Lifetime::Scratch);
    else
        pairs.take_from(stream_, rows_, labels.data());
}

std::optional<Flags> JoinSide::screen(const Rows &pairs) {
    if (!input_ || !(filter_ || context_.inputs[*input_].has_dead_rows))
        return std::nullopt;
    Flags verdicts =
        verdicts_of_live(stream_, context_.inputs[*input_], pairs.slots[*input_], filter_ ? kOpen : kPassed);
    if (filter_)
        judge(context_, *filter_, pairs, verdicts);
    return verdicts;
}

void JoinSide::mark(const Rows &pairs) {
    if (marks_.size() == 0)
        marks_ = filled(stream_, input_ ? context_.inputs[*input_].rows : rows_.count, 0);
    set_marks(stream_, numbering(), pairs.slots[Rows::kRight], marks_.data());
}

void JoinSide::forget_marks() {
    marks_ = {};
    rescan_.reset();
    has_given_unmarked_ = false;
}

std::optional<Rows> JoinSide::next_unmarked() {
    std::optional<Rows> rows;
    if (input_) {
        if (!rescan_)
            rescan_ = make_operator(context_, step_.join.right, true);
        rows = rescan_->next();
    } else if (rows_.count > 0 && !std::exchange(has_given_unmarked_, true)) {
        rows = rows_.take(stream_, sequence(stream_, rows_.count));
    }
    if (rows && marks_.size() > 0 && input_)
        rows->keep(stream_, get_marks(stream_, numbering(), rows->slots[*input_], marks_.data()), 0);
    else if (rows && marks_.size() > 0)
        rows->keep(stream_, marks_, 0);
    return rows;
}

} // namespace GPUEXT_DEVICE
