// Evaluates candidates one to a thread, and compacts what is left.
#include "operators/search/rows.hpp"

#include <thrust/copy.h>
#include <thrust/sort.h>

#include "runtime/policy.hpp"

namespace GPUEXT_DEVICE {
namespace {

// Thrust's OpenMP copy_if keeps a flag and a place for each row.
constexpr size_t kSelectionBytes = kSharesHostMemory ? 2 * sizeof(std::ptrdiff_t) : 0;

class Row {
  public:
    GPUEXT_SHARED Row(const RowSource &source, uint32_t rank)
        : source_(source), position_(source.candidates.position(rank)), piece_(source.table.piece_at(position_)),
          row_(piece_.row_at(position_)) {}

    GPUEXT_SHARED Verdict judge(Value *values) const {
        const EngineProgram &program = source_.plan.program;
        if (!piece_.counts(row_))
            return Verdict::Reject;
        for (int i = 0; i < program.nnodes; ++i) {
            const EngineNode &node = program.nodes[i];
            if (node.op == ENGINE_OP_COLUMN)
                values[i] = column(node);
            else if (node.op == ENGINE_OP_SCALAR)
                values[i] = scalar(node);
            else if (node.op != ENGINE_OP_FILTER)
                values[i] = apply(program, node, values, edits(i));
            else if (const Value &condition = values[node.args[0]]; !condition.is(true))
                return condition.is_undecided() ? Verdict::Undecided : Verdict::Reject;
        }
        return Verdict::Pass;
    }

    GPUEXT_SHARED uint64_t id() const { return piece_.row_ids[row_]; }
    GPUEXT_SHARED Value column(const EngineNode &node) const {
        return piece_.columns[node.args[0]].load(row_, node.type);
    }

    GPUEXT_SHARED Value scalar(const EngineNode &node) const {
        return scalar_value(source_.bindings.scalars[node.args[0]], node.type, source_.bindings.text);
    }

    GPUEXT_SHARED int edits(int node) const {
        for (int i = 0; i < source_.nmeasured; ++i) {
            if (source_.measured_nodes[i] != node)
                continue;
            const uint8_t code = source_.measured_codes[i][position_];
            return code == kCodeForced || code >= kCodeSaturated ? kUncounted : code - 1;
        }
        return kUncounted;
    }

  private:
    const RowSource &source_;
    uint32_t position_;
    const PieceView &piece_;
    uint32_t row_;
};

// Writes the row's key, marked as decided only if it improves on the threshold.
struct RankRow {
    RowSource source;
    uint32_t first;
    SortKey threshold; // undecided if there is none
    SortKey *keys;

    GPUEXT_SHARED void operator()(uint32_t i) const {
        const EngineScanPlan &program = source.plan;
        Value values[ENGINE_SCAN_NODES];
        if (Row(source, first + i).judge(values) == Verdict::Pass) {
            const SortKey key = SortKey::of(program, values, program.nkeys);
            if (!threshold.decided || key < threshold) {
                keys[i] = key;
                return;
            }
        }
        keys[i].decided = false;
    }
};

// Writes a result row, or a head of 0, which no row has as lines start at 1.
struct MakeRow {
    RowSource source;
    uint32_t first;
    SortKey threshold; // undecided if there is none
    uint32_t width;
    uint64_t *rows;

    GPUEXT_SHARED void operator()(uint32_t i) const {
        const EngineScanPlan &program = source.plan;
        const Row row(source, first + i);
        uint64_t *words = rows + size_t{i} * width;
        Value values[ENGINE_SCAN_NODES];

        const Verdict verdict = row.judge(values);
        words[0] = 0;
        if (verdict == Verdict::Reject)
            return;

        uint64_t flags = verdict == Verdict::Undecided ? ENGINE_HEAD_FLAGGED : 0;
        for (int output = 0; output < program.noutputs; ++output) {
            const Value value = verdict == Verdict::Pass ? values[program.outputs[output]] : Value::undecided();
            words[1 + output] = value.integer;
            flags |= value.is_undecided() ? ENGINE_HEAD_FLAGGED : static_cast<uint64_t>(value.is_null()) << output;
        }
        if (threshold.decided && !(flags & ENGINE_HEAD_FLAGGED)) {
            const SortKey key = SortKey::of(program, values, program.nkeys);
            if (key.decided && threshold < key)
                return;
        }
        words[0] = row.id() << ENGINE_HEAD_BITS | flags;
    }
};

struct IsDecided {
    GPUEXT_SHARED bool operator()(const SortKey &key) const { return key.decided; }
};

struct HasHead {
    const uint64_t *rows;
    uint32_t width;
    GPUEXT_SHARED bool operator()(uint32_t i) const { return rows[size_t{i} * width] != 0; }
};

} // namespace

void rank_rows(Stream &stream, const RowSource &source, Slice slice, Best &best) {
    const Buffer<SortKey> keys(stream, slice.count);
    const Buffer<SortKey> better(stream, slice.count);
    const Reservation selection(slice.count * kSelectionBytes);
    for_each_index(stream, slice.count, source.weight,
                   RankRow{source, slice.first, best.threshold().value_or(SortKey{}), keys.data()});
    SortKey *end = thrust::copy_if(policy(stream, slice.count), keys.data(), keys.end(), better.data(), IsDecided{});
    const size_t count = end - better.data();
    if (count == 0)
        return;

    const Reservation temporaries(count * sizeof(SortKey));
    thrust::sort(policy(stream, count * 64), better.data(), end);
    std::vector<SortKey> sorted(min<size_t>(count, best.capacity()));
    stream.to_host(sorted.data(), better.data(), sorted.size() * sizeof(SortKey));
    best.merge(sorted);
}

Buffer<uint64_t> select_rows(Stream &stream, const RowSource &source, Slice slice, uint32_t width,
                             const std::optional<SortKey> &threshold) {
    const Buffer<uint64_t> all(stream, size_t{slice.count} * width);
    const Buffer<uint32_t> kept(stream, slice.count);
    const Reservation selection(slice.count * kSelectionBytes);
    for_each_index(stream, slice.count, source.weight,
                   MakeRow{source, slice.first, threshold.value_or(SortKey{}), width, all.data()});
    const thrust::counting_iterator<uint32_t> numbers(0);
    const uint32_t *end = thrust::copy_if(policy(stream, slice.count), numbers, numbers + slice.count, kept.data(),
                                          HasHead{all.data(), width});

    Buffer<uint64_t> rows(stream, (end - kept.data()) * width);
    const uint64_t *from = all.data();
    const uint32_t *which = kept.data();
    uint64_t *to = rows.data();
    for_each_index(stream, rows.size(), 2, [=] GPUEXT_SHARED(uint32_t word) {
        to[word] = from[size_t{which[word / width]} * width + word % width];
    });
    return rows;
}

} // namespace GPUEXT_DEVICE
