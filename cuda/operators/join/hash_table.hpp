// The hash table of a join, and the search for pairs in it.
//
// A table is its rows' entries, each a 32-bit hash above a label, sorted by hash.
// A directory on the hash's top bits says where to start looking.  Rows with one
// key are then a run, so building needs no atomics, and skew makes neither long
// chains nor uneven work: pairs are counted, and then dealt out evenly.
#pragma once

#include "operators/join/run_probe.hpp"

namespace GPUEXT_DEVICE {

enum class KeyMatch { Different, Equal, Undecided };

struct KeysView {
    FieldView fields[ENGINE_MAX_KEYS];
    uint32_t count;
    bool may_be_null;

    KeysView(const Context &context, const Rows &rows, const EngineField *keys, uint32_t count);

    // Equal hashes then mean equal keys.
    bool hashes_exactly() const { return count == 1 && is_small_integral(fields[0].type); }

    // No key may be null.
    GPUEXT_SHARED uint32_t hash(uint32_t row) const {
        uint32_t hash = 0;
        for (uint32_t i = 0; i < count; ++i) {
            const uint32_t position = fields[i].position(row);
            const ValuesView &piece = fields[i].pieces[piece_of(position)];
            Value value = piece.stored(row_of(position), fields[i].type);
            value.state = piece.state(row_of(position));
            if (value.is_undecided() && fields[i].type == ENGINE_NUMERIC)
                value = piece.wide(row_of(position));
            hash = hash_key(hash, value, fields[i].type);
        }
        return hash;
    }

    GPUEXT_SHARED bool has_null(uint32_t row) const {
        bool found = false;
        for (uint32_t i = 0; i < count; ++i)
            found |= fields[i].load(row).is_null();
        return found;
    }

    // Are two rows' keys equal?  A null equals nothing.
    GPUEXT_SHARED KeyMatch match(uint32_t row, const KeysView &other, uint32_t other_row) const {
        KeyMatch found = KeyMatch::Equal;
        for (uint32_t i = 0; i < count; ++i) {
            const Value a = fields[i].load(row);
            const Value b = other.fields[i].load(other_row);
            if (a.is_null() || b.is_null())
                return KeyMatch::Different;
            if (!a.present() || !b.present()) {
                const KeyMatch wide = match_wide(fields[i].load_wide(row), other.fields[i].load_wide(other_row), i);
                if (wide == KeyMatch::Different)
                    return wide;
                found = wide == KeyMatch::Undecided ? wide : found;
            } else if (compare(a, b, fields[i].type) != 0)
                return KeyMatch::Different;
        }
        return found;
    }

  private:
    // It decides only between two wide numerics.
    GPUEXT_SHARED KeyMatch match_wide(const Value &a, const Value &b, uint32_t key) const {
        if (fields[key].type != ENGINE_NUMERIC || a.size == 0 || b.size == 0)
            return KeyMatch::Undecided;
        return compare(ordered_bytes(a), ordered_bytes(b), ENGINE_BYTES) == 0 ? KeyMatch::Equal : KeyMatch::Different;
    }
};

// A flag for each row: 1 if a key is null.
Flags find_null_keys(Stream &stream, const KeysView &keys, uint32_t rows);

// Unsorted entries, as for a table.
Words hash_rows(Stream &stream, const KeysView &keys, uint32_t rows, const uint32_t *labels);

// A table that there is no room to sort at once is built in so many parts.
uint32_t table_partitions(uint32_t rows);

// Leaves out rows with a null key.  Without labels, a row's is its number.
DeviceIndex build_hash_table(Stream &stream, const KeysView &keys, uint32_t rows, const uint32_t *labels);

// Entries with one hash keep their order.
DeviceIndex table_of(Stream &stream, Words entries);

HashTableView view_of(const DeviceIndex &table);

// For DenseTableView.  The range is the key's, and not empty.
DeviceIndex build_dense_table(Stream &stream, const FieldView &key, uint32_t rows, const uint32_t *labels,
                              const ValueRange &range);

// Finds the pairs with equal hashes between some rows and the parts of a table.
class HashProbe final : public RunProbe {
  public:
    enum class Order {
        AsGiven,
        Partitioned, // so that threads read neighbouring parts of the table
        Distinct     // skips most rows whose keys another has
    };

    HashProbe(Stream &stream, const KeysView &keys, uint32_t rows, Order order,
              const std::vector<const DeviceIndex *> &parts);

  private:
    const uint64_t *find_runs(size_t part, uint32_t *firsts, uint32_t *sizes) override;

    const std::vector<const DeviceIndex *> &parts_;
};

} // namespace GPUEXT_DEVICE
