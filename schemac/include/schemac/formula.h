// Part of schemac. What generated formulas call beyond math.h. `T` is a number, a vector of them, or a StepValue.
#pragma once

#include <schemac/math.h>
#include <torch/headeronly/version.h>

#include <array>

namespace schemac::math {

// Whether this release of PyTorch keeps back some of clamp's gradient at a bound.
constexpr bool kClampSharesTies = TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR >= 214;

#define SCHEMAC_STEP C10_HOST_DEVICE C10_ALWAYS_INLINE

template <typename T, typename S>
SCHEMAC_STEP T number([[maybe_unused]] const T& like, S value) {
  if constexpr (IsTensor<T>) {
    return like.number(value);
  } else {
    return T(value);
  }
}

template <typename T, typename S>
SCHEMAC_STEP auto truth(const T& like, S value) {
  return number(like, value) != number(like, S(0));
}

// A product is rounded before it is added, as in eager PyTorch. Otherwise `x * x - y * y` could be below 0 at `x == y`.
SCHEMAC_UFUNC mul(T x, T y) {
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
  } else if constexpr (IsTensor<Condition>) {
    return condition.then([](const auto& each) { return each.logical_not(); });
  } else {
    return ~condition;
  }
}

template <typename Condition, typename T>
SCHEMAC_STEP T select(Condition condition, T if_true, T if_false) {
  if constexpr (std::is_arithmetic_v<T>) {
    return condition ? if_true : if_false;
  } else if constexpr (IsTensor<T>) {
    return condition.then([](const auto& chooser, const auto& x, const auto& y) { return x.where(chooser, y); }, if_true, if_false);
  } else {
    return T::blendv(if_false, if_true, condition);
  }
}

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

SCHEMAC_UFUNC zero_like(T gradient) {
  return math::mask(math::truth(gradient, 0), gradient);
}

// PyTorch takes the roots by `sqrt`, which differs from `pow` at -0 and at minus infinity.
template <typename T, typename S>
SCHEMAC_STEP T pow_by(T x, S exponent) {
  if constexpr (IsTensor<T>) {
    return x.then([=](const auto& base) { return base.pow(exponent); });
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

template <typename T, typename S>
SCHEMAC_STEP T clamp_by(T x, S low, S high) {
  if constexpr (IsTensor<T>) {
    return x.then([=](const auto& value) { return value.clamp(low, high); });
  } else {
    return math::clamp(x, T(low), T(high));
  }
}

#undef SCHEMAC_STEP

} // namespace schemac::math
