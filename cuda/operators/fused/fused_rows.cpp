// The operator that takes each chunk of its source through a run of filters and joins, in one kernel.
//
// It gives the rows that the run's own operators would, and in their order.  Where the kernel cannot do that, or
// does not pay, it hands the chunk and the rest of its source over to other operators for good: to the run's own,
// or to shorter fused runs below and above the operator that is in the way.
#include "operators/fused/fusable.hpp"
#include "operators/fused/kernel_plan.hpp"
#include "operators/fused/launch.hpp"
#include "operators/join/join_side.hpp"
#include "plan/fusion.hpp"

namespace GPUEXT_DEVICE {
namespace {

// The operators of a run from "first" up to "end" are not to be fused.  If those are none, the run is only cut there.
struct Gap {
    size_t first;
    size_t end;
};

// A left join gives the rows without a match last.
Rows take_selected(Stream &stream, Rows rows, const Flags &flags, bool has_left_join) {
    const Numbers padded = has_left_join ? select(stream, flags, kSelectedPadded) : Numbers();
    if (padded.size() == 0) {
        rows.keep(stream, flags, kSelected);
        return rows;
    }
    const Numbers matched = select(stream, flags, kSelected);
    Numbers all(stream, matched.size() + padded.size());
    paste(stream, all, 0, matched.data(), matched.size());
    paste(stream, all, matched.size(), padded.data(), padded.size());
    return rows.take(stream, all);
}

class FusedRows final : public Operator {
  public:
    // "has_started" says that a longer run has already built the right sides that must come first.
    FusedRows(Context &context, OperatorRun run, bool whole, std::unique_ptr<Operator> source, bool has_started)
        : Operator(context, run.back(), whole), run_(std::move(run)), base_(context.op(run_.front()).source),
          whole_(whole), source_(std::move(source)), has_started_(has_started) {}

    std::optional<Rows> produce() override {
        if (!std::exchange(has_started_, true) && spares_left_rows(context_, run_))
            successor_ = make_unfused(context_, run_, whole_, std::move(source_));
        if (successor_) {
            std::optional<Rows> rows = successor_->next();
            counters_.rows -= rows ? rows->count : 0;
            return rows;
        }
        std::optional<Rows> rows = source_->next();
        if (const std::optional<Gap> gap = rows ? fuse(*rows) : std::nullopt) {
            hand_over(*gap, std::move(*rows));
            return Rows{};
        }
        return rows;
    }

    bool is_drained() const override { return (successor_ ? successor_ : source_)->is_drained(); }

  private:
    bool is_left_join(int index) const {
        return context_.op(index).kind == ENGINE_OPERATOR_JOIN && context_.op(index).join.kind == ENGINE_JOIN_LEFT;
    }

    // A scan's first chunk may be small, but its input shows how much is to come.
    uint32_t expected_rows(const Rows &rows) const {
        const EngineOperator &base = context_.op(base_);
        return base.kind == ENGINE_OPERATOR_SCAN ? context_.inputs[base.scan.input].rows : rows.count;
    }

    // True if a side has far more rows than its key has values, so that the kernel would soon meet several matches.
    bool repeats_keys(const EngineJoin &join, const JoinSide &side) const {
        const EngineField key = join.right_keys[0];
        const ColumnFacts &facts = context_.facts(key);
        return join.nkeys == 1 && is_integral(context_.plan.inputs[key.input].column_types[key.column]) &&
               facts.range.span() > 0 && facts.range.span() <= side.whole().end / 2;
    }

    // Builds a join's right side, unless that might raise an error before a left row is known to reach it.
    std::optional<Gap> prepare_join(size_t place) {
        const int index = run_[place];
        const EngineJoin &join = context_.op(index).join;
        if (place > 0 && !context_.sides[index] && !join.harmless)
            return Gap{place, place};
        if (is_left_join(index) &&
            std::any_of(run_.data(), run_.data() + place, [&](int below) { return is_left_join(below); }))
            return Gap{place, place};

        // The join's operator stops reading if the side is empty, and gives its pairs part by part if it has two.
        const Context::Turn turn(context_, index);
        const JoinSide &side = side_of(context_, index);
        const size_t parts = side.row_parts().size();
        if (parts == 0 || (engine_join_gives_pairs(join.kind) && (parts > 1 || repeats_keys(join, side))))
            return Gap{place, place + 1};
        return std::nullopt;
    }

    // Each supply of streamed rows has columns and facts of its own, so each chunk gets a new plan.
    std::optional<Gap> build(KernelPlan &plan) {
        KernelBuilder builder(context_, plan, base_, run_);
        size_t place = 0;
        try {
            for (; place < run_.size(); ++place) {
                if (context_.op(run_[place]).kind == ENGINE_OPERATOR_JOIN)
                    if (const std::optional<Gap> gap = prepare_join(place))
                        return gap;
                const Context::Turn turn(context_, run_[place]);
                builder.add_operator(run_[place]);
            }
        } catch (const KernelBuilder::TooLarge &) {
            return Gap{place, max<size_t>(place, 1)};
        }
        builder.keep(inputs_read_after(context_.plan, index_) & presence_in(context_.plan, index_).inputs &
                     ~presence_in(context_.plan, base_).inputs);
        return std::nullopt;
    }

    // Replaces the rows by those that come out of the run, or says what is in the way.
    std::optional<Gap> fuse(Rows &rows) {
        const uint32_t expected = expected_rows(rows);
        if (!is_worth_selecting(context_.plan.compile, expected))
            return Gap{0, run_.size()};
        KernelPlan plan;
        if (const std::optional<Gap> gap = build(plan))
            return gap;
        const jit::Kernel kernel = kernel_for(stream_, plan.signature, context_.plan.compile, expected);
        if (!kSharesHostMemory && !kernel.loaded)
            return Gap{0, run_.size()};

        const Flags flags = filled(stream_, rows.count, 0);
        std::vector<Numbers> found(plan.signature.nkept);
        for (Numbers &positions : found)
            positions = {stream_, rows.count};
        plan.bind(context_);
        plan.take(rows);
        const KernelStats stats = launch(plan, kernel, flags, found);
        if (stats.has_deferred)
            return Gap{run_.size() - stats.operators_left, run_.size() - stats.operators_left + 1};

        plan.count(context_, stats);
        counters_.rows -= stats.rows[run_.size() - 1];
        context_.counters[base_].fused |= context_.op(base_).kind == ENGINE_OPERATOR_SCAN;
        for (int i = 0; i < plan.signature.nkept; ++i)
            rows.slots[plan.inputs[plan.signature.kept[i]]] = std::move(found[i]);
        rows = take_selected(stream_, std::move(rows), flags,
                             std::any_of(run_.begin(), run_.end(), [&](int index) { return is_left_join(index); }));
        return std::nullopt;
    }

    KernelStats launch(KernelPlan &plan, const jit::Kernel &kernel, const Flags &flags,
                       const std::vector<Numbers> &found) {
        KernelStats stats{};
        const Buffer<KernelStats> on_device(stream_, &stats, 1);
        KernelArgs &args = plan.args;
        args.stats = on_device.data();
        args.spared = kLocalWords;
        for (args.first = 0; args.first < flags.size() && !stats.has_deferred; args.first += args.count) {
            check_interrupt(stream_);
            args.count = min<uint32_t>(slice_rows(plan.weight), flags.size() - args.first);
            args.flags = flags.data() + args.first;
            for (size_t i = 0; i < found.size(); ++i)
                args.found[i] = found[i].data() + args.first;
            run_kernel(stream_, plan.signature, kernel, args, plan.weight);
            stats = read_back(stream_, on_device.data());
        }
        return stats;
    }

    void hand_over(Gap gap, Rows rows) {
        const auto part = [&](size_t first, size_t end) { return OperatorRun(run_.data() + first, run_.data() + end); };
        successor_ = make_replay(context_, base_, std::move(rows), std::move(source_));
        if (gap.first > 0)
            successor_ = std::make_unique<FusedRows>(context_, part(0, gap.first), whole_, std::move(successor_), true);
        successor_ = make_unfused(context_, part(gap.first, gap.end), whole_, std::move(successor_));
        if (gap.end < run_.size())
            successor_ =
                std::make_unique<FusedRows>(context_, part(gap.end, run_.size()), whole_, std::move(successor_), true);
    }

    const OperatorRun run_;
    const int base_; // the run's source
    const bool whole_;
    std::unique_ptr<Operator> source_;
    std::unique_ptr<Operator> successor_; // once it has the source
    bool has_started_;
};

} // namespace

std::unique_ptr<Operator> make_fused(Context &context, int index, bool whole) {
    OperatorRun run = fusable_run(context.plan, index);
    if (run.empty() || context.plan.compile == ENGINE_COMPILE_OFF)
        return nullptr;
    std::unique_ptr<Operator> source = make_operator(context, context.op(run.front()).source, whole);
    return std::make_unique<FusedRows>(context, std::move(run), whole, std::move(source), false);
}

} // namespace GPUEXT_DEVICE
