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

// Whether a call of a handwritten ufunc must run its Float loop, on copies of the inputs. `like_float` has the dtypes
// whose loops run the same function as that one.
C10_NOINLINE inline bool needs_float(at::TensorList inputs, c10::ArrayRef<at::ScalarType> like_float) {
  const at::ScalarType result = ufunc_dtype(inputs, /*is_formula=*/false);
  return std::ranges::count(like_float, result) && would_round_an_input(inputs, result);
}

} // namespace schemac
