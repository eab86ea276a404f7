// Part of schemac. Runs a formula as one PyTorch operator for each step, which PyTorch can differentiate and batch.
#pragma once

#include <ATen/OpMathType.h>
#include <ATen/ops/full.h>
#include <schemac/ufunc_layout.h>

#include <deque>

namespace schemac {

class Steps;

// The value of a step. It owns nothing, which keeps formulas quick to compile. The gradient of a result that was not
// used is undefined, and so is all that is linear in it: a zero in its place could turn into a NaN.
struct StepValue {
  using is_tensor = void;
  const at::Tensor* tensor;
  Steps* steps;

  // `compute` gets the tensors.
  template <typename Compute, typename... Others>
  StepValue then(Compute compute, Others... others) const;
  StepValue number(double value) const;
};

class Steps {
 public:
  C10_NOINLINE explicit Steps(std::initializer_list<const at::Tensor*> inputs) : result_(defined(inputs), /*is_formula=*/true) {
    const at::ScalarType wide = at::toOpMathType(result_.options.dtype().toScalarType());
    for (const at::Tensor* input : inputs) {
      keep(input->defined() ? input->to(result_.options.dtype(wide)) : *input);
    }
    options_ = result_.options.dtype(wide);
  }
  C10_NOINLINE ~Steps() = default;

  StepValue input(size_t index) {
    return {&values_[index], this};
  }

  C10_NOINLINE StepValue keep(at::Tensor value) {
    return {&values_.emplace_back(std::move(value)), this};
  }

  C10_NOINLINE StepValue number(double value) {
    return keep(at::full({}, options_.dtype() == at::kFloat ? float(value) : value, options_));
  }

  // Like a result of the fused operator: new, and with the shape of all inputs.
  C10_NOINLINE at::Tensor finished(StepValue value) const {
    const at::Tensor& tensor = *value.tensor;
    return tensor.defined() ? tensor.expand_symint(result_.shape).to(result_.options, /*non_blocking=*/false, /*copy=*/true) : tensor;
  }

 private:
  static std::vector<at::Tensor> defined(std::initializer_list<const at::Tensor*> inputs) {
    std::vector<at::Tensor> found;
    for (const at::Tensor* input : inputs) {
      for_each_tensor([&](const at::Tensor& each) { found.push_back(each); }, *input);
    }
    return found;
  }

  UfuncResult result_;
  at::TensorOptions options_;
  std::deque<at::Tensor> values_;
};

template <typename Compute, typename... Others>
C10_NOINLINE StepValue StepValue::then(Compute compute, Others... others) const {
  return steps->keep(tensor->defined() && (others.tensor->defined() && ...) ? compute(*tensor, *others.tensor...) : at::Tensor());
}

inline StepValue StepValue::number(double value) const {
  return steps->number(value);
}

#define SCHEMAC_OPERATOR(sign, method)                                                  \
  inline StepValue operator sign(StepValue x, StepValue y) {                            \
    return x.then([](const at::Tensor& x, const at::Tensor& y) { return x.method(y); }, y); \
  }
SCHEMAC_OPERATOR(-, sub)
SCHEMAC_OPERATOR(*, mul)
SCHEMAC_OPERATOR(/, div)
SCHEMAC_OPERATOR(<, lt)
SCHEMAC_OPERATOR(<=, le)
SCHEMAC_OPERATOR(>, gt)
SCHEMAC_OPERATOR(>=, ge)
SCHEMAC_OPERATOR(==, eq)
SCHEMAC_OPERATOR(!=, ne)
SCHEMAC_OPERATOR(&, logical_and)
SCHEMAC_OPERATOR(|, logical_or)
#undef SCHEMAC_OPERATOR

C10_NOINLINE inline StepValue operator+(StepValue x, StepValue y) {
  return !x.tensor->defined() ? y : !y.tensor->defined() ? x : x.steps->keep(x.tensor->add(*y.tensor));
}

template <typename Formula, typename... Tensors>
auto step_by_step(const Formula& formula, const Tensors&... tensors) {
  const auto run = [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    Steps steps({&tensors...});
    const auto values = formula(steps.input(kIndex)...);
    if constexpr (std::tuple_size_v<decltype(values)> == 1) {
      return steps.finished(values[0]);
    } else {
      return std::apply([&](auto... each) { return std::tuple(steps.finished(each)...); }, values);
    }
  };
  constexpr std::index_sequence_for<Tensors...> indexes;
  return (tensors.defined() || ...) ? run(indexes) : decltype(run(indexes))();
}

} // namespace schemac
