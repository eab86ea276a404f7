// Part of schemac. Converts between the elements of tensors and `S`, the type in which a CUDA kernel computes.
#pragma once

#include <schemac/cuda/intrinsics.h>
#include <schemac/cuda/specialization.h>

namespace schemac::cuda {

// `Element<dtype>` has the type `Stored` of an element in memory, and the functions `read` and `written`.
template <int kDtype>
struct Element;

// Like PyTorch, this takes a float to a small integer through a larger one, `Through`.
template <typename Number, typename Through = Number>
struct Plain {
  using Stored = Number;
  __forceinline__ static S read(Stored stored) { return S(stored); }
  __forceinline__ static Stored written(S value, int) { return Stored(Through(value)); }
};

struct Bool {
  using Stored = unsigned char;
  __forceinline__ static S read(Stored stored) { return stored ? 1 : 0; }
  __forceinline__ static Stored written(S value, int) { return value != 0; }
};

struct Half {
  using Stored = unsigned short;
  __forceinline__ static S read(Stored stored) { return from_half(stored); }
  __forceinline__ static Stored written(S value, int) { return to_half(float(value)); }
};

struct BFloat16 {
  using Stored = unsigned short;
  __forceinline__ static S read(Stored stored) { return __uint_as_float(unsigned(stored) << 16); }
  __forceinline__ static Stored written(S value, int) { return to_bfloat16(float(value)); }
};

// `kLargest` is the bits of the largest number. Where that is 0x7f, the bits of -0 stand for NaN.
template <int kFractionBits, int kBias, unsigned kLargest>
struct Float8 {
  using Stored = unsigned char;
  static constexpr int kDropped = 23 - kFractionBits;
  static constexpr bool kHasOneZero = kLargest == 0x7f;
  static constexpr float kSmallest = 2.0f / (1 << (kBias + kFractionBits));

  __forceinline__ static S read(Stored stored) {
    const unsigned size = stored & 0x7f;
    const bool is_infinite = kFractionBits == 2 && size == kLargest + 1;
    const float normal = __uint_as_float((size << kDropped) + ((127u - kBias) << 23));
    const float finite = size >> kFractionBits ? normal : size * kSmallest;
    const bool is_finite = kHasOneZero ? stored != 0x80 : size <= kLargest;
    const float value = is_finite ? finite : __uint_as_float(is_infinite ? 0x7f800000 : 0x7fc00000);
    return stored & 0x80 ? -value : value;
  }

  // Adding `kTiny` rounds a small number to a multiple of the smallest one, which then stands in the low bits.
  __forceinline__ static Stored written(S value, int beyond) {
    constexpr float kTiny = kSmallest * (1 << 23);
    const unsigned bits = __float_as_uint(float(value)), size = bits & 0x7fffffff;
    const unsigned small = __float_as_uint(__uint_as_float(size) + kTiny) - __float_as_uint(kTiny);
    const unsigned normal = (size - ((127u - kBias) << 23) + (1 << (kDropped - 1)) - 1 + (size >> kDropped & 1)) >> kDropped;
    const unsigned nearest = size < (128u - kBias) << 23 ? small : normal;
    const unsigned result = size > 0x7f800000 ? (kHasOneZero ? 0x80 : 0x7f) : nearest > kLargest ? beyond : nearest;
    return kHasOneZero && result == 0 ? 0 : result | bits >> 31 << 7;
  }
};

// A float8 that is only an exponent. A tie is rounded up, unless the number is subnormal.
struct PowerOfTwo {
  using Stored = unsigned char;

  __forceinline__ static S read(Stored stored) {
    return __uint_as_float(stored == 0 ? 0x400000 : stored == 0xff ? 0x7fc00000 : unsigned(stored) << 23);
  }

  __forceinline__ static Stored written(S value, int) {
    const unsigned size = __float_as_uint(float(value)) & 0x7fffffff;
    return size >= 0x7f800000 ? 0xff : size == 0x400000 ? 0 : (size + 0x400000) >> 23;
  }
};

template <> struct Element<0> : Plain<unsigned char, int> {};
template <> struct Element<1> : Plain<signed char, int> {};
template <> struct Element<2> : Plain<short, int> {};
template <> struct Element<3> : Plain<int> {};
template <> struct Element<4> : Plain<long long> {};
template <> struct Element<5> : Half {};
template <> struct Element<6> : Plain<float> {};
template <> struct Element<7> : Plain<double> {};
template <> struct Element<11> : Bool {};
template <> struct Element<15> : BFloat16 {};
template <> struct Element<23> : Float8<2, 15, 0x7b> {};  // e5m2
template <> struct Element<24> : Float8<3, 7, 0x7e> {};   // e4m3fn
template <> struct Element<25> : Float8<2, 16, 0x7f> {};  // e5m2fnuz
template <> struct Element<26> : Float8<3, 8, 0x7f> {};   // e4m3fnuz
template <> struct Element<27> : Plain<unsigned short, int> {};
template <> struct Element<28> : Plain<unsigned> {};
template <> struct Element<29> : Plain<unsigned long long> {};
template <> struct Element<44> : PowerOfTwo {};  // e8m0fnu

} // namespace schemac::cuda
