// Part of schemac. The helpers that generated formulas call, beyond those of math.h. `T` is a number, a vector of
// numbers or a StepValue, and `S` is the scalar type in which the loop computes.
#pragma once

#include <ATen/OpMathType.h>
#include <schemac/math.h>
#include <torch/headeronly/version.h>

#include <array>

namespace schemac::math {

// Whether this release of PyTorch withholds some or all of the gradient of clamp's input where that equals a bound.
constexpr bool kClampSharesTies = TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR >= 214;

#define SCHEMAC_STEP C10_HOST_DEVICE C10_ALWAYS_INLINE

// Returns the number `value` as a `T`.
template <typename T, typename S>
SCHEMAC_STEP T number([[maybe_unused]] const T& like, S value) {
  if constexpr (IsTensor<T>) {
    return like.number(value);
  } else {
    return T(value);
  }
}

// A type that holds every int64_t and every double exactly. A number argument that may be an integer has this type.
using Exact = long double;

Exact exact(const auto& scalar) {
  return scalar.isIntegral(/*includeBool=*/true) ? Exact(scalar.toLong()) : Exact(scalar.toDouble());
}

inline bool is_integer(Exact value) {
  return value >= -0x1p63L && value < 0x1p63L && value == Exact(int64_t(value));
}

// Rounds the result of arithmetic on numbers as Python would: an integer stays exact, and anything else becomes a
// double.
inline Exact settled(Exact value) {
  return is_integer(value) ? value : Exact(double(value));
}

// Returns the magnitude of an integer, or NaN for any other number. A formula's `largest_integer` computes with these.
inline double integer_size(Exact value) {
  return is_integer(value) ? std::abs(double(value)) : NAN;
}

// Returns a number as a tensor of `scalar_t` would store it, or unchanged if that would be zero or not finite.
template <typename scalar_t, typename S>
S as_stored(S value) {
  const S rounded = S(scalar_t(value));
  return rounded != 0 && std::isfinite(rounded) ? rounded : value;
}

// Returns the value to compare `x` with in place of the number `value`. Eager PyTorch first rounds a number to the
// tensor's dtype, so that a weight that was clipped to 0.1 equals 0.1. To match that, this returns `x` itself wherever
// `x` equals `stored`, the rounded form of the number.
template <typename scalar_t, typename T, typename S>
SCHEMAC_STEP T comparand(const T& x, S value, [[maybe_unused]] S stored) {
  if constexpr (std::is_same_v<scalar_t, S>) {
    return number(x, value);
  } else {
    return math::where(x == T(stored), x, T(value));
  }
}

// Returns the condition `value != 0` in the form that comparisons of a `T` have.
template <typename T, typename S>
SCHEMAC_STEP auto truth(const T& like, S value) {
  return number(like, value) != number(like, S(0));
}

// Multiplies, and keeps the compiler from fusing the product into a later addition. It is then rounded first, as in
// eager PyTorch. Otherwise `x * x - y * y` could be below 0 at `x == y`.
SCHEMAC_FUNCTION mul(T x, T y) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<T, float>) {
    return __fmul_rn(x, y);
  } else {
    return __dmul_rn(x, y);
  }
#else
  T product = x * y;
#if defined(CPU_CAPABILITY_AVX2) || defined(CPU_CAPABILITY_AVX512)
  if constexpr (!IsTensor<T>) {
    auto value = native(product);
    asm("" : "+v"(value));
    return value;
  }
#endif
  return product;
#endif
}

template <typename Condition>
SCHEMAC_STEP auto invert(Condition condition) {
  if constexpr (std::is_arithmetic_v<Condition>) {
    return !condition;
  } else {
    return ~condition;
  }
}

template <typename Condition, typename T>
SCHEMAC_STEP T select(Condition condition, T if_true, T if_false) {
  if constexpr (std::is_arithmetic_v<T>) {
    return condition ? if_true : if_false;
  } else if constexpr (IsTensor<T>) {
    return if_true.then_exactly([=](const auto& x, const auto& y) { return x.where(condition.tensor(), y); }, if_false);
  } else {
    return T::blendv(if_false, if_true, condition);
  }
}

// Returns `gradient` where the condition holds, and zero elsewhere.
template <typename Condition, typename T>
SCHEMAC_STEP T mask(Condition condition, T gradient) {
  if constexpr (std::is_arithmetic_v<T>) {
    return condition ? gradient : T(0);
  } else if constexpr (IsTensor<T>) {
    return math::select(condition, gradient, gradient.number(0));
  } else {
    return gradient & condition;
  }
}

SCHEMAC_FUNCTION zero_like(T gradient) {
  return math::mask(math::truth(gradient, 0), gradient);
}

// Raises `x` to a number, with shortcuts for common exponents. Like PyTorch, it takes square roots with `sqrt`, which
// differs from `pow` at -0 and at minus infinity.
template <typename T, typename S>
SCHEMAC_STEP T pow_by(T x, S exponent) {
  if constexpr (IsTensor<T>) {
    const auto by_number = [=](const auto& base) { return base.pow(double(exponent)); };
    return x.is_integer() ? math::pow(x, x.number(exponent)) : x.then(by_number);
  } else if (exponent == 1 || exponent == 2 || exponent == -1 || exponent == -2) {
    const T power = exponent * exponent == 1 ? x : math::mul(x, x);
    return exponent > 0 ? power : T(1) / power;
  } else if (exponent == 3 || exponent == 4) {
    const T square = x * x;
    return math::mul(square, exponent == 3 ? x : square);
  } else if (exponent == S(0.5) || exponent == S(-0.5)) {
    return exponent > 0 ? math::sqrt(x) : math::rsqrt(x);
  } else {
    return math::pow(x, T(exponent));
  }
}

// Clamps `x` between two numbers.
template <typename T, typename S>
SCHEMAC_STEP T clamp_by(T x, S low, S high) {
  if constexpr (IsTensor<T>) {
    const T lower = x.number(low), upper = x.number(high);
    const auto by_numbers = [=](const auto& value) { return value.clamp(double(low), double(high)); };
    return x.is_integer() ? math::clamp(x, lower, upper) : x.tied_with(lower).tied_with(upper).then(by_numbers);
  } else {
    return math::clamp(x, T(low), T(high));
  }
}

#undef SCHEMAC_STEP

} // namespace schemac::math
