// Clears a table of groups, lists them in order, and turns their cells into values.
#include "operators/aggregate/group_store.hpp"

#include "fused/group_table.hpp"
#include "operators/aggregate/aggregates.hpp"
#include "operators/aggregate/float_rounding.hpp"

namespace GPUEXT_DEVICE {
namespace {

struct SlotsView {
    const uint64_t *table;
    const uint32_t *slots;
    uint32_t stride;

    GPUEXT_SHARED const uint64_t *at(uint32_t group) const { return table + size_t{slots[group]} * stride; }
};

// Page faults make most of the cost on the cpu device, and its threads share those.
void clear(Stream &stream, const Words &words) {
    constexpr size_t kPart = 1U << 15;
    if (!kSharesHostMemory)
        return stream.fill(words.data(), 0, words.bytes());
    uint64_t *first = words.data();
    const size_t count = words.size();
    for_each_index(stream, divide_up(count, kPart), kPart, [=] GPUEXT_SHARED(uint32_t part) {
        memset(first + part * kPart, 0, min(size_t{kPart}, count - part * kPart) * sizeof(uint64_t));
    });
}

Numbers used_slots(Stream &stream, const Words &words, uint32_t stride) {
    const uint64_t *table = words.data();
    return select(stream,
                  tabulate<uint8_t>(stream, words.size() / stride, 4,
                                    [=] GPUEXT_SHARED(uint32_t slot) { return table[size_t{slot} * stride] != 0; }),
                  1);
}

// Orders the groups of a hashed table by their headers, and those with one header by their keys.
struct HashOrder {
    SlotsView view;
    const uint64_t *headers;
    uint32_t count;
    int nkeys;
    uint32_t string_keys; // a bit for each

    GPUEXT_SHARED bool precedes(uint32_t a, uint32_t b) const {
        if (headers[a] != headers[b])
            return headers[a] < headers[b];
        for (int key = 0; key < nkeys; ++key) {
            const uint64_t left = view.at(a)[1 + key];
            const uint64_t right = view.at(b)[1 + key];
            const int order = string_keys >> key & 1 ? compare(string_in(left), string_in(right), ENGINE_BYTES)
                                                     : (left > right) - (left < right);
            if (order != 0)
                return order < 0;
        }
        return false;
    }

    // Probing leaves two groups out of order only if they are near, with no empty slot between them.
    GPUEXT_SHARED bool are_near(uint32_t low, uint32_t high) const {
        return high - low < kLongestProbe && view.slots[high] - view.slots[low] == high - low;
    }

    GPUEXT_SHARED uint32_t place_of(uint32_t group) const {
        uint32_t place = group;
        for (uint32_t later = group + 1; later < count && are_near(group, later); ++later)
            place += precedes(later, group);
        for (uint32_t earlier = group; earlier-- > 0 && are_near(earlier, group);)
            place -= precedes(group, earlier);
        return place;
    }
};

Numbers in_hash_order(Stream &stream, const Signature &signature, const SlotsView &view, uint32_t count) {
    const Words headers = tabulate<uint64_t>(stream, count, 4, [=] GPUEXT_SHARED(uint32_t i) { return *view.at(i); });
    HashOrder order{view, headers.data(), count, signature.nkeys, 0};
    for (int key = 0; key < signature.nkeys; ++key)
        order.string_keys |= uint32_t{is_string(key_type(Interpreted{&signature}, key))} << key;
    Numbers ordered(stream, count);
    uint32_t *slots = ordered.data();
    for_each_index(stream, count, 16, [=] GPUEXT_SHARED(uint32_t i) { slots[order.place_of(i)] = view.slots[i]; });
    return ordered;
}

Numbers positions_of(Stream &stream, const SlotsView &view, uint32_t groups, int first_position, int input) {
    return tabulate<uint32_t>(
        stream, groups, 4, [=] GPUEXT_SHARED(uint32_t i) { return position_in(view.at(i) + first_position, input); });
}

struct CellsView {
    SlotsView view;
    int first_cell;
    AggregateCells from;

    GPUEXT_SHARED const uint64_t *cells(uint32_t group) const { return view.at(group) + first_cell; }

    // Without a cell for the count, it only matters whether the group has a row.
    GPUEXT_SHARED uint64_t count(uint32_t group) const {
        return from.count == kNoArg ? *view.at(group) != 0 : cells(group)[from.count];
    }
};

struct ExactResult : CellsView {
    uint8_t kind;
    uint8_t type;

    GPUEXT_SHARED Value operator()(uint32_t group) const {
        const uint64_t *cell = cells(group);
        Partial partial{0, count(group), from.scale, false};
        if (engine_aggregate_is(kind, ENGINE_EXTREME))
            partial.number =
                from_sortable(kind == ENGINE_AGGREGATE_MAX ? cell[from.value] : ~cell[from.value], type).integer;
        else if (from.high != kNoArg)
            partial.number = Int128{static_cast<int64_t>(cell[from.high])} * (int64_t{1} << 32) + cell[from.value];
        else if (from.value != kNoArg)
            partial.number = static_cast<int64_t>(cell[from.value]);
        for (; from.max_scale != kNoArg && partial.scale > cell[from.max_scale]; --partial.scale)
            partial.number /= 10;
        return result_of(partial, kind);
    }
};

struct FloatResult : CellsView {
    GPUEXT_SHARED Value operator()(uint32_t group) const {
        const uint64_t *cell = cells(group);
        if (count(group) == 0)
            return Value::null();
        return Value::of_real(from.squares == kNoArg ? round_sum(cell + from.value, from.format)
                                                     : round_deviations(cell + from.value, cell + from.squares,
                                                                        from.format, count(group)));
    }
};

} // namespace

GroupStore::GroupStore(Stream &stream, GroupPlan plan, TableLayout layout)
    : plan(std::move(plan)), layout(layout), stream_(stream) {
    Signature &signature = this->plan.signature;
    signature.is_dense = layout.is_dense;
    words_ = {stream, size_t{padded_slots(signature, layout.slots)} * signature.slot_words()};
    clear(stream, words_);
    lend_to(this->plan);
}

void GroupStore::lend_to(GroupPlan &user) const {
    user.signature.is_dense = layout.is_dense;
    assert(user.signature.slot_words() == plan.signature.slot_words());
    user.args.table = words_.data();
    user.args.slots = layout.slots;
}

// Without keys there is a group even of no rows.
void GroupStore::list_groups() {
    const uint32_t stride = plan.signature.slot_words();
    listed_ = plan.signature.nkeys == 0 ? sequence(stream_, 1) : used_slots(stream_, words_, stride);
    if (!layout.is_dense && listed_.size() > 1)
        listed_ = in_hash_order(stream_, plan.signature, {words_.data(), listed_.data(), stride}, listed_.size());
}

Rows GroupStore::rows() const {
    const Signature &signature = plan.signature;
    const SlotsView view{words_.data(), listed_.data(), static_cast<uint32_t>(signature.slot_words())};
    Rows rows;
    rows.count = listed_.size();
    for (int i = 0; i < signature.nkept; ++i)
        rows.slots[plan.inputs[signature.kept[i]]] =
            positions_of(stream_, view, rows.count, signature.first_position(), i);
    return rows;
}

MadeColumn GroupStore::column(int place, uint8_t kind, uint8_t type) const {
    const SlotsView view{words_.data(), listed_.data(), static_cast<uint32_t>(plan.signature.slot_words())};
    const CellsView cells{view, plan.signature.first_cell(), plan.cells[place]};
    if (cells.from.format.digits > 0)
        return column_of(stream_, listed_.size(), type, 64, FloatResult{cells});
    return column_of(stream_, listed_.size(), type, 16, ExactResult{cells, kind, type});
}

} // namespace GPUEXT_DEVICE
