// Part of schemac. Functions that take a float, a double or a Vectorized of them, on the CPU and on CUDA, so that one
// body serves every loop of a ufunc. Write constants as `T(0.5)`, and use a comparison only as the condition of `where`.
#pragma once

#include <c10/macros/Macros.h>

#include <cmath>
#include <type_traits>

#ifndef __CUDACC__
#include <schemac/vector_math.h>
#endif

// Starts the definition of a ufunc's template over `T`.
#define SCHEMAC_UFUNC template <typename T> C10_HOST_DEVICE C10_ALWAYS_INLINE T

namespace schemac::math {

// A formula also runs on whole tensors, as the StepValue of schemac/steps.h.
template <typename T>
concept IsTensor = requires { typename T::is_tensor; };

// The body of a function of `x` and of the operands that are named last: a method of Tensor, or else a statement.
#define SCHEMAC_EITHER(on_tensors, otherwise, ...)                                                              \
  if constexpr (IsTensor<T>) {                                                                                  \
    return x.then([](const auto& x, const auto&... others) { return x.on_tensors(others...); } __VA_OPT__(,) __VA_ARGS__); \
  } else {                                                                                                      \
    otherwise;                                                                                                  \
  }
#define SCHEMAC_BY_TYPE(on_numbers, on_vectors) \
  if constexpr (std::is_arithmetic_v<T>) {      \
    return on_numbers;                          \
  } else {                                      \
    return on_vectors;                          \
  }
#define SCHEMAC_UNARY_AS(name, on_numbers, on_vectors) \
  SCHEMAC_UFUNC name(T x) { SCHEMAC_EITHER(name, SCHEMAC_BY_TYPE(on_numbers, on_vectors)) }
#define SCHEMAC_UNARY(name) SCHEMAC_UNARY_AS(name, std::name(x), x.name())
#define SCHEMAC_BINARY(name) \
  SCHEMAC_UFUNC name(T x, T y) { SCHEMAC_EITHER(name, SCHEMAC_BY_TYPE(std::name(x, y), x.name(y)), y) }

SCHEMAC_UNARY(abs)
SCHEMAC_UNARY(acos)
SCHEMAC_UNARY(asin)
SCHEMAC_UNARY(atan)
SCHEMAC_UNARY(atanh)
SCHEMAC_UNARY(ceil)
SCHEMAC_UNARY(cos)
SCHEMAC_UNARY(cosh)
SCHEMAC_UNARY(erf)
SCHEMAC_UNARY(erfc)
SCHEMAC_UNARY(exp)
SCHEMAC_UNARY(exp2)
SCHEMAC_UNARY(expm1)
SCHEMAC_UNARY(floor)
SCHEMAC_UNARY(log)
SCHEMAC_UNARY(log10)
SCHEMAC_UNARY(log1p)
SCHEMAC_UNARY(log2)
SCHEMAC_UNARY_AS(round, std::nearbyint(x), x.round())
SCHEMAC_UNARY(sin)
SCHEMAC_UNARY(sinh)
SCHEMAC_UNARY(sqrt)
SCHEMAC_UNARY(tan)
SCHEMAC_UNARY(tanh)
SCHEMAC_UNARY(trunc)
SCHEMAC_UNARY_AS(neg, -x, x.neg())
// Sleef's overflow on large numbers.
SCHEMAC_UNARY_AS(acosh, std::acosh(x), x.map(std::acosh))
SCHEMAC_UNARY_AS(asinh, std::asinh(x), x.map(std::asinh))
SCHEMAC_BINARY(atan2)
SCHEMAC_BINARY(pow)

SCHEMAC_UFUNC where(bool condition, T if_true, T if_false) {
  return condition ? if_true : if_false;
}

// As in PyTorch, a NaN on either side is the result.
SCHEMAC_UFUNC max(T x, T y) {
  SCHEMAC_EITHER(maximum, return math::where((x != x) | (x >= y), x, y), y)
}

SCHEMAC_UFUNC min(T x, T y) {
  SCHEMAC_EITHER(minimum, return math::where((x != x) | (x <= y), x, y), y)
}

SCHEMAC_UFUNC clamp(T x, T low, T high) {
  SCHEMAC_EITHER(clamp, return math::min(math::max(x, low), high), low, high)
}

SCHEMAC_UFUNC relu(T x) {
  SCHEMAC_EITHER(relu, return math::where(x < T(0), T(0), x))
}

SCHEMAC_UFUNC sign(T x) {
  SCHEMAC_EITHER(sign, return math::where(x > T(0), T(1), math::where(x < T(0), T(-1), T(0))))
}

SCHEMAC_UFUNC rsqrt(T x) {
  SCHEMAC_EITHER(rsqrt, return T(1) / math::sqrt(x))
}

SCHEMAC_UFUNC sigmoid(T x) {
  SCHEMAC_EITHER(sigmoid, return T(1) / (T(1) + math::exp(T(0) - x)))
}

#undef SCHEMAC_UNARY_AS
#undef SCHEMAC_UNARY
#undef SCHEMAC_BINARY
#undef SCHEMAC_BY_TYPE
#undef SCHEMAC_EITHER

} // namespace schemac::math
