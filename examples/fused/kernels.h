#pragma once

#include <c10/macros/Macros.h>

namespace fused::ufunc {

// T is float, double or a vector of them.
template <typename T>
C10_HOST_DEVICE C10_ALWAYS_INLINE T blend(T a, T b, T weight) {
  return a + weight * (b - a);
}

} // namespace fused::ufunc
