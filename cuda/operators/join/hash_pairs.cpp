// Finds the pairs of an equi-join by probing the right side's hash table.
#include "operators/join/pair_source.hpp"

namespace GPUEXT_DEVICE {
namespace {

HashProbe::Order choose_order(const JoinTask &task) {
    const EngineOperator &op = task.op();
    if (op.join.kind == ENGINE_JOIN_RIGHT_SEMI && !has_conditions(op))
        return HashProbe::Order::Distinct;

    // Partitioning gains at most a tenth, and scatters the reading of the left columns: docs/joins.md.
    if (op.join.method != ENGINE_METHOD_PARTITIONED)
        return HashProbe::Order::AsGiven;
    task.note(ENGINE_METHOD_PARTITIONED);
    return HashProbe::Order::Partitioned;
}

class HashPairs final : public PairSource {
  public:
    explicit HashPairs(const JoinTask &task)
        : PairSource(task),
          probe_(stream_, task.left_keys(task.left), task.left.count, choose_order(task), task.right.parts()) {}

    std::optional<Rows> next(uint32_t most, const uint8_t *matched) override { return probe_.next(most, matched); }

  private:
    HashProbe probe_;
};

bool serves_any(Stream & /* stream */, const EngineOperator & /* op */) { return true; }

} // namespace

PairMethod hash_method() { return {serves_any, make_source<HashPairs>, false, false}; }

} // namespace GPUEXT_DEVICE
