// Part of schemac. The helpers that the generated `meta` function of a ufunc calls.
#pragma once

#include <ATen/TensorIterator.h>
#include <ATen/core/Tensor.h>

namespace schemac {

// Broadcasts the inputs and promotes them to one dtype, as PyTorch's own arithmetic does.
template <typename... Tensors>
void build_ufunc(at::TensorIteratorBase& iter, bool allows_cpu_scalars, const Tensors&... inputs) {
  at::TensorIteratorConfig config;
  config.set_check_mem_overlap(true)
      .allow_cpu_scalars(allows_cpu_scalars)
      .promote_inputs_to_common_dtype(true)
      .cast_common_dtype_to_outputs(true)
      .enforce_safe_casting_to_output(true);
  config.add_borrowed_output(iter.maybe_get_output(0));
  (config.add_borrowed_const_input(inputs), ...);
  iter.build(config);
}

// Throws if the tensors are integers and a Scalar is not. Converting it to their dtype would silently turn 0.5 into 0.
inline void check_scalar(const at::TensorIteratorBase& iter, const at::Scalar& value, const char* what) {
  TORCH_CHECK(
      value.isIntegral(/*includeBool=*/true) || !c10::isIntegralType(iter.common_dtype(), /*includeBool=*/true),
      what, " must be an integer when the tensors are of dtype ", iter.common_dtype());
}

} // namespace schemac
