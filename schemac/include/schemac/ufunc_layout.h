// Part of schemac. The shape, strides and dtype of a ufunc's result. Tracing and running share this, so they agree.
#pragma once

#include <ATen/ExpandUtils.h>
#include <ATen/native/TypeProperties.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>
#include <c10/core/DefaultDtype.h>
#include <schemac/tensors.h>

namespace schemac {

// The usual case, in which TensorIterator makes a contiguous result by itself.
template <typename... Tensors>
bool are_alike_and_contiguous(const at::Tensor& first, const Tensors&... others) {
  return first.is_contiguous() && ((others.is_contiguous() && others.sizes() == first.sizes()) && ...);
}

// A 0-d float beside Half or BFloat16 tensors does not widen the result, and must not be rounded to their dtype.
template <typename... Tensors>
bool would_round_an_input(const Tensors&... inputs) {
  if (((inputs.dim() > 0 || !inputs.is_floating_point()) && ...)) {
    return false;
  }
  const at::ScalarType common = at::native::result_type(at::TensorList(tensors_in(inputs...)));
  return c10::isReducedFloatingType(common) && ((inputs.is_floating_point() && inputs.scalar_type() != common) || ...);
}

// A formula takes integers as torch.sigmoid does.
inline at::ScalarType ufunc_dtype(at::TensorList inputs, bool is_formula) {
  const at::ScalarType common = at::native::result_type(inputs);
  TORCH_CHECK_NOT_IMPLEMENTED(!is_formula || !c10::isComplexType(common), "a formula is not implemented for ", common);
  return is_formula && c10::isIntegralType(common, /*includeBool=*/true) ? c10::get_default_dtype_as_scalartype() : common;
}

struct UfuncResult {
  c10::SymDimVector shape;
  at::TensorOptions options;

  UfuncResult(at::TensorList inputs, bool is_formula) {
    at::Device device = inputs[0].device();
    for (const at::Tensor& input : inputs) {
      shape = at::infer_size_symdimvector(shape, input.sym_sizes());
      device = device.is_cpu() ? input.device() : device;
    }
    options = at::TensorOptions(ufunc_dtype(inputs, is_formula)).device(device);
  }
};

// It is laid out like the first input that has its shape and no gaps, and is contiguous if there is none.
C10_NOINLINE inline at::Tensor empty_ufunc_result(at::TensorList inputs, bool is_formula) {
  const auto [shape, options] = UfuncResult(inputs, is_formula);
  for (const at::Tensor& input : inputs) {
    if (TORCH_GUARD_OR_FALSE(c10::sym_equals(input.sym_sizes(), shape)) && input.is_non_overlapping_and_dense()) {
      if (TORCH_GUARD_OR_FALSE(input.sym_is_contiguous())) {
        break;
      }
      return at::empty_strided_symint(shape, input.sym_strides(), options);
    }
  }
  return at::empty_symint(shape, options);
}

} // namespace schemac
