// Part of schemac. The functions of a formula's steps for single numbers, on the host or on a GPU, and for whole tensors.
// kernel.h has them for the CPU's vectors.
#pragma once

#include <schemac/math.h>

namespace schemac::math {

// Multiplies, and keeps CUDA's compiler from fusing the product into a later addition. simd.h says why.
SCHEMAC_FUNCTION mul(T x, T y) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<T, float>) {
    return __fmul_rn(x, y);
  } else {
    return __dmul_rn(x, y);
  }
#else
  return x * y;
#endif
}

SCHEMAC_FUNCTION fmod(T x, T y) {
  return std::fmod(x, y);
}

#define SCHEMAC_STEP C10_HOST_DEVICE C10_ALWAYS_INLINE
#include <schemac/formula_steps.inc>
#undef SCHEMAC_STEP

} // namespace schemac::math
