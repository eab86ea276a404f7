// Part of schemac. Vectors of float and double on the compiler's own vector types.
//
// This file and those that a formula's CPU kernel includes need no other header, not even of the standard library. That
// is why such a kernel compiles in a fraction of a second. CPU_CAPABILITY_AVX2 and CPU_CAPABILITY_AVX512 choose the
// instruction set. Without either, vectors have 16 bytes, and use only what every processor has.
#pragma once

#ifndef CPU_CAPABILITY
#define CPU_CAPABILITY DEFAULT
#endif

#if defined(CPU_CAPABILITY_AVX512)
#define SCHEMAC_VECTOR_BYTES 64
#elif defined(CPU_CAPABILITY_AVX2)
#define SCHEMAC_VECTOR_BYTES 32
#else
#define SCHEMAC_VECTOR_BYTES 16
#endif

#define SCHEMAC_INLINE [[gnu::always_inline]] inline

namespace schemac::simd {
inline namespace CPU_CAPABILITY {

template <typename Number>
struct NativeOf {
  typedef Number Type __attribute__((vector_size(SCHEMAC_VECTOR_BYTES)));
};

template <typename Number>
struct Vector {
  using Element = Number;
  using Native = typename NativeOf<Number>::Type;
  using Condition = decltype(Native() < Native());  // integers of the same width, with all bits set where it holds
  static constexpr int kSize = SCHEMAC_VECTOR_BYTES / sizeof(Number);

  Native lanes;

  Vector() = default;
  SCHEMAC_INLINE Vector(Native native) : lanes(native) {}
  SCHEMAC_INLINE explicit Vector(Number number) : lanes(number - Native{}) {}  // a sum would lose the sign of -0

  SCHEMAC_INLINE Condition bits() const {
    return (Condition)lanes;
  }

  SCHEMAC_INLINE static Vector of_bits(Condition bits) {
    return (Native)bits;
  }

#define SCHEMAC_OPERATOR(Result, sign)                             \
  SCHEMAC_INLINE friend Result operator sign(Vector x, Vector y) { \
    return x.lanes sign y.lanes;                                   \
  }
  SCHEMAC_OPERATOR(Vector, +)
  SCHEMAC_OPERATOR(Vector, -)
  SCHEMAC_OPERATOR(Vector, *)
  SCHEMAC_OPERATOR(Vector, /)
  SCHEMAC_OPERATOR(Condition, <)
  SCHEMAC_OPERATOR(Condition, <=)
  SCHEMAC_OPERATOR(Condition, >)
  SCHEMAC_OPERATOR(Condition, >=)
  SCHEMAC_OPERATOR(Condition, ==)
  SCHEMAC_OPERATOR(Condition, !=)
#undef SCHEMAC_OPERATOR
};

using Floats = Vector<float>;
using Doubles = Vector<double>;
using Ints = Floats::Condition;

template <typename T>
SCHEMAC_INLINE T where(typename T::Condition condition, T if_true, T if_false) {
  return condition ? if_true.lanes : if_false.lanes;
}

template <typename T>
SCHEMAC_INLINE T neg(T x) {
  return -x.lanes;
}

template <typename T>
SCHEMAC_INLINE T abs(T x) {
  return T::of_bits(x.bits() & ~T(-0.0f).bits());
}

// Returns 0, 1, 2 and so on, as integers of the width of a lane.
template <typename T>
SCHEMAC_INLINE typename T::Condition lane_numbers() {
  if constexpr (T::kSize == 16) {
    return typename T::Condition{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  } else if constexpr (T::kSize == 8) {
    return typename T::Condition{0, 1, 2, 3, 4, 5, 6, 7};
  } else if constexpr (T::kSize == 4) {
    return typename T::Condition{0, 1, 2, 3};
  } else {
    return typename T::Condition{0, 1};
  }
}

// Returns the lanes of `low` and `high`, counted on from the one to the other, that `places` names.
template <typename T>
SCHEMAC_INLINE T shuffled(T low, T high, typename T::Condition places) {
#if __has_builtin(__builtin_shuffle)
  return __builtin_shuffle(low.lanes, high.lanes, places);
#else
  T result;
#pragma unroll
  for (int lane = 0; lane < T::kSize; ++lane) {
    result.lanes[lane] = places[lane] < T::kSize ? low.lanes[places[lane]] : high.lanes[places[lane] - T::kSize];
  }
  return result;
#endif
}

// Multiplies, and keeps the compiler from fusing the product into a later addition. It is then rounded first, as in
// eager PyTorch. Otherwise `x * x - y * y` could be below 0 at `x == y`.
template <typename T>
SCHEMAC_INLINE T mul(T x, T y) {
  auto product = x.lanes * y.lanes;
#if defined(__x86_64__)
  asm("" : "+v"(product));
#elif defined(__aarch64__)
  asm("" : "+w"(product));
#else
  asm("" : "+m"(product));
#endif
  return product;
}

// Defines a function that calls the C library's function `of_c` for each lane.
#define SCHEMAC_BY_LANES(name, of_c)                                        \
  template <typename Number, typename... Others>                            \
  [[gnu::const]] Vector<Number> name(Vector<Number> x, Others... others) {  \
    for (int lane = 0; lane < x.kSize; ++lane) {                            \
      if constexpr (sizeof(Number) == 4) {                                  \
        x.lanes[lane] = __builtin_##of_c##f(x.lanes[lane], others.lanes[lane]...); \
      } else {                                                              \
        x.lanes[lane] = __builtin_##of_c(x.lanes[lane], others.lanes[lane]...);    \
      }                                                                     \
    }                                                                       \
    return x;                                                               \
  }

#if SCHEMAC_VECTOR_BYTES > 16

// Defines a function that is one instruction. `before` is any operand of it that comes before the vector.
#define SCHEMAC_INSTRUCTION(name, instruction, before)                        \
  SCHEMAC_INLINE Floats name(Floats x) {                                      \
    asm(instruction "ps " before "%1, %0" : "=v"(x.lanes) : "v"(x.lanes));    \
    return x;                                                                 \
  }                                                                           \
  SCHEMAC_INLINE Doubles name(Doubles x) {                                    \
    asm(instruction "pd " before "%1, %0" : "=v"(x.lanes) : "v"(x.lanes));    \
    return x;                                                                 \
  }
#if SCHEMAC_VECTOR_BYTES == 64
#define SCHEMAC_ROUNDING(name, mode) SCHEMAC_INSTRUCTION(name, "vrndscale", "$" #mode ", ")
#else
#define SCHEMAC_ROUNDING(name, mode) SCHEMAC_INSTRUCTION(name, "vround", "$" #mode ", ")
#endif

SCHEMAC_INSTRUCTION(sqrt, "vsqrt", "")
SCHEMAC_ROUNDING(round, 8)
SCHEMAC_ROUNDING(floor, 9)
SCHEMAC_ROUNDING(ceil, 10)
SCHEMAC_ROUNDING(trunc, 11)
#undef SCHEMAC_ROUNDING
#undef SCHEMAC_INSTRUCTION

// These two leave a NaN in `x` as it is.
SCHEMAC_INLINE Floats at_most(Floats x, float bound) {
  asm("vminps %2, %1, %0" : "=v"(x.lanes) : "v"(Floats(bound).lanes), "v"(x.lanes));
  return x;
}

SCHEMAC_INLINE Floats at_least(Floats x, float bound) {
  asm("vmaxps %2, %1, %0" : "=v"(x.lanes) : "v"(Floats(bound).lanes), "v"(x.lanes));
  return x;
}

#else

SCHEMAC_BY_LANES(sqrt, sqrt)
SCHEMAC_BY_LANES(round, nearbyint)
SCHEMAC_BY_LANES(floor, floor)
SCHEMAC_BY_LANES(ceil, ceil)
SCHEMAC_BY_LANES(trunc, trunc)

SCHEMAC_INLINE Floats at_most(Floats x, float bound) {
  return where(x > Floats(bound), Floats(bound), x);
}

SCHEMAC_INLINE Floats at_least(Floats x, float bound) {
  return where(x < Floats(bound), Floats(bound), x);
}

#endif

// Whether `fmadd` rounds only once, which the polynomials of simd_math.h need for their accuracy.
#if SCHEMAC_VECTOR_BYTES > 16 || defined(__FP_FAST_FMAF) || defined(__aarch64__)
#define SCHEMAC_HAS_FMA
#endif

// Returns x * y + z.
SCHEMAC_INLINE Floats fmadd(Floats x, Floats y, Floats z) {
#if !defined(SCHEMAC_HAS_FMA)
  return x * y + z;
#elif __has_builtin(__builtin_elementwise_fma)
  return __builtin_elementwise_fma(x.lanes, y.lanes, z.lanes);
#elif SCHEMAC_VECTOR_BYTES == 64
  return __builtin_ia32_vfmaddps512_mask(x.lanes, y.lanes, z.lanes, -1, /*the current rounding*/ 4);
#elif SCHEMAC_VECTOR_BYTES == 32
  return __builtin_ia32_vfmaddps256(x.lanes, y.lanes, z.lanes);
#else
  for (int lane = 0; lane < x.kSize; ++lane) {
    x.lanes[lane] = __builtin_fmaf(x.lanes[lane], y.lanes[lane], z.lanes[lane]);
  }
  return x;
#endif
}

// Whether a condition holds in some lane.
SCHEMAC_INLINE bool any(Ints condition) {
#if SCHEMAC_VECTOR_BYTES == 64
  return __builtin_ia32_cvtd2mask512(condition);
#elif SCHEMAC_VECTOR_BYTES == 32
  return __builtin_ia32_movmskps256((Floats::Native)condition);
#else
  return condition[0] | condition[1] | condition[2] | condition[3];
#endif
}

} // namespace CPU_CAPABILITY
} // namespace schemac::simd
