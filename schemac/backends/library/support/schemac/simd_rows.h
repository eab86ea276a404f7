// Part of schemac. The reductions of a formula's CPU kernel. Each takes the vectors of one row, and gives one number.
#pragma once

#include <schemac/simd_memory.h>

namespace schemac::simd {
inline namespace CPU_CAPABILITY {

// Returns the value of a row in an operand that has one for each row.
template <typename S>
SCHEMAC_INLINE S& first(const Operand& operand) {
  return *(S*)operand.data;
}

// Combines all lanes of a vector of `kBytes`, by combining its two halves until one number is left.
template <typename Number, int kBytes, typename Lanes, typename Combine>
SCHEMAC_INLINE Number combined(Lanes lanes, Combine combine) {
  if constexpr (kBytes == 16 && sizeof(Number) == sizeof(double)) {
    return combine(lanes, __builtin_shufflevector(lanes, lanes, 1, 0))[0];
  } else if constexpr (kBytes == 16) {
    Lanes pairs = combine(lanes, __builtin_shufflevector(lanes, lanes, 2, 3, 0, 1));
    return combine(pairs, __builtin_shufflevector(pairs, pairs, 1, 0, 3, 2))[0];
  } else {
    typedef Number Half __attribute__((vector_size(kBytes / 2)));
    Half low, high;
    __builtin_memcpy(&low, &lanes, kBytes / 2);
    __builtin_memcpy(&high, (const char*)&lanes + kBytes / 2, kBytes / 2);
    return combined<Number, kBytes / 2>(combine(low, high), combine);
  }
}

template <typename T>
SCHEMAC_INLINE auto sum_of_lanes(T x) {
  return combined<typename T::Element, sizeof(T)>(x.lanes, [](auto one, auto two) { return one + two; });
}

// Two partial sums take turns, so that one addition need not wait for the last. `fold` moves them to a double, which keeps
// the error of a long row as small as that of a short one.
template <typename T>
struct Sum {
  T next = T(0), other = T(0);
  double total = 0;

  SCHEMAC_INLINE void add(T value, const Lanes<T>& lanes) {
    T sum = next + lanes.within(value, T(0));
    next = other, other = sum;
  }

  SCHEMAC_INLINE void fold() {
    total += sum_of_lanes(next + other);
    next = other = T(0);
  }

  SCHEMAC_INLINE double result() const {
    return total;
  }
};

// The largest or the smallest value. A NaN is noted apart, so that the comparisons need not wait for that test.
template <typename T, bool kIsLargest>
struct Extreme {
  T next = worst(), other = worst(), nans = T(0);

  SCHEMAC_INLINE void add(T value, const Lanes<T>& lanes) {
    value = lanes.within(value, worst());
    T best = better(value.lanes, next.lanes);
    next = other, other = best;
    nans = where(value != value, value, nans);
  }

  SCHEMAC_INLINE auto result() const {
    T best = where(nans != nans, nans, T(better(next.lanes, other.lanes)));
    const auto keep_nans = [](auto one, auto two) { return one != one ? one : better(one, two); };
    return combined<typename T::Element, sizeof(T)>(best.lanes, keep_nans);
  }

 private:
  SCHEMAC_INLINE static T worst() {
    return T(kIsLargest ? -__builtin_inff() : __builtin_inff());
  }

  template <typename Native>
  SCHEMAC_INLINE static Native better(Native one, Native two) {
    return (kIsLargest ? one > two : one < two) ? one : two;
  }
};

template <typename T>
using Largest = Extreme<T, true>;
template <typename T>
using Smallest = Extreme<T, false>;

// The value of one column. The other lanes hold -0, which changes no sum.
template <typename T>
struct Picked {
  T picked = T(-0.0f);

  SCHEMAC_INLINE void add(T value, typename T::Condition is_the_column) {
    picked = where(is_the_column, value, picked);
  }

  SCHEMAC_INLINE auto result() const {
    return sum_of_lanes(picked);
  }
};

// Notes in the tile if a row's index is not that of one of its `count` columns.
template <typename T>
SCHEMAC_INLINE void check_index(formulas::Tile& tile, const Operand& gathered, T index, Count count) {
  if (gathered.is_wanted && !(index.lanes[0] >= 0 && index.lanes[0] < count)) {
    tile.has_bad_index = true, tile.bad_index = index.lanes[0], tile.bad_width = count;
  }
}

} // namespace CPU_CAPABILITY
} // namespace schemac::simd
