// The wheel lacks this header. Like PyTorch's own, it fuses the multiplication in vectors.
#pragma once

#include <c10/macros/Macros.h>

#ifndef __CUDACC__
#include <ATen/cpu/vec/vec.h>
#endif

namespace at::native::ufunc {

template <typename T>
C10_HOST_DEVICE C10_ALWAYS_INLINE T add(T a, T b, T k) {
  return a + k * b;
}

#ifndef __CUDACC__
template <typename T>
C10_ALWAYS_INLINE vec::Vectorized<T> add(vec::Vectorized<T> a, vec::Vectorized<T> b, vec::Vectorized<T> k) {
  return vec::fmadd(b, k, a);
}
#endif

} // namespace at::native::ufunc
