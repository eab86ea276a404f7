// Part of schemac. Functions that take a float, a double or a Vectorized of them, on the CPU and on CUDA, so that one
// body serves every loop of a ufunc. Write constants as `T(0.5)`, and use a comparison only as the condition of `where`.
#pragma once

#include <c10/macros/Macros.h>

#include <cmath>
#include <type_traits>

#ifndef __CUDACC__
#include <ATen/cpu/vec/vec.h>
#endif

// Starts the definition of a ufunc's template over `T`.
#define SCHEMAC_UFUNC template <typename T> C10_HOST_DEVICE C10_ALWAYS_INLINE T

namespace schemac::math {

#define SCHEMAC_UNARY(name)                   \
  SCHEMAC_UFUNC name(T x) {                   \
    if constexpr (std::is_arithmetic_v<T>) {  \
      return std::name(x);                    \
    } else {                                  \
      return x.name();                        \
    }                                         \
  }
#define SCHEMAC_BINARY(name)                  \
  SCHEMAC_UFUNC name(T x, T y) {              \
    if constexpr (std::is_arithmetic_v<T>) {  \
      return std::name(x, y);                 \
    } else {                                  \
      return x.name(y);                       \
    }                                         \
  }

SCHEMAC_UNARY(abs)
SCHEMAC_UNARY(acos)
SCHEMAC_UNARY(asin)
SCHEMAC_UNARY(atan)
SCHEMAC_UNARY(ceil)
SCHEMAC_UNARY(cos)
SCHEMAC_UNARY(erf)
SCHEMAC_UNARY(exp)
SCHEMAC_UNARY(exp2)
SCHEMAC_UNARY(expm1)
SCHEMAC_UNARY(floor)
SCHEMAC_UNARY(log)
SCHEMAC_UNARY(log1p)
SCHEMAC_UNARY(log2)
SCHEMAC_UNARY(sin)
SCHEMAC_UNARY(sqrt)
SCHEMAC_UNARY(tan)
SCHEMAC_UNARY(tanh)
SCHEMAC_BINARY(atan2)
SCHEMAC_BINARY(pow)

#undef SCHEMAC_UNARY
#undef SCHEMAC_BINARY

SCHEMAC_UFUNC where(bool condition, T if_true, T if_false) {
  return condition ? if_true : if_false;
}

#ifndef __CUDACC__
template <typename T>
C10_ALWAYS_INLINE at::vec::Vectorized<T> where(
    at::vec::Vectorized<T> condition, at::vec::Vectorized<T> if_true, at::vec::Vectorized<T> if_false) {
  return at::vec::Vectorized<T>::blendv(if_false, if_true, condition != at::vec::Vectorized<T>(0));
}

// Within 4 ulp, and several times as fast as ATen's, which is within 1.
C10_ALWAYS_INLINE at::vec::Vectorized<float> tanh(at::vec::Vectorized<float> x) {
  using T = at::vec::Vectorized<float>;
  const T size = x.abs(), square = x * x;
  const T e = (T(2) * math::where(size > T(10), T(10), size)).exp();
  // Near zero `e - 1` cancels, so Lambert's continued fraction takes over.
  const T is_small = size < T(0.625f);
  const T above = math::where(is_small, size * square * (T(-315) - T(14) * square), e - T(1));
  const T below = math::where(is_small, T(945) + square * (T(420) + T(15) * square), e + T(1));
  return ((size & is_small) + above / below) | (x & T(-0.0f));
}
#endif

// As in PyTorch, a NaN on either side is the result.
SCHEMAC_UFUNC max(T x, T y) {
  return math::where(x != x, x, math::where(x > y, x, y));
}

SCHEMAC_UFUNC min(T x, T y) {
  return math::where(x != x, x, math::where(x < y, x, y));
}

SCHEMAC_UFUNC clamp(T x, T low, T high) {
  return math::min(math::max(x, low), high);
}

SCHEMAC_UFUNC rsqrt(T x) {
  return T(1) / math::sqrt(x);
}

SCHEMAC_UFUNC sigmoid(T x) {
  return T(1) / (T(1) + math::exp(T(0) - x));
}

} // namespace schemac::math
