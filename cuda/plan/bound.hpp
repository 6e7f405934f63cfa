// The values of a program's scalars.
#pragma once

#include <algorithm>
#include <set>
#include <vector>

#include "expr/expression.hpp"
#include "runtime/runtime.hpp"

namespace GPUEXT_DEVICE {

class Bound {
  public:
    Bound(Stream &stream, const EngineBindings &bindings)
        : scalars_(bindings.scalars, bindings.scalars + bindings.nscalars),
          text_(bindings.text, bindings.text + bindings.text_size), device_text_(stream, text_.data(), text_.size()) {}

    // A string's bytes are on the device.
    Value scalar(const EngineNode &node) const { return narrow(node, device_text_.data()); }

    // A string's bytes are on the host.
    Value scalar_on_host(const EngineNode &node) const { return narrow(node, text_.data()); }

    bool is_wide(const EngineNode &node) const {
        return node.type == ENGINE_NUMERIC && scalars_[node.args[0]].size > 0;
    }

    // Like scalar(), but a wide numeric is present, and is not rounded.
    Value wide_scalar(const EngineNode &node) const {
        const EngineScalar &stored = scalars_[node.args[0]];
        return is_wide(node) ? Value::of_text(device_text_.data() + stored.bits, stored.size) : scalar(node);
    }

    bool is_decided(int number) const {
        return scalars_[number].state != ENGINE_UNDECIDED || scalars_[number].size > 0;
    }

    // Those that the host has yet to compute are undecided too.
    int undecided_scalars() const {
        return static_cast<int>(std::count_if(scalars_.begin(), scalars_.end(), [](const EngineScalar &scalar) {
            return scalar.state == ENGINE_UNDECIDED;
        }));
    }

    // Replaces one scalar.  The bytes of a string or a wide numeric are on the device.
    void set(Stream &stream, int number, const Value &value, uint8_t type) {
        std::vector<uint8_t> bytes(value.size);
        if (!bytes.empty()) {
            stream.to_host(bytes.data(), value.bytes, bytes.size());
            stream.wait();
        }
        const uint32_t state = type == ENGINE_NUMERIC && value.size > 0 ? uint32_t{ENGINE_UNDECIDED} : value.state;
        store(stream, number, {is_string(type) ? 0 : value.integer, 0, state}, bytes.data(), bytes.size());
    }

    // Takes one scalar over from other values of the same program, if set() gave it to those.
    void copy(Stream &stream, int number, const Bound &other) {
        if (other.set_.count(number) == 0)
            return;
        const EngineScalar &scalar = other.scalars_[number];
        store(stream, number, scalar, other.text_.data() + (scalar.size > 0 ? scalar.bits : 0), scalar.size);
    }

  private:
    Value narrow(const EngineNode &node, const uint8_t *text) const {
        const EngineScalar &scalar = scalars_[node.args[0]];
        return is_wide(node) && scalar.state == ENGINE_PRESENT
                   ? Value::of_integer(engine_wide_word(text_.data() + scalar.bits))
                   : scalar_value(scalar, node.type, text);
    }

    void store(Stream &stream, int number, EngineScalar scalar, const uint8_t *bytes, uint32_t size) {
        if (size > 0) {
            text_.resize(divide_up(text_.size(), sizeof(int64_t)) * sizeof(int64_t));
            scalar = {static_cast<int64_t>(text_.size()), size, scalar.state};
            text_.insert(text_.end(), bytes, bytes + size);
            device_text_ = {stream, text_.data(), text_.size()};
        }
        scalars_[number] = scalar;
        set_.insert(number);
    }

    std::vector<EngineScalar> scalars_;
    std::set<int> set_;
    std::vector<uint8_t> text_;
    Buffer<uint8_t> device_text_;
};

} // namespace GPUEXT_DEVICE
