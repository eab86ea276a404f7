#pragma once

#include <ATen/Parallel.h>
#include <schemac/math.h>
#include <zoo/NativeFunctions.h>  // as a header that the sources share would

namespace zoo::ufunc {

SCHEMAC_UFUNC mix(T a, T b, T k) {
  return (a + k * b) * (a - b) + a * a;
}

inline float thread_of(float) {
  return at::get_thread_num();
}

// In the order of MATH in test_ufunc_operators.py.
SCHEMAC_UFUNC any_math(T x, T y, int64_t which) {
  namespace m = schemac::math;
  switch (which) {
    case 0: return m::abs(x);
    case 1: return m::acos(x);
    case 2: return m::asin(x);
    case 3: return m::atan(x);
    case 4: return m::ceil(x);
    case 5: return m::cos(x);
    case 6: return m::erf(x);
    case 7: return m::exp(x);
    case 8: return m::exp2(x);
    case 9: return m::expm1(x);
    case 10: return m::floor(x);
    case 11: return m::log(x);
    case 12: return m::log1p(x);
    case 13: return m::log2(x);
    case 14: return m::sin(x);
    case 15: return m::sqrt(x);
    case 16: return m::tan(x);
    case 17: return m::tanh(x);
    case 18: return m::rsqrt(x);
    case 19: return m::sigmoid(x);
    case 20: return m::atan2(x, y);
    case 21: return m::pow(x, y);
    case 22: return m::max(x, y);
    case 23: return m::min(x, y);
    case 24: return m::clamp(x, y, T(1));
    case 25: return m::where(x, y, T(0.5));
    default: return m::where(x > y, x, T(0.5));
  }
}

} // namespace zoo::ufunc
