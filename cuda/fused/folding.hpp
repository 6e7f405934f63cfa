// How a kernel folds values into cells, and a block's own table into the device's.
#pragma once

#include "fused/group_table.hpp"

namespace GPUEXT_DEVICE {

#ifdef __CUDACC__
constexpr uint32_t kKernelThreads = 256;
constexpr uint32_t kLocalWords = 2800;
#else
constexpr uint32_t kKernelThreads = 1;
constexpr uint32_t kLocalWords = 32768;
#endif

GPUEXT_INLINE bool is_digit(uint8_t kind) { return kind == kSumDigit || kind == kSquareDigit; }

GPUEXT_INLINE void report_misfit(KernelStats *stats, int format, const FloatParts &parts) {
    Atomic<false>::raise_to(&stats->misfits[format].below, BitRange::kBias - parts.low());
    Atomic<false>::raise_to(&stats->misfits[format].above, BitRange::kBias + parts.high());
    raise_flag(&stats->has_misfit);
}

// False if the value does not fit its format, which a sum's first digit checks for all.
GPUEXT_INLINE bool fold_digit(const Signature &signature, const KernelArgs &args, Cell cell, const Value &value,
                              uint64_t &digit) {
    const FloatParts parts = FloatParts::of(value.present() ? value : Value::of_integer(0));
    const FixedFormat format = format_of(signature, args, cell.format);
    if (cell.kind == kSumDigit && cell.digit == 0 && !parts.fits(format)) {
        report_misfit(args.stats, cell.format, parts);
        return false;
    }
    digit += cell.kind == kSumDigit ? value_digit(parts, format, cell.digit) : square_digit(parts, format, cell.digit);
    return true;
}

// For any kind but a digit.
GPUEXT_INLINE void fold_value(uint8_t kind, uint8_t type, const Value &value, uint64_t &cell) {
    if (!value.present())
        return;
    if (kind == kMaxScale) {
        cell = max<uint64_t>(cell, Numeric::unpack(value.integer).scale);
    } else if (kind >= kMax) {
        const uint64_t word = sortable(value, type);
        cell = max(cell, kind == kMax ? word : ~word);
    } else {
        cell += kind == kCount    ? 1
                : kind == kSum    ? value.integer
                : kind == kSumLow ? value.integer & UINT32_MAX
                                  : value.integer >> 32;
    }
}

// An odd stride spreads slots over the banks of shared memory.
GPUEXT_SHARED inline uint32_t local_stride(const Signature &signature) { return signature.slot_words() | 1; }

GPUEXT_INLINE GroupTable<true> local_table(const Signature &signature, const KernelArgs &args, uint64_t *words,
                                           uint64_t *groups) {
    const uint32_t wanted = min(args.slots, kLocalWords) * 4 * args.copies;
    return {words, min((kLocalWords - args.spared) / local_stride(signature), wanted), local_stride(signature), groups};
}

GPUEXT_INLINE GroupTable<false> device_table(const Signature &signature, const KernelArgs &args) {
    return {args.table, args.slots, static_cast<uint32_t>(signature.slot_words()), &args.stats->groups};
}

template <typename Plan>
GPUEXT_INLINE uint32_t find_in_device_table(const Plan &plan, const KernelArgs &args, const GroupIdentity &group) {
    const uint32_t slot = device_table(plan.signature(), args).find(plan, group, 0);
    if (slot == kNoSlot)
        raise_flag(&args.stats->is_full);
    return slot;
}

// Folds a slot of another table into the device's.
template <typename Plan> GPUEXT_INLINE void hand_over(const Plan &plan, const KernelArgs &args, const uint64_t *slot) {
    GroupIdentity group{slot[0], {}, {}};
    each_stored_key(plan, [&](int key) GPUEXT_INLINED {
        group.keys[key] = slot[1 + key];
        return true;
    });
    plan.template each<&Signature::nkept>([&](int i) GPUEXT_INLINED {
        group.positions[i] = position_in(slot + plan.signature().first_position(), i);
        return true;
    });
    if (const uint32_t target = find_in_device_table(plan, args, group); target != kNoSlot)
        device_table(plan.signature(), args).fold(plan, target, slot + plan.signature().first_cell());
}

} // namespace GPUEXT_DEVICE
