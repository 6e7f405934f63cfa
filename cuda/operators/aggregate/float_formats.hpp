// Chooses the fixed-point formats in which a hashed aggregate sums floats.
//
// A slot has room for only a few digits of each sum.  The first formats suit most data.  A pass that meets a
// value which does not fit stops and reports its bits, and starts again with formats that cover all those reported.
#pragma once

#include "fused/shape.hpp"

namespace GPUEXT_DEVICE {

class FloatFormats {
  public:
    // Float arguments are numbered in the order of the aggregates.
    FixedFormat operator[](int argument) const;

    // Takes the misfits that a kernel has noted.  False if only sorting can sum them.
    bool adapt(const BitRange *misfits);

  private:
    BitRange misfits_[kMaxFormats] = {};
    int adaptations_ = 0;
};

} // namespace GPUEXT_DEVICE
