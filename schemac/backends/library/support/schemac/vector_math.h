// Part of schemac. Gives ATen's vectors of float the functions of simd_math.h that are faster than ATen's own, or more
// accurate. Most of ATen's are not inlined, and its erf has few correct digits near 0.
#pragma once

#include <ATen/cpu/vec/vec.h>
#include <schemac/simd_math.h>

#include <array>
#include <bit>

namespace schemac::math {

using Floats = at::vec::Vectorized<float>;

template <typename T>
C10_ALWAYS_INLINE at::vec::Vectorized<T> where(
    at::vec::Vectorized<T> condition, at::vec::Vectorized<T> if_true, at::vec::Vectorized<T> if_false) {
  return at::vec::Vectorized<T>::blendv(if_false, if_true, condition != at::vec::Vectorized<T>(0));
}

// One of ATen's portable vectors may be as wide as two of simd.h.
#define SCHEMAC_FROM_SIMD(name)                                                                  \
  C10_ALWAYS_INLINE Floats name(Floats x) {                                                      \
    auto parts = std::bit_cast<std::array<simd::Floats, sizeof(x) / sizeof(simd::Floats)>>(x);   \
    for (simd::Floats& part : parts) {                                                           \
      part = simd::name(part);                                                                   \
    }                                                                                            \
    return std::bit_cast<Floats>(parts);                                                         \
  }

SCHEMAC_FROM_SIMD(erf)
#if defined(CPU_CAPABILITY_AVX2) || defined(CPU_CAPABILITY_AVX512)
SCHEMAC_FROM_SIMD(cos)
SCHEMAC_FROM_SIMD(exp)
SCHEMAC_FROM_SIMD(expm1)
SCHEMAC_FROM_SIMD(log)
SCHEMAC_FROM_SIMD(log1p)
SCHEMAC_FROM_SIMD(sin)
SCHEMAC_FROM_SIMD(tanh)
#endif
#undef SCHEMAC_FROM_SIMD

} // namespace schemac::math
