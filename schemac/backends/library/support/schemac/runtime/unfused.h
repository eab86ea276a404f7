// Part of schemac. Runs a formula unfused, as one PyTorch operator for each step. Those operators run on any device,
// PyTorch can differentiate them, and they keep each tensor's own precision.
#pragma once

#include <ATen/ops/expand_copy.h>
#include <schemac/runtime/numbers.h>
#include <schemac/runtime/step_value.h>

namespace schemac::formulas {

class UnfusedRun {
 public:
  // `inputs` are the defined tensors among the arguments, of which there must be one.
  UnfusedRun(const Formula& formula, Arguments arguments, at::TensorList inputs)
      : formula_(formula),
        numbers_(formula, arguments),
        result_(inputs, /*is_formula=*/true),
        steps_(result_.options.dtype(wide_dtype()), numbers_.largest_integer() >= integer_limit(wide_dtype())),
        values_(formula.steps.size),
        uses_left_(formula.steps.size) {
    for (int index = 0; index < formula.steps.size; ++index) {
      const Step& step = formula.steps[index];
      if (step.function != Function::argument) {
        for_each_operand(step, [&](int operand) { ++uses_left_[operand]; });
      } else if (!step.is_uniform) {
        values_[index] = steps_.input(arguments[step.operands[0]].toTensor());
      }
    }
    for (const int result : formula.results) {
      ++uses_left_[result];
    }
  }

  // Each intermediate tensor is freed after its last use.
  Tensors results() {
    for (int index = 0; index < formula_.steps.size; ++index) {
      const Step& step = formula_.steps[index];
      if (!step.is_uniform && step.function != Function::argument) {
        values_[index] = apply(step);
        for_each_operand(step, [&](int operand) { release(operand); });
      }
    }
    Tensors results;
    for (const int result : formula_.results) {
      results.push_back(finished(value_of(result).tensor()));
      release(result);
    }
    return results;
  }

 private:
  static void for_each_operand(const Step& step, c10::function_ref<void(int)> visit) {
    for (const int operand : step.operands) {
      if (operand >= 0) {
        visit(operand);
      }
    }
  }

  at::ScalarType wide_dtype() const {
    return at::toOpMathType(result_.options.dtype().toScalarType());
  }

  void release(int step) {
    if (--uses_left_[step] == 0) {
      values_[step] = {};
    }
  }

  StepValue value_of(int step) {
    return formula_.steps[step].is_uniform ? steps_.number(numbers_[step]) : values_[step];
  }

  StepValue apply(const Step& step) {
    const auto value = [&](int place) { return value_of(step.operands[place]); };
    const auto number = [&](int place) { return numbers_[step.operands[place]]; };
    const auto condition = [&](int place) {
      return formula_.steps[step.operands[place]].is_uniform ? value(place) != steps_.number(0) : value(place);
    };
    switch (step.function) {
#define SCHEMAC_CASE(name, result, size) \
  case Function::name:                   \
    return as_value(result);
      SCHEMAC_FORMULA_FUNCTIONS(SCHEMAC_CASE)
#undef SCHEMAC_CASE
      default:
        TORCH_INTERNAL_ASSERT(false);
    }
  }

  static StepValue as_value(StepValue value) {
    return value;
  }

  StepValue as_value(bool constant) {
    return steps_.number(constant);
  }

  // Like a result of the fused operator, this is a new tensor with the shape of all inputs.
  at::Tensor finished(const at::Tensor& tensor) const {
    if (!tensor.defined()) {
      return tensor;
    }
    // These devices have no views below functionalization, which is where this runs.
    const bool lacks_views = tensor.device().type() == at::kLazy || tensor.is_xla();
    const at::Tensor expanded = lacks_views ? at::expand_copy_symint(tensor, result_.shape) : tensor.expand_symint(result_.shape);
    return expanded.to(result_.options, /*non_blocking=*/false, /*copy=*/true);
  }

  const Formula& formula_;
  Numbers numbers_;
  UfuncResult result_;
  Steps steps_;
  std::vector<StepValue> values_;
  std::vector<int> uses_left_;
};

// A tensor may be undefined, as the gradient of an unused result is. So is then each result that is linear in it.
inline Tensors run_unfused(const Formula& formula, Arguments arguments) {
  const Tensors inputs = tensors_of(arguments);
  return inputs.empty() ? Tensors(formula.results.size) : UnfusedRun(formula, arguments, inputs).results();
}

} // namespace schemac::formulas
