// Deals a kernel's rows out, and brings the helpers' groups to the device.
#include "operators/aggregate/sharing.hpp"

#include "fused/folding.hpp"

namespace GPUEXT_DEVICE {
namespace {

using Clock = std::chrono::steady_clock;

// The bus moves less than this before the helpers have woken.  Their copies may take such a share of it.
constexpr uint64_t kLeastBusBytes = 64 << 20;
constexpr uint64_t kCopiedShare = 8;

// With more, merging two tables takes longer than the helpers save.
constexpr uint32_t kMostSlots = 1U << 16;

// The device takes such a share of what is left, so that both finish together.  Its first batch shows its speed.
constexpr uint32_t kLeadShare = 3;
constexpr uint32_t kTrialShare = 8;
constexpr uint32_t kLeastLeadRows = 1U << 19;

// In simple steps.
constexpr size_t kHelperBatchWork = size_t{1} << 22;

void hand_over_slots(Stream &stream, const Signature *signature, const KernelArgs &args, const uint64_t *slots,
                     uint32_t count) {
    for_each_index(stream, count, 32, [=] GPUEXT_SHARED(uint32_t i) {
        hand_over(Interpreted{signature}, args, slots + size_t{i} * signature->slot_words());
    });
}

Numbers positions_of(Stream &stream, InputView input, uint32_t npieces, const Numbers &numbers) {
    const uint32_t *number = numbers.data();
    return tabulate<uint32_t>(stream, numbers.size(), 8, [=] GPUEXT_SHARED(uint32_t i) {
        const uint32_t piece =
            find_owner([=](uint32_t owner) { return input.pieces[owner].end; }, 0, npieces, number[i]);
        return piece << ENGINE_PIECE_BITS | (number[i] - input.pieces[piece].first);
    });
}

} // namespace

bool SharedKernel::is_possible(const Context &context, const KernelPlan &plan) {
    if (context.plan.sharing != ENGINE_SHARING_AUTO)
        return context.plan.sharing == ENGINE_SHARING_FORCED;
    const Input &input = context.inputs[plan.scanned()];
    return !kSharesHostMemory && std::any_of(plan.fields.begin(), plan.fields.end(), [&](EngineField field) {
        return field.input == plan.scanned() &&
               std::any_of(input.sources.begin(), input.sources.end(),
                           [&](const EnginePiece &piece) { return unwrap(piece.columns[field.column]).is_mapped; });
    });
}

SharedKernel::SharedKernel(Context &context, const KernelPlan &plan, const std::deque<RowSpan> &spans)
    : context_(context), plan_(plan), slots_(plan.args.slots),
      is_forced_(context.plan.sharing == ENGINE_SHARING_FORCED), host_(context, plan) {
    const uint64_t bus_bytes = deal_pieces(spans);
    is_worthwhile_ =
        is_forced_ ? queue_.left() > 0 && host_.prepare(UINT64_MAX)
                   : bus_bytes >= kLeastBusBytes && slots_ <= kMostSlots && host_.prepare(bus_bytes / kCopiedShare);
}

// Returns what the device would read over the bus of the pieces in the queue.
uint64_t SharedKernel::deal_pieces(const std::deque<RowSpan> &spans) {
    const uint32_t input = plan_.scanned();
    uint64_t bus_bytes = 0;
    uint32_t first = 0;
    auto wanted = spans.begin();
    for (const EnginePiece &piece : context_.inputs[input].sources) {
        const RowSpan span{first, first + piece.end_row};
        first = span.end;
        while (wanted != spans.end() && wanted->end <= span.first)
            ++wanted;
        if (wanted == spans.end() || span.first < wanted->first)
            continue;
        rows_ += span.size();
        bool is_readable = unwrap(piece.row_ids).on_host.has_value();
        uint64_t bytes = 0;
        for (const EngineField field : plan_.fields) {
            if (field.input != input)
                continue;
            const Column &column = unwrap(piece.columns[field.column]);
            is_readable = is_readable && column.on_host;
            bytes += column.is_mapped ? column.values.bytes() + column.text.bytes() + column.codes.bytes() : 0;
        }
        if (is_readable && (bytes > 0 || is_forced_)) {
            queue_.add(span);
            bus_bytes += bytes;
        } else {
            append_span(own_spans_, span);
        }
    }
    return bus_bytes;
}

// Helpers that turn out too slow to pay for their power are stopped.
bool SharedKernel::lead(const Taker &take, RowSpan first) {
    const Clock::time_point start = Clock::now();
    if (!std::all_of(own_spans_.begin(), own_spans_.end(), take))
        return false;
    if (is_forced_)
        return take(first);

    const Clock::time_point bus_start = Clock::now();
    const uint32_t trial_rows = queue_.left() / kTrialShare;
    uint32_t rows = 0;
    for (std::optional<RowSpan> span = first; span;
         span = queue_.take_first(max(queue_.left() / kLeadShare, kLeastLeadRows))) {
        if (!take(*span))
            return false;
        rows += span->size();
        const Clock::time_point now = Clock::now();
        const double own_rate = rows / std::chrono::duration<double>(now - bus_start).count();
        const double helper_rate = helper_rows() / std::chrono::duration<double>(now - start).count();
        if (rows >= trial_rows && 100 * helper_rate < context_.plan.least_share * (own_rate + helper_rate))
            queue_.stop_helpers();
    }
    return true;
}

bool SharedKernel::run(const Taker &take) {
    table_.resize(size_t{padded_slots(plan_.signature, slots_)} * plan_.signature.slot_words());
    KernelArgs args = host_.args();
    args.table = table_.data();
    args.slots = slots_;
    args.copies = 1;
    args.stats = &stats_;

    const auto batch_rows = static_cast<uint32_t>(is_forced_ ? 100 : divide_up(kHelperBatchWork, plan_.weight + 1));
    const RowSpan first = queue_.take_first(divide_up(queue_.left(), kTrialShare)).value_or(RowSpan{});
    bool is_going = true;
    deferred_ = work_beside({&plan_.signature, &args, batch_rows, is_forced_}, queue_, [&] {
        is_going = lead(take, first);
        if (!is_going)
            queue_.stop_helpers();
    });
    for (std::optional<RowSpan> span; is_going && (span = queue_.take_first(UINT32_MAX));)
        is_going = take(*span);
    return is_going;
}

// A string key is an address, so the strings go with the slots.
void SharedKernel::hand_over_groups(const KernelArgs &args) {
    Stream &stream = context_.stream;
    const Signature &signature = plan_.signature;
    const size_t stride = signature.slot_words();
    std::vector<uint64_t> slots;
    std::vector<size_t> string_keys;
    std::vector<uint8_t> text;
    for (const uint64_t *slot = table_.data(); slot < table_.data() + table_.size(); slot += stride) {
        if (*slot == 0)
            continue;
        slots.insert(slots.end(), slot, slot + stride);
        for (int key = 0; key < signature.nkeys; ++key) {
            if (!is_string(key_type(Interpreted{&signature}, key)))
                continue;
            const Value string = string_in(slot[1 + key]);
            string_keys.push_back(slots.size() - stride + 1 + key);
            slots[string_keys.back()] = uint64_t{string.size} << kAddressBits | text.size();
            text.insert(text.end(), string.bytes, string.bytes + string.size);
        }
    }
    key_text_ = {stream, text.data(), text.size()};
    for (const size_t word : string_keys)
        slots[word] += reinterpret_cast<uintptr_t>(key_text_.data());

    const Buffer<Signature> stored(stream, &signature, 1);
    const Words brought(stream, slots.data(), slots.size());
    hand_over_slots(stream, stored.data(), args, brought.data(), slots.size() / stride);
}

Rows SharedKernel::deferred_rows() const {
    const Input &input = context_.inputs[plan_.scanned()];
    Rows rows;
    rows.count = deferred_.size();
    rows.slots[plan_.scanned()] = positions_of(context_.stream, input.view(), input.pieces(),
                                               {context_.stream, deferred_.data(), deferred_.size()});
    return rows;
}

} // namespace GPUEXT_DEVICE
