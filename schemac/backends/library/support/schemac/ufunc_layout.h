// Part of schemac. The shape, strides and dtype of a ufunc's result. Tracing and running share this, so they agree.
#pragma once

#include <ATen/ExpandUtils.h>
#include <ATen/native/TypeProperties.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>
#include <c10/core/DefaultDtype.h>
#include <schemac/tensors.h>

#include <algorithm>
#include <vector>

namespace schemac {

// Whether all inputs are contiguous and of one shape. In this usual case, TensorIterator makes a contiguous result
// itself.
template <typename... Tensors>
bool are_alike_and_contiguous(const at::Tensor& first, const Tensors&... others) {
  return first.is_contiguous() && ((others.is_contiguous() && others.sizes() == first.sizes()) && ...);
}

// Returns the dtype of the result. For integer inputs, a formula gives the default floating dtype, as torch.sigmoid
// does.
inline at::ScalarType ufunc_dtype(at::TensorList inputs, bool is_formula) {
  const at::ScalarType common = at::native::result_type(inputs);
  TORCH_CHECK_NOT_IMPLEMENTED(!is_formula || !c10::isComplexType(common), "a formula is not implemented for ", common);
  return is_formula && c10::isIntegralType(common, /*includeBool=*/true) ? c10::get_default_dtype_as_scalartype() : common;
}

// The broadcast shape, the dtype and the device of the result for some inputs.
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

// Whether a tensor's elements surely fill their memory, in some order of the dimensions. Unlike Tensor's own method, this
// also answers in a trace, for sizes that depend on data.
inline bool is_dense(const at::Tensor& tensor) {
  if (!tensor.unsafeGetTensorImpl()->has_symbolic_sizes_strides()) {
    return tensor.is_non_overlapping_and_dense();
  }
  std::vector<std::pair<c10::SymInt, c10::SymInt>> dimensions;  // the sizes and strides that are not yet accounted for
  for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
    if (!TORCH_GUARD_OR_FALSE(tensor.sym_size(dim).sym_eq(1))) {
      dimensions.emplace_back(tensor.sym_size(dim), tensor.sym_stride(dim));
    }
  }
  // A traced stride is a product of sizes, or of sizes that are raised to at least 1.
  for (c10::SymInt span = 1, raised_span = 1; !dimensions.empty();) {
    const auto next = std::ranges::find_if(dimensions, [&](const auto& dimension) {
      return TORCH_GUARD_OR_FALSE(dimension.second.sym_eq(span)) || TORCH_GUARD_OR_FALSE(dimension.second.sym_eq(raised_span));
    });
    if (next == dimensions.end()) {
      return false;
    }
    span *= next->first;
    raised_span *= next->first.max(1);
    dimensions.erase(next);
  }
  return true;
}

// Returns the input whose strides a result of this shape takes, which is the first dense one of that shape. Returns null
// if the result is to be contiguous.
inline const at::Tensor* layout_model(c10::ArrayRef<const at::Tensor*> inputs, c10::SymIntArrayRef shape) {
  for (const at::Tensor* input : inputs) {
    if (input && !input->is_nested() && TORCH_GUARD_OR_FALSE(c10::sym_equals(input->sym_sizes(), shape)) && is_dense(*input)) {
      return TORCH_GUARD_OR_FALSE(input->sym_is_contiguous()) ? nullptr : input;
    }
  }
  return nullptr;
}

inline at::Tensor empty_like_model(const at::Tensor* model, c10::SymIntArrayRef shape, at::TensorOptions options) {
  return model ? at::empty_strided_symint(shape, model->sym_strides(), options) : at::empty_symint(shape, options);
}

C10_NOINLINE inline at::Tensor empty_ufunc_result(at::TensorList inputs, bool is_formula) {
  const auto [shape, options] = UfuncResult(inputs, is_formula);
  c10::SmallVector<const at::Tensor*, 8> pointers;
  for (const at::Tensor& input : inputs) {
    pointers.push_back(&input);
  }
  return empty_like_model(layout_model(pointers, shape), shape, options);
}

} // namespace schemac
