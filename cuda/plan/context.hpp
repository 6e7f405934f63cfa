// What the operators of a running plan share: its inputs, its host and its counters.
#pragma once

#include <chrono>
#include <memory>

#include "column/input.hpp"
#include "plan/bound.hpp"
#include "plan/presence.hpp"
#include "runtime/trace.hpp"

namespace GPUEXT_DEVICE {

class JoinSide;

// What is made from some columns, and may be kept with them.
struct DeviceIndex {
    Words entries;   // of a hash table, or a string index's order keys
    Numbers numbers; // a hash table's directory, labels, or the ranks of a column's rows

    // Only the indexes of measures have these.  The outline is on the host.
    Words signatures{};
    Words symbols{};
    std::vector<uint32_t> outline{};

    // Only lists of trigrams have these.
    Numbers directory{};
    Flags rarities{};

    Flags cuts{}; // of a segment index
};

class Context {
  public:
    Context(Stream &stream, const EnginePlan &plan, const EngineHost &host);

    const EngineOperator &op(int index) const { return plan.operators[index]; }

    // Replaces an input by its next pieces, or by all of them.  A stored input comes whole.
    void supply(uint32_t input, bool whole);

    // Gives an operator's scalars new values, beside those that the plan has computed.
    void bind(int index, const EngineBindings &bindings);

    // Computes the scalars that come from stored inputs.  It must be called before any operator runs.
    void run_subqueries();

    FieldView view(const Rows &rows, EngineField field) const;
    bool may_be_null(EngineField field) const;
    const ColumnFacts &facts(EngineField field) const { return inputs[field.input].facts[field.column]; }
    bool may_be_undecided(EngineField field) const { return facts(field).has_undecided; }

    // As a search or an index has a column of text: an overlong string is undecided.
    FieldView measured_view(const Rows &rows, EngineField field) const {
        FieldView measured = view(rows, field);
        if (measured.type == ENGINE_TEXT)
            measured.pieces = inputs[field.input].measured_column(field.column);
        return measured;
    }
    bool may_be_unmeasured(EngineField field) const {
        return may_be_undecided(field) ||
               (facts(field).has_overlong && plan.inputs[field.input].column_types[field.column] == ENGINE_TEXT);
    }

    // What is derived from an input's cached pieces.  Both results last as long as the context.
    const DeviceIndex *recall(uint32_t input, const EngineRecipe &recipe);
    const DeviceIndex *remember(uint32_t input, const EngineRecipe &recipe, DeviceIndex structure);

    // Tells the host how many rows the counters have.
    void report_rows() const;

    // Calls one of the host's functions, once the records for it have arrived.
    template <typename Function, typename... Args> void ask(Function function, Args... args) {
        const Turn turn(*this, kNoOperator);
        stream.wait();
        if (!function(host.arg, args...))
            throw Failure(ENGINE_HOST_FAILED, "the host failed");
    }

    // While this lives, time counts for one operator, here and in a profiler.
    class Turn {
      public:
        Turn(Context &context, int index)
            : context_(context), previous_(context.switch_to(index)), range_(context.name_of(index)) {}
        Turn(const Turn &) = delete;
        ~Turn() { context_.switch_to(previous_); }

      private:
        Context &context_;
        int previous_;
        TraceRange range_;
    };

    static constexpr int kNoOperator = -1;

    Stream &stream;
    const EnginePlan &plan;
    const EngineHost host;
    std::vector<Input> inputs;

    // These have an element for each operator.
    std::vector<Bound> programs;
    std::vector<EngineCounters> counters;
    std::vector<std::shared_ptr<JoinSide>> sides;

    // The next scan that is made gives just these rows.
    std::optional<Rows> deferred;

  private:
    void receive(uint32_t input, uint32_t pieces);
    void project_in_waves(int index);
    void store(uint32_t input);
    const char *name_of(int index) const;
    int switch_to(int index) noexcept;
    Value subquery_value(EngineField field);

    std::vector<std::unique_ptr<DeviceIndex>> own_;
    std::vector<uint8_t> is_unfinished_; // by operator: a stored projection that has been started
    bool has_outer_join_ = false;
    int running_ = kNoOperator;
    std::chrono::steady_clock::time_point since_;
};

// An operator that is running.  "whole" promises that the consumer takes every chunk, and
// asks that all stay valid.  Otherwise a chunk is valid until the next is asked for.
class Operator {
  public:
    Operator(Context &context, int index, bool whole)
        : context_(context), stream_(context.stream), op_(context.op(index)), counters_(context.counters[index]),
          index_(index), chunk_rows_(whole ? chunk_rows() : min(chunk_rows(), kFirstChunk)) {}
    Operator(const Operator &) = delete;
    virtual ~Operator() = default;

    // A chunk has at least one row.
    std::optional<Rows> next();
    Rows all();

    // True if it is known that no chunk is left, which saves the host asking.
    virtual bool is_drained() const { return false; }

  protected:
    // May give an empty chunk.
    virtual std::optional<Rows> produce() = 0;

    // Chunks start small, so that a LIMIT stops early.
    uint32_t next_chunk_rows() {
        return std::exchange(chunk_rows_, min<uint64_t>(uint64_t{chunk_rows_} * kGrowth, chunk_rows()));
    }

    Context &context_;
    Stream &stream_;
    const EngineOperator &op_;
    EngineCounters &counters_;
    const int index_;

  private:
    static constexpr uint32_t kFirstChunk = kChunkRows / 64;
    static constexpr uint32_t kGrowth = 64;
    uint32_t chunk_rows_;
};

std::unique_ptr<Operator> make_operator(Context &context, int index, bool whole);

} // namespace GPUEXT_DEVICE
