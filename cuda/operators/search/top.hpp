// Sort keys, and the best of them seen so far.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "expr/expression.hpp"
#include "runtime/runtime.hpp"

namespace GPUEXT_DEVICE {

// A row's keys with direction and null order folded in: lower sorts first.
struct SortKey {
    uint64_t values[ENGINE_SCAN_KEYS];
    uint8_t bands[ENGINE_SCAN_KEYS]; // nulls first, values, nulls last
    bool decided;

    GPUEXT_SHARED void set(int i, const EngineScanPlan &plan, const Value *nodes) {
        const EngineKey &key = plan.keys[i];
        const Value &value = nodes[key.node];
        decided = decided && !value.is_undecided();
        bands[i] = value.present() ? 1 : key.nulls_first ? 0 : 2;
        if (value.present())
            values[i] = sortable(value, plan.program.nodes[key.node].type) ^ (key.descending ? ~uint64_t{0} : 0);
    }

    GPUEXT_SHARED static SortKey of(const EngineScanPlan &plan, const Value *nodes, int nkeys) {
        SortKey key{{}, {}, true};
        for (int i = 0; i < nkeys; ++i)
            key.set(i, plan, nodes);
        return key;
    }

    GPUEXT_SHARED bool before(const SortKey &other, int nkeys = ENGINE_SCAN_KEYS) const {
        for (int i = 0; i < nkeys; ++i) {
            if (bands[i] != other.bands[i])
                return bands[i] < other.bands[i];
            if (values[i] != other.values[i])
                return values[i] < other.values[i];
        }
        return false;
    }

    GPUEXT_SHARED bool operator<(const SortKey &other) const { return before(other); }
};

// The lowest keys of rows that are known to pass, each row counted once.
class Best {
  public:
    explicit Best(uint32_t capacity) : capacity_(capacity) {}

    uint32_t capacity() const { return capacity_; }

    // No row that sorts after this key can be in the answer.
    std::optional<SortKey> threshold() const {
        return capacity_ > 0 && keys_.size() == capacity_ ? std::optional(keys_.back()) : std::nullopt;
    }

    void merge(const std::vector<SortKey> &sorted) {
        const auto middle = keys_.insert(keys_.end(), sorted.begin(), sorted.end());
        std::inplace_merge(keys_.begin(), middle, keys_.end());
        keys_.resize(min<size_t>(keys_.size(), capacity_));
    }

  private:
    uint32_t capacity_;
    std::vector<SortKey> keys_;
};

} // namespace GPUEXT_DEVICE
