// The instructions of a fused kernel, each as a loop over the rows of a batch that are left.
#include "operators/fused/batch_cpu.hpp"

#include <numeric>

namespace GPUEXT_DEVICE {
namespace {

constexpr uint8_t kAnyType = ENGINE_TYPE_COUNT;

// A table of up to so many words stays in a processor's caches.
constexpr size_t kNearWords = size_t{1} << 20;

// Calls the function with the byte as a constant, so that a loop in it is compiled for that.  False if it is none of
// these.
template <uint8_t... kKnown, typename Function> bool as_constant(uint8_t byte, const Function &function) {
    return ((byte == kKnown && (function(std::integral_constant<uint8_t, kKnown>{}), true)) || ...);
}

// One row's values, by instruction.
struct RowValues {
    const Value *first;
    size_t stride;

    const Value &operator[](int instruction) const { return first[instruction * stride]; }
};

} // namespace

size_t BatchedKernel::memory_words(const Signature &signature) {
    return kLocalWords +
           kRows * (signature.ncells + (signature.ncode + kMaxProbeKeys) * sizeof(Value) / sizeof(uint64_t));
}

BatchedKernel::BatchedKernel(const Signature &signature, const KernelArgs &args, uint64_t *memory)
    : signature_(signature), plan_{&signature}, args_(args), local_(local_table(signature, args, memory, &groups_)),
      spare_cells_(memory + kLocalWords),
      values_(reinterpret_cast<Value *>(spare_cells_ + size_t{kRows} * signature.ncells)), row_(plan_, args) {
    std::fill_n(memory, local_.slots * local_.stride, 0);
    for (int i = 0; i < signature.ncode; ++i)
        if (signature.code[i].node.op == ENGINE_OP_SCALAR)
            std::fill_n(column(i), kRows, args.scalars[signature.code[i].node.args[0]]);
}

uint32_t BatchedKernel::take(uint32_t first, uint32_t end) {
    while (first < end && !has_failed_) {
        first = choose_rows(first, min(end, first + kRows));
        for (int i = 0; i < signature_.ncode && chosen_.count + unmatched_.count > 0; ++i)
            execute(i);
        signature_.groups ? fold() : select();
    }
    return std::exchange(deferred_, 0);
}

void BatchedKernel::finish() {
    for (uint32_t slot = 0; slot < local_.slots; ++slot)
        if (*local_.at(slot) != 0)
            hand_over(plan_, args_, local_.at(slot));
    for (int i = 0; i < signature_.noperators; ++i)
        Atomic<false>::add(args_.stats->rows + i, operator_rows_[i]);
}

// Returns where the batch ends, which is within one piece.
uint32_t BatchedKernel::choose_rows(uint32_t first, uint32_t end) {
    if (signature_.scanned == kNoArg) {
        for (int input = 0; input < signature_.ninputs; ++input)
            for (uint32_t i = first; i < end && !signature_.is_joined[input]; ++i)
                positions_[input][i - first] = args_.positions[input] ? args_.positions[input][i] : kNoPosition;
    } else {
        const InputPiece *pieces = args_.scanned.pieces;
        if (first < pieces[piece_].first || first >= pieces[piece_].end)
            piece_ = find_owner([=](uint32_t piece) { return pieces[piece].end; }, 0, args_.npieces, first);
        end = min(end, pieces[piece_].end);
        std::iota(positions_[signature_.scanned], positions_[signature_.scanned] + (end - first),
                  piece_ << ENGINE_PIECE_BITS | (first - pieces[piece_].first));
    }
    first_ = first;
    operators_done_ = 0;
    unmatched_.count = 0;
    std::fill_n(is_padded_, kRows, false);
    chosen_.count = end - first;
    std::iota(chosen_.rows, chosen_.rows + kRows, 0);
    if (signature_.has_dead_rows && args_.scanned.pieces[piece_].live)
        narrow(
            false, [](uint32_t /* row */) { return false; },
            [this](uint32_t row) { return args_.scanned.is_live(positions_[signature_.scanned][row]); });
    return end;
}

void BatchedKernel::execute(int index) {
    const Instruction &instruction = signature_.code[index];
    const uint8_t *args = instruction.node.args;
    const auto given = [&](uint32_t row) -> const Value & { return column(args[0])[row]; };
    switch (instruction.node.op) {
    case ENGINE_OP_COLUMN:
        return load(args[0], column(index));
    case ENGINE_OP_SCALAR:
        return;
    case ENGINE_OP_FILTER:
        return narrow(
            instruction.guarded, [condition = &given(0)](uint32_t row) { return condition[row].is_undecided(); },
            [condition = &given(0)](uint32_t row) { return condition[row].present() & (condition[row].integer != 0); });
    case kProbe:
        return probe(args[0]);
    case kKeyFilter:
        return filter_keys(args[0]);
    case kSettle:
        return settle(signature_.joins[args[0]]);
    case kOperatorDone:
        operator_rows_[operators_done_++] += chosen_.count;
        return;
    case kRequire:
        if (!std::all_of(chosen_.begin(), chosen_.end(),
                         [&](uint32_t row) { return is_usable(given(row), instruction.given); }))
            fail(&args_.stats->needs_sort);
        return;
    case kCanonical:
        for (const uint32_t row : chosen_)
            column(index)[row] = canonical(given(row), instruction.given);
        return;
    case kDigits:
        for (const uint32_t row : chosen_)
            if ((column(index)[row] = digits_of(given(row), args[1])).is_undecided())
                return fail(&args_.stats->needs_sort);
        return;
    default:
        return reads_only_dictionary(instruction) ? compute_once_each(index) : compute(instruction, column(index));
    }
}

template <typename Taker> void BatchedKernel::read(int field, Taker take) const {
    const FieldSignature signature = signature_.fields[field];
    const ValuesView *pieces = args_.fields[field];
    const uint32_t *positions = positions_[signature.input];
    const auto load_as = [&](auto type) {
        const FieldSignature known{signature.input, type, signature.has_states, signature.may_lack_row};
        if (signature.input == signature_.scanned && !signature.has_states) {
            const ValuesView piece = pieces[piece_];
            const uint32_t first = row_of(positions[0]);
            for (const uint32_t row : chosen_)
                take(row, piece.stored(first + row, type));
        } else {
            for (const uint32_t row : chosen_)
                take(row, load_field(known, pieces, positions[row]));
        }
    };
    if (!as_constant<ENGINE_INT16, ENGINE_INT32, ENGINE_INT64, ENGINE_FLOAT64, ENGINE_NUMERIC>(signature.type, load_as))
        load_as(signature.type);
}

void BatchedKernel::load(int field, Value *values) const {
    read(field, [=](uint32_t row, const Value &value) { values[row] = value; });
}

// Unless it is kAnyType, the type is that of the arguments, and of a result that is a number.
template <uint8_t kOp, uint8_t kType>
void BatchedKernel::compute_as(const Instruction &instruction, Value *results) const {
    constexpr int kArgs = kOp == kAnyOp ? ENGINE_MAX_ARGS : 2;
    Operation node = instruction.node;
    const Value *columns[kArgs];
    for (int i = 0; i < ENGINE_MAX_ARGS; ++i) {
        const bool is_given = kOp == kAnyOp ? node.args[i] != kNoArg : i < kArgs;
        if (i < kArgs)
            columns[i] = column(instruction.node.args[is_given ? i : 0]);
        node.args[i] = is_given ? i : kNoArg;
    }
    node.type = kType == kAnyType ? node.type : kType;
    const uint8_t given = kType == kAnyType ? instruction.given : kType;
    const bool utf8 = signature_.utf8;
    for (const uint32_t row : chosen_) {
        Value args[kArgs];
        for (int i = 0; i < kArgs; ++i)
            args[i] = columns[i][row];
        results[row] = apply<kOp>(node, given, utf8, args, kUncounted);
    }
}

// True for a slow operation of scalars and a column, which is a dictionary in the first row's piece.
bool BatchedKernel::reads_only_dictionary(const Instruction &instruction) const {
    const Operation &node = instruction.node;
    const auto is_scalar = [&](uint8_t arg) {
        return arg == kNoArg || signature_.code[arg].node.op == ENGINE_OP_SCALAR;
    };
    const Operation &first = signature_.code[node.args[0]].node;
    if (!is_string(instruction.given) || engine_op_is(node.op, ENGINE_TOTAL) || first.op != ENGINE_OP_COLUMN ||
        chosen_.count == 0 || !std::all_of(node.args + 1, node.args + ENGINE_MAX_ARGS, is_scalar))
        return false;
    const uint32_t position = positions_[signature_.fields[first.args[0]].input][chosen_.rows[0]];
    return position != kNoPosition && args_.fields[first.args[0]][piece_of(position)].packed.words;
}

// The rows of one entry have their string at one address.
void BatchedKernel::compute_once_each(int index) {
    const Instruction &instruction = signature_.code[index];
    const Value *strings = column(instruction.node.args[0]);
    const auto known_for = [&](uint32_t row) -> Known * {
        const uint64_t hash = (word_for(strings[row]) + index) * 0x9E3779B97F4A7C15;
        return strings[row].present() && is_usable(strings[row], ENGINE_BYTES) ? &known_[hash >> (64 - kKnownBits)]
                                                                               : nullptr;
    };
    known_.resize(size_t{1} << kKnownBits);
    const Choice all = chosen_;
    chosen_.count = 0;
    for (const uint32_t row : all) {
        if (const Known *known = known_for(row);
            known && known->instruction == index && known->string == word_for(strings[row]))
            column(index)[row] = known->result;
        else
            chosen_.rows[chosen_.count++] = row;
    }
    compute(instruction, column(index));
    for (const uint32_t row : chosen_)
        if (Known *known = known_for(row))
            *known = {word_for(strings[row]), index, column(index)[row]};
    chosen_ = all;
}

// The commonest operations have loops of their own.  All integers compare alike.
void BatchedKernel::compute(const Instruction &instruction, Value *results) const {
    const uint8_t op = instruction.node.op;
    const uint8_t type = !engine_op_is(op, ENGINE_COMPARISON) ? instruction.node.type
                         : is_integral(instruction.given)     ? uint8_t{ENGINE_INT64}
                                                              : instruction.given;
    const auto by_type = [&](auto known_op) {
        constexpr uint8_t kOp = known_op;
        const auto run = [&](auto known_type) { compute_as<kOp, known_type>(instruction, results); };
        if (!as_constant<ENGINE_INT32, ENGINE_INT64, ENGINE_FLOAT64, ENGINE_NUMERIC>(type, run))
            compute_as<kOp, kAnyType>(instruction, results);
    };
    const auto any_type = [&](auto known_op) { compute_as<known_op, kAnyType>(instruction, results); };
    if (!as_constant<ENGINE_OP_ADD, ENGINE_OP_SUBTRACT, ENGINE_OP_MULTIPLY, ENGINE_OP_EQUAL, ENGINE_OP_NOT_EQUAL,
                     ENGINE_OP_LESS, ENGINE_OP_LESS_EQUAL, ENGINE_OP_GREATER, ENGINE_OP_GREATER_EQUAL>(op, by_type) &&
        !as_constant<ENGINE_OP_AND, ENGINE_OP_OR>(op, any_type))
        compute_as<kAnyOp, kAnyType>(instruction, results);
}

// Defers the doubtful rows, and keeps those that pass.  Which do is as good as random, so it is no branch.
template <typename Doubtful, typename Passes>
void BatchedKernel::narrow(bool guarded, Doubtful doubtful, Passes passes) {
    uint32_t kept = 0;
    uint32_t unmatched = unmatched_.count;
    for (const uint32_t row : chosen_) {
        if (doubtful(row)) {
            defer(row);
            continue;
        }
        const bool is_kept = passes(row);
        chosen_.rows[kept] = row;
        kept += is_kept;
        if (guarded) {
            unmatched_.rows[unmatched] = row;
            unmatched += !is_kept;
        }
    }
    chosen_.count = kept;
    unmatched_.count = unmatched;
}

void BatchedKernel::find_labels(int index, uint32_t *labels) {
    const JoinSignature &join = signature_.joins[index];
    const JoinArgs side = args_.joins[index];
    const auto without_key = [](uint32_t state) { return state == ENGINE_NULL ? kNoLabel : kUnknownLabel; };
    if (join.dense)
        return read(join.left_keys[0], [=, dense = side.dense](uint32_t row, const Value &key) {
            labels[row] = key.present() ? dense.find(key.integer) : without_key(key.state);
        });

    for (int key = 0; key < join.nkeys; ++key)
        load(join.left_keys[key], key_column(key));
    uint32_t hashes[kRows] = {};
    for (int key = 0; key < join.nkeys; ++key)
        for (const uint32_t row : chosen_)
            if (const Value &value = key_column(key)[row]; value.present())
                hashes[row] = hash_key(hashes[row], value, signature_.fields[join.left_keys[key]].type);
    if (const HashTableView &table = side.parts[0]; side.nparts > 0)
        for (const uint32_t row : chosen_)
            prefetch(table.entries + table.directory[uint64_t{hashes[row]} << kHashShift >> table.shift]);
    for (const uint32_t row : chosen_) {
        Value keys[kMaxProbeKeys] = {};
        uint32_t state = ENGINE_PRESENT;
        for (int key = 0; key < join.nkeys; ++key) {
            keys[key] = key_column(key)[row];
            state = max(state, keys[key].state);
        }
        labels[row] = state == ENGINE_PRESENT ? row_.search(index, keys, hashes[row]) : without_key(state);
    }
}

void BatchedKernel::probe(int index) {
    const JoinSignature join = signature_.joins[index];
    uint32_t labels[kRows];
    find_labels(index, labels);
    narrow(
        engine_join_is(join.kind, ENGINE_KEEPS_LEFT), [&](uint32_t row) { return must_defer(join, labels[row]); },
        [&](uint32_t row) { return labels[row] != kNoLabel; });
    for (int i = 0; i < join.ninputs && !join.any_match; ++i) {
        const uint32_t *known = args_.positions[join.inputs[i]];
        uint32_t *positions = positions_[join.inputs[i]];
        for (const uint32_t row : chosen_)
            positions[row] = position_for(join, known, labels[row]);
    }
}

void BatchedKernel::filter_keys(int index) {
    uint32_t labels[kRows];
    find_labels(index, labels);
    narrow(
        false, [](uint32_t /* row */) { return false; }, [&](uint32_t row) { return labels[row] != kNoLabel; });
}

void BatchedKernel::settle(const JoinSignature &join) {
    if (join.kind == ENGINE_JOIN_ANTI)
        chosen_.count = 0;
    for (const uint32_t row : unmatched_) {
        for (int i = 0; i < join.ninputs; ++i)
            positions_[join.inputs[i]][row] = kNoPosition;
        chosen_.rows[chosen_.count++] = row;
        is_padded_[row] = join.kind == ENGINE_JOIN_LEFT;
    }
    unmatched_.count = 0;
}

// The operators will count it again.
void BatchedKernel::defer(uint32_t row) {
    if (!signature_.groups) {
        report_deferred(signature_, args_.stats, operators_done_);
        has_failed_ = true;
        return;
    }
    args_.flags[first_ + row - args_.first] = 1;
    raise_flag(&args_.stats->has_deferred);
    ++deferred_;
    for (int i = 0; i < operators_done_; ++i)
        --operator_rows_[i];
}

void BatchedKernel::fail(uint8_t *flag) {
    raise_flag(flag);
    has_failed_ = true;
    chosen_.count = 0;
}

// A group that is not in the thread's own table gets spare cells.  Null if the device's is full.
uint64_t *BatchedKernel::find_cells(uint32_t row) {
    GroupIdentity group;
    identify(plan_, args_, RowValues{values_ + row, kRows}, group);
    for (int i = 0; i < signature_.nkept; ++i)
        group.positions[i] = positions_[signature_.kept[i]][row];
    if (const uint32_t slot = local_.find(plan_, group, 0); slot != kNoSlot)
        return local_.at(slot) + signature_.first_cell();

    const uint32_t slot = find_in_device_table(plan_, args_, group);
    if (slot == kNoSlot)
        return nullptr;
    if (spares_ == 0 || spare_slots_[spares_ - 1] != slot) {
        std::fill_n(spare_cells_ + size_t{spares_} * signature_.ncells, signature_.ncells, 0);
        spare_slots_[spares_++] = slot;
    }
    return spare_cells_ + size_t{spares_ - 1} * signature_.ncells;
}

// A large table is far from the processor's caches.
void BatchedKernel::prefetch_groups() const {
    const GroupTable<false> table = device_table(signature_, args_);
    for (const uint32_t row : chosen_) {
        GroupIdentity group;
        identify(plan_, args_, RowValues{values_ + row, kRows}, group);
        prefetch(table.at(table.home(signature_, group.header, 0)));
    }
}

// Gives each row the cells to be folded into.
bool BatchedKernel::find_groups(uint64_t **targets) {
    const Value no_key = Value::of_integer(0);
    const Value *keys = signature_.nkeys == 0 ? &no_key : column(signature_.keys[0]);
    const size_t stride = signature_.nkeys;
    const bool remembers = signature_.nkeys <= 1;
    for (const uint32_t row : chosen_) {
        const Value &key = keys[remembers ? row * stride : 0];
        const uint64_t word = word_for(key);
        Recent *recent = nullptr;
        if (remembers && key.present()) {
            recent = recent_ + (word * 0x9E3779B97F4A7C15 >> (64 - kRecentBits));
            targets[row] = recent->cells;
            if (recent->cells && recent->key == word)
                continue;
        }
        targets[row] = find_cells(row);
        if (!targets[row])
            return false;
        if (recent && targets[row] < spare_cells_)
            *recent = {word, targets[row]};
    }
    return true;
}

// Folds all the digits of a sum of floats, or of their squares.
template <CellKind kKind> void BatchedKernel::fold_digits(int first_cell, uint64_t *const *targets) {
    const Cell cell = signature_.cells[first_cell];
    const FixedFormat format = format_of(signature_, args_, cell.format);
    const Value *values = column(cell.node);
    for (const uint32_t row : chosen_) {
        const FloatParts parts = FloatParts::of(values[row]);
        if (!values[row].present() || parts.mantissa == 0)
            continue;
        if (!parts.fits(format)) {
            report_misfit(args_.stats, cell.format, parts);
            has_failed_ = true;
        } else if (kKind == kSumDigit) {
            add_value(targets[row] + first_cell, format, parts);
        } else {
            add_square(targets[row] + first_cell, format, parts);
        }
    }
}

void BatchedKernel::fold() {
    uint64_t *targets[kRows];
    spares_ = 0;
    if (local_.is_full() && size_t{args_.slots} * signature_.slot_words() > kNearWords)
        prefetch_groups();
    if (!find_groups(targets))
        return fail(&args_.stats->is_full);

    for (int i = 0; i < signature_.ncells; ++i) {
        const Cell cell = signature_.cells[i];
        if (cell.node == kNoArg) {
            for (const uint32_t row : chosen_)
                ++targets[row][i];
            continue;
        }
        if (cell.digit == 0 && cell.kind == kSumDigit)
            fold_digits<kSumDigit>(i, targets);
        else if (cell.digit == 0 && cell.kind == kSquareDigit)
            fold_digits<kSquareDigit>(i, targets);
        const Value *values = column(cell.node);
        const uint8_t type = signature_.code[cell.node].node.type;
        as_constant<kCount, kSum, kSumLow, kSumHigh, kMax, kMin, kMaxScale>(cell.kind, [&](auto kind) {
            for (const uint32_t row : chosen_)
                fold_value(kind, type, values[row], targets[row][i]);
        });
    }
    for (uint32_t i = 0; i < spares_; ++i)
        device_table(signature_, args_).fold(plan_, spare_slots_[i], spare_cells_ + size_t{i} * signature_.ncells);
}

void BatchedKernel::select() {
    const uint32_t first = first_ - args_.first;
    for (const uint32_t row : chosen_)
        args_.flags[first + row] = is_padded_[row] ? kSelectedPadded : kSelected;
    for (int i = 0; i < signature_.nkept; ++i)
        for (const uint32_t row : chosen_)
            args_.found[i][first + row] = positions_[signature_.kept[i]][row];
}

} // namespace GPUEXT_DEVICE
