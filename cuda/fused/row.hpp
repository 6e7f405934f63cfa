// Takes one row through a fused kernel's code.
//
// A row that needs more than that, such as a recheck by PostgreSQL or a second pair from
// a join, is deferred.  It has had no effect by then, and the operators take it.
#pragma once

#include "fused/signature.hpp"

namespace GPUEXT_DEVICE {

enum class RowOutcome { Kept, Dropped, Deferred, NeedsSort };

constexpr uint32_t kUnknownLabel = kManyLabels - 1;

GPUEXT_INLINE bool must_defer(const JoinSignature &join, uint32_t label) {
    return label == kUnknownLabel || (label == kManyLabels && !join.any_match);
}

GPUEXT_INLINE Value load_field(const FieldSignature &field, const ValuesView *pieces, uint32_t position) {
    if (field.may_lack_row && position == kNoPosition)
        return Value::null();
    const ValuesView &piece = pieces[piece_of(position)];
    return field.has_states ? piece.load(row_of(position), field.type) : piece.stored(row_of(position), field.type);
}

// The position of a join's right row in one of that side's inputs.
GPUEXT_INLINE uint32_t position_for(const JoinSignature &join, const uint32_t *known, uint32_t label) {
    return join.labels_are_positions ? label : known && label != kNoLabel ? known[label] : kNoPosition;
}

// PostgreSQL shows the first or the last of 0 and -0.
GPUEXT_INLINE bool is_usable(const Value &value, uint8_t type) {
    if (is_string(type) && (value.size >> (64 - kAddressBits) != 0 || value.integer >> kAddressBits != 0))
        return false;
    return !value.is_undecided() && !(is_real(type) && value.present() && value.integer == -INT64_MAX - 1);
}

GPUEXT_INLINE Value digits_of(const Value &value, uint8_t scale) {
    const Numeric number = Numeric::unpack(value.integer);
    return value.present() ? integer_value(scale == kNoArg ? number.digits : number.digits_at(scale), ENGINE_INT64)
                           : value;
}

GPUEXT_INLINE Value canonical(const Value &value, uint8_t type) {
    if (!value.present())
        return value;
    if (type == ENGINE_NUMERIC)
        return Value::of_integer(Numeric::unpack(value.integer).reduced().pack());
    return Value::of_integer(static_cast<int64_t>(sortable(value, type)));
}

// Changes nothing, but the compiler then knows the scale, and does without the loops that align two numerics.
GPUEXT_INLINE Value with_scale(Value value, uint8_t scale) {
    if (scale != kNoArg)
        value.integer = (value.integer & -(int64_t{1} << ENGINE_SCALE_BITS)) | scale;
    return value;
}

template <typename Plan> class FusedRow {
  public:
    GPUEXT_INLINE FusedRow(const Plan &plan, const KernelArgs &args) : plan_(plan), args_(args) {}

    // Takes the positions of a row that another operator has given.
    GPUEXT_INLINE void take_given(uint32_t number) {
        plan_.template each<&Signature::ninputs>([&](int input) GPUEXT_INLINED {
            if (!plan_.signature().is_joined[input])
                positions[input] = args_.positions[input] ? args_.positions[input][number] : kNoPosition;
            return true;
        });
    }

    // Adds 1 for each operator that the row has got through.
    GPUEXT_INLINE void count_operators(uint32_t *rows) const {
        plan_.template each<&Signature::noperators>([&](int i) GPUEXT_INLINED {
            rows[i] += i < operators_done;
            return true;
        });
    }

    // The positions of the row's own inputs have been set.
    template <uint8_t Signature::*kLength> GPUEXT_INLINE RowOutcome run() {
        outcome_ = RowOutcome::Kept;
        operators_done = 0;
        is_padded = false;
        plan_.template each<kLength>([&](auto i) GPUEXT_INLINED { return plan_.execute(*this, i); });
        return outcome_;
    }

    uint32_t positions[kMaxKernelInputs];
    Value values[kMaxCode];
    int operators_done;
    bool is_padded; // a left join had no match for it

  private:
    friend Plan;
    friend class BatchedKernel;
    static constexpr uint32_t kLongestRun = 8;

    GPUEXT_INLINE bool stop(RowOutcome outcome) {
        outcome_ = outcome;
        return false;
    }

    GPUEXT_INLINE Value load(int index) const {
        const FieldSignature field = plan_.signature().fields[index];
        return load_field(field, args_.fields[index], positions[field.input]);
    }

    GPUEXT_INLINE void place(const JoinSignature &join, uint32_t label) {
        GPUEXT_UNROLL
        for (int i = 0; i < kMaxKernelInputs; ++i) {
            if (i >= join.ninputs)
                break;
            positions[join.inputs[i]] = position_for(join, args_.positions[join.inputs[i]], label);
        }
    }

    GPUEXT_INLINE Outcome match(int index, const Value *keys, uint32_t label) {
        const JoinSignature &join = plan_.signature().joins[index];
        if (join.has_dead_rows && !args_.joins[index].input.is_live(label))
            return Outcome::Reject;
        if (!join.exact)
            place(join, label);
        GPUEXT_UNROLL
        for (int key = 0; key < kMaxProbeKeys; ++key) {
            if (join.exact || key >= join.nkeys)
                break;
            const Value other = load(join.right_keys[key]);
            if (!other.present())
                return Outcome::Undecided;
            if (compare(keys[key], other, plan_.signature().fields[join.left_keys[key]].type) != 0)
                return Outcome::Reject;
        }
        return Outcome::Pass;
    }

    GPUEXT_INLINE uint32_t search(int index, const Value *keys, uint32_t hash) {
        const JoinArgs &side = args_.joins[index];
        uint32_t found = kNoLabel;
        for (uint32_t part = 0; part < side.nparts; ++part) {
            const EntryRun run = side.parts[part].find(hash);
            for (uint32_t i = 0; i < run.size; ++i) {
                const uint32_t label = label_in(side.parts[part].entries[run.first + i]);
                const Outcome outcome = i < kLongestRun ? match(index, keys, label) : Outcome::Undecided;
                if (outcome == Outcome::Reject)
                    continue;
                if (outcome == Outcome::Undecided || found != kNoLabel)
                    return kUnknownLabel;
                if (plan_.signature().joins[index].any_match)
                    return label;
                found = label;
            }
        }
        return found;
    }

    // Returns the worst of the keys' states.  A dense table needs no hash.
    GPUEXT_INLINE uint32_t load_keys(const JoinSignature &join, Value *keys, uint32_t &hash) const {
        uint32_t state = ENGINE_PRESENT;
        GPUEXT_UNROLL
        for (int key = 0; key < kMaxProbeKeys; ++key) {
            if (key >= join.nkeys)
                break;
            keys[key] = load(join.left_keys[key]);
            state = max(state, keys[key].state);
            if (!join.dense && keys[key].present())
                hash = hash_key(hash, keys[key], plan_.signature().fields[join.left_keys[key]].type);
        }
        return state;
    }

    GPUEXT_INLINE bool may_match(int index) const {
        const JoinSignature &join = plan_.signature().joins[index];
        const JoinArgs &side = args_.joins[index];
        Value keys[kMaxProbeKeys] = {};
        uint32_t hash = 0;
        if (const uint32_t state = load_keys(join, keys, hash); state != ENGINE_PRESENT)
            return state == ENGINE_UNDECIDED;
        return join.dense ? side.dense.find(keys[0].integer) != kNoLabel : side.parts[0].find(hash).size > 0;
    }

    GPUEXT_INLINE bool probe(int index) {
        const JoinSignature &join = plan_.signature().joins[index];
        Value keys[kMaxProbeKeys] = {};
        uint32_t hash = 0;
        const uint32_t state = load_keys(join, keys, hash);
        const uint32_t label = state == ENGINE_UNDECIDED ? kUnknownLabel
                               : state == ENGINE_NULL    ? kNoLabel
                               : join.dense              ? args_.joins[index].dense.find(keys[0].integer)
                                                         : search(index, keys, hash);
        matched_ = label != kNoLabel;
        if (!matched_ && !engine_join_is(join.kind, ENGINE_KEEPS_LEFT))
            return stop(RowOutcome::Dropped);
        if (must_defer(join, label))
            return stop(RowOutcome::Deferred);
        if (!join.any_match)
            place(join, label);
        return true;
    }

    GPUEXT_INLINE bool settle(const JoinSignature &join) {
        if (join.kind == ENGINE_JOIN_LEFT && !matched_) {
            place(join, kNoLabel);
            is_padded = true;
        }
        return join.kind != ENGINE_JOIN_ANTI || !matched_ || stop(RowOutcome::Dropped);
    }

    GPUEXT_INLINE bool filter(const Value &condition, bool guarded) {
        if (condition.is(true))
            return true;
        if (condition.is_undecided())
            return stop(RowOutcome::Deferred);
        matched_ = false;
        return guarded || stop(RowOutcome::Dropped);
    }

    template <uint8_t kOp> GPUEXT_INLINE bool execute(int i, const Instruction &instruction) {
        const Operation &node = instruction.node;
        if (instruction.guarded && !matched_)
            return true;
        switch (kOp == kAnyOp ? node.op : kOp) {
        case ENGINE_OP_COLUMN:
            values[i] = with_scale(load(node.args[0]), instruction.scale);
            return true;
        case ENGINE_OP_SCALAR:
            values[i] = with_scale(args_.scalars[node.args[0]], instruction.scale);
            values[i].state = node.args[1] == 1 ? uint32_t{ENGINE_PRESENT} : values[i].state;
            return true;
        case ENGINE_OP_FILTER:
            return filter(values[node.args[0]], instruction.guarded);
        case kProbe:
            return probe(node.args[0]);
        case kKeyFilter:
            return may_match(node.args[0]) || stop(RowOutcome::Dropped);
        case kSettle:
            return settle(plan_.signature().joins[node.args[0]]);
        case kOperatorDone:
            ++operators_done;
            return true;
        case kRequire:
            return is_usable(values[node.args[0]], instruction.given) || stop(RowOutcome::NeedsSort);
        case kCanonical:
            values[i] = canonical(values[node.args[0]], instruction.given);
            return true;
        case kDigits:
            values[i] = digits_of(values[node.args[0]], node.args[1]);
            return !values[i].is_undecided() || stop(RowOutcome::NeedsSort);
        default:
            values[i] = with_scale(apply<kOp>(node, instruction.given, plan_.signature().utf8, values, kUncounted),
                                   instruction.scale);
            return true;
        }
    }

    const Plan &plan_;
    const KernelArgs &args_;
    RowOutcome outcome_;
    bool matched_ = false;
};

} // namespace GPUEXT_DEVICE
