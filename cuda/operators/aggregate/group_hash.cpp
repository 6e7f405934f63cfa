// Grouping, by kernels that fold rows into tables.
//
// Mostly one table has all the aggregates.  If it can, one kernel then scans the leftmost input and does the work
// of the operators below the grouping too.  The rows that it defers, or else all rows, come through those operators
// to a second kernel.
//
// Aggregates that are too many for a kernel are shared out among several tables, and each chunk of rows is folded
// into all of them.  An argument whose distinct values are counted has a table in which it is one more key.  A row
// for each of that table's slots is then counted in another.  Tables with the same keys list their groups in the
// same order, so their columns line up.
//
// An attempt is given up and made again if a table fills up, or if a float does not fit its format.
#include <list>

#include "operators/aggregate/group.hpp"
#include "operators/aggregate/group_store.hpp"
#include "operators/aggregate/launch.hpp"
#include "operators/aggregate/sharing.hpp"
#include "operators/join/join_side.hpp"
#include "plan/skipping.hpp"

namespace GPUEXT_DEVICE {
namespace {

bool sums(const Signature &signature) {
    return std::any_of(signature.cells, signature.cells + signature.ncells,
                       [](Cell cell) { return cell.kind >= kSum && cell.kind <= kSquareDigit; });
}

// A GPU runs the operators sooner than it interprets their work on many rows.
bool is_awaited(const jit::Kernel &kernel) {
    return !kSharesHostMemory && (kernel.state == ENGINE_KERNEL_NO_NVRTC || kernel.state == ENGINE_KERNEL_FAILED ||
                                  kernel.state == ENGINE_KERNEL_PENDING);
}

class HashedGrouping {
  public:
    HashedGrouping(Context &context, int index, GroupSource &source)
        : context_(context), stream_(context.stream), op_(context.op(index)), index_(index), source_(source),
          scanned_(context.op(source.scan()).scan.input) {
        for (int column = 0; column < op_.group.naggregates; ++column) {
            const EngineAggregate &aggregate = op_.group.aggregates[column];
            (aggregate.kind == ENGINE_AGGREGATE_COUNT_DISTINCT ? counted_[aggregate.node] : plain_).push_back(column);
        }
    }

    std::optional<Groups> run() {
        prepare_fusing();
        while (!attempt())
            if (!adapt())
                return std::nullopt;
        return finish();
    }

  private:
    // The operators from the scan up, if a kernel may do their work.  As in PostgreSQL, a join's side that could
    // raise an error is not read unless there is a left row.
    void prepare_fusing() {
        const OperatorRun run = fusable_run(context_.plan, op_.source);
        if ((run.empty() ? op_.source : context_.op(run.front()).source) != source_.scan() ||
            context_.plan.compile == ENGINE_COMPILE_OFF || spares_left_rows(context_, run))
            return;
        context_.supply(scanned_, true);
        if (context_.inputs[scanned_].rows == 0)
            return;
        for (auto index = run.begin(); index != run.end(); ++index) {
            if (context_.op(*index).kind != ENGINE_OPERATOR_JOIN)
                continue;
            const Context::Turn turn(context_, *index);
            if (!context_.op(*index).join.harmless &&
                !make_unfused(context_, {run.begin(), index}, false, make_operator(context_, source_.scan(), false))
                     ->next())
                return;
            side_of(context_, *index);
        }
        fusable_ = run;
    }

    bool attempt() {
        fused_.reset();
        tables_.clear();
        planner_.reset();
        awaited_.reset();
        kernel_state_ = ENGINE_KERNEL_NONE;
        most_rows_ = 0;
        if (fusable_ && !make_tables())
            return false;
        return take_source() && count_distinct_values();
    }

    bool adapt() {
        if (needs_sort_ || !formats_.adapt())
            return false;
        return std::all_of(sizes_.begin(), sizes_.end(), [](auto &size) { return size.second.grow(); });
    }

    // Only the inputs' facts tell what the tables are like, so they are made once the inputs are there.
    bool make_tables() {
        const GroupPlanner &planner = planner_.emplace(context_, index_, formats_);
        std::vector<GroupPlan> shares;
        if (!plain_.empty() || counted_.empty()) {
            shares = planner.plan_shares({plain_, ENGINE_NONE, true});
            needs_sort_ |= shares.empty();
        }
        std::vector<GroupPlan> distinct;
        counts_.clear();
        for (const auto &[node, columns] : counted_) {
            const bool keeps_rows = shares.empty() && counts_.empty();
            std::optional<GroupPlan> values = planner.plan({{}, node, keeps_rows}, {});
            std::optional<GroupPlan> count = planner.plan({columns, ENGINE_NONE, keeps_rows}, {});
            needs_sort_ |= !values || !count;
            if (values && count) {
                distinct.push_back(std::move(*values));
                counts_.push_back(std::move(*count));
            }
        }
        if (!needs_sort_)
            allocate(std::move(shares), std::move(distinct));
        return !needs_sort_;
    }

    void allocate(std::vector<GroupPlan> shares, std::vector<GroupPlan> distinct) {
        const uint64_t rows = max(context_.inputs[scanned_].rows, most_rows_);
        const uint64_t bytes = room_for_tables(context_.plan, index_) / (1 + distinct.size());
        TableNeeds needs{
            op_.group.estimate, rows, most_rows_, 0, (shares.empty() ? counts_ : shares).front().dense_slots, bytes};
        for (const std::vector<GroupPlan> *plans : {&shares, &counts_})
            for (const GroupPlan &plan : *plans)
                needs.slot_words += plan.signature.slot_words();
        layout_ = sizes_[ENGINE_NONE].choose(needs);
        for (GroupPlan &plan : shares)
            tables_.emplace_back(stream_, std::move(plan), layout_);
        for (GroupPlan &plan : distinct) {
            const TableLayout layout = sizes_[plan.job.distinct].choose(
                {guess_distinct_values(op_.group.estimate, rows), rows, most_rows_,
                 static_cast<uint64_t>(plan.signature.slot_words()), plan.dense_slots, bytes});
            tables_.emplace_back(stream_, std::move(plan), layout);
        }
    }

    // With several tables, the operators below are run once and not by each kernel.
    void fuse() {
        if (!fusable_ || !planner_ || tables_.size() > 1)
            return;
        OperatorRun operators{source_.scan()};
        operators.insert(operators.end(), fusable_->begin(), fusable_->end());
        fused_ = planner_->plan(tables_.front().plan.job, operators);
        if (!fused_)
            return;
        tables_.front().lend_to(*fused_);
        fused_kernel_ = kernel_of(*fused_, context_.inputs[scanned_].rows);

        if (is_awaited(fused_kernel_))
            awaited_ = fused_kernel_;
    }

    // While the fused kernel is awaited, no other is asked for.  EXPLAIN gives the first reason why one is lacking.
    jit::Kernel kernel_of(const GroupPlan &plan, uint32_t rows) {
        jit::Kernel kernel = awaited_ ? *awaited_ : kernel_for(stream_, plan.signature, context_.plan.compile, rows);
        const bool was_made = kernel_state_ == ENGINE_KERNEL_COMPILED || kernel_state_ == ENGINE_KERNEL_VERIFIED;
        if (kernel_state_ == ENGINE_KERNEL_NONE || (was_made && kernel.state != ENGINE_KERNEL_FEW_ROWS))
            kernel_state_ = kernel.state;
        return kernel;
    }

    bool take_source() {
        fuse();
        if (!fused_)
            return source_.for_each([&](const Rows &rows) { return take_chunk(rows); });
        source_.forget_counts();
        if (awaited_)
            return take_unfused(make_operator(context_, source_.scan(), true));
        GroupPlan &plan = *fused_;
        const std::deque<RowSpan> spans = spans_to_scan(context_, source_.scan());
        if (SharedKernel::is_possible(context_, plan)) {
            plan.bind(context_);
            if (SharedKernel shared(context_, plan, spans); shared.is_worthwhile())
                return take_shared(plan, shared);
        }
        return std::all_of(spans.begin(), spans.end(), [&](RowSpan span) { return take_fused(plan, span); });
    }

    bool take_fused(GroupPlan &plan, RowSpan span) {
        const Input &input = context_.inputs[scanned_];
        for (uint32_t first = span.first, count = 0; first < span.end; first += count) {
            count = min(slice_rows(plan.weight), span.end - first);
            const Flags deferred = filled(stream_, plan.operators.size() > 1 ? count : 0, 0);
            plan.args.flags = deferred.data();
            if (!launch(tables_.front(), plan, fused_kernel_, first, count))
                return false;
            if (has_deferred_ &&
                !take_deferred(input.rows_from(stream_, first, count).take(stream_, select(stream_, deferred, 1))))
                return false;
        }
        return true;
    }

    bool take_shared(GroupPlan &plan, SharedKernel &shared) {
        if (!shared.run([&](RowSpan span) { return take_fused(plan, span); }) ||
            !fill(tables_.front(), plan, shared.helper_stats(), [&] { shared.hand_over_groups(plan.args); }) ||
            !take_deferred(shared.deferred_rows()))
            return false;
        context_.counters[index_].helper_rows += shared.helper_rows();
        context_.counters[index_].device_rows += shared.device_rows();
        return true;
    }

    bool take_deferred(Rows rows) {
        context_.counters[source_.scan()].rows += rows.count;
        return rows.count == 0 || take_unfused(make_replay(context_, source_.scan(), std::move(rows), nullptr));
    }

    bool take_unfused(std::unique_ptr<Operator> scan) {
        const std::unique_ptr<Operator> source =
            make_unfused(context_, fusable_.value_or(OperatorRun{}), true, std::move(scan));
        while (const std::optional<Rows> rows = source->next())
            if (!take_chunk(*rows))
                return false;
        return true;
    }

    // After a failure the other tables still take the chunk, so that the next attempt knows of all their needs.
    bool take_chunk(const Rows &rows) {
        most_rows_ = max(most_rows_, rows.count);
        if (tables_.empty() && !make_tables())
            return false;
        bool has_failed = false;
        for (GroupStore &table : tables_)
            has_failed |= needs_sort_ || size_of(table).is_full || !fold(table, rows, most_rows_);
        return !has_failed;
    }

    bool fold(GroupStore &table, const Rows &rows, uint32_t expected_rows) {
        const jit::Kernel kernel = kernel_of(table.plan, expected_rows);
        table.plan.take(rows);
        for (uint32_t first = 0, count = 0; first < rows.count; first += count) {
            count = min(slice_rows(table.plan.weight), rows.count - first);
            if (!launch(table, table.plan, kernel, first, count))
                return false;
        }
        return true;
    }

    // Replaces each table of distinct values by one of their counts.
    bool count_distinct_values() {
        auto count = counts_.begin();
        for (auto table = tables_.begin(); table != tables_.end(); ++table) {
            if (table->plan.job.distinct == ENGINE_NONE)
                continue;
            table->list_groups();
            const Rows rows = table->rows();
            table = tables_.emplace(tables_.erase(table), stream_, std::move(*count++), layout_);
            if (!fold(*table, rows, rows.count))
                return false;
        }
        return true;
    }

    TableSize &size_of(const GroupStore &table) { return sizes_[table.plan.job.distinct]; }

    bool launch(GroupStore &table, GroupPlan &plan, const jit::Kernel &kernel, uint32_t first, uint32_t count) {
        const uint64_t groups = plan.job.distinct == ENGINE_NONE ? op_.group.estimate : table.layout.slots;
        return fill(table, plan, {}, [&] { launch_grouping(context_, plan, kernel, groups, first, count); });
    }

    // Gives the plan its statistics for the time of some work, and takes note of them.  False ends the attempt.
    bool fill(GroupStore &table, GroupPlan &plan, KernelStats stats, const std::function<void()> &work) {
        check_interrupt(stream_);
        stats.groups = table.counted_groups;
        const Buffer<KernelStats> on_device(stream_, &stats, 1);
        plan.args.stats = on_device.data();
        work();
        stats = read_back(stream_, on_device.data());

        plan.count(context_, stats);
        if (context_.counters[op_.source].rows > UINT32_MAX && sums(plan.signature))
            throw Failure(ENGINE_DECLINED, "a sum has more than 2^32 rows");
        table.counted_groups = stats.groups;
        size_of(table).is_full |= stats.is_full != 0;
        needs_sort_ |= stats.needs_sort != 0;
        has_deferred_ = stats.has_deferred;
        for (size_t i = 0; i < plan.float_nodes.size(); ++i)
            formats_.note_misfits(plan.float_nodes[i], stats.misfits[i]);
        return !stats.is_full && !stats.needs_sort && !stats.has_misfit;
    }

    Groups finish() {
        context_.counters[index_].kernel = kernel_state_;
        if (!planner_)
            return group_by_sorting(context_, index_, {});
        Groups groups;
        groups.columns.resize(op_.group.naggregates);
        groups.are_sorted = layout_.is_dense && planner_->is_sorted_if_dense();
        const uint8_t *types = context_.plan.inputs[op_.group.input].column_types;
        for (; !tables_.empty(); tables_.pop_front()) {
            check_interrupt(stream_);
            GroupStore &table = tables_.front();
            table.list_groups();
            if (table.plan.job.keeps_rows)
                groups.rows = table.rows();
            int place = 0;
            for (const int column : table.plan.job.columns)
                groups.columns[column] = table.column(place++, op_.group.aggregates[column].kind, types[column]);
        }
        return groups;
    }

    Context &context_;
    Stream &stream_;
    const EngineOperator &op_;
    const int index_;
    GroupSource &source_;
    const int scanned_; // the leftmost input
    std::optional<OperatorRun> fusable_;

    // The made columns: those that count the distinct values of each node, and the others.
    std::map<int, std::vector<int>> counted_;
    std::vector<int> plain_;

    // What the attempts have found out.  Sizes go by GroupJob::distinct.
    FloatFormats formats_;
    std::map<int, TableSize> sizes_;
    bool needs_sort_ = false;

    // The attempt at hand.
    std::optional<GroupPlanner> planner_;
    std::list<GroupStore> tables_;
    std::vector<GroupPlan> counts_; // one for each table of distinct values
    TableLayout layout_{};          // of the tables that have just the grouping's keys
    std::optional<GroupPlan> fused_;
    jit::Kernel fused_kernel_;
    std::optional<jit::Kernel> awaited_;
    EngineKernel kernel_state_ = ENGINE_KERNEL_NONE;
    uint32_t most_rows_ = 0;    // in a chunk
    bool has_deferred_ = false; // in the last launch
};

} // namespace

std::optional<Groups> group_by_hashing(Context &context, int index, GroupSource &source) {
    if (!engine_may_hash(&context.plan, &context.op(index)))
        return std::nullopt;
    return HashedGrouping(context, index, source).run();
}

} // namespace GPUEXT_DEVICE
