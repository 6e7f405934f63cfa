// Where the segment index cuts the strings of each length.
//
// Any cuts give the same pairs.  But a segment that lies within a common ending, such as " Holdings Ltd", finds
// most strings.  So each segment gets an equal share of what tells a sample of the strings apart.
#pragma once

#include "operators/edit_index/pairs.hpp"
#include "primitives/primitives.hpp"

namespace GPUEXT_DEVICE {

// As StringIndexView::cuts has them, for the view's classes that keep segments.
Flags choose_cuts(Stream &stream, const StringIndexView &view);

} // namespace GPUEXT_DEVICE
