// Part of schemac. Runs a formula unfused, as one PyTorch operator for each step. PyTorch can differentiate and batch
// those operators, and they keep each tensor's own precision.
#pragma once

#include <schemac/mixed_dtypes.h>
#include <schemac/step_value.h>

namespace schemac {

// One unfused run: its steps, and the shape and dtype of its results.
class UnfusedRun {
 public:
  C10_NOINLINE UnfusedRun(at::TensorList inputs, double largest_integer)
      : result_(inputs, /*is_formula=*/true),
        steps(result_.options.dtype(wide_dtype()), largest_integer >= integer_limit(wide_dtype())) {}

  // Returns a value as a result. Like one of the fused operator, it is a new tensor with the inputs' broadcast shape.
  C10_NOINLINE at::Tensor finished(StepValue value) const {
    const at::Tensor& tensor = value.tensor();
    return tensor.defined() ? tensor.expand_symint(result_.shape).to(result_.options, /*non_blocking=*/false, /*copy=*/true) : tensor;
  }

 private:
  at::ScalarType wide_dtype() const {
    return at::toOpMathType(result_.options.dtype().toScalarType());
  }

  UfuncResult result_;

 public:
  Steps steps;
};

// Runs a formula unfused, and returns its result or a tuple of its results. They are undefined if all inputs are.
template <typename Formula, typename... Tensors>
auto step_by_step(const Formula& formula, const Tensors&... tensors) {
  const auto compute = [&] {
    UnfusedRun run(tensors_in(tensors...), formula.largest_integer(integer_size(tensors)...));
    // The braces make C++ convert the inputs from left to right, so that a trace does not depend on the compiler.
    const auto values = std::apply(formula, std::array{run.steps.input(tensors)...});
    if constexpr (std::tuple_size_v<decltype(values)> == 1) {
      return run.finished(values[0]);
    } else {
      return std::apply([&](auto... value) { return std::tuple(run.finished(value)...); }, values);
    }
  };
  return (tensors.defined() || ...) ? compute() : decltype(compute())();
}

// Returns the route of a call to `formula` with these tensors.
template <typename Formula, typename... Tensors>
Route route_of(const Formula& formula, bool has_float_loop, const Tensors&... tensors) {
  return route_of_formula(tensors_in(tensors...), {formula.largest_integer(integer_size(tensors)...), Formula::kHasTies, has_float_loop});
}

} // namespace schemac
