// One block's share of a kernel that groups rows.  The cpu device runs this only to verify it.
//
// Rows are aggregated on three levels.  A thread folds rows into registers for as long
// as they are of one group.  It then folds those into its block's own table, which
// takes the groups that come first, and so the frequent ones.  Any other group, and in
// the end that whole table, goes to the table in the device's memory.
#pragma once

#include "fused/block.hpp"
#include "fused/row.hpp"

namespace GPUEXT_DEVICE {

// A warp runs all its threads through any code that one of them needs.  So rows that have got
// through the screen wait here until there is one for each thread.  A cpu thread has no warp.
class WarpQueue {
  public:
    static constexpr uint32_t kWarp = 32;

    GPUEXT_INLINE WarpQueue(uint32_t *all, uint32_t thread)
        : waiting_(all + size_t{thread} / kWarp * 2 * kWarp), lane_(thread % kWarp) {}
    GPUEXT_INLINE bool empty() const { return count_ == 0; }

    // Takes a position from each thread, and gives each one back.  Any may be kNoPosition.
    GPUEXT_INLINE uint32_t exchange(uint32_t position, [[maybe_unused]] bool is_last) {
#ifdef __CUDA_ARCH__
        const uint32_t givers = __ballot_sync(UINT32_MAX, position != kNoPosition);
        if (position != kNoPosition)
            waiting_[(first_ + count_ + count_bits(givers & ((1U << lane_) - 1))) % (2 * kWarp)] = position;
        count_ += count_bits(givers);
        if (count_ < kWarp && !is_last)
            return kNoPosition;
        __syncwarp();
        position = lane_ < count_ ? waiting_[first_ + lane_] : kNoPosition;
        __syncwarp();
        first_ ^= kWarp;
        count_ -= min(count_, kWarp);
#endif
        return position;
    }

  private:
    uint32_t *waiting_;
    uint32_t lane_;
    uint32_t first_ = 0;
    uint32_t count_ = 0;
};

template <typename Plan> class GroupThread {
  public:
    GPUEXT_INLINE GroupThread(const Plan &plan, const KernelArgs &args, BlockMemory &memory, uint32_t thread)
        : plan_(plan), args_(args), memory_(memory), thread_(thread),
          local_(local_table(plan.signature(), args, memory.table, &memory.groups)),
          global_(device_table(plan.signature(), args)) {}

    GPUEXT_INLINE void run(uint32_t block, uint32_t blocks) {
        start_block(memory_, thread_, local_.slots * local_.stride);
        const uint64_t share = uint64_t{divide_up(args_.count, blocks * kKernelThreads)} * kKernelThreads;
        take_rows(min<uint64_t>(block * share, args_.count), min<uint64_t>((block + 1) * share, args_.count));
        for (uint32_t slot = thread_; slot < local_.slots; slot += kKernelThreads)
            if (*local_.at(slot) != 0)
                hand_over(plan_, args_, local_.at(slot));
    }

  private:
    // The group whose rows are in registers.
    struct Run {
        GroupIdentity group;
        uint32_t slot;
        bool is_local;
        uint64_t cells[kMaxCells];
    };

    // The piece of the scanned input that a thread is in.  It only moves forward.
    struct Cursor {
        uint32_t piece;
        uint32_t first;
        uint32_t end;
    };

    // What a thread keeps from row to row.
    struct Progress {
        FusedRow<Plan> row;
        Run run;
        uint32_t rows[kMaxFusedOperators];
        bool has_failed; // this stops its whole warp
        bool has_misfit; // the other threads go on, and may find more for the next attempt to allow for
    };

    GPUEXT_INLINE uint32_t position_of(uint32_t number, Cursor &cursor) const {
        if (number >= cursor.end) {
            const InputPiece *pieces = args_.scanned.pieces;
            cursor.piece =
                find_owner([=](uint32_t piece) { return pieces[piece].end; }, cursor.piece, args_.npieces, number);
            cursor.first = pieces[cursor.piece].first;
            cursor.end = pieces[cursor.piece].end;
        }
        return cursor.piece << ENGINE_PIECE_BITS | (number - cursor.first);
    }

    GPUEXT_INLINE void take_row(Progress &progress) const {
        FusedRow<Plan> &row = progress.row;
        const RowOutcome outcome = row.template run<&Signature::ncode>();
        if (outcome == RowOutcome::Deferred) {
            args_.flags[args_.scanned.number(row.positions[plan_.signature().scanned]) - args_.first] = 1;
            raise_flag(&args_.stats->has_deferred);
            return;
        }
        progress.row.count_operators(progress.rows);
        if (outcome == RowOutcome::NeedsSort) {
            raise_flag(&args_.stats->needs_sort);
            progress.has_failed = true;
        } else if (outcome == RowOutcome::Kept) {
            progress.has_failed = !enter_group(row, progress.run);
            progress.has_misfit = !progress.has_failed && !fold_row(row.values, progress.run.cells);
        }
    }

    GPUEXT_INLINE void take_given(uint32_t begin, uint32_t end, Progress &progress) const {
        for (uint32_t first = begin; first < end; first += kKernelThreads) {
            const uint32_t i = first + thread_;
            if (any_in_warp(progress.has_failed))
                return;
            if (i >= end || progress.has_misfit)
                continue;
            progress.row.take_given(args_.first + i);
            take_row(progress);
        }
    }

    // False if a write has replaced the row, or the screen drops it.
    GPUEXT_INLINE bool gets_through(uint32_t position, Progress &progress) const {
        if (plan_.signature().has_dead_rows && !args_.scanned.is_live(position))
            return false;
        progress.row.positions[plan_.signature().scanned] = position;
        if (progress.row.template run<&Signature::screen>() != RowOutcome::Dropped)
            return true;
        progress.row.count_operators(progress.rows);
        return false;
    }

    GPUEXT_INLINE void take_scanned(uint32_t begin, uint32_t end, Progress &progress) const {
        WarpQueue queue(memory_.queues, thread_);
        Cursor cursor{};
        for (uint32_t first = begin; first < end || !queue.empty(); first += kKernelThreads) {
            const uint32_t i = first + thread_;
            if (any_in_warp(progress.has_failed))
                return;
            uint32_t position = i < end ? position_of(args_.first + i, cursor) : kNoPosition;

            if (position != kNoPosition && (progress.has_misfit || !gets_through(position, progress)))
                position = kNoPosition;
            if (plan_.signature().screen > 0)
                position = queue.exchange(position, first >= end);
            progress.row.positions[plan_.signature().scanned] = position;
            if (position != kNoPosition && !progress.has_misfit)
                take_row(progress);
        }
    }

    // Ends by waiting for the block.
    GPUEXT_INLINE void take_rows(uint32_t begin, uint32_t end) const {
        Progress progress{{plan_, args_}, {}, {}, false, false};
        if (plan_.signature().scanned == kNoArg)
            take_given(begin, end, progress);
        else
            take_scanned(begin, end, progress);
        leave_group(progress.run);
        report_rows(plan_, args_, memory_, thread_, progress.rows);
    }

    GPUEXT_INLINE bool enter_group(const FusedRow<Plan> &row, Run &run) const {
        GroupIdentity group;
        identify(plan_, args_, row.values, group);
        if (group.header == run.group.header &&
            has_keys(plan_, group, [&](int key) GPUEXT_INLINED { return run.group.keys[key]; }))
            return true;
        leave_group(run);
        plan_.template each<&Signature::nkept>([&](int i) GPUEXT_INLINED {
            group.positions[i] = row.positions[plan_.signature().kept[i]];
            return true;
        });
        run.slot = local_.find(plan_, group, thread_ & (args_.copies - 1));
        run.is_local = run.slot != kNoSlot;
        if (!run.is_local)
            run.slot = find_in_device_table(plan_, args_, group);
        run.group.header = group.header;
        each_stored_key(plan_, [&](int key) GPUEXT_INLINED {
            run.group.keys[key] = group.keys[key];
            return true;
        });
        return run.slot != kNoSlot;
    }

    // Cells that are 0 touch no slot.
    GPUEXT_INLINE void leave_group(Run &run) const {
        if (run.is_local)
            local_.fold(plan_, run.slot, run.cells);
        else
            global_.fold(plan_, run.slot, run.cells);
        plan_.template each<&Signature::ncells>([&](int i) GPUEXT_INLINED {
            run.cells[i] = 0;
            return true;
        });
    }

    // False if a float does not fit its format.  Every one that does not is reported, which saves further attempts.
    GPUEXT_INLINE bool fold_row(const Value *values, uint64_t *cells) const {
        bool fits = true;
        plan_.template each<&Signature::ncells>([&](int i) GPUEXT_INLINED {
            const Cell cell = plan_.signature().cells[i];
            if (is_digit(cell.kind))
                fits &= fold_digit(plan_.signature(), args_, cell, values[cell.node], cells[i]);
            else if (cell.node == kNoArg)
                fold_value(kCount, ENGINE_INT64, Value::of_integer(0), cells[i]);
            else
                fold_value(cell.kind, plan_.signature().code[cell.node].node.type, values[cell.node], cells[i]);
            return true;
        });
        return fits;
    }

    const Plan &plan_;
    const KernelArgs &args_;
    BlockMemory &memory_;
    const uint32_t thread_;
    const GroupTable<true> local_;
    const GroupTable<false> global_;
};

} // namespace GPUEXT_DEVICE
