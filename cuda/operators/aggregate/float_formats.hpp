// Chooses the fixed-point formats in which a hashed aggregate sums floats.
//
// A slot has room for only a few digits of each sum.  The first formats suit most data.  A kernel that meets a
// value which does not fit stops and reports its bits, and starts again with formats that cover all those reported.
#pragma once

#include <map>

#include "expr/fixed_point.hpp"

namespace GPUEXT_DEVICE {

class FloatFormats {
  public:
    // Arguments go by their nodes.
    FixedFormat operator[](int node) const;

    // Takes the bits of the values that a kernel could not sum, which may be none.
    void note_misfits(int node, const BitRange &misfits);

    // Ends an attempt that failed.  False if only sorting can sum the values that were noted.
    bool adapt();

  private:
    std::map<int, BitRange> misfits_;
    bool has_new_misfits_ = false;
    int adaptations_ = 0;
};

} // namespace GPUEXT_DEVICE
