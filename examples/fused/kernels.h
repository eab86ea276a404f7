#pragma once

#include <schemac/math.h>

namespace fused::ufunc {

// T is float, double or a vector of them.
SCHEMAC_UFUNC blend(T a, T b, T weight) {
  return a + weight * (b - a);
}

SCHEMAC_UFUNC softcap(T logits, T cap) {
  return cap * schemac::math::tanh(logits / cap);
}

} // namespace fused::ufunc
