// Builds or recalls the right side of a join.
#include "operators/join/join_side.hpp"

#include "plan/evaluate.hpp"
#include "plan/operators.hpp"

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

Flags compare_keys(Stream &stream, const KeysView &left, const KeysView &right, uint32_t count, bool exact,
                   const uint8_t *screened) {
    return tabulate<uint8_t>(stream, count, size_t{16} * left.count, [=] GPUEXT_SHARED(uint32_t i) -> uint8_t {
        if (screened && screened[i] == kRejected)
            return kRejected;
        const KeyMatch match = exact ? KeyMatch::Equal : left.match(i, right, i);
        if (match == KeyMatch::Different)
            return kRejected;
        return match == KeyMatch::Equal ? uint8_t{kOpen} : uint8_t{kForHost};
    });
}

EngineRecipe recipe_for(EngineIndexKind kind, const EngineField *keys, uint32_t nkeys) {
    EngineRecipe recipe{kind, 0, static_cast<uint8_t>(nkeys), {}};
    for (uint32_t i = 0; i < nkeys; ++i)
        recipe.columns[i] = keys[i].column;
    return recipe;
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
    : context_(context), stream_(context.stream), op_(context.op(join)), counters_(context.counters[join]) {
    int source = op_.join.right;
    if (!op_.join.indexed) {
        rows_ = make_operator(context, source, true)->all();
        counters_.built++;
        return;
    }
    if (context.op(source).kind == ENGINE_OPERATOR_FILTER) {
        filter_ = source;
        source = context.op(source).source;
    }
    const uint16_t input = context.op(source).scan.input;
    input_ = input;
    context.supply(input, true);
}

JoinSide &side_of(Context &context, int join) {
    if (!context.sides[join])
        context.sides[join] = std::make_shared<JoinSide>(context, join);
    return *context.sides[join];
}

const DeviceIndex *JoinSide::keep(DeviceIndex table) { return &own_.emplace_back(std::move(table)); }

KeysView JoinSide::keys_of(const Rows &rows) const { return {context_, rows, op_.join.right_keys, op_.join.nkeys}; }

const InputPiece *JoinSide::numbering() const { return input_ ? context_.inputs[*input_].view().pieces : nullptr; }

const DeviceIndex *JoinSide::derive(const Part &part, const EngineRecipe &recipe,
                                    const std::function<DeviceIndex()> &build, const std::vector<uint32_t> *outline) {
    if (!part.is_cached || !input_) {
        counters_.built += input_ && part.first == 0;
        return keep(build());
    }
    const uint16_t input = *input_;
    const DeviceIndex *cached = context_.recall(input, recipe);
    const bool fits = cached && (!outline || cached->outline == *outline);
    (fits ? counters_.recalled : counters_.built)++;
    return fits ? cached : cached ? keep(build()) : context_.remember(input, recipe, build());
}

std::vector<JoinSide::Part> JoinSide::row_parts() const {
    const uint32_t cached = input_ ? context_.inputs[*input_].cached_rows : 0;
    std::vector<Part> parts;
    if (cached > 0)
        parts.push_back({0, cached, true});
    if (whole().end > cached)
        parts.push_back({cached, whole().end, false});
    return parts;
}

int JoinSide::label_bits() const {
    return input_ ? ENGINE_PIECE_BITS + bit_width(context_.inputs[*input_].pieces()) : bit_width(rows_.count);
}

Numbers JoinSide::labels_of(const Part &part) const {
    if (!input_)
        return sequence(stream_, part.first, part.end - part.first);
    return std::move(context_.inputs[*input_].rows_from(stream_, part.first, part.end - part.first).slots[*input_]);
}

const Numbers &JoinSide::all_labels() {
    if (all_labels_.size() == 0)
        all_labels_ = labels_of(whole());
    return all_labels_;
}

Rows JoinSide::rows_of(const Part &part) const { return rows_of(labels_of(part)); }

Rows JoinSide::rows_of(Numbers labels) const {
    Rows rows;
    rows.count = labels.size();
    rows.slots[Rows::kRight] = std::move(labels);
    complete(rows);
    return rows;
}

std::vector<const DeviceIndex *> JoinSide::hash_tables(const EngineField *keys, uint32_t nkeys) {
    std::vector<const DeviceIndex *> tables;
    for (const Part &part : row_parts())
        tables.push_back(derive(part, recipe_for(ENGINE_HASH_TABLE, keys, nkeys), [&] {
            if (const uint32_t partitions = table_partitions(part.end - part.first); partitions > 1)
                counters_.parts += partitions;
            if (!input_)
                return build_hash_table(stream_, {context_, rows_, keys, nkeys}, rows_.count, nullptr);
            Rows rows = context_.inputs[*input_].rows_from(stream_, part.first, part.end - part.first);
            rows.park(stream_);
            return build_hash_table(stream_, {context_, rows, keys, nkeys}, rows.count, rows.slots[*input_].data());
        }));
    return tables;
}

const std::vector<const DeviceIndex *> &JoinSide::parts() {
    if (!std::exchange(is_hashed_, true))
        parts_ = hash_tables(op_.join.right_keys, op_.join.nkeys);
    return parts_;
}

// Null if the keys are sparse, or mostly repeated.  A table that has been written keeps its hash table instead.
const DeviceIndex *JoinSide::dense_table(const ValueRange &range, const uint32_t *labels) {
    const EngineField key = op_.join.right_keys[0];
    const Input &input = context_.inputs[key.input];
    const uint64_t rows = input_ ? input.rows : rows_.count;
    const uint64_t most = kSmallSpan + rows * (input_ ? kKeptSparseness : kOwnSparseness);
    if (range.span() == 0 || range.span() < rows / 2 || range.span() > min<uint64_t>(most, INT32_MAX))
        return nullptr;
    if (!input_)
        return keep(build_dense_table(stream_, context_.view(rows_, key), rows_.count, labels, range));
    if (input.has_dead_rows || input.cached_rows < input.rows)
        return nullptr;
    return derive({0, input.rows, true}, recipe_for(ENGINE_DENSE_TABLE, &key, 1), [&] {
        const Rows all = input.rows_from(stream_, 0, input.rows);
        return build_dense_table(stream_, context_.view(all, key), all.count, all.slots[key.input].data(), range);
    });
}

void JoinSide::describe(JoinSignature &join, JoinArgs &args, const uint32_t **positions) {
    const EngineField key = op_.join.right_keys[0];
    const ValueRange &range = context_.facts(key).range;
    const KeysView keys = keys_of(rows_);
    const InputSet inputs = presence_in(context_.plan, op_.join.right).inputs;
    const bool has_one_input = inputs.count() == 1;
    if (!dense_ && op_.join.nkeys == 1 && is_integral(keys.fields[0].type))
        dense_ = dense_table(range, has_one_input ? rows_.slots[key.input].data() : nullptr);

    join.dense = dense_ != nullptr;
    join.labels_are_positions = input_ || (dense_ && has_one_input);
    for (int input = 0; input < context_.plan.ninputs; ++input)
        if (inputs[input])
            positions[input] = rows_.slots[input].data();
    if (dense_) {
        args.dense = {dense_->numbers.data(), static_cast<uint64_t>(range.lowest), static_cast<uint32_t>(range.span())};
        return;
    }
    join.exact = has_exact_keys(rows_);
    join.has_dead_rows = input_ && context_.inputs[*input_].has_dead_rows;
    args.input = {numbering()};
    for (const DeviceIndex *part : parts())
        args.parts[args.nparts++] = view_of(*part);
}

std::vector<std::pair<const void *, size_t>> JoinSide::arrays() const {
    std::vector<std::pair<const void *, size_t>> arrays;
    const auto add = [&](const auto &buffer) { arrays.emplace_back(buffer.data(), buffer.bytes()); };
    for (const DeviceIndex *table : dense_ ? std::vector<const DeviceIndex *>{dense_} : parts_) {
        add(table->entries);
        add(table->numbers);
    }
    for (const auto &[slot, positions] : rows_.slots)
        add(positions);
    return arrays;
}

bool JoinSide::has_rows() {
    if (!input_)
        return rows_.count > 0;
    const Input &input = context_.inputs[*input_];
    return filter_ || input.has_dead_rows ? make_operator(context_, op_.join.right, false)->next().has_value()
                                          : input.rows > 0;
}

bool JoinSide::has_null_key() { return keys_of(rows_).may_be_null && has_row_whose_key(true); }

bool JoinSide::has_keyed_row() { return keys_of(rows_).may_be_null ? has_row_whose_key(false) : has_rows(); }

bool JoinSide::has_row_whose_key(bool is_null) {
    const auto found_in = [&](const Rows &rows) {
        return select(stream_, find_null_keys(stream_, keys_of(rows), rows.count), is_null).size() > 0;
    };
    if (!input_)
        return found_in(rows_);
    const std::unique_ptr<Operator> source = make_operator(context_, op_.join.right, is_null);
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

bool JoinSide::leaves_open(const Rows &pairs) const { return has_conditions(op_) || !has_exact_keys(pairs); }

bool JoinSide::has_exact_keys(const Rows &pairs) const {
    return op_.join.nkeys == 0 || (!op_.join.fuzzy.enabled && keys_of(pairs).hashes_exactly() &&
                                   KeysView(context_, pairs, op_.join.left_keys, op_.join.nkeys).hashes_exactly());
}

std::optional<Flags> JoinSide::screen(const Rows &pairs) {
    std::optional<Flags> outcomes;
    if (input_ && (filter_ || context_.inputs[*input_].has_dead_rows))
        outcomes = outcomes_of_live(stream_, context_.inputs[*input_], pairs.slots[*input_], filter_ ? kOpen : kPassed);
    if (filter_ && outcomes)
        apply_conditions(context_, *filter_, pairs, *outcomes);
    if (leaves_open(pairs))
        outcomes = compare_keys(stream_, {context_, pairs, op_.join.left_keys, op_.join.nkeys}, keys_of(pairs),
                                pairs.count, has_exact_keys(pairs), outcomes ? outcomes->data() : nullptr);
    return outcomes;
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
            rescan_ = make_operator(context_, op_.join.right, true);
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
