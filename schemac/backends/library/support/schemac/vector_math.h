// Part of schemac. Functions of float vectors that are faster than ATen's, or more accurate. Most of ATen's are not
// inlined, so a loop must spill its vector registers around each call.
#pragma once

#include <ATen/cpu/vec/vec.h>

#include <initializer_list>

namespace schemac::math {

using Floats = at::vec::Vectorized<float>;

template <typename T>
C10_ALWAYS_INLINE at::vec::Vectorized<T> where(
    at::vec::Vectorized<T> condition, at::vec::Vectorized<T> if_true, at::vec::Vectorized<T> if_false) {
  return at::vec::Vectorized<T>::blendv(if_false, if_true, condition != at::vec::Vectorized<T>(0));
}

// Evaluates a polynomial by Horner's rule. The coefficients go from the highest power down.
template <typename... Coefficients>
C10_ALWAYS_INLINE Floats polynomial(Floats x, float first, Coefficients... others) {
  Floats sum(first);
  ((sum = at::vec::fmadd(sum, x, Floats(others))), ...);
  return sum;
}

C10_ALWAYS_INLINE Floats with_sign_of(Floats x, Floats size) {
  return size | (x & Floats(-0.0f));
}

#if defined(CPU_CAPABILITY_AVX2) || defined(CPU_CAPABILITY_AVX512)

#ifdef CPU_CAPABILITY_AVX512
#define SCHEMAC_BY_WIDTH(avx2, avx512) avx512
#else
#define SCHEMAC_BY_WIDTH(avx2, avx512) avx2
#endif

// Returns a value as the built-in type of its register, which inline assembly needs.
template <typename T>
C10_ALWAYS_INLINE auto native(T value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else if constexpr (std::is_same_v<T, Floats>) {
    return SCHEMAC_BY_WIDTH(__m256, __m512)(value);
  } else {
    return SCHEMAC_BY_WIDTH(__m256d, __m512d)(value);
  }
}

// Returns x times 2 to the n, even where that power of 2 is not itself a normal float.
C10_ALWAYS_INLINE Floats scaled(Floats x, Floats n) {
#ifdef CPU_CAPABILITY_AVX512
  return _mm512_maskz_scalef_ps(0xffff, x, n);
#else
  const __m256i whole = _mm256_cvtps_epi32(n), half = _mm256_srai_epi32(whole, 1);
  const auto power = [](__m256i exponent) {
    return Floats(_mm256_castsi256_ps(_mm256_slli_epi32(_mm256_add_epi32(exponent, _mm256_set1_epi32(127)), 23)));
  };
  return x * power(half) * power(_mm256_sub_epi32(whole, half));
#endif
}

C10_ALWAYS_INLINE Floats shifted_left(at::vec::Vectorized<int32_t> bits, int count) {
  return at::vec::cast<float>(bits << at::vec::Vectorized<int32_t>(count));
}

// Splits x into n ln 2 + rest, for an integer n. ln 2 is applied in two parts, so that the first product is exact.
struct Reduced {
  static constexpr float kBias = 0x1.8p23f + 127;  // adding it rounds, and leaves the exponent field of 2^n in the low bits
  Floats biased, n, rest;
  C10_ALWAYS_INLINE explicit Reduced(Floats x)
      : biased(at::vec::fmadd(x, Floats(1.44269504f), Floats(kBias))),
        n(biased - Floats(kBias)),
        rest(at::vec::fmadd(n, Floats(2.12194440e-4f), at::vec::fmadd(n, Floats(-0.693359375f), x))) {}
  C10_ALWAYS_INLINE Floats expm1_of_rest() const {
    return at::vec::fmadd(series_from_square(), rest * rest, rest);
  }
  C10_ALWAYS_INLINE Floats series_from_square() const {
    return polynomial(rest, 1.0f / 5040, 1.0f / 720, 1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f);
  }
};

C10_ALWAYS_INLINE Floats exp(Floats x) {
  const Reduced reduced(at::vec::clamp(x, Floats(-104), Floats(89)));  // beyond these it is 0 or infinity
  const Floats one(1), tail = at::vec::fmadd(reduced.series_from_square(), reduced.rest, one);
  return scaled(at::vec::fmadd(tail, reduced.rest, one), reduced.n);
}

C10_ALWAYS_INLINE Floats expm1(Floats x) {
  const Reduced reduced(at::vec::clamp(x, Floats(-20), Floats(89)));
  const Floats one(1);
  return with_sign_of(x, scaled(reduced.expm1_of_rest() + (one - scaled(one, reduced.n.neg())), reduced.n));
}

// A faster expm1 for x within ±87, where 2^n is a normal float.
C10_ALWAYS_INLINE Floats expm1_of_moderate(Floats x) {
  const Reduced reduced(x);
  const Floats power = shifted_left(at::vec::cast<int32_t>(reduced.biased), 23);
  return at::vec::fmadd(reduced.expm1_of_rest(), power, power - Floats(1));
}

// Splits x into `mantissa`, from 0.75 to 1.5, times 2 to the n. Where log(x) is not finite, one of the two is not
// either.
struct Factored {
  Floats mantissa, n;
  C10_ALWAYS_INLINE explicit Factored(Floats x) {
#ifdef CPU_CAPABILITY_AVX512
    mantissa = _mm512_maskz_getmant_ps(0xffff, x, _MM_MANT_NORM_p75_1p5, _MM_MANT_SIGN_nan);
    n = Floats(_mm512_maskz_getexp_ps(0xffff, x)) - Floats(_mm512_maskz_getexp_ps(0xffff, mantissa));
#else
    const Floats zero(0), infinity(INFINITY), is_subnormal = x < Floats(0x1p-126f);
    const __m256i bits = _mm256_castps_si256(Floats::blendv(x, x * Floats(0x1p23f), is_subnormal));
    const __m256i whole = _mm256_srai_epi32(_mm256_sub_epi32(bits, _mm256_castps_si256(Floats(0.75f))), 23);
    mantissa = _mm256_castsi256_ps(_mm256_sub_epi32(bits, _mm256_slli_epi32(whole, 23)));
    const Floats edge = Floats::blendv(x | (x < zero), infinity.neg(), x == zero);
    n = Floats::blendv(edge, Floats(_mm256_cvtepi32_ps(whole)) - (is_subnormal & Floats(23)), (x > zero) & (x < infinity));
#endif
  }
};

// The polynomial is a minimax fit of (log(1 + r) - r) / r².
C10_ALWAYS_INLINE Floats log(Floats x) {
  const Factored factored(x);
  const Floats r = factored.mantissa - Floats(1);
  const Floats excess = polynomial(
      r, 0.054172292f, -0.12069934f, 0.14983027f, -0.16822092f, 0.19977106f, -0.24993494f, 0.3333355f, -0.5000006f);
  return at::vec::fmadd(factored.n, Floats(0.693147181f), at::vec::fmadd(excess, r * r, r));
}

// `lost` corrects the logarithm for the rounding error of `1 + x`.
C10_ALWAYS_INLINE Floats log1p(Floats x) {
  const Floats one(1), sum = one + x, lost = (x - (sum - one)) / sum;
  return with_sign_of(x, math::log(sum) + (lost & (lost == lost)));
}

C10_ALWAYS_INLINE Floats tanh(Floats x) {
  const Floats grown = expm1_of_moderate(Floats(2) * at::vec::clamp_max(x.abs(), Floats(10)));
  return with_sign_of(x, grown / (grown + Floats(2)));
}

// Returns the sine of r = x - n pi, where |r| is at most about pi / 2. The polynomial is a minimax fit of (sin(r) - r)
// / r³.
C10_ALWAYS_INLINE Floats sine_past(Floats x, Floats n) {
  Floats r = x;
  for (const float part_of_pi : {3.14159274f, -8.74227766e-8f, -3.43024902e-15f}) {
    r = at::vec::fmadd(n, Floats(-part_of_pi), r);
  }
  const Floats square = r * r;
  const Floats excess = polynomial(square, 2.5994661e-06f, -0.00019806842f, 0.00833303f, -0.16666658f);
  return at::vec::clamp(at::vec::fmadd(excess, square * r, r), Floats(-1), Floats(1));  // or acos of it could be NaN
}

// Returns `result`, but ATen's `kExact` of x in lanes where |x| > 1e5. There, pi in three parts is not accurate enough.
template <Floats (Floats::*kExact)() const>
C10_ALWAYS_INLINE Floats unless_huge(Floats x, Floats result) {
  const Floats is_huge = x.abs() > Floats(1e5f);
  return C10_LIKELY(is_huge.zero_mask() == (1 << Floats::size()) - 1) ? result : Floats::blendv(result, (x.*kExact)(), is_huge);
}

C10_ALWAYS_INLINE Floats negated_if_odd(Floats n, Floats x) {
  return x ^ shifted_left(at::vec::convert_to_int_of_same_size(n), 31);
}

C10_ALWAYS_INLINE Floats sin(Floats x) {
  const Floats size = x.abs(), n = (size * Floats(0.318309886f)).round();
  return unless_huge<&Floats::sin>(x, negated_if_odd(n, sine_past(size, n)) ^ (x & Floats(-0.0f)));
}

C10_ALWAYS_INLINE Floats cos(Floats x) {
  const Floats n = at::vec::fmadd(x, Floats(0.318309886f), Floats(0.5f)).round();
  return unless_huge<&Floats::cos>(x, negated_if_odd(n, sine_past(x, n - Floats(0.5f))));
}

#undef SCHEMAC_BY_WIDTH
#else

C10_ALWAYS_INLINE Floats expm1_of_moderate(Floats x) {
  return x.expm1();
}

#endif

// Replaces ATen's erf, which has few correct digits near 0. The polynomial is a minimax fit of log(erfc(x)) / x + 1.
C10_ALWAYS_INLINE Floats erf(Floats x) {
  const Floats size = at::vec::clamp_max(x.abs(), Floats(4));
  const Floats excess = polynomial(
      size, -4.07029183e-05f, 0.000380962971f, -0.00125163689f, -0.000205872959f, 0.0193218309f, -0.102814451f,
      -0.636616468f, -0.128379211f);
  return with_sign_of(x, expm1_of_moderate(at::vec::fmsub(excess, size, size)).abs());
}

} // namespace schemac::math
