// Grouping, by passes that fold rows into a hash table.
//
// If it can, one pass scans the leftmost input and does the steps below the group step
// too.  The rows that it defers, or else all rows, come through those steps' operators
// to a second pass.  Inputs are held whole, so any attempt can be given up and made again.
#include "operators/aggregate/aggregates.hpp"
#include "operators/aggregate/float_rounding.hpp"
#include "operators/aggregate/group.hpp"
#include "operators/aggregate/launch.hpp"
#include "operators/aggregate/sharing.hpp"
#include "operators/join/join_side.hpp"
#include "primitives/radix.hpp"

namespace GPUEXT_DEVICE {
namespace {

// The first table has room for so many times the estimated groups, and the second is the largest.
constexpr uint64_t kEstimateMargin = 8;
constexpr uint64_t kSlotsForOne = 4;
constexpr uint64_t kFewestSlots = 1U << 10;
constexpr uint64_t kMostSlots = kSharesHostMemory ? 1U << 19 : 1U << 21;
constexpr uint64_t kMostSlotWords = 8; // a table of wider slots has fewer
constexpr uint64_t kLargeMargin = 3;
constexpr uint32_t kMostCopies = 16;

// Groups are put in the order of so many bits of their hashes, so that a query gives them alike each time.
constexpr int kOrderBits = 40;

// Sorting is quicker for many groups.  But it holds all rows, and a fuzzy join may make billions.
uint64_t most_slots(const EnginePlan &plan, const EngineOperator &op) {
    if (engine_is_fuzzy_join(&op))
        return std::clamp<uint64_t>(Scratch::limits.total / (2 * kMostSlotWords * sizeof(uint64_t)), kMostSlots,
                                    1U << 27);
    if (op.kind != ENGINE_OPERATOR_SCAN)
        return most_slots(plan, plan.operators[op.source]);
    return std::clamp<uint64_t>(Scratch::rows_that_fit(kMostSlotWords * sizeof(uint64_t)), kFewestSlots, kMostSlots);
}

struct SlotsView {
    const uint64_t *table;
    const uint32_t *slots;
    uint32_t stride;

    GPUEXT_SHARED const uint64_t *at(uint32_t group) const { return table + size_t{slots[group]} * stride; }
};

Numbers in_hash_order(Stream &stream, const SlotsView &view, Numbers slots) {
    Words headers = tabulate<uint64_t>(stream, slots.size(), 4, [=] GPUEXT_SHARED(uint32_t i) { return *view.at(i); });
    radix_sort(stream, headers, &slots, 64 - kOrderBits, 64);
    return slots;
}

Numbers positions_of(Stream &stream, const SlotsView &view, uint32_t groups, int first_position, int input) {
    return tabulate<uint32_t>(
        stream, groups, 4, [=] GPUEXT_SHARED(uint32_t i) { return position_in(view.at(i) + first_position, input); });
}

// Without a table, there is one group of no rows.
Buffer<Partial> partials_of(Stream &stream, const SlotsView &view, uint32_t groups, int first_cell, AggregateCells from,
                            uint8_t kind, uint8_t type) {
    return tabulate<Partial>(stream, groups, 8, [=] GPUEXT_SHARED(uint32_t i) {
        Partial partial{0, 0, from.scale, false};
        if (!view.table)
            return partial;
        const uint64_t *cells = view.at(i) + first_cell;
        partial.count = from.count == kNoArg ? 1 : cells[from.count];
        if (engine_aggregate_is(kind, ENGINE_EXTREME))
            partial.number =
                from_sortable(kind == ENGINE_AGGREGATE_MAX ? cells[from.value] : ~cells[from.value], type).integer;
        else if (from.high != kNoArg)
            partial.number = Int128{static_cast<int64_t>(cells[from.high])} * (int64_t{1} << 32) + cells[from.value];
        else if (from.value != kNoArg)
            partial.number = static_cast<int64_t>(cells[from.value]);
        for (; from.max_scale != kNoArg && partial.scale > cells[from.max_scale]; --partial.scale)
            partial.number /= 10;
        return partial;
    });
}

Buffer<Partial> float_partials_of(Stream &stream, const SlotsView &view, uint32_t groups, int first_cell,
                                  AggregateCells from) {
    return tabulate<Partial>(stream, groups, 64, [=] GPUEXT_SHARED(uint32_t i) {
        const uint64_t *cells = view.at(i) + first_cell;
        const uint64_t count = from.count == kNoArg ? 1 : cells[from.count];
        const double real = from.squares == kNoArg
                                ? round_sum(cells + from.value, from.format)
                                : round_deviations(cells + from.value, cells + from.squares, from.format, count);
        return Partial{Value::of_real(real).integer, count, 0, false};
    });
}

class HashedGrouping {
  public:
    HashedGrouping(Context &context, int step)
        : context_(context), stream_(context.stream), op_(context.op(step)), index_(step) {}

    std::optional<Groups> run() {
        plan_fused();
        const uint64_t estimate = op_.group.estimate;
        const uint64_t most = most_slots(context_.plan, op_);
        const uint64_t first = min(
            max(std::clamp(2 * kEstimateMargin * estimate, kFewestSlots, kMostSlots), kLargeMargin * estimate), most);
        for (uint64_t slots = op_.order.nkeys == 0 ? kSlotsForOne : first; !attempt(slots);) {
            forget_rows();
            if (stats_.needs_sort || (stats_.is_full && slots == most) || (stats_.has_misfit && !adapt_formats()))
                return std::nullopt;
            if (stats_.is_full)
                slots = min(max(kMostSlots, kEstimateMargin * slots), most);
        }
        return finish();
    }

  private:
    // Resets the row counts of the steps that are run again.  A join's right side is not run again.
    void forget_rows() {
        for (int step = index_; context_.op(step).kind != ENGINE_OPERATOR_SCAN;) {
            step = context_.op(step).source;
            context_.counters[step].rows = context_.counters[step].fused = 0;
        }
    }

    // Whether a join may be spared its left rows, and with them an error.  The operators see to that.
    bool lacks_right_rows(int index) {
        if (context_.op(index).kind != ENGINE_OPERATOR_JOIN || !context_.op(index).join.right_first)
            return false;
        const Context::Turn turn(context_, index);
        return !side_of(context_, index).has_rows();
    }

    // As in core, a side that could raise an error is not read unless there is a left row.
    void plan_fused() {
        const std::vector<int> steps = fusable_steps(context_.plan, index_);
        if (steps.empty() || context_.plan.compile == ENGINE_COMPILE_OFF ||
            std::any_of(steps.rbegin(), steps.rend(), [&](int index) { return lacks_right_rows(index); }))
            return;
        const uint32_t scanned = context_.op(steps.front()).scan.input;
        context_.supply(scanned, true);
        if (context_.inputs[scanned].rows == 0)
            return;
        for (const int index : steps) {
            const EngineOperator &op = context_.op(index);
            if (op.kind != ENGINE_OPERATOR_JOIN)
                continue;
            const Context::Turn turn(context_, index);
            const bool wanted = op.join.harmless || make_operator(context_, op.source, false)->next();
            forget_rows();
            if (!wanted)
                return;
            side_of(context_, index);
        }
        fuse(steps);
    }

    void fuse(const std::vector<int> &steps) {
        fused_ = plan_pass(context_, index_, steps, formats_);
        if (!fused_)
            return;
        kernel_ =
            kernel_for(stream_, fused_->shape, context_.plan.compile, context_.inputs[fused_->scanned()].rows);

        // A GPU runs the operators sooner than it interprets many rows' steps.
        awaits_kernel_ =
            !kSharesHostMemory && (kernel_.state == ENGINE_KERNEL_NO_NVRTC || kernel_.state == ENGINE_KERNEL_FAILED ||
                                   kernel_.state == ENGINE_KERNEL_PENDING);
        if (awaits_kernel_)
            fused_.reset();
    }

    // Plans the passes again, for the floats that did not fit.  False if hashing cannot sum those.
    bool adapt_formats() {
        if (!formats_.adapt(stats_.misfits))
            return false;
        last_ = nullptr;
        unfused_.reset();
        if (fused_)
            fuse(fusable_steps(context_.plan, index_));
        return true;
    }

    bool attempt(uint64_t slots) {
        wanted_slots_ = slots;
        table_ = {};
        stats_ = {};
        if (!fused_)
            return take_source();
        if (SharedPass::is_possible(context_, *fused_)) {
            fused_->bind(context_);
            if (SharedPass shared(context_, *fused_, slots); shared.is_worthwhile())
                return take_shared(*fused_, shared);
        }
        return take_fused(*fused_, {0, context_.inputs[fused_->scanned()].rows});
    }

    bool take_fused(PassPlan &pass, RowSpan span) {
        const Input &input = context_.inputs[pass.scanned()];
        const uint32_t slice = slice_for(pass);
        for (uint32_t first = span.first; first < span.end; first += slice) {
            const uint32_t count = min(slice, span.end - first);
            const Flags deferred = filled(stream_, pass.steps.size() > 1 ? count : 0, 0);
            pass.args.deferred = deferred.data();
            if (!launch(pass, kernel_, first, count))
                return false;
            if (stats_.has_deferred &&
                !take_deferred(input.rows_from(stream_, first, count).take(stream_, select(stream_, deferred, 1))))
                return false;
        }
        return true;
    }

    bool take_shared(PassPlan &pass, SharedPass &shared) {
        if (!shared.run([&](RowSpan span) { return take_fused(pass, span); }))
            return false;
        KernelStats start = shared.helper_stats();
        start.groups = stats_.groups;
        if (!fill_table(pass, start, [&] { shared.hand_over_groups(pass.args); }) ||
            !take_deferred(shared.deferred_rows()))
            return false;
        context_.counters[index_].helper_rows += shared.helper_rows();
        context_.counters[index_].device_rows += context_.inputs[pass.scanned()].rows - shared.helper_rows();
        return true;
    }

    bool take_deferred(Rows rows) {
        if (rows.count == 0)
            return true;
        context_.deferred = std::move(rows);
        return take_source();
    }

    // The cpu device can be cancelled within a slice.
    static uint32_t slice_for(const PassPlan &pass) {
        return std::clamp<size_t>(kSharesHostMemory ? SIZE_MAX : kSliceWork / (pass.weight + 1), 1,
                                  size_t{4} * chunk_rows());
    }

    bool take_source() {
        const std::unique_ptr<Operator> source = make_operator(context_, op_.source, true);
        while (const std::optional<Rows> rows = source->next()) {
            if (!unfused_)
                unfused_ = plan_pass(context_, index_, {}, formats_);
            if (!unfused_) {
                stats_.needs_sort = true;
                return false;
            }
            for (size_t i = 0; i < unfused_->inputs.size(); ++i)
                unfused_->args.positions[i] = rows->slots[unfused_->inputs[i]].data();
            const jit::Kernel kernel =
                awaits_kernel_ ? kernel_ : kernel_for(stream_, unfused_->shape, context_.plan.compile, rows->count);
            if (!fused_)
                kernel_ = kernel;
            for (uint32_t first = 0, slice = slice_for(*unfused_); first < rows->count; first += slice)
                if (!launch(*unfused_, kernel, first, min(slice, rows->count - first)))
                    return false;
        }
        return true;
    }

    void make_table(const Shape &shape) {
        const uint64_t words = kMostSlotWords * max(wanted_slots_, kMostSlots);
        const auto further_digits =
            std::count_if(shape.cells, shape.cells + shape.ncells, [](Cell cell) { return cell.digit > 0; });

        // A sum of floats counts as one word, as far as working memory has room for its other digits.
        const uint64_t room =
            max<uint64_t>(words / shape.slot_words(), Scratch::rows_that_fit(shape.slot_words() * sizeof(uint64_t)));
        const uint32_t slots = std::min({wanted_slots_, words / (shape.slot_words() - further_digits), room});
        table_ = {stream_, size_t{slots} * shape.slot_words()};
        used_ = {stream_, slots};
        stream_.fill(table_.data(), 0, table_.bytes());
    }

    // Few groups get several slots in a block's table, so that fewer threads meet at each.
    uint32_t copies_for(const Shape &shape) const {
        const uint64_t room = kLocalWords / local_stride(shape) / 3;
        uint32_t copies = 1;
        while (copies < min(kMostCopies, kPassThreads) && uint64_t{2} * copies * op_.group.estimate <= room)
            copies *= 2;
        return copies;
    }

    // What shared memory a GPU's blocks do without is cache for the joins' tables.  Half is kept for a low estimate.
    uint32_t spared_by(const Shape &shape, uint32_t copies) const {
        if (kSharesHostMemory)
            return 0;
        const uint64_t slots = min<uint64_t>(op_.group.estimate, kLocalWords) * copies * 5 / 2;
        return kLocalWords - std::clamp<uint64_t>(slots * local_stride(shape), kLocalWords / 2, kLocalWords);
    }

    bool launch(PassPlan &pass, const jit::Kernel &kernel, uint32_t first, uint32_t count) {
        pass.bind(context_);
        pass.args.first = first;
        pass.args.count = count;
        return fill_table(pass, {stats_.groups, {}, 0, 0, 0, 0, {}},
                          [&] { run_pass(stream_, pass.shape, kernel, pass.args, pass.weight); });
    }

    // Gives the pass the table and its statistics, for the time of some work.
    bool fill_table(PassPlan &pass, const KernelStats &start, const std::function<void()> &work) {
        check_interrupt(stream_);
        if (table_.size() == 0)
            make_table(pass.shape);
        const Buffer<KernelStats> stats(stream_, &start, 1);
        PassArgs &args = pass.args;
        args.table = table_.data();
        args.slots = used_.size();
        args.used = used_.data();
        args.copies = copies_for(pass.shape);
        args.spared = spared_by(pass.shape, args.copies);
        args.stats = stats.data();
        work();
        stats_ = read_back(stream_, stats.data());
        for (size_t i = 0; i < pass.steps.size(); ++i) {
            context_.counters[pass.steps[i]].rows += stats_.rows[i];
            context_.counters[pass.steps[i]].fused = true;
        }
        if (context_.counters[op_.source].rows > UINT32_MAX &&
            std::any_of(pass.shape.cells, pass.shape.cells + pass.shape.ncells,
                        [](Cell cell) { return cell.kind >= kSum && cell.kind <= kSquareDigit; }))
            throw Failure(ENGINE_DECLINED, "a sum has more than 2^32 rows");
        last_ = &pass;
        return !stats_.is_full && !stats_.needs_sort && !stats_.has_misfit;
    }

    Groups finish() {
        context_.counters[index_].kernel = kernel_.state;
        Groups groups;
        const uint32_t count = groups.rows.count = max<uint32_t>(stats_.groups, op_.order.nkeys == 0);
        const Shape empty{};
        const Shape &shape = last_ ? last_->shape : empty;

        SlotsView view{stats_.groups > 0 ? table_.data() : nullptr, used_.data(),
                       static_cast<uint32_t>(shape.slot_words())};
        used_.shorten(stats_.groups);
        if (count > 1 && !op_.group.sorted)
            used_ = in_hash_order(stream_, view, std::move(used_));
        view.slots = used_.data();
        for (int i = 0; i < shape.nkept; ++i)
            groups.rows.slots[last_->inputs[shape.kept[i]]] = positions_of(stream_, view, count, shape.first_position(), i);

        const EngineInput &made = context_.plan.inputs[op_.group.input];
        for (int i = 0; i < made.ncolumns; ++i) {
            const uint8_t kind = op_.group.aggregates[i].kind;
            const uint8_t type = made.column_types[i];
            const AggregateCells cells = last_ ? last_->aggregates[i] : AggregateCells{};
            const Buffer<Partial> partials =
                view.table && cells.format.digits > 0
                    ? float_partials_of(stream_, view, count, shape.first_cell(), cells)
                    : partials_of(stream_, view, count, shape.first_cell(), cells, kind, type);
            groups.columns.push_back(finish_groups(stream_, partials, kind, type));
        }
        return groups;
    }

    Context &context_;
    Stream &stream_;
    const EngineOperator &op_;
    const int index_;

    FloatFormats formats_;

    // Both lay out a slot alike.
    std::optional<PassPlan> fused_;
    std::optional<PassPlan> unfused_;
    const PassPlan *last_ = nullptr;
    jit::Kernel kernel_{ENGINE_KERNEL_NONE, nullptr};
    bool awaits_kernel_ = false;

    uint64_t wanted_slots_ = 0;
    Words table_;
    Numbers used_;
    KernelStats stats_{}; // of the last launch
};

} // namespace

std::optional<Groups> group_by_hashing(Context &context, int step) {
    return engine_may_hash(&context.plan, &context.op(step)) ? HashedGrouping(context, step).run()
                                                                     : std::nullopt;
}

} // namespace GPUEXT_DEVICE
