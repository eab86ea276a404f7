#pragma once

#include <c10/macros/Macros.h>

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
