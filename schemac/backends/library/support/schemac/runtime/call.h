// Part of schemac. One call of a formula, and what the runtime knows about a formula while its library is registered.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/core/grad_mode.h>
#include <schemac/formula_table.h>
#include <schemac/registry.h>

namespace schemac::formulas {

using Tensors = c10::SmallVector<at::Tensor, 4>;
using Arguments = c10::ArrayRef<c10::IValue>;  // of the functional variant, in the order of its schema

struct State {
  const Registry* registry = nullptr;
  std::optional<c10::OperatorHandle> functional;  // valid only while `registry` is running
};

inline const State& state_of(const Formula& formula) {
  return *static_cast<const State*>(formula.state);
}

inline Tensors tensors_of(Arguments arguments) {
  Tensors tensors;
  for (const c10::IValue& argument : arguments) {
    if (argument.isTensor() && argument.toTensor().defined()) {
      tensors.push_back(argument.toTensor());
    }
  }
  return tensors;
}

inline bool needs_gradient(const at::Tensor& tensor) {
  return tensor.requires_grad() && at::GradMode::is_enabled();
}

inline bool has_tangent(const at::Tensor& tensor) {
  return tensor._fw_grad(/*level=*/0).defined();
}

// Calls a formula's functional operator through the dispatcher.
inline Tensors call_operator(const Formula& formula, Arguments arguments) {
  torch::jit::Stack stack = arguments.vec();
  state_of(formula).functional->callBoxed(stack);
  return tensors_of(stack);
}

} // namespace schemac::formulas
