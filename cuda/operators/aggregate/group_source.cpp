// Runs a grouping's source again, or goes over the chunks that it has given.
#include "operators/aggregate/group_source.hpp"

namespace GPUEXT_DEVICE {
namespace {

// The share of the room that kept chunks may take.
constexpr uint64_t kKeptShare = 8;

} // namespace

GroupSource::GroupSource(Context &context, int group)
    : context_(context), index_(context.op(group).source), scan_(index_) {
    for (; context.op(scan_).kind != ENGINE_OPERATOR_SCAN; scan_ = context.op(scan_).source)
        keeps_chunks_ |= engine_operator_is(context.op(scan_).kind, ENGINE_BREAKER);
}

void GroupSource::forget_counts() {
    for (int index = index_; index != ENGINE_NONE; index = context_.op(index).source)
        context_.counters[index].rows = context_.counters[index].skipped = context_.counters[index].fused = 0;
}

void GroupSource::rewind() {
    if (running_ && keeps_chunks_)
        return;
    running_.reset();
    forget_counts();
    running_ = make_operator(context_, index_, true);
}

bool GroupSource::for_each(const std::function<bool(const Rows &)> &take) {
    rewind();
    if (!std::all_of(kept_.begin(), kept_.end(), take))
        return false;
    while (std::optional<Rows> rows = running_->next()) {
        const bool goes_on = take(*rows);
        kept_bytes_ += uint64_t{rows->count} * rows->row_bytes();
        keeps_chunks_ = keeps_chunks_ && kept_bytes_ <= Scratch::room() / kKeptShare;
        if (keeps_chunks_)
            kept_.push_back(std::move(*rows));
        else
            kept_.clear();
        if (!goes_on)
            return false;
    }
    return true;
}

Rows GroupSource::all() {
    rewind();
    while (std::optional<Rows> rows = running_->next())
        kept_.emplace_back(std::move(*rows)).park(context_.stream);
    running_.reset();
    return concatenate(context_.stream, std::exchange(kept_, {}));
}

} // namespace GPUEXT_DEVICE
