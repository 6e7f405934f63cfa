// Each row finds its string in a small hash table, or claims a slot for it.  The slots in use are the entries.
#include "column/dictionary.hpp"

#include "column/packing.hpp"
#include "fused/atomics.hpp"
#include "primitives/primitives.hpp"

namespace GPUEXT_DEVICE {
namespace {

constexpr uint32_t kMostEntries = 4096;
constexpr uint32_t kSlots = 4 * kMostEntries;
constexpr uint32_t kLongestProbe = 64;
constexpr uint32_t kLeastRowsPerEntry = 8;

// The first rows are tried by themselves, as most columns have too many strings even there.
constexpr uint32_t kFirstRows = 2 * kMostEntries;

// A slot has a row's number plus one.  The word after the slots counts those in use.
struct StringTable {
    ValuesView strings;
    uint64_t *slots;
    uint32_t most;

    // A null or undecided row has a string too.
    GPUEXT_SHARED Value string(uint32_t row) const { return strings.stored(row, ENGINE_BYTES); }

    GPUEXT_SHARED uint16_t enter(uint32_t row) const {
        using Word = Atomic<false>;
        if (Word::load(slots + kSlots) > most)
            return 0;
        const Value own = string(row);
        uint32_t slot = engine_hash_bytes(own.bytes, own.size) % kSlots;
        for (uint32_t probes = 0; probes < kLongestProbe; ++probes, slot = (slot + 1) % kSlots) {
            uint64_t other = Word::load(slots + slot);
            if (other == 0 && (other = Word::replace(slots + slot, 0, row + 1)) == 0)
                Word::add(slots + kSlots, 1);
            if (other == 0 || compare(own, string(other - 1), ENGINE_BYTES) == 0)
                return slot;
        }
        Word::add(slots + kSlots, kSlots);
        return 0;
    }
};

// False if there are too many strings.
bool enter_rows(Stream &stream, const StringTable &table, uint32_t first, uint32_t end, uint16_t *codes) {
    for_each_index(stream, end - first, 32,
                   [=] GPUEXT_SHARED(uint32_t i) { codes[first + i] = table.enter(first + i); });
    return read_back(stream, table.slots + kSlots) <= table.most;
}

// A thread makes each word, of the entries of the rows' slots.
Buffer<uint32_t> pack_entries(Stream &stream, const Buffer<uint16_t> &slots, const uint16_t *entry, uint32_t bits,
                              Lifetime lifetime) {
    const uint32_t rows = slots.size();
    Buffer<uint32_t> codes(stream, packed_words(rows, bits), lifetime);
    const uint16_t *slot = slots.data();
    uint32_t *words = codes.data();
    for_each_index(stream, codes.size(), 16, [=] GPUEXT_SHARED(uint32_t i) {
        uint64_t word = 0;
        for (uint32_t row = i * 32 / bits; row < rows && row * bits < i * 32 + 32; ++row)
            word |= uint64_t{entry[slot[row]]} << (row * bits + 32 - i * 32);
        words[i] = word >> 32;
    });
    return codes;
}

// Writes the strings of the slots in use, and gives each row its entry, unless that saves little.
void write_entries(Stream &stream, const StringTable &table, const Buffer<uint16_t> &slots, Column &column,
                   Lifetime lifetime) {
    const Numbers used = select(
        stream, tabulate<uint8_t>(stream, kSlots, 1, [=] GPUEXT_SHARED(uint32_t i) { return table.slots[i] != 0; }), 1);
    const uint32_t *slot = used.data();
    Words ends = tabulate<uint64_t>(
        stream, used.size(), 4, [=] GPUEXT_SHARED(uint32_t i) { return table.string(table.slots[slot[i]] - 1).size; });
    running_sum(stream, ends);
    const uint64_t bytes = read_back(stream, ends.end() - 1);
    if (bytes > column.text_size / 2)
        return;

    Buffer<uint8_t> values(stream, used.size() * sizeof(uint32_t), lifetime);
    Buffer<uint8_t> text(stream, bytes, lifetime);
    const Buffer<uint16_t> entries(stream, kSlots);
    const uint64_t *end = ends.data();
    auto *entry_ends = reinterpret_cast<uint32_t *>(values.data());
    uint8_t *entry_text = text.data();
    uint16_t *entry = entries.data();
    for_each_index(stream, used.size(), 64, [=] GPUEXT_SHARED(uint32_t i) {
        const Value string = table.string(table.slots[slot[i]] - 1);
        entry[slot[i]] = i;
        entry_ends[i] = end[i];
        if (string.size > 0)
            memcpy(entry_text + end[i] - string.size, string.bytes, string.size);
    });
    const uint32_t bits = max(bit_width(used.size() - 1), 1);
    column.codes = pack_entries(stream, slots, entry, bits, lifetime);

    // The strings that were copied are freed at once.
    stream.wait();
    column.view.values = (column.values = std::move(values)).data();
    column.view.text = (column.text = std::move(text)).data();
    column.view.packed = plain_codes(bits);
    column.view.packed.words = column.codes.data();
}

} // namespace

void encode_dictionary(Stream &stream, Column &column, Lifetime lifetime) {
    if (column.rows < kLeastRowsPerEntry)
        return;
    const Words slots(stream, kSlots + 1);
    stream.fill(slots.data(), 0, slots.bytes());
    const StringTable table{column.view, slots.data(), min(column.rows / kLeastRowsPerEntry, kMostEntries)};
    const uint32_t first_rows = min(column.rows, kFirstRows);
    const Buffer<uint16_t> codes(stream, column.rows);
    if (enter_rows(stream, table, 0, first_rows, codes.data()) &&
        (first_rows == column.rows || enter_rows(stream, table, first_rows, column.rows, codes.data())))
        write_entries(stream, table, codes, column, lifetime);
}

} // namespace GPUEXT_DEVICE
