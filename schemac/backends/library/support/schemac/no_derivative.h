// Part of schemac. Makes a backward pass raise if it reaches a tensor that an operator without a derivative has
// written.
//
// PyTorch's fallback for such operators marks only what they return. A tensor that is written but not returned would
// pass its gradient on as if nothing had happened, so this marks those too.
#pragma once

#include <schemac/variants.h>
#include <torch/csrc/autograd/custom_function.h>

namespace schemac {

struct NoDerivative : torch::autograd::Function<NoDerivative> {
  static at::Tensor forward(torch::autograd::AutogradContext* context, at::Tensor result, at::TensorList, std::string op) {
    context->saved_data["op"] = op;
    context->mark_dirty({result});
    return result;
  }

  static torch::autograd::variable_list backward(torch::autograd::AutogradContext* context, torch::autograd::variable_list) {
    TORCH_CHECK_NOT_IMPLEMENTED(false, "derivative for ", context->saved_data["op"].toStringRef(), " is not implemented");
  }
};

// Returns the inputs that need a gradient. It is called before the operator runs, and throws if an input has a tangent,
// or if a written tensor is a leaf that requires grad.
inline std::vector<at::Tensor> differentiated(const char* op, at::TensorList inputs, at::TensorList written) {
  refuse_tangents(op, inputs);
  std::vector<at::Tensor> found;
  for (const at::Tensor& input : inputs) {
    if (at::GradMode::is_enabled() && input.requires_grad()) {
      found.push_back(input);
    }
  }
  for (const at::Tensor& tensor : written) {
    const bool is_leaf = tensor.is_leaf() || (tensor.is_view() && tensor._base().is_leaf());
    TORCH_CHECK(
        !(at::GradMode::is_enabled() && tensor.requires_grad() && is_leaf),
        op, " cannot write to a leaf tensor that requires grad, or to a view of one");
  }
  return found;
}

// If any input needs a gradient, gives each floating or complex result a `grad_fn` that raises.
inline void refuse_backward(const char* op, at::TensorList differentiated, at::TensorList results) {
  for (const at::Tensor& result : results) {
    if (!differentiated.empty() && (result.is_floating_point() || result.is_complex())) {
      NoDerivative::apply(result, differentiated, std::string(op));
    }
  }
}

} // namespace schemac
