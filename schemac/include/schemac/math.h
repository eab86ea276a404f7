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

#if defined(CPU_CAPABILITY_AVX2) || defined(CPU_CAPABILITY_AVX512)
// Within 1 ulp, like ATen's. That one is a call, around which a loop must put its vectors away.
C10_ALWAYS_INLINE at::vec::Vectorized<float> exp(at::vec::Vectorized<float> x) {
  using T = at::vec::Vectorized<float>;
  using Int = at::vec::Vectorized<int32_t>;
  x = at::vec::clamp(x, T(-104), T(89));  // beyond these the result is 0 or infinity
  // x = n ln 2 + rest, with ln 2 in two parts so that the first product is exact.
  const T n = (x * T(1.44269504f)).round();
  const T rest = at::vec::fmadd(n, T(2.12194440e-4f), at::vec::fmadd(n, T(-0.693359375f), x));
  T series(1.0f / 5040);
  for (const float term : {1.0f / 720, 1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1.0f, 1.0f}) {
    series = at::vec::fmadd(series, rest, T(term));
  }
  // 2 to the n is applied in halves, as it need not be a normal float itself.
  const Int whole = at::vec::convert_to_int_of_same_size(n), half = whole >> Int(1);
  const auto power = [](Int exponent) { return at::vec::cast<float>((exponent + Int(127)) << Int(23)); };
  return series * power(half) * power(whole - half);
}
#endif

// Within 4 ulp, and several times as fast as ATen's, which is within 1.
C10_ALWAYS_INLINE at::vec::Vectorized<float> tanh(at::vec::Vectorized<float> x) {
  using T = at::vec::Vectorized<float>;
  const T size = x.abs(), square = x * x;
  const T e = math::exp(T(2) * at::vec::clamp_max(size, T(10)));
  // Near zero `e - 1` cancels, so Lambert's continued fraction takes over.
  const T is_small = size < T(0.625f);
  const T above = T::blendv(e - T(1), size * square * (T(-315) - T(14) * square), is_small);
  const T below = T::blendv(e + T(1), T(945) + square * (T(420) + T(15) * square), is_small);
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
