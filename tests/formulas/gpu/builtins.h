// What NVRTC predefines for a kernel, for g++. driver.cpp has the threads.
#pragma once

#define __global__
#define __shared__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

struct Dimensions {
  unsigned x;
};

struct alignas(8) uint2 {
  unsigned x, y;
};

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

extern "C" {
void* memcpy(void* to, const void* from, unsigned long size) noexcept;
extern Dimensions threadIdx, blockIdx, gridDim;
void __syncthreads();
void __syncwarp(unsigned lanes);
double emulated_shuffle(unsigned lanes, double value, int distance);
void __assertfail(const char* message, const char* file, unsigned line, const char* function, unsigned long char_size);

#define ONE(name) float name##f(float) noexcept; double name(double) noexcept;
#define TWO(name) float name##f(float, float) noexcept; double name(double, double) noexcept;
ONE(acos) ONE(acosh) ONE(asin) ONE(asinh) ONE(atan) ONE(atanh) ONE(ceil) ONE(cos) ONE(cosh) ONE(erf) ONE(erfc) ONE(exp)
ONE(exp2) ONE(expm1) ONE(fabs) ONE(floor) ONE(log) ONE(log10) ONE(log1p) ONE(log2) ONE(rint) ONE(sin) ONE(sinh) ONE(sqrt)
ONE(tan) ONE(tanh) ONE(trunc) TWO(atan2) TWO(copysign) TWO(fmax) TWO(fmin) TWO(fmod) TWO(pow)
#undef ONE
#undef TWO
}

template <typename Number>
Number __shfl_xor_sync(unsigned lanes, Number value, int distance) {
  return Number(emulated_shuffle(lanes, value, distance));
}

template <typename Word>
void __stwb(Word* place, Word value) {
  *place = value;
}

inline float __fmul_rn(float x, float y) { return x * y; }
inline double __dmul_rn(double x, double y) { return x * y; }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
inline long long __double_as_longlong(double value) { return __builtin_bit_cast(long long, value); }

// These take the place of the inline PTX in schemac/cuda/intrinsics.h.
namespace schemac::cuda {
inline float from_half(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
inline unsigned short to_half(float value) { return __builtin_bit_cast(unsigned short, _Float16(value)); }
inline unsigned short to_bfloat16(float value) {
  const unsigned bits = __float_as_uint(value);
  return value == value ? (bits + 0x7fff + (bits >> 16 & 1)) >> 16 : 0x7fff;
}
} // namespace schemac::cuda

// Calls a kernel with a copy of its one parameter, as a launch does.
template <typename Parameters>
void emulated_call(void (*kernel)(Parameters), void** parameters) {
  kernel(*static_cast<Parameters*>(parameters[0]));
}
