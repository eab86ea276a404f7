// Part of schemac. All that the CPU kernel of a formula includes: the functions of its steps, and simd_rows.h.
#pragma once

#include <schemac/formula_table.h>
#include <schemac/simd_math.h>
#include <schemac/simd_rows.h>

// Appends the instruction set to a name, so that a kernel's source can be compiled once for each set.
#define SCHEMAC_FOR_CAPABILITY(name) SCHEMAC_JOINED(name, CPU_CAPABILITY)
#define SCHEMAC_JOINED(name, capability) SCHEMAC_PASTED(name, capability)
#define SCHEMAC_PASTED(name, capability) name##_##capability

namespace schemac::simd {
inline namespace CPU_CAPABILITY {

namespace math = simd;

template <typename T>
concept IsTensor = false;

#pragma push_macro("SCHEMAC_FUNCTION")
#pragma push_macro("SCHEMAC_STEP")
#undef SCHEMAC_FUNCTION
#undef SCHEMAC_STEP
#define SCHEMAC_FUNCTION template <typename T> SCHEMAC_INLINE T
#define SCHEMAC_STEP SCHEMAC_INLINE
#define SCHEMAC_EITHER(apply, method, otherwise, ...) otherwise;
#define SCHEMAC_ON_LANES(name)
#include <schemac/composites.inc>
#include <schemac/formula_steps.inc>
#undef SCHEMAC_EITHER
#undef SCHEMAC_ON_LANES
#pragma pop_macro("SCHEMAC_FUNCTION")
#pragma pop_macro("SCHEMAC_STEP")

// The rounding of one cast, which depends on the dtypes of a call.
template <typename S>
struct Rounding {
  int kind;
  S scale, smallest_normal, largest, beyond;

  SCHEMAC_INLINE explicit Rounding(const double* given)
      : kind(given[0]),
        scale(1LL << ((sizeof(S) == sizeof(float) ? 23 : 52) - int(given[1]))),
        smallest_normal(given[2]),
        largest(given[3]),
        beyond(given[4]) {}
};

// Rounds to a floating dtype with fewer digits. Adding a power of two that is large enough drops the others.
template <typename T, typename S>
SCHEMAC_INLINE T with_fewer_digits(T x, const Rounding<S>& to) {
  T twice_largest(2 * to.largest), smallest(to.smallest_normal);
  T size = where(abs(x) > twice_largest, twice_largest, abs(x));
  T power = T::of_bits(size.bits() & T(__builtin_inf()).bits());  // the power of two at or below it
  T large = mul(where(power < smallest, smallest, power), T(to.scale));
  T nearest = size + large - large;
  return T::of_bits(abs(where(nearest > T(to.largest), T(to.beyond), nearest)).bits() | (x.bits() & T(-0.0f).bits()));
}

// Rounds toward zero. As in PyTorch, a value that a small integer dtype cannot hold wraps around.
template <typename T, typename S>
SCHEMAC_INLINE T as_integer(T x, const Rounding<S>& to) {
  T whole = trunc(x) + T(0);  // an integer has no -0
  if (to.largest > 0xffff) {
    return where(abs(whole) < T(to.largest + 1), whole, T(to.beyond));
  }
  const S span = to.largest - to.beyond + 1;
  T rest = where(abs(whole) < T(0x1p31f), whole - floor(whole * T(1 / span)) * T(span), T(0));
  return where(rest > T(to.largest), rest - T(span), rest);
}

template <typename T, typename S>
SCHEMAC_INLINE T rounded(T x, const Rounding<S>& to) {
  if (to.kind == formulas::Rounding::None) {
    return x;
  }
  if constexpr (sizeof(S) == sizeof(float)) {
    if (to.kind == formulas::Rounding::BFloat16) {
      return (Floats::Native)(as_bfloat16(x) << 16);
    }
  }
  if (to.kind == formulas::Rounding::Integer) {
    return as_integer(x, to);
  }
  if constexpr (sizeof(S) == sizeof(double)) {  // PyTorch narrows a double to a float first
    typedef float Halved __attribute__((vector_size(sizeof(T) / 2)));
    x = __builtin_convertvector(__builtin_convertvector(x.lanes, Halved), typename T::Native);
  }
  return with_fewer_digits(x, to);
}

template <typename T, typename S>
SCHEMAC_INLINE T rounded_to_float(T x, const Rounding<S>& to) {
  return sizeof(S) == sizeof(float) ? x : rounded(x, to);
}

SCHEMAC_INLINE Operand with_storage(Operand operand, Storage storage) {
  operand.storage = storage;
  return operand;
}

// Scratch memory, and values per row.
SCHEMAC_INLINE Operand native(const Operand& operand) {
  return with_storage(operand, Storage::Native);
}

// The kinds of loop, which differ in what the compiler knows of a call. `Any` serves every call.
struct Any {
  using WithoutInputs = Any;  // the kind for a loop that reads only scratch memory
  static constexpr bool kIsAlike = false;  // every operand is contiguous and wanted, so a loop need not test for that
  static constexpr bool kIsShort = false;  // a row fits one vector

  SCHEMAC_INLINE static Operand input(const Operand& operand) {
    return operand;
  }

  SCHEMAC_INLINE static Operand result(const Operand& operand) {
    return operand;
  }

  SCHEMAC_INLINE static bool goes_on(Count index, Count count) {
    return index < count;
  }
};

// Conversions leave a processor little room to hide branches, so BFloat16 has loops without them.
struct BFloat16Inputs : Any {
  SCHEMAC_INLINE static Operand input(const Operand& operand) {
    return with_storage(operand, Storage::BFloat16);
  }
};

// All operands are contiguous BFloat16, and are wanted.
struct AllBFloat16 : Any {
  static constexpr bool kIsAlike = true;

  SCHEMAC_INLINE static Operand input(const Operand& operand) {
    return {operand.data, 2, operand.row_stride, Storage::BFloat16, true, false};
  }

  SCHEMAC_INLINE static Operand result(const Operand& operand) {
    return input(operand);
  }
};

// Rows of at most one vector need no loop over their columns, which would cost more than their arithmetic.
struct ShortRows : Any {
  using WithoutInputs = ShortRows;
  static constexpr bool kIsShort = true;

  SCHEMAC_INLINE static bool goes_on(Count index, Count) {
    return index == 0;
  }
};

// Returns a mask with a bit for each flag, from the lowest.
template <typename... Flags>
SCHEMAC_INLINE unsigned long long bits(Flags... flags) {
  unsigned long long mask = 0, bit = 1;
  ((mask |= flags ? bit : 0, bit <<= 1), ...);
  return mask;
}

} // namespace CPU_CAPABILITY
} // namespace schemac::simd
