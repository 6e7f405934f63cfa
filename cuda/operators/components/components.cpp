// Connected components, by a union-find without locks over the ranks of the vertices.
//
// An edge from each vertex to the least one of its component connects the same vertices as all edges so far.  So those
// stand in for a batch once it is merged, and memory follows the vertices.
#include "fused/atomics.hpp"
#include "operators/sort/sort_keys.hpp"
#include "plan/operators.hpp"
#include "plan/routine.hpp"

namespace GPUEXT_DEVICE {
namespace {

constexpr uint64_t kEdgeBytes = 192;
constexpr size_t kUnionWeight = 64;

struct Edges {
    Buffer<Value> ends[2];
};

// A parent is less than its child.  Only a root's is ever raced for, and any other only moves nearer to its root.
GPUEXT_SHARED uint64_t root_of(uint64_t *parents, uint64_t vertex) {
    for (uint64_t parent = Atomic<false>::load(parents + vertex); parent != vertex;) {
        const uint64_t above = Atomic<false>::load(parents + parent);
        if (above != parent)
            Atomic<false>::replace(parents + vertex, parent, above);
        vertex = parent;
        parent = above;
    }
    return vertex;
}

GPUEXT_SHARED void unite(uint64_t *parents, uint64_t a, uint64_t b) {
    do {
        a = root_of(parents, a);
        b = root_of(parents, b);
    } while (a != b && Atomic<false>::replace(parents + max(a, b), max(a, b), min(a, b)) != max(a, b));
}

Edges without_nulls(Stream &stream, const Buffer<Value> &from, const Buffer<Value> &to) {
    const Value *a = from.data();
    const Value *b = to.data();
    const Numbers kept =
        select(stream,
               tabulate<uint8_t>(stream, from.size(), 1,
                                 [=] GPUEXT_SHARED(uint32_t i) { return a[i].present() && b[i].present(); }),
               1);
    return {{gather(stream, from, kept), gather(stream, to, kept)}};
}

// Each edge's first ends, and then their second ones.
Buffer<Value> all_ends(Stream &stream, const std::vector<Edges> &batch, uint64_t count) {
    if (count > INT32_MAX / 2)
        throw Failure(ENGINE_DECLINED, "an operator has more than 2^31 rows");
    Buffer<Value> ends(stream, 2 * count);
    size_t done = 0;
    for (const Edges &edges : batch) {
        for (int side = 0; side < 2; ++side)
            paste(stream, ends, side * count + done, edges.ends[side].data(), edges.ends[side].size());
        done += edges.ends[0].size();
    }
    return ends;
}

// Gives an edge from each vertex, in order, to the least one of its component.
Edges merge(Stream &stream, const Buffer<Value> &ends, uint8_t type) {
    const uint32_t edges = ends.size() / 2;
    const std::vector<KeyPart> parts =
        plain_parts(stream, copy_of(stream, ends.data(), ends.size(), Lifetime::Scratch), type);
    const Numbers order = sorted_order(stream, parts, ends.size());
    const Flags heads = find_heads(stream, {parts, 0, parts.size()}, order);
    Buffer<Value> vertices = gather(stream, ends, gather(stream, order, select(stream, heads, 1)));

    const Words numbers = number_runs(stream, heads);
    const Numbers ranks(stream, ends.size());
    const uint64_t *number = numbers.data();
    const uint32_t *end = order.data();
    uint32_t *rank = ranks.data();
    for_each_index(stream, ends.size(), 4, [=] GPUEXT_SHARED(uint32_t i) { rank[end[i]] = number[i] - 1; });

    const Words forest = tabulate<uint64_t>(stream, vertices.size(), 1, [] GPUEXT_SHARED(uint32_t i) { return i; });
    uint64_t *parents = forest.data();
    for_each_sliced(stream, edges, kUnionWeight,
                    [=] GPUEXT_SHARED(uint32_t i) { unite(parents, rank[i], rank[edges + i]); });
    const Value *vertex = vertices.data();
    Buffer<Value> leasts = tabulate<Value>(stream, vertices.size(), kUnionWeight,
                                           [=] GPUEXT_SHARED(uint32_t i) { return vertex[root_of(parents, i)]; });
    return {{std::move(vertices), std::move(leasts)}};
}

class Components final : public Operator {
  public:
    Components(Context &context, int index)
        : Operator(context, index, true), type_(op_.program.nodes[op_.order.keys[0].node].type) {}

    std::optional<Rows> produce() override {
        if (std::exchange(has_run_, true))
            return std::nullopt;
        const std::unique_ptr<Operator> source = make_operator(context_, op_.source, true);
        uint64_t most = Scratch::rows_that_fit(kEdgeBytes);
        while (const std::optional<Rows> rows = source->next()) {
            add_edges(*rows);
            if (held_ <= most)
                continue;
            merge_batch();
            most = max(most, 2 * held_);
            ++counters_.parts;
        }
        MadeTable table{0, {}};
        if (held_ > 0) {
            merge_batch();
            table.rows = held_;
            for (const Buffer<Value> &ends : batch_.front().ends)
                table.columns.push_back(make_column(stream_, ends, type_));
        }
        const uint16_t input = op_.components.input;
        context_.inputs[input] = {stream_, input, context_.plan.inputs[input], std::move(table)};
        return context_.inputs[input].rows_from(stream_, 0, held_);
    }

    bool is_drained() const override { return has_run_; }

  private:
    void add_edges(const Rows &rows) {
        DecidedValues ends[2] = {decide_node(context_, index_, rows, op_.order.keys[0].node),
                                 decide_node(context_, index_, rows, op_.order.keys[1].node)};
        held_ += batch_.emplace_back(without_nulls(stream_, ends[0].values, ends[1].values)).ends[0].size();
        for (DecidedValues &decided : ends)
            std::move(decided.supplied.begin(), decided.supplied.end(), std::back_inserter(strings_));
    }

    void merge_batch() {
        Edges merged = merge(stream_, all_ends(stream_, std::exchange(batch_, {}), held_), type_);
        held_ = batch_.emplace_back(std::move(merged)).ends[0].size();
    }

    const uint8_t type_;
    std::vector<Edges> batch_;
    uint64_t held_ = 0;
    std::vector<Buffer<uint8_t>> strings_; // that the host has supplied
    bool has_run_ = false;
};

} // namespace

std::unique_ptr<Operator> make_components(Context &context, int index) {
    return std::make_unique<Components>(context, index);
}

} // namespace GPUEXT_DEVICE
