// Part of schemac. Computes the steps of a formula that depend on no tensor, once for each call, as Python would.
#pragma once

#include <schemac/formula.h>
#include <schemac/mixed_dtypes.h>
#include <schemac/runtime/call.h>
#include <torch/headeronly/version.h>

namespace schemac::math {

// Whether this release of PyTorch withholds some or all of the gradient of clamp's input where that equals a bound.
constexpr bool kClampSharesTies = TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR >= 214;

// A type that holds every int64_t and every double exactly.
using Exact = long double;

inline bool is_integer(Exact value) {
  return value >= -0x1p63L && value < 0x1p63L && value == Exact(int64_t(value));
}

} // namespace schemac::math

namespace schemac::formulas {

// The value of each uniform step of one call. A condition is 1 or 0.
class Numbers {
 public:
  Numbers(const Formula& formula, Arguments arguments) : formula_(formula), arguments_(arguments) {
    values_.resize_for_overwrite(formula.steps.size);
    is_integer_.resize_for_overwrite(formula.steps.size);
    for (int index = 0; index < formula.steps.size; ++index) {
      if (formula.steps[index].is_uniform) {
        is_integer_[index] = is_of_integer_arguments(formula.steps[index]);
        values_[index] = compute(formula.steps[index]);
      }
    }
  }

  math::Exact operator[](int step) const {
    return values_[step];
  }

  // Returns the constants that a kernel reads, for results of the dtype `result`.
  c10::SmallVector<double, 16> constants(at::ScalarType result) const {
    c10::SmallVector<double, 16> constants;
    for (const auto [step, is_stored] : formula_.constants) {
      const double value = result == at::kDouble ? double(values_[step]) : float(values_[step]);
      constants.push_back(is_stored ? as_stored(value, result) : value);
    }
    return constants;
  }

  // Returns a bound on the integers that the call computes for single elements, given the dtypes of its tensors.
  double largest_integer() const {
    c10::SmallVector<double, 32> sizes;  // of each step, or NaN if it is no integer
    double largest = 0;
    for (const Step& step : formula_.steps) {
      if (step.is_uniform) {
        const math::Exact value = values_[sizes.size()];
        sizes.push_back(math::is_integer(value) ? std::abs(double(value)) : NAN);
      } else if (step.function == Function::argument) {
        sizes.push_back(integer_size(arguments_[step.operands[0]].toTensor()));
      } else {
        sizes.push_back(step.may_be_integer ? bound(step, sizes) : NAN);
        largest = std::fmax(largest, sizes.back());
      }
    }
    return largest;
  }

 private:
  // An integer stays exact, and anything else becomes a double.
  math::Exact compute(const Step& step) const {
    if (step.function == Function::number) {
      return step.number;
    }
    if (step.function == Function::argument) {
      const c10::IValue& argument = arguments_[step.operands[0]];
      const at::Scalar given = argument.toScalar();
      return given.isIntegral(/*includeBool=*/true) ? math::Exact(given.toLong()) : math::Exact(given.toDouble());
    }
    if (!step.may_be_integer) {
      return apply<double>(step);
    }
    const math::Exact value = apply<math::Exact>(step);
    return !math::is_integer(value) ? double(value) : value == 0 && is_of_integer_arguments(step) ? 0 : value;
  }

  // Whether a step is computed only from arguments that were given as integers. Their zero has no sign, unlike a float's.
  bool is_of_integer_arguments(const Step& step) const {
    if (step.function == Function::argument) {
      return arguments_[step.operands[0]].toScalar().isIntegral(/*includeBool=*/true);
    }
    const auto is_integer = [&](int operand) { return operand < 0 || is_integer_[operand]; };
    return step.may_be_integer && step.function != Function::number && std::ranges::all_of(step.operands, is_integer);
  }

  template <typename T>
  T apply(const Step& step) const {
    const auto value = [&](int place) { return T(values_[step.operands[place]]); };
    const auto condition = [&](int place) { return values_[step.operands[place]] != 0; };
    const auto number = value;
    switch (step.function) {
#define SCHEMAC_CASE(name, result, size) \
  case Function::name:                   \
    return T(result);
      SCHEMAC_FORMULA_FUNCTIONS(SCHEMAC_CASE)
#undef SCHEMAC_CASE
      default:
        return NAN;
    }
  }

  static double bound(const Step& step, c10::ArrayRef<double> sizes) {
    const auto size = [&](int place) { return sizes[step.operands[place]]; };
    switch (step.function) {
#define SCHEMAC_CASE(name, result, size) \
  case Function::name:                   \
    return size;
      SCHEMAC_FORMULA_FUNCTIONS(SCHEMAC_CASE)
#undef SCHEMAC_CASE
      default:
        return NAN;
    }
  }

  // Returns a number as a tensor of `dtype` would store it, or unchanged if that would be zero or not finite.
  static double as_stored(double value, at::ScalarType dtype) {
    const double rounded = dtype == at::kHalf ? float(at::Half(value)) : dtype == at::kBFloat16 ? float(at::BFloat16(value)) : value;
    return rounded != 0 && std::isfinite(rounded) ? rounded : value;
  }

  const Formula& formula_;
  Arguments arguments_;
  c10::SmallVector<math::Exact, 48> values_;
  c10::SmallVector<bool, 48> is_integer_;
};

} // namespace schemac::formulas
