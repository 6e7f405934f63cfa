// Makes a plan's operators, and turns the last one's chunks into records.
#include "plan/execution.hpp"

#include "plan/fusion.hpp"
#include "plan/operators.hpp"
#include "plan/records.hpp"

namespace GPUEXT_DEVICE {
namespace {

// An operator's constructor asks make_operator() for its source.  While make_over() runs, it gets this one.
struct GivenSource {
    GivenSource(int index, std::unique_ptr<Operator> source) : index(index), source(std::move(source)) {
        current = this;
    }
    GivenSource(const GivenSource &) = delete;
    ~GivenSource() { current = nullptr; }

    static inline thread_local GivenSource *current = nullptr;
    const int index;
    std::unique_ptr<Operator> source;
};

std::unique_ptr<Operator> make_plain(Context &context, int index, bool whole) {
    switch (static_cast<EngineOperatorKind>(context.op(index).kind)) {
    case ENGINE_OPERATOR_SCAN:
        return make_scan(context, index, whole);
    case ENGINE_OPERATOR_FILTER:
        return make_filter(context, index, whole);
    case ENGINE_OPERATOR_SEARCH:
        return make_search(context, index, whole);
    case ENGINE_OPERATOR_JOIN:
        return make_join(context, index, whole);
    case ENGINE_OPERATOR_GROUP:
        return make_group(context, index);
    case ENGINE_OPERATOR_SORT:
        return make_sort(context, index);
    case ENGINE_OPERATOR_PROJECT:
        return make_project(context, index);
    case ENGINE_OPERATOR_UNNEST:
        return make_unnest(context, index);
    case ENGINE_OPERATOR_WINDOW:
        return make_window(context, index);
    case ENGINE_OPERATOR_COMPONENTS:
        return make_components(context, index);
    case ENGINE_OPERATOR_LIMIT:
        return make_limit(context, index, whole);
    case ENGINE_OPERATOR_RESULT:
        break;
    }
    GPUEXT_UNREACHABLE();
}

} // namespace

std::unique_ptr<Operator> make_operator(Context &context, int index, bool whole) {
    if (GivenSource::current && GivenSource::current->index == index)
        return std::move(GivenSource::current->source);
    std::unique_ptr<Operator> fused = make_fused(context, index, whole);
    return fused ? std::move(fused) : make_plain(context, index, whole);
}

std::unique_ptr<Operator> make_over(Context &context, int index, bool whole, std::unique_ptr<Operator> source) {
    GivenSource given(context.op(index).source, std::move(source));
    std::unique_ptr<Operator> made = make_plain(context, index, whole);
    assert(!given.source);
    return made;
}

Execution::Execution(Stream &stream, const EnginePlan &plan, const EngineHost &host) : context_(stream, plan, host) {}

void Execution::fetch(void *records, size_t size, EngineFetch &fetch) {
    const int result = context_.plan.noperators - 1;
    if (!std::exchange(has_started_, true)) {
        context_.run_subqueries();
        source_ = make_operator(context_, context_.op(result).source, false);
    }
    while (source_ && fetch.first >= rows_before_ + chunk_.count) {
        rows_before_ += std::exchange(chunk_, {}).count;
        std::optional<Rows> rows = source_->next();
        if (rows)
            chunk_ = std::move(*rows);
        if (!rows || source_->is_drained())
            source_.reset();
    }
    if (fetch.first < rows_before_)
        throw Failure(ENGINE_DECLINED, "rows that are not sorted can be fetched only once");

    const uint32_t first = min<uint64_t>(fetch.first - rows_before_, chunk_.count);
    const uint32_t most = context_.op(result).record.nfields > 0 ? fetch.most : UINT32_MAX;
    const Written written = write_records(context_, result, chunk_, first, most, records, size);
    has_given_rows_ = true;
    fetch.records = written.records;
    fetch.bytes = written.bytes;
    fetch.more = source_ || first + written.records < chunk_.count;
}

} // namespace GPUEXT_DEVICE
