// Part of schemac. Loads and stores the vectors of a formula's CPU kernel, and converts Half and BFloat16 on the way.
#pragma once

#include <schemac/formula_table.h>
#include <schemac/simd_math.h>

namespace schemac::simd {
inline namespace CPU_CAPABILITY {

using formulas::Count;
using formulas::Operand;
using formulas::Storage;

// As many numbers of two bytes as a vector has floats, and unsigned integers of four.
typedef unsigned short Narrow __attribute__((vector_size(SCHEMAC_VECTOR_BYTES / 2), aligned(2), may_alias));
typedef unsigned Wide __attribute__((vector_size(SCHEMAC_VECTOR_BYTES)));
typedef char VectorBytes[SCHEMAC_VECTOR_BYTES];

// Returns the bits of the nearest BFloat16. A tie goes to the even one.
SCHEMAC_INLINE Wide as_bfloat16(Floats value) {
  const Wide bits = (Wide)value.lanes, rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  return value == value ? rounded : Wide{} + 0x7fc0;
}

#if SCHEMAC_VECTOR_BYTES == 64

// AVX-512 can load and store only some lanes, so the end of a row needs no code of its own.
template <typename T>
struct Mover {
  static constexpr bool kIsFloat = T::kSize == Floats::kSize;
  unsigned short mask;

  SCHEMAC_INLINE explicit Mover(Count left) : mask(left < T::kSize ? (1 << left) - 1 : (1 << T::kSize) - 1) {}

#define SCHEMAC_LOAD(instruction, Memory) \
  asm(instruction " %1, %0%{%2%}%{z%}" : "=v"(value.lanes) : "m"(*(const Memory*)place), "Yk"(mask))
#define SCHEMAC_STORE(instruction, Memory, lanes) \
  asm(instruction " %1, %0%{%2%}" : "+m"(*(Memory*)place) : "v"(lanes), "Yk"(mask))

  SCHEMAC_INLINE T load(const char* place, Storage storage) const {
    T value;
    if constexpr (!kIsFloat) {
      SCHEMAC_LOAD("vmovupd", VectorBytes);
    } else if (storage == Storage::Native) {
      SCHEMAC_LOAD("vmovups", VectorBytes);
    } else if (__builtin_expect(storage == Storage::BFloat16, true)) {
      SCHEMAC_LOAD("vpmovzxwd", Narrow);
      value = T::of_bits(value.bits() << 16);
    } else {
      SCHEMAC_LOAD("vcvtph2ps", Narrow);
    }
    return value;
  }

  SCHEMAC_INLINE void store(char* place, Storage storage, T value) const {
    if constexpr (!kIsFloat) {
      SCHEMAC_STORE("vmovupd", VectorBytes, value.lanes);
    } else if (storage == Storage::Native) {
      SCHEMAC_STORE("vmovups", VectorBytes, value.lanes);
    } else if (__builtin_expect(storage == Storage::BFloat16, true)) {
      SCHEMAC_STORE("vpmovdw", Narrow, as_bfloat16(value));
    } else {
      SCHEMAC_STORE("vcvtps2ph $0,", Narrow, value.lanes);
    }
  }

#undef SCHEMAC_LOAD
#undef SCHEMAC_STORE
};

#else

SCHEMAC_INLINE Wide widened(const char* place) {
#if SCHEMAC_VECTOR_BYTES == 32
  Wide bits;
  asm("vpmovzxwd %1, %0" : "=v"(bits) : "m"(*(const Narrow*)place));
  return bits;
#else
  return __builtin_convertvector(*(const Narrow*)place, Wide);
#endif
}

SCHEMAC_INLINE void store_narrowed(char* place, Wide bits) {
#if SCHEMAC_VECTOR_BYTES == 32
  asm("vpackusdw %0, %0, %0\n\tvpermq $8, %0, %0" : "+v"(bits));
  __builtin_memcpy(place, &bits, sizeof(Narrow));
#else
  *(Narrow*)place = __builtin_convertvector(bits, Narrow);
#endif
}

#if SCHEMAC_VECTOR_BYTES == 32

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
  const Ints large = size < 0x7c00 ? normal : normal | 0x7f800000;  // infinity and NaN have all bits of the exponent
  const Ints result = size < 0x400 ? subnormal.bits() : large;
  return Floats::of_bits(result | (bits >> 15) << 31);
}

// Adding 0.5 rounds a small number to a multiple of 2^-24, which is the spacing of the subnormal halves.
inline void store_half(char* place, Floats value) {
  Floats size = abs(value), half(0.5f);
  const Wide bits = (Wide)size.lanes, subnormal = (Wide)((size + half).bits() - half.bits());
  const Wide normal = (bits - ((127 - 15) << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
  const Wide beyond = size == size ? Wide{} + 0x7c00 : Wide{} + 0x7e00;
  const Wide large = size < Floats(65520) ? normal : beyond;
  const Wide result = size < Floats(0x1p-14f) ? subnormal : large;
  store_narrowed(place, result | (Wide)sign_bit(value) >> 16);
}

#endif

// Copies a few bytes. It calls no function, around which a loop would have to save its vectors.
SCHEMAC_INLINE void copy_bytes(char* to, const char* from, Count size) {
  for (Count byte = 0; byte < size; byte += 2) {
    __builtin_memcpy(to + byte, from + byte, 2);
    asm("" : "+r"(byte));  // or the compiler would turn the loop into a call of memcpy
  }
}

// Without masks, the last elements of a row pass through a whole vector on the stack.
template <typename T>
struct Mover {
  static constexpr bool kIsFloat = T::kSize == Floats::kSize;
  Count left;

  SCHEMAC_INLINE T load(const char* place, Storage storage) const {
    VectorBytes padded;
    if (__builtin_expect(left < T::kSize, false)) {
      __builtin_memset(padded, 0, sizeof(padded));
      copy_bytes(padded, place, bytes(storage));
      place = padded;
    }
    if constexpr (kIsFloat) {
      if (storage != Storage::Native) {
        return storage == Storage::BFloat16 ? Floats((Floats::Native)(widened(place) << 16)) : load_half(place);
      }
    }
    typename T::Native lanes;
    __builtin_memcpy(&lanes, place, sizeof(lanes));
    return lanes;
  }

  SCHEMAC_INLINE void store(char* place, Storage storage, T value) const {
    VectorBytes padded;
    char* whole = __builtin_expect(left < T::kSize, false) ? padded : place;
    if (storage == Storage::Native || !kIsFloat) {
      __builtin_memcpy(whole, &value.lanes, sizeof(value.lanes));
    } else if constexpr (kIsFloat) {
      if (storage == Storage::BFloat16) {
        store_narrowed(whole, as_bfloat16(value));
      } else {
        store_half(whole, value);
      }
    }
    if (__builtin_expect(left < T::kSize, false)) {
      copy_bytes(place, padded, bytes(storage));
    }
  }

  SCHEMAC_INLINE Count bytes(Storage storage) const {
    return left * (storage == Storage::Native ? sizeof(T) / T::kSize : 2);
  }
};

#endif

// The columns that one turn of a loop computes: a vector of them from `index` on, or those that are left of `count`.
template <typename T>
struct Lanes {
  using Number = typename T::Element;
  Count index, left, turn = 0;
  Mover<T> mover;

  SCHEMAC_INLINE Lanes(Count first, Count count) : index(first), left(count - first), mover{left} {}

  // Only the last turn has another mask. The `asm` keeps that a branch, as computing the mask each turn costs a tenth.
  SCHEMAC_INLINE void advance() {
    index += T::kSize;
    left -= T::kSize;
    ++turn;
    if (__builtin_expect(left < T::kSize, false)) {
      asm volatile("");
      mover = Mover<T>{left > 0 ? left : 0};
    }
  }

  SCHEMAC_INLINE T load(const Operand& operand) const {
    return mover.load(place_in(operand), operand.storage);
  }

  // Asks for memory that the loop will soon reach. Some processors do not look ahead by themselves for masked accesses.
  SCHEMAC_INLINE void prefetch(const Operand& operand) const {
    constexpr Count kBytesAhead = 1280;  // a whole page would compete with the present place for one set of the cache
    __builtin_prefetch(place_in(operand) + kBytesAhead);
  }

  SCHEMAC_INLINE void store(const Operand& operand, T value) const {
    mover.store(place_in(operand), operand.storage, value);
  }

  SCHEMAC_INLINE void store_or_add(const Operand& operand, T value) const {
    store(operand, operand.adds ? mover.load(place_in(operand), Storage::Native) + value : value);
  }

  // Loads columns that lie apart, which are always Native. With `kEveryOther`, two vectors hold them all.
  template <bool kEveryOther>
  SCHEMAC_INLINE T load_apart(const Operand& operand) const {
    const char* place = place_in(operand);
    T value(0);
    if constexpr (kEveryOther) {
      const Count span = 2 * left - 1;
      T low = Mover<T>{span}.load(place, Storage::Native);
      T high = span > T::kSize ? Mover<T>{span - T::kSize}.load(place + sizeof(T), Storage::Native) : value;
      return shuffled(low, high, lane_numbers<T>() * 2);
    }
    for (int lane = 0; lane < T::kSize && lane < left; ++lane) {
      value.lanes[lane] = *(const Number*)(place + lane * operand.stride);
    }
    return value;
  }

  template <bool kEveryOther>
  SCHEMAC_INLINE void store_apart(const Operand& operand, T value) const {
    char* place = place_in(operand);
    if (operand.adds) {
      value = load_apart<kEveryOther>(operand) + value;
    }
#if SCHEMAC_VECTOR_BYTES == 64
    if constexpr (kEveryOther) {
      Mover<T> low(2 * left), high(2 * left > T::kSize ? 2 * left - T::kSize : 0);
      low.mask &= 0x5555;  // every other lane
      high.mask &= 0x5555;
      low.store(place, Storage::Native, shuffled(value, value, lane_numbers<T>() >> 1));
      high.store(place + sizeof(T), Storage::Native, shuffled(value, value, (lane_numbers<T>() + T::kSize) >> 1));
      return;
    }
#endif
    for (int lane = 0; lane < T::kSize && lane < left; ++lane) {
      *(Number*)(place + lane * operand.stride) = value.lanes[lane];
    }
  }

  // Returns the index of each lane's column.
  SCHEMAC_INLINE T columns() const {
    return T(__builtin_convertvector(lane_numbers<T>(), typename T::Native)) + T(Number(index));
  }

  // Returns `value` in the lanes that have a column, and `otherwise` in those past the end of the row.
  SCHEMAC_INLINE T within(T value, T otherwise) const {
#if SCHEMAC_VECTOR_BYTES == 64
    if constexpr (sizeof(Number) == sizeof(float)) {
      asm("vblendmps %2, %1, %0%{%3%}" : "=v"(value.lanes) : "v"(otherwise.lanes), "v"(value.lanes), "Yk"(mover.mask));
      return value;
    }
#endif
    return __builtin_expect(left < T::kSize, false) ? where(lane_numbers<T>() < int(left), value, otherwise) : value;
  }

  // Returns `sum + value`, but only `sum` past the end of the row.
  SCHEMAC_INLINE T added(T sum, T value) const {
#if SCHEMAC_VECTOR_BYTES == 64
    if constexpr (sizeof(Number) == sizeof(float)) {
      asm("vaddps %1, %0, %0%{%2%}" : "+v"(sum.lanes) : "v"(value.lanes), "Yk"(mover.mask));
      return sum;
    }
#endif
    return sum + within(value, T(0));
  }

 private:
  SCHEMAC_INLINE char* place_in(const Operand& operand) const {
    return operand.data + index * operand.stride;
  }
};

} // namespace CPU_CAPABILITY
} // namespace schemac::simd
