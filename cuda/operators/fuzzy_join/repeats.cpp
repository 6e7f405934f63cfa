// Finds alike rows by sorting their hashes, and deals out the kept pairs.
#include "operators/fuzzy_join/repeats.hpp"

#include "operators/fuzzy_join/candidates.hpp"
#include "operators/fuzzy_join/limits.hpp"
#include "primitives/radix.hpp"

namespace GPUEXT_DEVICE {
namespace {

// With fewer rows on a side, the searches cost less than finding the repeats.
constexpr uint32_t kFewestRows = 64;

// Working memory, while the repeats are found.
constexpr uint64_t kRowBytes = 32;

// So many labels are kept for each pair that a batch has room for.
constexpr uint64_t kLabelsPerPair = 8;

// The left fields that a join reads.  A device does not hold all of a numeric, as its display scale.
std::optional<std::vector<EngineField>> fields_read(const JoinTask &task) {
    const EngineOperator &op = task.op();
    const ColumnSet is_left = left_columns_of(task.context.plan, task.index);
    std::vector<EngineField> fields(op.join.left_keys, op.join.left_keys + op.join.nkeys);
    for (int i = 0; i < op.program.ncolumns; ++i)
        if (is_left[i])
            fields.push_back(op.program.columns[i]);
    const auto is_numeric = [&](EngineField field) {
        return task.context.view(task.left, field).type == ENGINE_NUMERIC;
    };
    if (op.host_conditions || fields.size() > ENGINE_MAX_KEYS || std::any_of(fields.begin(), fields.end(), is_numeric))
        return std::nullopt;
    return fields;
}

GPUEXT_SHARED uint32_t hash_of(const KeysView &keys, uint32_t row) {
    uint32_t hash = 0;
    for (uint32_t i = 0; i < keys.count; ++i) {
        const Value value = keys.fields[i].load(row);
        hash = value.present() ? hash_key(hash, value, keys.fields[i].type) : scramble(~hash - value.state);
    }
    return hash;
}

// Bit for bit.  Nulls are alike, and an undecided value is like no other.
GPUEXT_SHARED bool are_alike(const KeysView &keys, uint32_t row, uint32_t other) {
    for (uint32_t i = 0; i < keys.count; ++i) {
        const Value a = keys.fields[i].load(row);
        const Value b = keys.fields[i].load(other);
        if (a.state != b.state || a.is_undecided())
            return false;
        if (a.present() && (is_string(keys.fields[i].type) ? compare(a, b, ENGINE_BYTES) != 0 : a.integer != b.integer))
            return false;
    }
    return true;
}

Words sorted_by_hash(Stream &stream, const KeysView &keys, uint32_t first, uint32_t end) {
    Words entries = tabulate<uint64_t>(stream, end - first, size_t{16} * keys.count, [=] GPUEXT_SHARED(uint32_t i) {
        return uint64_t{hash_of(keys, first + i)} << kHashShift | (first + i);
    });
    radix_sort(stream, entries, nullptr, kHashShift, 64);
    return entries;
}

// For each entry, the place of the one that starts its run of alike rows.  Two kinds with one hash only make more runs.
Numbers run_starts(Stream &stream, const KeysView &keys, const Words &entries) {
    const uint64_t *entry = entries.data();
    Numbers starts = tabulate<uint32_t>(stream, entries.size(), size_t{16} * keys.count, [=] GPUEXT_SHARED(uint32_t i) {
        const bool repeats = i > 0 && hash_in(entry[i]) == hash_in(entry[i - 1]) &&
                             are_alike(keys, label_in(entry[i]), label_in(entry[i - 1]));
        return repeats ? 0 : i;
    });
    running_max(stream, starts);
    return starts;
}

Numbers first_rows(Stream &stream, const Words &entries, const Numbers &starts, uint32_t rows) {
    const Flags flags = filled(stream, rows, 0);
    uint8_t *is_first = flags.data();
    const uint64_t *entry = entries.data();
    const uint32_t *start = starts.data();
    for_each_index(stream, entries.size(), 4,
                   [=] GPUEXT_SHARED(uint32_t i) { is_first[label_in(entry[i])] = start[i] == i; });
    return select(stream, flags, 1);
}

Numbers kinds_of_rows(Stream &stream, const Words &entries, const Numbers &starts, ProbeNumbers firsts, uint32_t rows) {
    Numbers kinds(stream, rows);
    uint32_t *kind = kinds.data();
    const uint64_t *entry = entries.data();
    const uint32_t *start = starts.data();
    for_each_index(stream, entries.size(), 32, [=] GPUEXT_SHARED(uint32_t i) {
        kind[label_in(entry[i])] = firsts.probe_of(label_in(entry[start[i]]));
    });
    return kinds;
}

// The pairs are in the order of their left rows, which are among the "count" first rows.
void note_ends(Stream &stream, const Rows &pairs, const uint32_t *firsts, uint32_t count, uint32_t base,
               uint32_t *ends) {
    const uint32_t *left = pairs.slots[Rows::kLeft].data();
    const uint32_t npairs = pairs.count;
    for_each_index(stream, count, 32, [=] GPUEXT_SHARED(uint32_t i) {
        ends[i] = base + find_owner([=](uint32_t pair) { return left[pair]; }, 0, npairs, firsts[i]);
    });
}

// The kept labels of some consecutive left rows.
struct KeptView {
    const uint32_t *kinds;
    const uint32_t *starts;
    const uint32_t *labels;
    uint32_t first_row;
};

Words pairs_up_to_each(Stream &stream, const KeptView &kept, uint32_t rows, uint32_t most_each) {
    Words ends = tabulate<uint64_t>(stream, rows, 4, [=] GPUEXT_SHARED(uint32_t i) {
        const uint32_t *start = kept.starts + kept.kinds[kept.first_row + i];
        return min(start[1] - start[0], most_each);
    });
    running_sum(stream, ends);
    return ends;
}

// At least one.
uint32_t rows_within(Stream &stream, const Words &ends, uint64_t most) {
    const uint64_t *end = ends.data();
    const uint32_t rows = ends.size();
    const Numbers found = tabulate<uint32_t>(stream, 1, 1, [=] GPUEXT_SHARED(uint32_t) {
        return find_owner([=](uint32_t row) { return end[row]; }, 1, rows, most);
    });
    return read_back(stream, found.data());
}

Rows deal_out(Stream &stream, const KeptView &kept, const Words &ends, uint32_t rows) {
    const uint64_t *end = ends.data();
    Rows pairs;
    pairs.count = read_back(stream, end + rows - 1);
    uint32_t *left = (pairs.slots[Rows::kLeft] = {stream, pairs.count}).data();
    uint32_t *right = (pairs.slots[Rows::kRight] = {stream, pairs.count}).data();
    for_each_owned(
        stream, [=] GPUEXT_SHARED(uint32_t row) { return end[row]; }, rows, 0, pairs.count,
        [=] GPUEXT_SHARED(uint32_t i, uint32_t row) {
            left[i] = kept.first_row + row;
            right[i] = kept.labels[kept.starts[kept.kinds[kept.first_row + row]] + i - (row ? end[row - 1] : 0)];
        });
    return pairs;
}

} // namespace

std::optional<RepeatedRows> RepeatedRows::find(const JoinTask &task) {
    Stream &stream = task.context.stream;
    const uint32_t rows = task.left.count - task.first;
    const std::optional<std::vector<EngineField>> fields = fields_read(task);
    if (!fields || min(rows, task.right.whole().end) < kFewestRows ||
        task.left.count > Scratch::rows_that_fit(kRowBytes))
        return std::nullopt;

    const KeysView keys(task.context, task.left, fields->data(), fields->size());
    const Words entries = sorted_by_hash(stream, keys, task.first, task.left.count);
    const Numbers starts = run_starts(stream, keys, entries);
    Numbers firsts = first_rows(stream, entries, starts, task.left.count);
    if (firsts.size() > rows - rows / 4)
        return std::nullopt;
    Numbers kinds =
        kinds_of_rows(stream, entries, starts, {firsts.data(), static_cast<uint32_t>(firsts.size())}, task.left.count);
    return RepeatedRows(task, std::move(firsts), std::move(kinds));
}

RepeatedRows::RepeatedRows(const JoinTask &task, Numbers firsts, Numbers kinds)
    : task_(task), stream_(task.context.stream), firsts_(std::move(firsts)), kinds_(std::move(kinds)),
      starts_(sequence(stream_, firsts_.size() + 1)), given_(task.first), ready_(task.first) {}

void RepeatedRows::keep(Rows pairs) {
    if (pairs.count == 0)
        return;
    Rows &kept = pending_.emplace_back();
    kept.count = pairs.count;
    for (const int slot : {Rows::kLeft, Rows::kRight})
        kept.slots[slot] = std::move(pairs.slots[slot]);
}

void RepeatedRows::append(const Numbers &labels) {
    const size_t needed = labels_used_ + labels.size();
    if (needed > labels_.size()) {
        Numbers larger(stream_, max(needed, 2 * labels_.size()));
        paste(stream_, larger, 0, labels_.data(), labels_used_);
        labels_ = std::move(larger);
    }
    paste(stream_, labels_, std::exchange(labels_used_, needed), labels.data(), labels.size());
}

void RepeatedRows::close(uint32_t searched) {
    Rows pairs = by_left_row(stream_, std::exchange(pending_, {}), task_.left.count);
    note_ends(stream_, pairs, firsts_.data() + closed_, searched - closed_, labels_used_, starts_.data() + closed_ + 1);
    append(pairs.slots[Rows::kRight]);
    closed_ = searched;
    ready_ = searched < firsts_.size() ? read_back(stream_, firsts_.data() + searched) : task_.left.count;
}

Rows RepeatedRows::give(bool one_each) {
    const KeptView kept{kinds_.data(), starts_.data(), labels_.data(), given_};
    const Words ends =
        pairs_up_to_each(stream_, kept, min<uint64_t>(ready_ - given_, most_pairs()), one_each ? 1 : UINT32_MAX);
    const uint32_t rows = rows_within(stream_, ends, most_pairs() / 2);
    given_ += rows;
    return deal_out(stream_, kept, ends, rows);
}

bool RepeatedRows::is_full() const { return labels_used_ > kLabelsPerPair * most_pairs(); }

} // namespace GPUEXT_DEVICE
