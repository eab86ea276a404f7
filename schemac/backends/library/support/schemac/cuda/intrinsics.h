// Part of schemac. What a CUDA kernel needs beyond NVRTC's built-in functions. All inline PTX is here.
#pragma once

// The steps of a formula spell these two as GCC does.
#define __builtin_inf() __longlong_as_double(0x7ff0000000000000LL)
#define __builtin_nan(payload) __longlong_as_double(0x7ff8000000000000LL)

namespace schemac::cuda {

__forceinline__ float from_half(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

__forceinline__ unsigned short to_half(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

__forceinline__ unsigned short to_bfloat16(float value) {
#if __CUDA_ARCH__ >= 800
  unsigned short bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#else
  const unsigned bits = __float_as_uint(value);
  return value == value ? (bits + 0x7fff + (bits >> 16 & 1)) >> 16 : 0x7fc0;
#endif
}

} // namespace schemac::cuda
