// Describes an input's pieces to the device, and moves rows about.
#include "column/input.hpp"

namespace GPUEXT_DEVICE {
namespace {

constexpr uint32_t kPieceRows = 1U << ENGINE_PIECE_BITS;

Numbers positions_from(Stream &stream, const InputPiece *pieces, uint32_t npieces, uint32_t first, uint32_t count) {
    Numbers result(stream, count);
    uint32_t *positions = result.data();
    for_each_owned(
        stream, [=] GPUEXT_SHARED(uint32_t piece) { return pieces[piece].end; }, npieces, first, count,
        [=] GPUEXT_SHARED(uint32_t i, uint32_t piece) {
            positions[i] = piece << ENGINE_PIECE_BITS | (first + i - pieces[piece].first);
        });
    return result;
}

ValueRange range_of(const MadeColumn &made, uint8_t type) {
    return made.range.value_or(type == ENGINE_NUMERIC ? ValueRange{0, ENGINE_MAX_SCALE}
                                                      : ValueRange{INT64_MIN, INT64_MAX});
}

// A made row cannot be fetched from the heap, so a record must have room for all of its strings.
void check_fits_record(const EngineInput &schema, uint32_t longest) {
    const auto strings = std::count_if(schema.column_types, schema.column_types + schema.ncolumns, is_string);
    if (longest > ENGINE_SHORT_STRING_BYTES && longest * strings > ENGINE_MAX_STRING_BYTES / 2)
        throw Failure(ENGINE_DECLINED, "a subquery or an aggregate has very long strings");
}

Words ends_of(Stream &stream, const Buffer<Value> &strings) {
    const Value *string = strings.data();
    Words ends =
        tabulate<uint64_t>(stream, strings.size(), 1, [=] GPUEXT_SHARED(uint32_t i) { return string[i].size; });
    running_sum(stream, ends);
    return ends;
}

uint32_t longest_of(Stream &stream, const Buffer<Value> &strings) {
    const Value *string = strings.data();
    Numbers sizes =
        tabulate<uint32_t>(stream, strings.size(), 1, [=] GPUEXT_SHARED(uint32_t i) { return string[i].size; });
    running_max(stream, sizes);
    return read_back(stream, sizes.end() - 1);
}

} // namespace

SharedDescription describe(const EngineInput &schema, const EngineSupply &supply) {
    if (supply.description && *supply.description)
        return *reinterpret_cast<const SharedDescription *>(*supply.description);
    SharedDescription description = std::make_shared<const Description>(schema, supply);
    if (supply.description)
        *supply.description = reinterpret_cast<EngineDescription *>(new SharedDescription(description));
    return description;
}

const Numbers &Slots::operator[](int slot) const {
    static const Numbers none;
    const auto found = slots_.find(slot);
    return found == slots_.end() ? none : found->second;
}

void Rows::take_from(Stream &stream, const Rows &other, const uint32_t *which) {
    for (const auto &[slot, positions] : other.slots)
        if (positions.size() > 0)
            slots[slot] = gather(stream, positions.data(), which, count);
}

Rows Rows::take(Stream &stream, const Numbers &which) const {
    Rows taken;
    taken.count = which.size();
    taken.take_from(stream, *this, which.data());
    return taken;
}

void Rows::keep(Stream &stream, const Flags &flags, uint8_t flag) {
    if (const Numbers kept = select(stream, flags, flag); kept.size() < count)
        *this = take(stream, kept);
}

void Rows::park(Stream &stream) {
    for (auto &[number, slot] : slots)
        if (!kSharesHostMemory && Scratch::used > Scratch::room() / 4 && slot.size() > 0)
            slot = copy_of(stream, slot.data(), slot.size(), Lifetime::Bulk);
}

uint32_t Rows::row_bytes() const {
    return sizeof(uint32_t) *
           std::count_if(slots.begin(), slots.end(), [](const auto &slot) { return slot.second.size(); });
}

Rows concatenate(Stream &stream, std::vector<Rows> chunks) {
    if (chunks.size() == 1)
        return std::move(chunks.front());
    uint64_t total = 0;
    for (const Rows &chunk : chunks)
        total += chunk.count;
    if (total > INT32_MAX)
        throw Failure(ENGINE_DECLINED, "an operator has more than 2^31 rows");

    Rows all;
    for (Rows &chunk : chunks) {
        for (auto &[slot, positions] : chunk.slots) {
            const Numbers part = std::move(positions);
            if (part.size() == 0)
                continue;
            if (all.slots[slot].size() == 0) {
                all.slots[slot] = {stream, total, Lifetime::Bulk};
                stream.fill(all.slots[slot].data(), 0xFF, all.slots[slot].bytes());
            }
            paste(stream, all.slots[slot], all.count, part.data(), part.size());
        }
        all.count += chunk.count;
    }
    return all;
}

Buffer<Value> load_values(Stream &stream, const FieldView &field, uint32_t count) {
    return tabulate<Value>(stream, count, 8, [=] GPUEXT_SHARED(uint32_t i) { return field.load(i); });
}

Buffer<Value> load_wide_values(Stream &stream, const FieldView &field, uint32_t count) {
    return tabulate<Value>(stream, count, 8, [=] GPUEXT_SHARED(uint32_t i) { return field.load_wide(i); });
}

MadeColumn make_strings(Stream &stream, const Buffer<Value> &strings) {
    const uint32_t count = strings.size();
    const Value *string = strings.data();
    const Words ends = ends_of(stream, strings);
    MadeColumn column{{stream, count}, {stream, count}, {stream, read_back(stream, ends.end() - 1)}, {0}};
    for (uint32_t first = kPieceRows; first < count; first += kPieceRows)
        column.text_starts.push_back(read_back(stream, ends.data() + first - 1));
    column.longest = column.text.size() > ENGINE_MAX_CHARS ? longest_of(stream, strings) : column.text.size();
    if (column.longest > ENGINE_SHORT_STRING_BYTES && column.text.size() > UINT32_MAX)
        throw Failure(ENGINE_DECLINED, "a subquery or an aggregate has more than 4 GB of long strings");

    const uint64_t *end = ends.data();
    uint8_t *states = column.states.data();
    auto *piece_ends = reinterpret_cast<uint32_t *>(column.values.data());
    uint8_t *text = column.text.data();
    for_each_index(stream, count, 16, [=] GPUEXT_SHARED(uint32_t i) {
        states[i] = string[i].state;
        piece_ends[i] = end[i] - (i < kPieceRows ? 0 : end[i - row_of(i) - 1]);
        if (string[i].size > 0)
            memcpy(text + end[i] - string[i].size, string[i].bytes, string[i].size);
    });
    return column;
}

MadeColumn make_column(Stream &stream, const Buffer<Value> &values, uint8_t type) {
    if (engine_is_string(type))
        return make_strings(stream, values);
    const size_t words = divide_up(values.size() * engine_type_width(type), sizeof(uint64_t));
    MadeColumn column{{stream, values.size(), Lifetime::Bulk}, {stream, words, Lifetime::Bulk}, {}, {}};
    const Value *value = values.data();
    uint8_t *states = column.states.data();
    void *stored = column.values.data();
    for_each_index(stream, values.size(), 4, [=] GPUEXT_SHARED(uint32_t i) {
        states[i] = value[i].state;
        store_value(stored, i, type, value[i]);
    });
    return column;
}

MadeColumn make_wide_column(Stream &stream, const Buffer<Value> &numerics) {
    const Words ends = ends_of(stream, numerics);
    const uint64_t bytes = read_back(stream, ends.end() - 1);
    if (bytes > UINT32_MAX)
        throw Failure(ENGINE_DECLINED, "a subquery or an aggregate has more than 4 GB of wide numerics");
    MadeColumn column{
        {stream, numerics.size(), Lifetime::Bulk}, {stream, numerics.size(), Lifetime::Bulk}, {stream, bytes}, {}};
    const Value *value = numerics.data();
    const uint64_t *end = ends.data();
    uint8_t *states = column.states.data();
    uint64_t *words = column.values.data();
    uint8_t *text = column.text.data();
    for_each_index(stream, numerics.size(), 16, [=] GPUEXT_SHARED(uint32_t i) {
        const uint32_t size = value[i].size;
        states[i] = size > 0 ? uint32_t{ENGINE_UNDECIDED} : value[i].state;
        words[i] = size > 0 ? uint64_t{size} << 32 | (end[i] - size) : value[i].integer;
        if (size > 0)
            memcpy(text + end[i] - size, value[i].bytes, size);
    });
    return column;
}

Description::Description(const EngineInput &schema, const EngineSupply &supply) : facts(schema.ncolumns + 1) {
    const size_t count = facts.size() * supply.npieces;
    pieces.reserve(count);
    columns.reserve(count);
    measured.reserve(count);
    for (uint32_t i = 0; i <= schema.ncolumns; ++i) {
        const bool is_numeric = i < schema.ncolumns && schema.column_types[i] == ENGINE_NUMERIC;
        for (const EnginePiece *piece = supply.pieces; piece < supply.pieces + supply.npieces; ++piece) {
            const Column &column = unwrap(i < schema.ncolumns ? piece->columns[i] : piece->row_ids);
            pieces.push_back(
                {is_numeric && column.range.span() != 1 ? ValueRange{} : column.extremes, column.has_undecided});
            columns.push_back(static_cast<const ValuesView &>(column.view));
            measured.push_back(column.as_measured());
            facts[i].has_overlong |= column.has_overlong();
            facts[i].has_nulls |= column.has_nulls;
            facts[i].has_undecided |= column.has_undecided;
            facts[i].range.include(column.range);
            facts[i].text_size += column.text_size;
            facts[i].longest = max(facts[i].longest, column.longest);
        }
    }
}

Input::Input(Stream &stream, uint32_t index, const EngineInput &schema, const EngineSupply &supply)
    : sources(supply.pieces, supply.pieces + supply.npieces), ended(supply.ended), index_(index),
      description_(describe(schema, supply)) {
    facts = description_->facts;
    const EnginePiece *const end = supply.pieces + supply.npieces;
    std::vector<uint64_t> live;
    for (const EnginePiece *piece = supply.pieces; piece < end; ++piece)
        if (piece->live)
            live.insert(live.end(), piece->live, piece->live + piece->live_words);
    live_ = {stream, live.data(), live.size()};
    has_dead_rows = !live.empty();

    columns_ = {stream, (schema.ncolumns + size_t{1}) * supply.npieces};
    std::vector<InputPiece> pieces;
    const ValuesView *row_ids = columns_.end() - supply.npieces;
    const uint64_t *next_live = live_.data();
    for (const EnginePiece *piece = supply.pieces; piece < end; ++piece) {
        if (uint64_t{rows} + piece->end_row > INT32_MAX)
            throw Failure(ENGINE_DECLINED, "an input has more than 2^31 rows");

        // Rows are numbered as if the piece began at its row 0, in arithmetic that wraps around.
        const uint32_t origin = rows - piece->first_row;
        pieces.push_back({origin, origin + piece->end_row, piece->first_block, piece->table,
                          piece->live ? next_live : nullptr, row_ids++});
        rows = origin + piece->end_row;
        if (pieces.size() <= supply.ncached)
            cached_rows = rows;
        if (piece->live)
            next_live += piece->live_words;
    }
    pieces_ = {stream, pieces.data(), pieces.size()};

    if (supply.npieces > 0)
        stream.to_device(columns_.data(), description_->columns.data(), columns_.bytes());
    keep_measured(stream, description_->measured);
}

Input::Input(Stream &stream, uint32_t index, const EngineInput &schema, MadeTables tables)
    : facts(schema.ncolumns + 1), ended(true), index_(index), tables_(std::move(tables)) {
    std::vector<InputPiece> pieces;
    for (const auto &table : tables_) {
        if (uint64_t{rows} + table->rows > INT32_MAX)
            throw Failure(ENGINE_DECLINED, "an input has more than 2^31 rows");
        for (uint32_t first = 0; first < table->rows; first += kPieceRows)
            pieces.push_back({rows + first, rows + min(table->rows, first + kPieceRows), 0, 0, nullptr, nullptr});
        rows += table->rows;
    }
    if (pieces.size() > ENGINE_MAX_PIECES)
        throw Failure(ENGINE_DECLINED, "an input is too large");
    pieces_ = {stream, pieces.data(), pieces.size()};

    std::vector<ValuesView> columns;
    std::vector<ValuesView> measured;
    for (uint32_t i = 0; i < schema.ncolumns; ++i) {
        const size_t width = engine_type_width(schema.column_types[i]);
        for (const auto &table : tables_) {
            for (uint32_t first = 0; first < table->rows; first += kPieceRows) {
                const MadeColumn &made = table->columns[i];
                columns.push_back(
                    {made.states.data() + first, reinterpret_cast<const uint8_t *>(made.values.data()) + first * width,
                     made.text.data() + (made.text_starts.empty() ? 0 : made.text_starts[first / kPieceRows])});
                facts[i].has_nulls |= made.has_nulls;
                facts[i].range.include(range_of(made, schema.column_types[i]));
                facts[i].has_undecided |= schema.column_types[i] == ENGINE_NUMERIC && made.text.size() > 0;
                facts[i].text_size += first == 0 ? made.text.size() : 0;
                facts[i].longest = max(facts[i].longest, made.longest);
                measured.push_back(columns.back());
                if (schema.column_types[i] != ENGINE_TEXT || made.longest <= ENGINE_MAX_CHARS)
                    continue;

                // Each byte counts as a character here, which only leaves more strings to be tried in all pairs.
                facts[i].has_overlong = true;
                measured.back().states =
                    measured_states_
                        .emplace_back(states_as_measured(stream, columns.back(), min(table->rows - first, kPieceRows),
                                                         false, Lifetime::Scratch))
                        .data();
            }
        }
        check_fits_record(schema, facts[i].longest);
    }
    columns_ = {stream, columns.data(), columns.size()};
    keep_measured(stream, measured);
}

void Input::keep_measured(Stream &stream, const std::vector<ValuesView> &measured) {
    if (std::any_of(facts.begin(), facts.end(), [](const ColumnFacts &column) { return column.has_overlong; }))
        measured_ = {stream, measured.data(), measured.size()};
}

const CountedEdits *Input::find_edits(uint32_t column, const Value &string) const {
    for (const auto &counted : edits)
        if (counted->column == column &&
            std::equal(counted->pattern.begin(), counted->pattern.end(), string.bytes, string.bytes + string.size))
            return counted.get();
    return nullptr;
}

Rows Input::rows_from(Stream &stream, uint32_t first, uint32_t count) const {
    Rows result;
    result.count = count;
    result.slots[index_] = positions_from(stream, pieces_.data(), pieces_.size(), first, count);
    return result;
}

} // namespace GPUEXT_DEVICE
