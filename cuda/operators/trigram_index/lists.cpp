// Builds lists by sorting a word for each entry: its list, its depth and its slot.
#include "operators/trigram_index/lists.hpp"

#include "fused/atomics.hpp"
#include "primitives/radix.hpp"

namespace GPUEXT_DEVICE {
namespace {

constexpr int kDepthShift = 32;
constexpr int kListShift = kDepthShift + 8;
constexpr int kMostListBits = 64 - kListShift;

// Without blocks there are few distinct trigrams, so few lists are mixed in a directory of this size.
constexpr int kPlainListBits = 20;

constexpr uint32_t kSampledRows = 1U << 16;
constexpr uint64_t kBuildBytes = 40; // of an entry
constexpr size_t kRowWeight = 256;

GPUEXT_SHARED uint64_t entry_word(uint32_t list, int depth, uint32_t slot) {
    return uint64_t{list} << kListShift | static_cast<uint64_t>(depth) << kDepthShift | slot;
}

// The trigrams of a set that are no deeper than this.
GPUEXT_SHARED int prefix_size(int size, int depth) { return min(divide_up((depth + 1) * size, kTrigramSteps), size); }

Buffer<ListEntry> describe_rows(Stream &stream, const ListedRows &rows) {
    const FieldView trigrams = rows.trigrams;
    return tabulate<ListEntry>(stream, rows.count, kRowWeight, [=] GPUEXT_SHARED(uint32_t slot) {
        return ListEntry::of(Trigrams(trigrams.load(slot)));
    });
}

DeviceIndex make_lists(Stream &stream, const ListedRows &rows, Words words, int bits) {
    radix_sort(stream, words, nullptr, kDepthShift, kListShift + bits);
    check_interrupt(stream);
    const Buffer<ListEntry> described = describe_rows(stream, rows);
    const ListEntry *row = described.data();
    const uint64_t *word = words.data();
    const uint32_t count = words.size();

    DeviceIndex lists;
    lists.directory = tabulate<uint32_t>(stream, (size_t{1} << bits) + 1, 32, [=] GPUEXT_SHARED(uint32_t list) {
        return find_owner([=](uint32_t i) { return (word[i] >> kListShift) + 1; }, 0, count, list);
    });
    lists.entries = {stream, size_t{count} * sizeof(ListEntry) / sizeof(uint64_t)};
    auto *entries = reinterpret_cast<ListEntry *>(lists.entries.data());
    lists.numbers = tabulate<uint32_t>(stream, count, 8, [=] GPUEXT_SHARED(uint32_t i) {
        const auto slot = static_cast<uint32_t>(word[i]);
        ListEntry entry = row[slot];
        entry.rest -= divide_up(static_cast<uint8_t>(word[i] >> kDepthShift) * entry.size, kTrigramSteps);
        entries[i] = entry;
        return slot;
    });
    return lists;
}

// Four classes double the count.
Flags find_rarities(Stream &stream, const ListedRows &rows) {
    Words counts(stream, size_t{1} << Rarities::kHashBits);
    stream.fill(counts.data(), 0, counts.bytes());
    uint64_t *count = counts.data();
    const FieldView trigrams = rows.trigrams;
    const uint32_t total = rows.count;
    const uint32_t samples = min(total, kSampledRows);
    for_each_index(stream, samples, kRowWeight, [=] GPUEXT_SHARED(uint32_t i) {
        const Trigrams set(trigrams.load(uint64_t{i} * total / samples));
        for (int place = 0; place < set.size(); ++place)
            Atomic<false>::increment(count + Rarities::place_of(set[place]));
    });
    return tabulate<uint8_t>(stream, counts.size(), 2, [=] GPUEXT_SHARED(uint32_t i) {
        const int width = bit_width(count[i]);
        const int dropped = max(width - 3, 0);
        return min(4 * dropped + static_cast<int>(count[i] >> dropped), Rarities::kClasses - 1);
    });
}

struct ListPrefix {
    const Trigrams &set;
    const ListsView &lists;
    uint32_t block;
    uint32_t slot;
    int size;
    uint64_t *words;

    GPUEXT_INLINE void operator()(int place, int before) const {
        if (before < size)
            words[before] = entry_word(lists.list_of(block, set[place]), depth_of(before, set.size()), slot);
    }
};

} // namespace

ListsView lists_of(const DeviceIndex &index) {
    return {index.directory.data(), bit_width(index.directory.size() - 1) - 1,
            reinterpret_cast<const ListEntry *>(index.entries.data()), index.numbers.data()};
}

DeviceIndex build_row_lists(Stream &stream, const ListedRows &rows) {
    const Flags has = tabulate<uint8_t>(stream, rows.count, 16, [=] GPUEXT_SHARED(uint32_t i) { return rows.has(i); });
    const Numbers listed = select(stream, has, 1);
    const uint32_t *slots = listed.data();
    const ListsView lists{nullptr, rows.blocks.count > 0 ? min(bit_width(rows.count), kMostListBits) : 0, {}, {}};
    Words words = tabulate<uint64_t>(stream, listed.size(), 16, [=] GPUEXT_SHARED(uint32_t i) {
        return entry_word(lists.list_of(rows.blocks.hash(slots[i]), 0), 0, slots[i]);
    });
    DeviceIndex index = make_lists(stream, rows, std::move(words), lists.bits);

    index.signatures = {stream, size_t{rows.count} * TrigramSignature::kWords};
    auto *signatures = reinterpret_cast<TrigramSignature *>(index.signatures.data());
    const FieldView trigrams = rows.trigrams;
    for_each_index(stream, rows.count, 16,
                   [=] GPUEXT_SHARED(uint32_t slot) { signatures[slot] = Trigrams(trigrams.load(slot)).signature(); });
    return index;
}

bool has_room_for_prefixes(const ListedRows &rows, int depth) {
    const uint64_t words = rows.bytes / sizeof(uint32_t);
    const uint64_t trigrams = words - min(words, uint64_t{rows.count} * ENGINE_TRIGRAM_HEADER_WORDS);
    return rows.count + trigrams * (depth + 1) / kTrigramSteps <=
           min<uint64_t>(Scratch::room() / kBuildBytes, INT32_MAX);
}

DeviceIndex build_prefix_lists(Stream &stream, const ListedRows &rows, int depth) {
    Words ends = tabulate<uint64_t>(stream, rows.count, 16, [=] GPUEXT_SHARED(uint32_t slot) {
        return rows.has(slot) ? prefix_size(Trigrams(rows.trigrams.load(slot)).size(), depth) : 0;
    });
    running_sum(stream, ends);
    const uint64_t count = rows.count > 0 ? read_back(stream, ends.end() - 1) : 0;
    if (count > INT32_MAX)
        throw Failure(ENGINE_DECLINED, "an index has more than 2^31 trigrams");

    Flags classes = find_rarities(stream, rows);
    const Rarities rarities{classes.data()};
    const ListsView lists{
        nullptr, min(bit_width(count), rows.blocks.count > 0 ? kMostListBits : kPlainListBits), {}, {}};
    Words words(stream, count);
    uint64_t *word = words.data();
    const uint64_t *end = ends.data();
    for_each_index(stream, rows.count, kRowWeight, [=] GPUEXT_SHARED(uint32_t slot) {
        const uint64_t first = slot > 0 ? end[slot - 1] : 0;
        if (first == end[slot])
            return;
        const Trigrams set(rows.trigrams.load(slot));
        rarities.in_order(set, ListPrefix{set, lists, rows.blocks.hash(slot), slot, static_cast<int>(end[slot] - first),
                                          word + first});
    });
    DeviceIndex index = make_lists(stream, rows, std::move(words), lists.bits);
    index.rarities = std::move(classes);
    return index;
}

} // namespace GPUEXT_DEVICE
