// Part of schemac. Decides how a formula runs on tensors of different dtypes, so that it keeps the digits that eager
// PyTorch would keep.
#pragma once

#include <schemac/mixed_dtypes.h>

namespace schemac::formulas {

// The ways in which a call can be computed.
enum class Route {
  Fused,    // the loop of the result's dtype
  InFloat,  // the Float loop, on copies of the inputs
  Unfused,  // one PyTorch operator for each step
};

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

} // namespace schemac::formulas
