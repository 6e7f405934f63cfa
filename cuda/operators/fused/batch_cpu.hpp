// A cpu thread's share of a fused kernel.
//
// It takes a batch of rows through one instruction after another.  So the cost of interpreting
// is shared, and the loads of neighbouring rows do not wait for one another.
#pragma once

#include <vector>

#include "fused/select_kernel.hpp"
#include "runtime/runtime.hpp"

namespace GPUEXT_DEVICE {

class BatchedKernel {
  public:
    static size_t memory_words(const Signature &signature);

    // The arguments "first" and "flags" may change between two calls of take().
    BatchedKernel(const Signature &signature, const KernelArgs &args, uint64_t *memory);

    // Takes rows by their numbers, and returns how many it has deferred.
    uint32_t take(uint32_t first, uint32_t end);

    // The statistics say why.  It takes no more rows.
    bool has_failed() const { return has_failed_; }

    // Adds its groups and counts to the device's.
    void finish();

  private:
    static constexpr uint32_t kRows = 256;

    // Some of the batch's rows.
    struct Choice {
        uint32_t count;
        uint16_t rows[kRows];

        const uint16_t *begin() const { return rows; }
        const uint16_t *end() const { return rows + count; }
    };

    // An instruction's result for an entry of a dictionary.
    struct Known {
        uint64_t string;
        int instruction = -1;
        Value result;
    };
    static constexpr int kKnownBits = 13;

    // A group in the thread's own table, if it has one key.  That is a number, or where a string is.
    struct Recent {
        uint64_t key;
        uint64_t *cells;
    };
    static constexpr int kRecentBits = 10;

    Value *column(int instruction) const { return values_ + size_t{kRows} * instruction; }
    Value *key_column(int key) const { return column(signature_.ncode + key); }

    uint32_t choose_rows(uint32_t first, uint32_t end);
    void execute(int index);
    template <typename Taker> void read(int field, Taker take) const;
    void load(int field, Value *values) const;
    bool reads_only_dictionary(const Instruction &instruction) const;
    void compute_once_each(int index);
    void compute(const Instruction &instruction, Value *results) const;
    template <uint8_t kOp, uint8_t kType> void compute_as(const Instruction &instruction, Value *results) const;
    template <typename Doubtful, typename Passes> void narrow(bool guarded, Doubtful doubtful, Passes passes);
    void find_labels(int index, uint32_t *labels);
    void probe(int index);
    void filter_keys(int index);
    void settle(const JoinSignature &join);
    void defer(uint32_t row);
    void fail(uint8_t *flag);
    uint64_t *find_cells(uint32_t row);
    void prefetch_groups() const;
    bool find_groups(uint64_t **targets);
    template <CellKind kKind> void fold_digits(int first_cell, uint64_t *const *targets);
    void fold();
    void select();

    const Signature &signature_;
    const Interpreted plan_;
    const KernelArgs &args_;
    uint64_t groups_ = 0;
    const GroupTable<true> local_;
    uint64_t *const spare_cells_; // for groups that are in the device's table
    Value *const values_;
    FusedRow<Interpreted> row_;

    uint32_t first_ = 0;
    uint32_t piece_ = 0;
    Choice chosen_;
    Choice unmatched_; // within a join that keeps such rows
    bool is_padded_[kRows];
    uint32_t positions_[kMaxKernelInputs][kRows];
    Recent recent_[1 << kRecentBits] = {};
    std::vector<Known> known_;
    uint32_t spare_slots_[kRows];
    uint32_t spares_ = 0;
    uint32_t deferred_ = 0;
    int operators_done_ = 0;
    uint64_t operator_rows_[kMaxFusedOperators] = {};
    bool has_failed_ = false;
};

} // namespace GPUEXT_DEVICE
