// Part of schemac. Runs vector code on Half and BFloat16 in float, so that each result is rounded once.
#pragma once

#include <ATen/OpMathType.h>
#include <ATen/cpu/vec/functional.h>
#include <ATen/cpu/vec/vec.h>

#include <tuple>

namespace schemac {
inline namespace CPU_CAPABILITY {

// Widens each input to two vectors of float, applies `op` to both halves, and narrows the results to one vector.
template <typename scalar_t, typename Op, typename... Vectors>
C10_ALWAYS_INLINE at::vec::Vectorized<scalar_t> in_float(const Op& op, const Vectors&... inputs) {
  const auto on_halves = [&](const auto&... halves) {
    return at::vec::convert_from_float<scalar_t>(op(std::get<0>(halves)...), op(std::get<1>(halves)...));
  };
  return on_halves(at::vec::convert_to_float<scalar_t>(inputs)...);
}

} // namespace CPU_CAPABILITY
} // namespace schemac
