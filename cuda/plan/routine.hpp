// The part of an operator's program that some nodes need, as a kernel runs it for one row.
#pragma once

#include "plan/context.hpp"

namespace GPUEXT_DEVICE {

// The edits that a search has counted for a distance's column.
struct KnownEdits {
    const uint32_t *positions;
    EditsView counts;
};

// A scheduled node, with what it reads beside its arguments.
struct Statement {
    Operation operation;
    uint8_t given;
    uint8_t target;
    uint16_t node;
    union {
        KnownEdits edits;
        FieldView column;
        Value scalar;
    };
};

struct Routine {
    const Statement *statements;
    uint32_t count;
    bool utf8;

    // Stops at the first filter that does not pass.  The row gives its position() in an array of positions, and
    // gets a note() of each value.
    template <typename Row> GPUEXT_SHARED Outcome run(Row &row) const {
        Value registers[kRegisters];
        for (const Statement *statement = statements; statement < statements + count; ++statement) {
            const Operation operation = statement->operation;
            if (operation.op == ENGINE_OP_FILTER) {
                if (const Value &condition = registers[operation.args[0]]; !condition.is(true))
                    return condition.is_undecided() ? Outcome::Undecided : Outcome::Reject;
                continue;
            }
            Value value;
            if (operation.op == ENGINE_OP_COLUMN) {
                value = statement->column.load_at(row.position(statement->column.positions));
            } else if (operation.op == ENGINE_OP_SCALAR) {
                value = statement->scalar;
            } else {
                const KnownEdits &known = statement->edits;
                const int edits = edits_per_unit(operation.op) == 1 && known.counts.codes
                                      ? known.counts.at(row.position(known.positions))
                                      : kUncounted;
                value = apply(operation, statement->given, utf8, registers, edits);
                GPUEXT_ASSERT(has_its_traits(operation, registers, value));
            }
            registers[statement->target] = value;
            row.note(*statement, value);
        }
        return Outcome::Pass;
    }
};

// The simple steps that a node takes for a row.
size_t weight_of_node(const Context &context, int index, const EngineNode &node);

// The numerics that a routine is to take.  wide.hpp runs the second kind.
enum class Width { Narrow, Wide };

// A routine on the device.  It is for the rows from "first" on, with the operator's scalars as they are now.
class LinkedRoutine {
  public:
    LinkedRoutine(const Context &context, int index, const std::vector<int> &roots, const Rows &rows, uint32_t first,
                  Width width = Width::Narrow);

    Routine view() const { return {statements_.data(), static_cast<uint32_t>(statements_.size()), utf8_}; }
    size_t weight() const { return weight_; }

  private:
    Buffer<Statement> statements_;
    size_t weight_ = 1;
    bool utf8_;
};

template <typename Body> struct Shifted {
    uint32_t first;
    Body body;
    GPUEXT_SHARED void operator()(uint32_t i) const { body(first + i); }
};

// Calls body(i) for all rows, looking for a cancel request in between.
template <typename Body> void for_each_sliced(Stream &stream, uint32_t count, size_t weight, Body body) {
    const uint32_t slice = std::clamp<size_t>(kSliceWork / max<size_t>(weight, 1), 1, INT32_MAX);
    for (uint32_t first = 0; first < count; first += slice) {
        if (first > 0) {
            stream.wait();
            check_interrupt(stream);
        }
        for_each_index(stream, min(slice, count - first), weight, Shifted<Body>{first, body});
    }
}

} // namespace GPUEXT_DEVICE
