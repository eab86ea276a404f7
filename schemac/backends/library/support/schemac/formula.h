// Part of schemac. The functions of a formula's steps for single numbers and for whole tensors, which the runtime uses.
// kernel.h has them for the CPU's vectors.
#pragma once

#define SCHEMAC_WITHOUT_VECTORS
#include <schemac/math.h>

namespace schemac::math {

SCHEMAC_FUNCTION mul(T x, T y) {
  return x * y;
}

SCHEMAC_FUNCTION fmod(T x, T y) {
  return std::fmod(x, y);
}

#define SCHEMAC_STEP
#include <schemac/formula_steps.inc>
#undef SCHEMAC_STEP

} // namespace schemac::math
