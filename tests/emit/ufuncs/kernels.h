#pragma once

#include <c10/macros/Macros.h>
#include <schemac/math.h>

#include <optional>

#define UFUNC template <typename T> C10_HOST_DEVICE T

namespace uf::ufunc {

UFUNC mix(T a, T b, T k) { return (a + k * b) * (a - b) + a * a; }
UFUNC flip(T x) { return T(1) - x; }
UFUNC gap(T a, T b) { return a - b; }

UFUNC poly(T a, int64_t times, T b, T c, std::optional<double> shift, T d, bool negate) {
  return (a * T(times) + b * c - d + T(shift.value_or(0))) * T(negate ? -1 : 1);
}

UFUNC one(T, T) { return T(1); }
UFUNC two(T, T) { return T(2); }
UFUNC three(T, T) { return T(3); }
UFUNC four(T, T) { return T(4); }

UFUNC twice(T x) { return x + x; }
SCHEMAC_UFUNC is_positive(T x) { return x > T(0); }

// In the order of COMPARISONS in checks.py.
SCHEMAC_UFUNC compare(T x, T y, int64_t form) {
  switch (form) {
    case 0: return x * (x > 0);
    case 1: return T(x >= y) + T(1);
    case 2: return x == y;
    case 3: return (x > y) - (x < y);
    case 4: return -(x != y) * y;
    case 5: return y * ((x > 0) & (y <= 0)) + ((x < 0) | (y > 0)) + ((x > 0) ^ (y > 0));
    case 6: return (x > 0 && !(y > 0)) + 2 * (x < y || form < 0);
    case 7: return x *= twice(x) > -y;
    case 8: return is_positive(x - y) * y;
    case 9: return schemac::math::max(x, y) * (schemac::math::relu(x) > schemac::math::relu(y));
    default: return schemac::math::where((x > y) & (y > 0), x, schemac::math::where(form > 10, x, y));
  }
}

SCHEMAC_UFUNC same(T x, T y, int64_t) { return T(x == y) - T(x != y); }

UFUNC larger(T x, T y) { return x > y ? x : y; }

#ifndef __CUDACC__
// ATen's idioms for vectors. Each computes what `larger` does.
SCHEMAC_UFUNC masks(T x, T y) {
  const T stored = x > y;
  const T chosen = schemac::math::max(T::blendv(y, x, x > y), at::vec::minimum(x, y));
  const T selected = ((x > y) & x) | ((x <= y) & y);
  return (twice(chosen) - T::blendv(y, x, stored)) * (selected.abs() == chosen.abs());
}

template <typename T>
at::vec::Vectorized<T> larger(at::vec::Vectorized<T> x, at::vec::Vectorized<T> y) {
  return at::vec::Vectorized<T>::blendv(y, x, x > y);
}

SCHEMAC_UFUNC overloaded(T x, T y) { return x > y ? x : y; }

template <typename T>
at::vec::Vectorized<T> overloaded(at::vec::Vectorized<T> x, at::vec::Vectorized<T> y) { return larger(x, y); }

SCHEMAC_UFUNC delegating(T x, T y) { return larger(schemac::math::as_aten(x), schemac::math::as_aten(y)); }
#endif

} // namespace uf::ufunc

namespace uf::native {

template <typename T>
struct Five {
  C10_HOST_DEVICE T operator()(T, T) const { return 5; }
};

template <typename T>
struct Six {
  explicit Six(T) {}
  C10_HOST_DEVICE T operator()(T) const { return 6; }
};

} // namespace uf::native
