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

// Combines all lanes of a vector into one number, by combining the lanes that lie `kApart` in pairs.
template <typename T, int kApart = T::kSize / 2, typename Combine>
SCHEMAC_INLINE auto combined(T x, Combine combine) {
  T pairs = combine(x.lanes, shuffled(x, x, lane_numbers<T>() ^ kApart).lanes);
  if constexpr (kApart == 1) {
    return pairs.lanes[0];
  } else {
    return combined<T, kApart / 2>(pairs, combine);
  }
}

template <typename T>
SCHEMAC_INLINE auto sum_of_lanes(T x) {
  return combined(x, [](auto one, auto two) { return one + two; });
}

// Two partial sums take turns, so that one addition need not wait for the last. `fold` moves them to a double, which keeps
// the error of a long row as small as that of a short one.
template <typename T, typename Kind>
struct Sum {
  T next = T(0), other = T(0);
  double total = 0;

  SCHEMAC_INLINE void add(T value, const Lanes<T>& lanes) {
    T sum = Kind::kIsShort ? lanes.within(value, T(0)) : lanes.added(next, value);
    next = other;
    other = sum;
  }

  SCHEMAC_INLINE void fold() {
    if constexpr (!Kind::kIsShort) {
      total += sum_of_lanes(next + other);
      next = other = T(0);
    }
  }

  SCHEMAC_INLINE typename T::Element result() const {
    return Kind::kIsShort ? sum_of_lanes(other) + 0 : typename T::Element(total);  // a sum of -0 is 0
  }
};

// The largest or the smallest value. A NaN is noted apart, so that the comparisons need not wait for that test.
template <typename T, typename Kind, bool kIsLargest>
struct Extreme {
  T next = worst(), other = worst(), nans = T(0);

  SCHEMAC_INLINE void add(T value, const Lanes<T>& lanes) {
    value = lanes.within(value, worst());
    T best = Kind::kIsShort ? value.lanes : better(value.lanes, next.lanes);
    next = other;
    other = best;
    nans = Kind::kIsShort ? value : where(value != value, value, nans);
  }

  SCHEMAC_INLINE auto result() const {
    T best = Kind::kIsShort ? other.lanes : better(next.lanes, other.lanes);
    const auto extreme = combined(best, [](auto one, auto two) { return better(one, two); });
    return __builtin_expect(any((Ints)(nans != nans)), false) ? __builtin_nanf("") : extreme;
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

template <typename T, typename Kind>
using Largest = Extreme<T, Kind, true>;
template <typename T, typename Kind>
using Smallest = Extreme<T, Kind, false>;

// The value of one column. The other lanes hold -0, which changes no sum.
template <typename T, typename Kind>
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
    tile.has_bad_index = true;
    tile.bad_index = index.lanes[0];
    tile.bad_width = count;
  }
}

} // namespace CPU_CAPABILITY
} // namespace schemac::simd
