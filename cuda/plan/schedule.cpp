// Sethi-Ullman order: of a node's arguments, the one that needs most registers comes first.
#include "plan/schedule.hpp"

#include <algorithm>

#include "runtime/runtime.hpp"

namespace GPUEXT_DEVICE {
namespace {

// A leaf is loaded again for its next use if keeping it would leave fewer registers free.
constexpr size_t kSpareRegisters = kRegisters / 2;

template <typename Visit> void for_each_argument(const EngineNode &node, Visit visit) {
    for (int i = 0; !engine_op_is(node.op, ENGINE_LEAF) && i < ENGINE_MAX_ARGS; ++i)
        if (has_arg(node, i))
            visit(node.args[i]);
}

class Scheduler {
  public:
    Scheduler(const EngineProgram &program, const std::vector<int> &roots) : program_(program), nodes_(program.nnodes) {
        const NodeSet needed = nodes_under(program, roots);
        for (int i = 0; i < program.nnodes; ++i) {
            if (!needed[i])
                continue;
            int waiting = 0;
            for (const int arg : arguments_in_order(i)) {
                nodes_[i].need = max(nodes_[i].need, nodes_[arg].need + waiting++);
                nodes_[arg].uses++;
            }
        }
        for (int number = kRegisters; number-- > 0;)
            free_.push_back(number);
        for (const int root : roots) {
            compute(root);
            release(root);
        }
    }

    std::vector<Scheduled> statements;
    bool fits = true; // otherwise the statements are of no use

  private:
    struct State {
        int need = 1;
        int uses = 0;    // by nodes that are yet to be computed
        int waiters = 0; // nodes being computed that have it as an argument
        uint8_t place = kNoArg;
    };

    std::vector<int> arguments_in_order(int index) const {
        std::vector<int> args;
        for_each_argument(program_.nodes[index], [&](int arg) { args.push_back(arg); });
        std::stable_sort(args.begin(), args.end(), [&](int a, int b) { return nodes_[a].need > nodes_[b].need; });
        return args;
    }

    void release(int index) {
        State &state = nodes_[index];
        const bool is_cheap = engine_op_is(program_.nodes[index].op, ENGINE_LEAF) && free_.size() < kSpareRegisters;
        if (state.waiters == 0 && (state.uses == 0 || is_cheap))
            free_.push_back(std::exchange(state.place, kNoArg));
    }

    void compute(int index) {
        if (nodes_[index].place != kNoArg)
            return;
        const EngineNode &node = program_.nodes[index];
        const std::vector<int> args = arguments_in_order(index);
        for (const int arg : args) {
            compute(arg);
            nodes_[arg].waiters++;
        }

        Scheduled next{{node.op, node.type, {}}, 0, 0, static_cast<uint16_t>(index)};
        for (int i = 0; i < ENGINE_MAX_ARGS; ++i)
            next.operation.args[i] = !args.empty() && has_arg(node, i) ? nodes_[node.args[i]].place : kNoArg;
        next.given = args.empty() ? node.type : program_.nodes[node.args[0]].type;
        for (const int arg : args) {
            nodes_[arg].waiters--;
            nodes_[arg].uses--;
            release(arg);
        }
        if (free_.empty()) {
            fits = false;
            free_.push_back(0);
        }
        next.target = nodes_[index].place = free_.back();
        free_.pop_back();
        statements.push_back(next);
    }

    const EngineProgram &program_;
    std::vector<State> nodes_;
    std::vector<uint8_t> free_;
};

} // namespace

std::vector<int> filters_of(const EngineProgram &program) {
    std::vector<int> filters;
    for (int i = 0; i < program.nnodes; ++i)
        if (program.nodes[i].op == ENGINE_OP_FILTER)
            filters.push_back(i);
    return filters;
}

NodeSet nodes_under(const EngineProgram &program, const std::vector<int> &roots) {
    NodeSet nodes(program.nnodes);
    for (const int root : roots)
        nodes[root] = true;
    for (int i = program.nnodes; i-- > 0;)
        if (nodes[i])
            for_each_argument(program.nodes[i], [&](int arg) { nodes[arg] = true; });
    return nodes;
}

std::vector<Scheduled> schedule(const EngineProgram &program, const std::vector<int> &roots) {
    Scheduler scheduler(program, roots);
    if (!scheduler.fits)
        throw Failure(ENGINE_DECLINED, "an expression has too many shared parts");
    return std::move(scheduler.statements);
}

bool fits_registers(const EngineProgram &program, const std::vector<int> &roots) {
    return Scheduler(program, roots).fits;
}

} // namespace GPUEXT_DEVICE
