// A table of groups.  It starts as zeros.
//
// In a hashed table a slot's header has the hash, a bit for each key that is null, and two of state.  A thread
// probes linearly, claims an empty slot, writes the rest of the group's identity, and publishes it.
//
// Integer keys with few possible values make a number, which the header has in place of the bits for nulls.
// The device's table is then dense: it has a slot for each number.  A block's own table is always hashed.
#pragma once

#include "fused/atomics.hpp"
#include "fused/signature.hpp"

namespace GPUEXT_DEVICE {

constexpr uint32_t kNoSlot = UINT32_MAX;
constexpr uint64_t kClaimed = 1;
constexpr uint64_t kPublished = 2;
constexpr int kNullShift = 2;
constexpr int kHeaderHashShift = kNullShift + kMaxGroupKeys;

constexpr uint32_t kMostDenseSlots = 1U << (kHashShift - kNullShift);

// The device's table has so many further slots, so that a probe never wraps around.
constexpr uint32_t kLongestProbe = 128;

GPUEXT_SHARED inline uint64_t word_for(const Value &string) {
    return uint64_t{string.size} << kAddressBits | string.integer;
}

GPUEXT_SHARED inline Value string_in(uint64_t word) {
    return Value::of_text(reinterpret_cast<const uint8_t *>(word & ((uint64_t{1} << kAddressBits) - 1)),
                          word >> kAddressBits);
}

// The slots that the device's table takes, if a group's search may begin at so many.
GPUEXT_SHARED inline uint32_t padded_slots(const Signature &signature, uint32_t slots) {
    return signature.is_dense ? slots : slots + kLongestProbe;
}

// A slot without its cells.
struct GroupIdentity {
    uint64_t header;
    uint64_t keys[kMaxGroupKeys];
    uint32_t positions[kMaxKernelInputs];
};

template <typename Plan> GPUEXT_INLINE uint8_t key_type(const Plan &plan, int key) {
    return plan.signature().code[plan.signature().keys[key]].node.type;
}

// The numbers of groups rise with their keys.
template <typename Plan, typename Values>
GPUEXT_INLINE uint64_t dense_header(const Plan &plan, const KernelArgs &args, const Values &values) {
    uint32_t number = 0;
    plan.template each<&Signature::nkeys>([&](int key) GPUEXT_INLINED {
        const Value &value = values[plan.signature().keys[key]];
        const KeyRange &range = args.key_ranges[key];
        number = number * range.with_null +
                 (value.present() ? static_cast<uint32_t>(value.integer - range.lowest) : range.values);
        return true;
    });
    return uint64_t{scramble(number)} << kHashShift | number << kNullShift | kClaimed | kPublished;
}

// Equal numerics have one word here, and a null's word is 0.
template <typename Plan, typename Values>
GPUEXT_INLINE void identify(const Plan &plan, const KernelArgs &args, const Values &values, GroupIdentity &group) {
    if (plan.signature().is_dense) {
        group.header = dense_header(plan, args, values);
        return;
    }
    uint64_t hash = 0;
    uint64_t nulls = 0;
    plan.template each<&Signature::nkeys>([&](int key) GPUEXT_INLINED {
        const Value &value = values[plan.signature().keys[key]];
        const uint8_t type = key_type(plan, key);
        const uint64_t word = !value.present() ? 0 : is_string(type) ? hash_bytes(value) : sortable(value, type);
        group.keys[key] = value.present() && is_string(type) ? word_for(value) : word;
        nulls |= uint64_t{!value.present()} << key;
        hash = (hash ^ word) * 0x9E3779B97F4A7C15;
        hash ^= hash >> 32;
        return true;
    });
    hash = (hash + nulls) * 0xD6E8FEB86659FD93;
    group.header = hash >> kHeaderHashShift << kHeaderHashShift | nulls << kNullShift | kClaimed | kPublished;
}

// Like each(), for the keys that a slot holds.
template <typename Plan, typename Function>
GPUEXT_INLINE bool each_stored_key(const Plan &plan, const Function &function) {
    return plan.signature().is_dense || plan.template each<&Signature::nkeys>(function);
}

// "word" gives the other group's keys.
template <typename Plan, typename Words>
GPUEXT_INLINE bool has_keys(const Plan &plan, const GroupIdentity &group, const Words &word) {
    return each_stored_key(plan, [&](int key) GPUEXT_INLINED {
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

    GPUEXT_INLINE uint64_t *at(uint32_t slot) const { return words + size_t{slot} * stride; }

    // Where the search for a group begins.  In the device's table this never falls as the header rises.
    GPUEXT_INLINE uint32_t home(const Signature &signature, uint64_t header, uint32_t salt) const {
        return !kLocal && signature.is_dense ? static_cast<uint32_t>(header) >> kNullShift
                                             : uint64_t{hash_in(header) + salt * 0x9E3779B1U} * slots >> 32;
    }

    // The group's slot, which may be new, or kNoSlot if there is no room.  Each salt finds another copy.
    template <typename Plan>
    GPUEXT_INLINE uint32_t find(const Plan &plan, const GroupIdentity &group, uint32_t salt) const {
        const uint32_t slot = home(plan.signature(), group.header, salt);
        if (kLocal || !plan.signature().is_dense)
            return probe(plan, group, slot);
        GPUEXT_ASSERT(slot < slots);
        if (slot >= slots)
            return kNoSlot;
        if (Words::load(at(slot)) == 0 && Words::replace(at(slot), 0, group.header) == 0)
            store_positions(plan, group, slot);
        return slot;
    }

    // Threads would queue up at one counter, so a large table counts only the groups in a sample of its slots.
    GPUEXT_INLINE int sample_bits() const { return !kLocal && slots > 1U << 16 ? 6 : 0; }
    GPUEXT_INLINE bool is_counted(uint32_t slot) const { return (slot & ((1U << sample_bits()) - 1)) == 0; }

    GPUEXT_INLINE bool is_full() const {
        return Words::load(groups) << sample_bits() >= (kLocal ? slots / 2 : slots / 8 * 5);
    }

    template <typename Plan>
    GPUEXT_INLINE uint32_t probe(const Plan &plan, const GroupIdentity &group, uint32_t slot) const {
        constexpr uint32_t kLongProbe = 16;
        for (uint32_t probes = 0; probes < kLongestProbe;) {
            uint64_t *found = at(slot);
            const uint64_t header = Words::load(found);
            if (header == 0) {
                if ((is_counted(slot) || probes >= kLongProbe) && is_full())
                    return kNoSlot;
                if (Words::replace(found, 0, group.header & ~kPublished) != 0)
                    continue;
                store_identity(plan, group, slot);
                Words::publish(found, group.header);
                if (is_counted(slot))
                    Words::increment(groups);
                return slot;
            }
            if (header == (group.header & ~kPublished))
                continue;
            if (header == group.header &&
                has_keys(plan, group, [&](int key) GPUEXT_INLINED { return Words::load(found + 1 + key); }))
                return slot;
            slot = !kLocal || slot + 1 < slots ? slot + 1 : 0;
            ++probes;
        }
        return kNoSlot;
    }

    template <typename Plan>
    GPUEXT_INLINE void store_identity(const Plan &plan, const GroupIdentity &group, uint32_t slot) const {
        uint64_t *target = at(slot);
        each_stored_key(plan, [&](int key) GPUEXT_INLINED {
            target[1 + key] = group.keys[key];
            return true;
        });
        store_positions(plan, group, slot);
    }

    template <typename Plan>
    GPUEXT_INLINE void store_positions(const Plan &plan, const GroupIdentity &group, uint32_t slot) const {
        uint64_t *target = at(slot);
        uint64_t pair = 0;
        plan.template each<&Signature::nkept>([&](int i) GPUEXT_INLINED {
            pair = pair >> 32 | uint64_t{group.positions[i]} << 32;
            if (i % 2 == 1 || i + 1 == plan.signature().nkept)
                target[plan.signature().first_position() + i / 2] = i % 2 == 1 ? pair : pair >> 32;
            return true;
        });
    }

    template <typename Plan> GPUEXT_INLINE void fold(const Plan &plan, uint32_t slot, const uint64_t *cells) const {
        uint64_t *target = at(slot) + plan.signature().first_cell();
        plan.template each<&Signature::ncells>([&](int i) GPUEXT_INLINED {
            const uint8_t kind = plan.signature().cells[i].kind;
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
