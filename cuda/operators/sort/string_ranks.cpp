// Sorts strings seven bytes at a time.  Each round sorts only the groups of rows
// that have been equal so far and have more to come.  What is left after many rounds is sorted by comparing.
#include "operators/sort/string_ranks.hpp"

#include <thrust/sort.h>

#include "plan/records.hpp"
#include "primitives/radix.hpp"
#include "runtime/policy.hpp"

namespace GPUEXT_DEVICE {
namespace {

constexpr uint32_t kRoundBytes = 7;
constexpr uint32_t kMostRounds = 16;

// The next bytes, and below them how many there are; one more if the string goes on.
GPUEXT_SHARED uint64_t word_at(const Value &string, uint32_t depth) {
    const uint32_t left = string.size - depth;
    uint64_t word = 0;
    for (uint32_t i = 0; i < kRoundBytes; ++i)
        word = word << 8 | (i < left ? string.bytes[depth + i] : 0);
    return word << 8 | min(left, kRoundBytes + 1);
}

// The rows in the order found so far.  A group starts at each place with a head.
struct Progress {
    Numbers order;
    Flags heads;
    Numbers open; // the places still to be sorted
};

Words count_heads(Stream &stream, const uint8_t *heads, const Numbers &places) {
    const uint32_t *place = places.data();
    Words counts =
        tabulate<uint64_t>(stream, places.size(), 1, [=] GPUEXT_SHARED(uint32_t i) { return heads[place[i]]; });
    running_sum(stream, counts);
    return counts;
}

void refine(Stream &stream, const Value *strings, uint32_t depth, Progress &progress) {
    const uint32_t count = progress.open.size();
    const uint32_t *places = progress.open.data();
    uint32_t *order = progress.order.data();
    uint8_t *heads = progress.heads.data();

    const Numbers open_rows = gather(stream, progress.order, progress.open);
    const uint32_t *rows = open_rows.data();
    Words words = tabulate<uint64_t>(stream, count, 16,
                                     [=] GPUEXT_SHARED(uint32_t i) { return word_at(strings[rows[i]], depth); });
    Numbers moved = sequence(stream, count);
    radix_sort(stream, words, &moved, 0, 64);
    if (depth > 0) {
        const Words groups = count_heads(stream, heads, progress.open);
        Words sorted_groups = gather(stream, groups, moved);
        Numbers regrouped = sequence(stream, count);
        radix_sort(stream, sorted_groups, &regrouped, 0, bit_width(read_back(stream, groups.end() - 1)));
        words = gather(stream, words, regrouped);
        moved = gather(stream, moved, regrouped);
    }

    const uint64_t *word = words.data();
    const uint32_t *from = moved.data();
    for_each_index(stream, count, 4, [=] GPUEXT_SHARED(uint32_t i) {
        order[places[i]] = rows[from[i]];
        heads[places[i]] |= i == 0 || word[i] != word[i - 1];
    });
    const Flags unsettled = tabulate<uint8_t>(stream, count, 2, [=] GPUEXT_SHARED(uint32_t i) {
        const bool alone = heads[places[i]] && (i + 1 == count || heads[places[i + 1]]);
        return !alone && (word[i] & 0xFF) > kRoundBytes;
    });
    progress.open = gather(stream, progress.open, select(stream, unsettled, 1));
}

// Equal strings of a dictionary share their bytes, as does the padding of a GPU's sort.
struct ComesBefore {
    GPUEXT_SHARED bool operator()(const Value &a, const Value &b) const {
        return a.bytes == b.bytes ? a.size < b.size : compare(a, b, ENGINE_BYTES) < 0;
    }
};

// The groups are in order among themselves, so each keeps its places.  The keys are values and not row numbers,
// since Thrust gives a GPU thread fewer of the wider ones to compare in turn.
void finish_by_comparing(Stream &stream, const Value *strings, Progress &progress) {
    const Numbers sorted = gather(stream, progress.order, progress.open);
    const Buffer<Value> values = gather(stream, strings, sorted.data(), sorted.size());
    const Reservation temporaries(sorted.bytes() + values.bytes());
    uint32_t *rows = sorted.data();
    Value *keys = values.data();
    thrust::stable_sort_by_key(policy(stream, sorted.size() * 1024), keys, keys + sorted.size(), rows, ComesBefore{});

    const uint32_t *places = progress.open.data();
    uint32_t *order = progress.order.data();
    uint8_t *heads = progress.heads.data();
    for_each_index(stream, sorted.size(), 256, [=] GPUEXT_SHARED(uint32_t i) {
        order[places[i]] = rows[i];
        heads[places[i]] = i == 0 || ComesBefore{}(keys[i - 1], keys[i]);
    });
}

Numbers ranks_of(Stream &stream, const Progress &progress) {
    const Words counts = count_heads(stream, progress.heads.data(), sequence(stream, progress.order.size()));
    Numbers result(stream, counts.size());
    const uint64_t *heads = counts.data();
    const uint32_t *order = progress.order.data();
    uint32_t *ranks = result.data();
    for_each_index(stream, counts.size(), 4, [=] GPUEXT_SHARED(uint32_t i) { ranks[order[i]] = heads[i] - 1; });
    return result;
}

void note_ranks(Stream &stream, const uint32_t *host_numbers, uint32_t count, uint32_t first_rank, Numbers &result) {
    const Numbers copy(stream, host_numbers, count);
    const uint32_t *numbers = copy.data();
    const uint32_t limit = result.size();
    uint32_t *ranks = result.data();
    for_each_index(stream, count, 4, [=] GPUEXT_SHARED(uint32_t i) {
        if (numbers[i] < limit)
            ranks[numbers[i]] = first_rank + i;
    });
}

Numbers repeated(Stream &stream, uint32_t count, uint32_t number) {
    return tabulate<uint32_t>(stream, count, 1, [=] GPUEXT_SHARED(uint32_t) { return number; });
}

} // namespace

StringRanks rank_by_bytes(Stream &stream, const Buffer<Value> &strings) {
    const uint32_t count = strings.size();
    Progress progress{sequence(stream, count), filled(stream, count, 0), sequence(stream, count)};
    for (uint32_t depth = 0; progress.open.size() > 0 && depth < kMostRounds * kRoundBytes; depth += kRoundBytes) {
        check_interrupt(stream);
        refine(stream, strings.data(), depth, progress);
    }
    if (progress.open.size() > 0)
        finish_by_comparing(stream, strings.data(), progress);
    return {ranks_of(stream, progress), gather(stream, progress.order, select(stream, progress.heads, 1))};
}

Numbers rank_by_host(Context &context, int index, const Rows &rows, EngineField field,
                     const EngineCollation &collation) {
    Stream &stream = context.stream;
    const EngineHost &host = context.host;
    const StringRanks by_bytes = rank_by_bytes(stream, load_values(stream, context.view(rows, field), rows.count));
    const Rows distinct = rows.take(stream, by_bytes.firsts);

    for (uint32_t first = 0; first < distinct.count;) {
        const Written written = write_records(context, index, {&field, 1}, distinct, first, UINT32_MAX, host.questions,
                                              host.questions_size);
        context.ask(host.collate_put, &collation, written.records);
        first += written.records;
    }

    Numbers collated = repeated(stream, distinct.count, distinct.count);
    for (uint32_t rank = 0, count = distinct.count; count > 0; rank += count) {
        const uint32_t *numbers = nullptr;
        context.ask(host.collate_get, &numbers, &count);
        note_ranks(stream, numbers, count, rank, collated);
    }
    return gather(stream, collated, by_bytes.ranks);
}

} // namespace GPUEXT_DEVICE
