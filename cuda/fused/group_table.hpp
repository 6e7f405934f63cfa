// A hash table of groups, with linear probing.  It starts as zeros and is never more than half full.
//
// A slot's header has the hash, a bit for each key that is null, and two of state.  A
// thread claims an empty slot, writes the rest of the group's identity, and publishes it.
#pragma once

#include "fused/atomics.hpp"
#include "fused/shape.hpp"

namespace GPUEXT_DEVICE {

constexpr uint32_t kNoSlot = UINT32_MAX;
constexpr uint64_t kClaimed = 1;
constexpr uint64_t kPublished = 2;
constexpr int kNullShift = 2;
constexpr int kHeaderHashShift = kNullShift + kMaxGroupKeys;

// A string key's word is its size above its address.
constexpr int kAddressBits = 53;

GPUEXT_SHARED inline Value string_in(uint64_t word) {
    return Value::of_text(reinterpret_cast<const uint8_t *>(word & ((uint64_t{1} << kAddressBits) - 1)),
                          word >> kAddressBits);
}

// A slot without its cells.
struct GroupIdentity {
    uint64_t header;
    uint64_t keys[kMaxGroupKeys];
    uint32_t positions[kMaxKernelInputs];
};

template <typename Plan> GPUEXT_INLINE uint8_t key_type(const Plan &plan, int key) {
    return plan.shape().code[plan.shape().keys[key]].node.type;
}

// Numerics have one scale here, and a null's word is 0.
template <typename Plan, typename Values>
GPUEXT_INLINE void identify(const Plan &plan, const Values &values, GroupIdentity &group) {
    uint64_t hash = 0;
    uint64_t nulls = 0;
    plan.template each<&Shape::nkeys>([&](int key) GPUEXT_INLINED {
        const Value &value = values[plan.shape().keys[key]];
        const uint8_t type = key_type(plan, key);
        const uint64_t word = !value.present() ? 0 : is_string(type) ? hash_bytes(value) : sortable(value, type);
        group.keys[key] =
            value.present() && is_string(type) ? uint64_t{value.size} << kAddressBits | value.integer : word;
        nulls |= uint64_t{!value.present()} << key;
        hash = (hash ^ word) * 0x9E3779B97F4A7C15;
        hash ^= hash >> 32;
        return true;
    });
    hash = (hash + nulls) * 0xD6E8FEB86659FD93;
    group.header = hash >> kHeaderHashShift << kHeaderHashShift | nulls << kNullShift | kClaimed | kPublished;
}

// "word" gives the other group's keys.
template <typename Plan, typename Words>
GPUEXT_INLINE bool has_keys(const Plan &plan, const GroupIdentity &group, const Words &word) {
    return plan.template each<&Shape::nkeys>([&](int key) GPUEXT_INLINED {
        const uint64_t other = word(key);
        return other == group.keys[key] || (is_string(key_type(plan, key)) &&
                                            compare(string_in(other), string_in(group.keys[key]), ENGINE_BYTES) == 0);
    });
}

template <bool kLocal> struct GroupTable {
    using Words = Atomic<kLocal>;

    uint64_t *words;
    uint32_t slots;
    uint32_t stride;
    uint64_t *groups;
    uint32_t *used; // only if it is not local

    GPUEXT_INLINE uint64_t *at(uint32_t slot) const { return words + size_t{slot} * stride; }

    // The group's slot, which may be new, or kNoSlot if there is no room.  Each salt finds another copy.
    template <typename Plan>
    GPUEXT_INLINE uint32_t find(const Plan &plan, const GroupIdentity &group, uint32_t salt) const {
        constexpr int kLongestProbe = 128;
        uint32_t slot = uint64_t{hash_in(group.header) + salt * 0x9E3779B1U} * slots >> 32;
        for (int probes = 0; probes < kLongestProbe;) {
            uint64_t *found = at(slot);
            const uint64_t header = Words::load(found);
            if (header == 0) {
                if (Words::load(groups) >= slots / 2)
                    return kNoSlot;
                if (Words::replace(found, 0, group.header & ~kPublished) != 0)
                    continue;
                insert(plan, group, slot);
                return slot;
            }
            if (header == (group.header & ~kPublished))
                continue;
            if (header == group.header &&
                has_keys(plan, group, [&](int key) GPUEXT_INLINED { return Words::load(found + 1 + key); }))
                return slot;
            slot = slot + 1 < slots ? slot + 1 : 0;
            ++probes;
        }
        return kNoSlot;
    }

    template <typename Plan>
    GPUEXT_INLINE void insert(const Plan &plan, const GroupIdentity &group, uint32_t slot) const {
        uint64_t *target = at(slot);
        plan.template each<&Shape::nkeys>([&](int key) GPUEXT_INLINED {
            target[1 + key] = group.keys[key];
            return true;
        });
        plan.template each<&Shape::nkept>([&](int i) GPUEXT_INLINED {
            target[plan.shape().first_position() + i / 2] |= uint64_t{group.positions[i]} << i % 2 * 32;
            return true;
        });
        Words::publish(target, group.header);
        const uint64_t number = Words::increment(groups);
        if (!kLocal)
            used[number] = slot;
    }

    template <typename Plan> GPUEXT_INLINE void fold(const Plan &plan, uint32_t slot, const uint64_t *cells) const {
        uint64_t *target = at(slot) + plan.shape().first_cell();
        plan.template each<&Shape::ncells>([&](int i) GPUEXT_INLINED {
            const uint8_t kind = plan.shape().cells[i].kind;
            if (cells[i] == 0)
                return true;
            if (kind >= kMax)
                Words::raise_to(target + i, cells[i]);
            else
                Words::add(target + i, cells[i]);
            return true;
        });
    }
};

// A slot's row position in its i-th input.
GPUEXT_SHARED inline uint32_t position_in(const uint64_t *positions, int i) { return positions[i / 2] >> i % 2 * 32; }

} // namespace GPUEXT_DEVICE
