// A fused kernel's arguments, as the processor can read them.
//
// Cached columns are in host memory already.  The rest, which is mostly the joins' tables, is copied.
#pragma once

#include <list>
#include <map>

#include "operators/fused/kernel_plan.hpp"

namespace GPUEXT_DEVICE {

class HostArgs {
  public:
    HostArgs(Context &context, const KernelPlan &plan) : context_(context), plan_(plan), args_(plan.args) {}

    // False if it would take copies of more than so many bytes.  Of the scanned input, only cached pieces are readable.
    bool prepare(uint64_t most_bytes);

    const KernelArgs &args() const { return args_; }

  private:
    const void *copy(const void *array, size_t bytes);
    template <typename T> void redirect(const T *&array) const;
    ValuesView view_of(const EngineColumn *source, bool copies);
    InputView view_of(uint32_t input);
    void copy_join(int index, const JoinSignature &join, JoinArgs &args);

    Context &context_;
    const KernelPlan &plan_;
    KernelArgs args_;

    uint64_t bytes_left_ = 0;
    bool is_too_large_ = false;
    std::map<const void *, Buffer<uint8_t>> copies_;
    std::list<std::vector<ValuesView>> columns_;
    std::list<std::vector<InputPiece>> pieces_;
};

} // namespace GPUEXT_DEVICE
