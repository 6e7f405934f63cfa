// Makes a fused kernel's signature and arguments from the programs of some operators.
#pragma once

#include "fused/signature.hpp"
#include "operators/fused/fusable.hpp"
#include "plan/facts.hpp"

namespace GPUEXT_DEVICE {

struct KernelPlan {
    Signature signature{};
    KernelArgs args{};
    size_t weight = 0;
    std::vector<int> operators;                      // that are fused, from the bottom up
    std::vector<int> key_filters;                    // the joins that have one
    std::vector<int> inputs;                         // the plan's number for each of the kernel's
    std::vector<EngineField> fields;                 // of the signature
    std::vector<std::pair<int, EngineNode>> scalars; // each one's operator and node

    int scanned() const { return inputs[signature.scanned]; }

    // An operator gets new scalars once PostgreSQL has needed them.
    void bind(const Context &context);

    // Points a kernel that does not scan at its rows.
    void take(const Rows &rows);

    // Adds what the kernel did to the counters of its operators.
    void count(Context &context, const KernelStats &stats) const;
};

// The inputs that a kernel reads must have been supplied before it is built.
class KernelBuilder {
  public:
    // Thrown at any of a signature's limits.  The plan is then of no use.
    struct TooLarge {};

    // The rows come from the operator "base".  All operators of the run are to be added.
    KernelBuilder(Context &context, KernelPlan &plan, int base, const OperatorRun &run);

    // Appends a scan, which must be the base, or a filter or a join.  A join's right side is built if it is not yet.
    void add_operator(int index);

    // The kernel gives the positions of its rows in these inputs.
    void keep(const InputSet &inputs);

    // Appends a node of an operator's program.  "places" has the instructions of the node's arguments.
    uint8_t add_node(int index, int node, const Facts &facts, const std::vector<uint8_t> &places, bool guarded);

    // Appends an instruction.  One on a value is not repeated.
    uint8_t emit(KernelOp op, uint8_t first, uint8_t second = kNoArg);

    static void ensure(bool fits) {
        if (!fits)
            throw TooLarge{};
    }

  private:
    bool is_likely_to_drop(const EngineOperator &op) const;
    void end_screen();
    void add_key_filters();
    uint8_t append(const Instruction &instruction);
    uint8_t add_input(int input);
    uint8_t add_inputs(const InputSet &inputs, uint8_t *list);
    uint8_t add_field(EngineField field);
    void add_scan(int input);
    void add_conditions(int index, bool guarded);
    void add_join(int index);

    Context &context_;
    KernelPlan &plan_;
    Signature &signature_;
    const OperatorRun &run_;
    const InputSet given_;
    InputSet nullable_;
    uint8_t njoins_ = 0;
};

} // namespace GPUEXT_DEVICE
