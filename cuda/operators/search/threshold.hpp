// The key after which no row can be among a search's top.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "expr/expression.hpp"
#include "runtime/runtime.hpp"

namespace GPUEXT_DEVICE {

// The leading keys of a search that a word each can stand for.
struct TopKeys {
    explicit TopKeys(const EngineOperator &op) {
        // A row counts towards the top only if the host will not drop it.
        const int most = op.search.top > 0 && !op.host_conditions ? min<int>(op.order.nkeys, ENGINE_SEARCH_KEYS) : 0;
        while (count < most && (count == 0 || !is_string(types[count - 1]))) {
            keys[count] = op.order.keys[count];
            types[count] = op.program.nodes[keys[count].node].type;
            if (keys[count].collation || types[count] == ENGINE_NUMERIC)
                break;
            ++count;
        }
    }

    EngineKey keys[ENGINE_SEARCH_KEYS] = {};
    uint8_t types[ENGINE_SEARCH_KEYS] = {};
    int count = 0;
};

// A row's keys with direction and null order folded in: lower sorts first, and an undecided one last.
struct SortKey {
    uint64_t values[ENGINE_SEARCH_KEYS];
    uint8_t bands[ENGINE_SEARCH_KEYS]; // nulls first, values, nulls last
    bool decided;

    GPUEXT_SHARED void set(const TopKeys &top, int i, const Value &value) {
        const EngineKey &key = top.keys[i];
        decided = decided && !value.is_undecided();
        bands[i] = value.present() ? 1 : key.nulls_first ? 0 : 2;
        if (value.present())
            values[i] = sortable(value, top.types[i]) ^ (key.descending ? ~uint64_t{0} : 0);
    }

    GPUEXT_SHARED bool before(const SortKey &other, int nkeys) const {
        if (!decided || !other.decided)
            return decided;
        for (int i = 0; i < nkeys; ++i) {
            if (bands[i] != other.bands[i])
                return bands[i] < other.bands[i];
            if (values[i] != other.values[i])
                return values[i] < other.values[i];
        }
        return false;
    }

    GPUEXT_SHARED bool operator<(const SortKey &other) const { return before(other, ENGINE_SEARCH_KEYS); }

    // False if either is undecided.
    GPUEXT_SHARED bool rules_out(const SortKey &key, int nkeys = ENGINE_SEARCH_KEYS) const {
        return key.decided && before(key, nkeys);
    }
};

// The lowest keys of rows that are known to pass, each row counted once.
class BestKeys {
  public:
    explicit BestKeys(uint32_t capacity) : capacity_(capacity) {}

    uint32_t capacity() const { return capacity_; }

    // It is undecided until there are enough keys.
    SortKey threshold() const { return capacity_ > 0 && keys_.size() == capacity_ ? keys_.back() : SortKey{}; }

    void merge(const std::vector<SortKey> &sorted) {
        const auto end =
            std::partition_point(sorted.begin(), sorted.end(), [](const SortKey &key) { return key.decided; });
        const auto middle = keys_.insert(keys_.end(), sorted.begin(), end);
        std::inplace_merge(keys_.begin(), middle, keys_.end());
        keys_.resize(min<size_t>(keys_.size(), capacity_));
    }

  private:
    uint32_t capacity_;
    std::vector<SortKey> keys_;
};

} // namespace GPUEXT_DEVICE
