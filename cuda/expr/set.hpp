// Finds a value among those of an IN list, or among an enum's labels.
#pragma once

#include "expr/value.hpp"

namespace GPUEXT_DEVICE {

// The service does not look into an EngineSet, so nothing is read beyond its size.
class Set {
  public:
    GPUEXT_SHARED explicit Set(const Value &scalar) : bytes_(scalar.bytes), size_(scalar.size) {
        if (size_ >= sizeof(EngineSet))
            header_ = *reinterpret_cast<const EngineSet *>(bytes_);
        if (header_.count > (size_ - sizeof(EngineSet)) / sizeof(EngineMember) || header_.otherwise > ENGINE_UNDECIDED)
            header_ = {0, ENGINE_UNDECIDED};
    }

    // An empty list is false even of a null.
    GPUEXT_SHARED Value contains(const Value &value, uint8_t type) const {
        if (value.is_null() && (header_.count > 0 || header_.otherwise != ENGINE_PRESENT))
            return value;
        if (value.present() && find(value, type))
            return Value::of_integer(1);
        return Value::absent(header_.otherwise);
    }

    GPUEXT_SHARED Value rank(const Value &value, uint8_t type) const {
        const EngineMember *member = find(value, type);
        return member ? Value::of_integer(member->rank) : Value::undecided();
    }

    GPUEXT_SHARED bool may_be_undecided() const { return header_.otherwise == ENGINE_UNDECIDED; }

    GPUEXT_SHARED bool has_member_between(const Value &lowest, const Value &highest, uint8_t type) const {
        const auto reaches = [&](uint32_t i) { return compare(value_of(members()[i], type), lowest, type); };
        const uint32_t first = find_owner(reaches, 0, header_.count, -1);
        return first < header_.count && compare(value_of(members()[first], type), highest, type) <= 0;
    }

  private:
    GPUEXT_SHARED const EngineMember *members() const {
        return reinterpret_cast<const EngineMember *>(bytes_ + sizeof(EngineSet));
    }

    GPUEXT_SHARED const EngineMember *find(const Value &value, uint8_t type) const {
        for (uint32_t low = 0, high = header_.count; low < high;) {
            const uint32_t middle = (low + high) / 2;
            const int order = compare(value, value_of(members()[middle], type), type);
            if (order == 0)
                return members() + middle;
            if (order < 0)
                high = middle;
            else
                low = middle + 1;
        }
        return nullptr;
    }

    GPUEXT_SHARED Value value_of(const EngineMember &member, uint8_t type) const {
        if (!is_string(type))
            return Value::of_integer(member.bits);
        const uint32_t offset = min(static_cast<uint32_t>(member.bits), size_);
        return Value::of_text(bytes_ + offset, min(member.size, size_ - offset));
    }

    const uint8_t *bytes_;
    uint32_t size_;
    EngineSet header_{0, ENGINE_UNDECIDED};
};

GPUEXT_RARE Value in_set(Value value, Value set, uint8_t type) {
    if (value.is_undecided() || !set.present())
        return value.is_undecided() ? value : set;
    return Set(set).contains(value, type);
}

GPUEXT_RARE Value rank_in_set(Value value, Value set, uint8_t type) { return Set(set).rank(value, type); }

} // namespace GPUEXT_DEVICE
