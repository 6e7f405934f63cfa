// An input of a plan, and the rows that operators pass to one another.
#pragma once

#include <bitset>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "column/tiles.hpp"
#include "primitives/primitives.hpp"

namespace GPUEXT_DEVICE {

using InputSet = std::bitset<ENGINE_MAX_INPUTS>;

// Arrays of positions, by input.  One that was never set is empty.
class Slots {
  public:
    Numbers &operator[](int slot) { return slots_[slot]; }
    const Numbers &operator[](int slot) const;

    // These visit pairs of a slot's number and its array, in order.  An array may be empty.
    auto begin() { return slots_.begin(); }
    auto end() { return slots_.end(); }
    auto begin() const { return slots_.begin(); }
    auto end() const { return slots_.end(); }

  private:
    std::map<int, Numbers> slots_;
};

// Rows as their positions in each input.  An empty slot stands for kNoPosition.
struct Rows {
    // While a join filters pairs, these say which of its rows each is made of.
    static constexpr int kLeft = ENGINE_MAX_INPUTS;
    static constexpr int kRight = kLeft + 1;

    // An ordered search gives this slot, which is not 0 for a row that the host must recheck.
    static constexpr int kRecheck = kRight + 1;

    uint32_t count = 0;
    Slots slots;

    // Adds the other's slots, at the rows named.
    void take_from(Stream &stream, const Rows &other, const uint32_t *which);
    Rows take(Stream &stream, const Numbers &which) const;
    void keep(Stream &stream, const Flags &flags, uint8_t flag);

    // For rows that are put aside: if room is short, they leave it to the operators at work.
    void park(Stream &stream);
    uint32_t row_bytes() const;
};

Rows concatenate(Stream &stream, std::vector<Rows> chunks);

// One column of some rows.
struct FieldView {
    const uint32_t *positions;
    const ValuesView *pieces;
    const InputPiece *tables; // only for row ids
    uint8_t type;

    // The same column of the rows from "first" on.
    FieldView from(uint32_t first) const { return {positions ? positions + first : nullptr, pieces, tables, type}; }

    GPUEXT_SHARED uint32_t position(uint32_t i) const { return positions ? positions[i] : kNoPosition; }

    GPUEXT_SHARED Value load(uint32_t i) const { return load_at(position(i)); }

    GPUEXT_SHARED Value load_at(uint32_t at) const {
        // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): a checked program reads only columns that are set
        Value value = at == kNoPosition ? Value::null() : pieces[piece_of(at)].load(row_of(at), type);
        if (tables && at != kNoPosition)
            value.integer |= int64_t{tables[piece_of(at)].table} << ENGINE_TABLE_SHIFT;
        return value;
    }

    // Like load(), but a wide numeric is present.
    GPUEXT_SHARED Value load_wide(uint32_t i) const {
        const Value value = load(i);
        if (type != ENGINE_NUMERIC || !value.is_undecided())
            return value;
        const Value wide = pieces[piece_of(position(i))].wide(row_of(position(i)));
        return wide.size > ENGINE_WIDE_ORDER_AT ? wide : value;
    }

    GPUEXT_INLINE void prefetch([[maybe_unused]] uint32_t i) const {
#ifndef __CUDACC__
        if (const uint32_t at = position(i); at != kNoPosition)
            __builtin_prefetch(static_cast<const char *>(pieces[piece_of(at)].values) +
                               row_of(at) * engine_type_width(static_cast<EngineType>(type)));
#endif
    }
};

Buffer<Value> load_values(Stream &stream, const FieldView &field, uint32_t count);
Buffer<Value> load_wide_values(Stream &stream, const FieldView &field, uint32_t count);

// Writes a value of any type but a string as a column has it.
GPUEXT_SHARED inline void store_value(void *values, uint32_t i, uint8_t type, const Value &value) {
    if (type == ENGINE_BOOL)
        static_cast<uint8_t *>(values)[i] = value.integer;
    else if (type == ENGINE_INT16)
        static_cast<int16_t *>(values)[i] = static_cast<int16_t>(value.integer);
    else if (type == ENGINE_INT32)
        static_cast<int32_t *>(values)[i] = static_cast<int32_t>(value.integer);
    else if (type == ENGINE_FLOAT32)
        static_cast<float *>(values)[i] = static_cast<float>(value.real);
    else
        static_cast<int64_t *>(values)[i] = value.integer;
}

struct MadeColumn {
    Flags states;
    Words values; // each as wide as its type
    Buffer<uint8_t> text;
    std::vector<uint64_t> text_starts; // of each piece
    uint32_t longest = 0;              // in bytes

    // As in ColumnFacts, if its maker knows.
    bool has_nulls = true;
    std::optional<ValueRange> range{};
};

MadeColumn make_strings(Stream &stream, const Buffer<Value> &strings);
MadeColumn make_column(Stream &stream, const Buffer<Value> &values, uint8_t type);

// Takes numerics of which some may be wide.
MadeColumn make_wide_column(Stream &stream, const Buffer<Value> &numerics);

// What an operator leaves on the device.  It has no row ids, and no undecided value but wide numerics.
struct MadeTable {
    uint32_t rows;
    std::vector<MadeColumn> columns;
};

using MadeTables = std::vector<std::shared_ptr<const MadeTable>>;

// What is known of one column in all of an input's pieces.
struct ColumnFacts {
    bool has_nulls = false;
    bool has_undecided = false;
    ValueRange range;
    uint64_t text_size = 0;
    uint32_t longest = 0; // no string has more bytes
    bool has_overlong = false;
};

// What decides whether a piece's rows need be read.
struct PieceFacts {
    ValueRange extremes; // of its integers, or of the words of numerics with one scale; empty if not known
    bool has_undecided;
};

// The columns of some pieces, each column's pieces side by side.  The row ids are last.
struct Description {
    Description(const EngineInput &schema, const EngineSupply &supply);

    std::vector<ColumnFacts> facts;
    std::vector<PieceFacts> pieces;
    std::vector<ValuesView> columns;
    std::vector<ValuesView> measured;
};

using SharedDescription = std::shared_ptr<const Description>;

// Takes the description that the supply has, or leaves one there.
SharedDescription describe(const EngineInput &schema, const EngineSupply &supply);

// One supply of pieces, or some made tables.
class Input {
  public:
    // One that has no rows yet.
    Input(uint32_t index, const EngineInput &schema) : facts(schema.ncolumns + 1), index_(index) {}
    Input(Stream &stream, uint32_t index, const EngineInput &schema, const EngineSupply &supply);
    Input(Stream &stream, uint32_t index, const EngineInput &schema, MadeTables tables);
    Input(Stream &stream, uint32_t index, const EngineInput &schema, MadeTable table)
        : Input(stream, index, schema, MadeTables{std::make_shared<const MadeTable>(std::move(table))}) {}

    // The rows with these numbers, live or not.
    Rows rows_from(Stream &stream, uint32_t first, uint32_t count) const;

    // Null unless a search has counted the edits between the column and this string, whose bytes are on the host.
    const CountedEdits *find_edits(uint32_t column, const Value &string) const;

    uint32_t pieces() const { return pieces_.size(); }
    bool is_made() const { return !tables_.empty(); }
    const MadeTables &tables() const { return tables_; }
    InputView view() const { return {pieces_.data()}; }
    const ValuesView *column(uint32_t column) const { return columns_.data() + size_t{column} * pieces_.size(); }

    // The same, with overlong text as undecided.
    const ValuesView *measured_column(uint32_t column) const {
        return facts[column].has_overlong ? measured_.data() + size_t{column} * pieces_.size() : this->column(column);
    }

    // Not of a made input.
    const PieceFacts &piece_facts(uint32_t column, uint32_t piece) const {
        return description_->pieces[size_t{column} * pieces_.size() + piece];
    }

    std::vector<EnginePiece> sources; // none if it is made
    std::vector<ColumnFacts> facts;   // the row ids' are last
    uint32_t rows = 0;
    uint32_t cached_rows = 0; // they come first
    bool has_dead_rows = false;
    bool ended = false;

    // The exact counts of a search's last pieces.  They spare any operator computing those distances again.
    std::vector<std::shared_ptr<const CountedEdits>> edits;

  private:
    void keep_measured(Stream &stream, const std::vector<ValuesView> &measured);

    uint16_t index_;
    SharedDescription description_;
    MadeTables tables_;
    Words live_;
    Buffer<InputPiece> pieces_;
    Buffer<ValuesView> columns_;         // the row ids are last
    Buffer<ValuesView> measured_;        // empty unless some text is overlong
    std::vector<Flags> measured_states_; // of made tables
};

} // namespace GPUEXT_DEVICE
