// One kernel finds a candidate's row, runs the conditions on it and computes its keys.
#include "operators/search/screen.hpp"

#include <thrust/copy.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/iterator/zip_iterator.h>
#include <thrust/sort.h>

#include "plan/evaluate.hpp"
#include "plan/routine.hpp"
#include "plan/schedule.hpp"
#include "runtime/policy.hpp"

namespace GPUEXT_DEVICE {
namespace {

// A search's program reads one input, so every column has the row at the same position.
struct Candidate {
    uint32_t at;
    const TopKeys &top;
    SortKey key;
    bool utf8;

    GPUEXT_SHARED uint32_t position(const uint32_t * /* positions */) const { return at; }

    GPUEXT_SHARED void note(const Statement &statement, const Value &value) {
        if (statement.operation.op == ENGINE_OP_COLUMN &&
            (value.is_undecided() || (statement.operation.type == ENGINE_TEXT && value.text(utf8).is_overlong())))
            key.decided = false;
        for (int i = 0; i < top.count; ++i)
            if (top.keys[i].node == statement.node)
                key.set(top, i, value);
    }
};

// With "keys" it writes only those, each undecided unless it improves on the threshold.
struct Screen {
    CandidateSlice slice;
    InputView input;
    Routine routine;
    TopKeys top;
    SortKey threshold;
    uint8_t passed; // the outcome for a row that the device's conditions pass
    SortKey *keys;
    uint32_t *positions;
    uint8_t *outcomes;

    GPUEXT_SHARED void operator()(uint32_t i) const {
        Candidate row{
            slice.tiles.position_at(slice.candidates.place(slice.first + i)), top, {{}, {}, true}, routine.utf8};
        const Outcome outcome = row.at != kNoPosition && input.is_live(row.at) ? routine.run(row) : Outcome::Reject;
        if (keys) {
            row.key.decided = outcome == Outcome::Pass && row.key < threshold;
            keys[i] = row.key;
            return;
        }
        positions[i] = row.at;
        if (outcome == Outcome::Pass)
            outcomes[i] = threshold.rules_out(row.key) ? uint8_t{kRejected} : passed;
        else
            outcomes[i] = outcome == Outcome::Reject ? uint8_t{kRejected} : uint8_t{kOpen};
    }
};

struct IsDecided {
    GPUEXT_SHARED bool operator()(const SortKey &key) const { return key.decided; }
};

struct IsKept {
    GPUEXT_SHARED bool operator()(uint8_t outcome) const { return outcome != kRejected; }
};

struct IsOpen {
    GPUEXT_SHARED uint32_t operator()(uint8_t outcome) const { return outcome == kOpen; }
};

void run_screen(Context &context, int index, const CandidateSlice &slice, const SortKey &threshold, SortKey *keys,
                uint32_t *positions, uint8_t *outcomes) {
    const EngineOperator &op = context.op(index);
    TopKeys top(op);
    top.count = keys || threshold.decided ? top.count : 0;
    std::vector<int> roots = filters_of(op.program);
    for (int i = 0; i < top.count; ++i)
        roots.push_back(top.keys[i].node);
    if (top.count > 0)
        for (const int node : undecided_measured_columns(context, index))
            roots.push_back(node);

    const LinkedRoutine linked(context, index, roots, {}, 0);
    for_each_sliced(context.stream, slice.count, linked.weight(),
                    Screen{slice, context.inputs[searched_input(context, index)].view(), linked.view(), top, threshold,
                           op.host_conditions ? kOpen : kPassed, keys, positions, outcomes});
}

} // namespace

std::vector<int> undecided_measured_columns(const Context &context, int index) {
    const EngineProgram &program = context.op(index).program;
    std::vector<int> measures;
    for (int i = 0; i < program.nnodes; ++i)
        if (engine_op_is(program.nodes[i].op, ENGINE_MEASURE))
            measures.push_back(i);
    const NodeSet measured = nodes_under(program, measures);
    std::vector<int> columns;
    for (int i = 0; i < program.nnodes; ++i)
        if (measured[i] && program.nodes[i].op == ENGINE_OP_COLUMN &&
            context.may_be_unmeasured(program.columns[program.nodes[i].args[0]]))
            columns.push_back(i);
    return columns;
}

void rank_candidates(Context &context, int index, const CandidateSlice &slice, BestKeys &best) {
    Stream &stream = context.stream;
    Buffer<SortKey> keys(stream, slice.count);
    run_screen(context, index, slice, best.threshold(), keys.data(), nullptr, nullptr);

    // Few keys of a later slice improve on those before.
    if (slice.first > 0 || best.threshold().decided) {
        Buffer<SortKey> better(stream, slice.count);
        better.shorten(thrust::copy_if(serial_policy(stream), keys.data(), keys.end(), better.data(), IsDecided{}) -
                       better.data());
        keys = std::move(better);
    }
    if (keys.size() == 0)
        return;
    const Reservation temporaries(keys.bytes());
    thrust::sort(policy(stream, keys.size() * 64), keys.data(), keys.end());
    std::vector<SortKey> sorted(min<size_t>(keys.size(), best.capacity()));
    stream.to_host(sorted.data(), keys.data(), sorted.size() * sizeof(SortKey));
    best.merge(sorted);
}

Screened screen_candidates(Context &context, int index, const CandidateSlice &slice, const SortKey &threshold) {
    Screened screened{{slice.count, {}}, {context.stream, slice.count}};
    Numbers &positions = screened.rows.slots[searched_input(context, index)] = {context.stream, slice.count};
    run_screen(context, index, slice, threshold, nullptr, positions.data(), screened.outcomes.data());
    return screened;
}

Rows mark_open_rows(Stream &stream, const Screened &screened, uint16_t input) {
    const uint32_t count = screened.rows.count;
    const uint8_t *outcomes = screened.outcomes.data();
    Rows kept;
    Numbers &positions = kept.slots[input] = {stream, count};
    Numbers &open = kept.slots[Rows::kRecheck] = {stream, count};
    const auto from = thrust::make_zip_iterator(
        thrust::make_tuple(screened.rows.slots[input].data(), thrust::make_transform_iterator(outcomes, IsOpen{})));
    const auto to = thrust::make_zip_iterator(thrust::make_tuple(positions.data(), open.data()));
    kept.count = thrust::copy_if(serial_policy(stream), from, from + count, outcomes, to, IsKept{}) - to;
    positions.shorten(kept.count);
    open.shorten(kept.count);
    return kept;
}

} // namespace GPUEXT_DEVICE
