// Part of schemac. All that the CPU kernel of a formula includes: the functions of its steps, loads and stores.
#pragma once

#include <schemac/formula_table.h>
#include <schemac/simd_math.h>

// Appends the instruction set to a name, so that a kernel's source can be compiled once for each set.
#define SCHEMAC_FOR_CAPABILITY(name) SCHEMAC_JOINED(name, CPU_CAPABILITY)
#define SCHEMAC_JOINED(name, capability) SCHEMAC_PASTED(name, capability)
#define SCHEMAC_PASTED(name, capability) name##_##capability

namespace schemac::simd {
inline namespace CPU_CAPABILITY {

namespace math = simd;
using formulas::Count;
using formulas::Operand;
using formulas::Storage;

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

// As many numbers of two bytes as a vector has floats, and unsigned integers of four.
typedef unsigned short Narrow __attribute__((vector_size(SCHEMAC_VECTOR_BYTES / 2), aligned(2), may_alias));
typedef unsigned Wide __attribute__((vector_size(SCHEMAC_VECTOR_BYTES)));

SCHEMAC_INLINE Wide widened(const char* place) {
#if SCHEMAC_VECTOR_BYTES > 16
  Wide bits;
  asm("vpmovzxwd %1, %0" : "=v"(bits) : "m"(*(const Narrow*)place));
  return bits;
#else
  return __builtin_convertvector(*(const Narrow*)place, Wide);
#endif
}

SCHEMAC_INLINE void store_narrowed(char* place, Wide bits) {
#if SCHEMAC_VECTOR_BYTES == 64
  asm("vpmovdw %1, %0" : "=m"(*(Narrow*)place) : "v"(bits));
#elif SCHEMAC_VECTOR_BYTES == 32
  asm("vpackusdw %0, %0, %0\n\tvpermq $8, %0, %0" : "+v"(bits));
  __builtin_memcpy(place, &bits, sizeof(Narrow));
#else
  *(Narrow*)place = __builtin_convertvector(bits, Narrow);
#endif
}

SCHEMAC_INLINE Floats load_bfloat16(const char* place) {
  return (Floats::Native)(widened(place) << 16);
}

// Rounds to the nearest, and a tie to even.
SCHEMAC_INLINE void store_bfloat16(char* place, Floats value) {
  const Wide bits = (Wide)value.lanes, rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  store_narrowed(place, value == value ? rounded : Wide{} + 0x7fc0);
}

#if SCHEMAC_VECTOR_BYTES > 16

SCHEMAC_INLINE Floats load_half(const char* place) {
  Floats value;
  asm("vcvtph2ps %1, %0" : "=v"(value.lanes) : "m"(*(const Narrow*)place));
  return value;
}

SCHEMAC_INLINE void store_half(char* place, Floats value) {
  asm("vcvtps2ph $0, %1, %0" : "=m"(*(Narrow*)place) : "v"(value.lanes));
}

#else

inline Floats load_half(const char* place) {
  const Ints bits = (Ints)widened(place), size = bits & 0x7fff;
  Floats subnormal = Floats(__builtin_convertvector(size, Floats::Native)) * Floats(0x1p-24f);
  const Ints normal = (size << 13) + ((127 - 15) << 23);
  const Ints result = size < 0x400 ? subnormal.bits() : size < 0x7c00 ? normal : normal | 0x7f800000;
  return Floats::of_bits(result | (bits >> 15) << 31);
}

// Adding 0.5 rounds a small number to a multiple of 2^-24, which is the spacing of the subnormal halves.
inline void store_half(char* place, Floats value) {
  Floats size = abs(value), half(0.5f);
  const Wide bits = (Wide)size.lanes, subnormal = (Wide)((size + half).bits() - half.bits());
  const Wide normal = (bits - ((127 - 15) << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
  const Wide beyond = size == size ? Wide{} + 0x7c00 : Wide{} + 0x7e00;
  const Wide result = size < Floats(0x1p-14f) ? subnormal : size < Floats(65520) ? normal : beyond;
  store_narrowed(place, result | (Wide)sign_bit(value) >> 16);
}

#endif

// The two kinds of loop. A call whose operands are all contiguous BFloat16 has one without branches, since the
// conversions leave a processor little room to hide them. `Any` serves every other call.
struct AllBFloat16 {
  static constexpr bool kIsAlike = true;

  SCHEMAC_INLINE static Operand of(const Operand& operand) {
    return {operand.data, 2, Storage::BFloat16};
  }

  static bool fits(const Operand* operands, int count) {
    while (count--) {
      if (operands[count].storage != Storage::BFloat16) {  // an operand that is absent or repeated is Native
        return false;
      }
    }
    return true;
  }
};

struct Any {
  static constexpr bool kIsAlike = false;

  SCHEMAC_INLINE static Operand of(const Operand& operand) {
    return operand;
  }
};

// Returns the vector that starts at the element `index`.
template <typename T>
SCHEMAC_INLINE T load(const Operand& operand, Count index) {
  const char* place = operand.data + index * operand.stride;
  if constexpr (T::kSize == Floats::kSize) {
    if (operand.storage != Storage::Native) {
      return operand.storage == Storage::BFloat16 ? load_bfloat16(place) : load_half(place);
    }
  }
  typename T::Native lanes;
  __builtin_memcpy(&lanes, place, sizeof(lanes));
  return lanes;
}

template <typename T>
SCHEMAC_INLINE void store(const Operand& operand, Count index, T value) {
  char* place = operand.data + index * operand.stride;
  if constexpr (T::kSize == Floats::kSize) {
    if (operand.storage != Storage::Native) {
      return operand.storage == Storage::BFloat16 ? store_bfloat16(place, value) : store_half(place, value);
    }
  }
  __builtin_memcpy(place, &value.lanes, sizeof(value.lanes));
}

// Returns a bit for each of `count` results that is wanted.
inline unsigned long long wanted(const Operand* results, int count) {
  unsigned long long bits = 0;
  while (count--) {
    bits = bits << 1 | (results[count].data != nullptr);
  }
  return bits;
}

// Returns a bit for each of `count` inputs whose elements differ.
inline unsigned long long varying(const Operand* inputs, int count) {
  unsigned long long bits = 0;
  while (count--) {
    bits = bits << 1 | (inputs[count].stride != 0);
  }
  return bits;
}

} // namespace CPU_CAPABILITY
} // namespace schemac::simd
