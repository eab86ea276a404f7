// Part of schemac. Decides how an elementwise operator runs on tensors of different dtypes.
//
// A fused loop converts all its inputs to the dtype of the result. That must not round away digits that eager PyTorch
// would keep: those of an integer tensor, or of a 0-d float beside Half or BFloat16 tensors.
#pragma once

#include <schemac/ufunc_layout.h>

#include <cmath>

namespace schemac {

// Whether the inputs differ in dtype, or are not floating. Floating tensors of one dtype, the usual case, need no
// route.
template <typename... Tensors>
bool are_mixed(const at::Tensor& first, const Tensors&... others) {
  return !first.is_floating_point() || ((others.dtype() != first.dtype()) || ...);
}

// Returns a bound on the magnitude of an integer tensor's elements, or NaN for any other tensor.
inline double integer_size(const at::Tensor& tensor) {
  if (!tensor.defined() || !c10::isIntegralType(tensor.scalar_type(), /*includeBool=*/true)) {
    return NAN;
  }
  return tensor.scalar_type() == at::kBool ? 1 : std::ldexp(1, 8 * tensor.element_size());
}

// Returns the number up to which a floating dtype holds every integer exactly.
inline double integer_limit(at::ScalarType dtype) {
  return dtype == at::kDouble ? 0x1p53 : dtype == at::kFloat ? 0x1p24 : dtype == at::kHalf ? 0x1p11 : 0x1p8;
}

// Whether the result is Half or BFloat16, and an input has values that this dtype cannot hold.
inline bool would_round_an_input(at::TensorList inputs, at::ScalarType result) {
  const auto would_round = [=](const at::Tensor& input) {
    return input.is_floating_point() ? input.scalar_type() != result : integer_size(input) > integer_limit(result);
  };
  return (result == at::kHalf || result == at::kBFloat16) && std::ranges::any_of(inputs, would_round);
}

// The ways in which a call can be computed.
enum class Route {
  Fused,    // the loop of the result's dtype
  InFloat,  // the Float loop, on copies of the inputs
  Unfused,  // one PyTorch operator for each step
};

// Returns the route of a call to a handwritten ufunc. `like_float` has the dtypes whose loops run the same function as
// its Float loop.
C10_NOINLINE inline Route route_of_ufunc(at::TensorList inputs, c10::ArrayRef<at::ScalarType> like_float) {
  const at::ScalarType result = ufunc_dtype(inputs, /*is_formula=*/false);
  return std::ranges::count(like_float, result) && would_round_an_input(inputs, result) ? Route::InFloat : Route::Fused;
}

// What the route of a formula depends on, beside the dtypes of its inputs.
struct FormulaFacts {
  double largest_integer;  // a bound on the integers that it computes from these inputs
  bool has_ties;           // it has a comparison whose outcome depends on the dtype in which eager PyTorch makes it
  bool has_float_loop;
};

C10_NOINLINE inline Route route_of_formula(at::TensorList inputs, FormulaFacts formula) {
  const at::ScalarType result = ufunc_dtype(inputs, /*is_formula=*/true);
  const bool would_round = would_round_an_input(inputs, result);
  const auto has_other_precision = [=](const at::Tensor& input) { return input.is_floating_point() && input.scalar_type() != result; };
  // A fused loop rounds the operands of a comparison to its own dtype, which here may not be the one that eager uses.
  const bool would_miss_ties = formula.has_ties && (would_round || std::ranges::any_of(inputs, has_other_precision));
  if (formula.largest_integer >= integer_limit(result) || would_miss_ties || (would_round && !formula.has_float_loop)) {
    return Route::Unfused;
  }
  return would_round ? Route::InFloat : Route::Fused;
}

} // namespace schemac
