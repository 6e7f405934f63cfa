// Only engine.cpp and the sources of this folder know whether they are built for tests.
#pragma once

#include <cstdlib>

#include "expr/basics.hpp"

namespace GPUEXT_DEVICE {

// True if the environment has this variable, which only a build for tests reads.
#ifdef GPUEXT_TEST_SETTINGS
inline bool test_asks_for(const char *variable) { return std::getenv(variable) != nullptr; }
#else
constexpr bool test_asks_for(const char * /* variable */) { return false; }
#endif

} // namespace GPUEXT_DEVICE
