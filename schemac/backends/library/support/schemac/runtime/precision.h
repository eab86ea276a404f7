// Part of schemac. Decides in which type a kernel computes a call, and whether that keeps the digits that eager PyTorch
// would keep. A call for which it does not runs unfused.
#pragma once

#include <schemac/mixed_dtypes.h>
#include <schemac/runtime/liveness.h>

namespace schemac::formulas {

inline bool is_structure(const Step& step) {
  using enum Function;
  constexpr Function kStructures[] = {SCHEMAC_FORMULA_STRUCTURES};
  return kStructures[0] <= step.function && step.function <= std::end(kStructures)[-1];
}

// Whether a step is a condition on two numbers.
inline bool is_comparison(const Formula& formula, const Step& step) {
  return step.flags & kIsCondition && !is_structure(step) && step.reads == 2 && !(formula.steps[step.operands[0]].flags & kIsCondition);
}

inline bool is_cast(const Step& step) {
  return step.function == Function::cast || step.function == Function::cast_like || step.function == Function::assign;
}

struct Arithmetic {
  bool is_double;
  bool is_exact;
};

// Returns a bound on the integers that an elementwise formula computes for single elements.
inline double largest_integer(const Call& call, const Analysis& analysis) {
  c10::SmallVector<double, 32> sizes;  // of each step, or NaN if it is no integer
  double largest = 0;
  for (int index = 0; index < call.program().step_count; ++index) {
    const Step& step = call.formula.steps[index];
    if (step.is_uniform()) {
      const math::Exact value = analysis.numbers()[index];
      sizes.push_back(math::is_integer(value) ? std::abs(double(value)) : NAN);
    } else if (step.function == Function::argument) {
      sizes.push_back(integer_size(*call.tensors[call.place_of(step)]));
    } else {
      sizes.push_back(step.flags & kMayBeInteger ? integer_bound(step, [&](int operand) { return sizes[operand]; }) : NAN);
      largest = std::fmax(largest, sizes.back());
    }
  }
  return largest;
}

// Throws if the formula was not built for the dtype.
inline Arithmetic elementwise_arithmetic(const Call& call, const Analysis& analysis) {
  const Formula& formula = call.formula;
  const Tensors inputs = call.inputs();
  const at::ScalarType dtype = analysis.dtype_of(0);
  const bool would_round = would_round_an_input(inputs, dtype);
  bool has_other_precision = false;
  for (const at::Tensor& input : inputs) {
    TORCH_CHECK_NOT_IMPLEMENTED(!std::isnan(limits_of(input.scalar_type()).largest), formula.name, " cannot take a tensor of ", input.scalar_type());
    has_other_precision |= input.is_floating_point() && input.scalar_type() != dtype;
  }
  // A kernel rounds a number that it compares to the dtype of the results, which here may not be the one that eager uses.
  const bool would_miss_ties = call.program().has_ties && (would_round || has_other_precision);
  const bool lacks_loop = would_round && formula.dtypes == kDouble;
  const bool is_exact = largest_integer(call, analysis) < integer_limit(dtype) && !would_miss_ties && !lacks_loop;
  const int flag = dtype == at::kFloat ? kFloat : dtype == at::kDouble ? kDouble : dtype == at::kHalf ? kHalf : dtype == at::kBFloat16 ? kBFloat16 : 0;
  TORCH_CHECK_NOT_IMPLEMENTED(!is_exact || would_round || formula.dtypes & flag, '"', formula.name, "\" not implemented for '", dtype, "'");
  return {dtype == at::kDouble, is_exact};
}

// Follows the integers of a formula whose steps have dtypes of their own through a kernel that computes in floating point.
//
// An integer that is too large is rounded as it is loaded. That does no harm while it is only chosen among others,
// compared with a small one, used as an index or converted to floating point. Arithmetic must be exact, and must not wrap.
class IntegerCheck {
 public:
  IntegerCheck(const Call& call, const Analysis& analysis, bool is_double)
      : formula_(call.formula), analysis_(analysis), limit_(integer_limit(is_double ? at::kDouble : at::kFloat)) {
    values_.resize(formula_.forward.step_count);
    signs_.resize(formula_.forward.step_count);
  }

  bool passes(const Liveness& live) {
    for (int index = 0; index < int(values_.size()); ++index) {
      if ((formula_.steps[index].is_uniform() || live.is_shaped(index)) && !(follow(index) && follow_signs(index))) {
        return false;
      }
    }
    return std::ranges::all_of(formula_.forward.results, [&](int result) { return values_[result].is_exact; });
  }

 private:
  struct Value {
    double size = INFINITY;  // a bound on its magnitude
    bool is_exact = true;    // false for an integer that may have been rounded
  };

  struct Signs {
    bool may_be_negative = true;
    bool may_be_minus_zero = false;  // in a kernel, where eager PyTorch has the zero of integers
  };

  // Sets the Signs of a step, and returns false if it may tell such a -0 from 0, as 1 / (-1 * 0) does.
  bool follow_signs(int index) {
    using enum Function;
    const Step& step = formula_.steps[index];
    const at::ScalarType dtype = analysis_[index].dtype;
    Signs& signs = signs_[index];
    if (is_leaf(step) || dtype == at::kBool) {
      signs.may_be_negative = step.is_uniform() ? analysis_.numbers()[index] < 0 : limits_of(dtype).lowest < 0;
      return true;
    }
    const auto any = [&](bool Signs::*sign) {
      return std::any_of(step.operands, step.operands + step.reads, [&](int operand) { return signs_[operand].*sign; });
    };
    const auto is_one_of = [&](std::initializer_list<Function> functions) { return std::ranges::count(functions, step.function) > 0; };
    signs.may_be_negative = any(&Signs::may_be_negative) || is_one_of({sub, neg}) || !is_whole(dtype);
    const bool makes_one = is_whole(dtype) && signs.may_be_negative && is_one_of({mul, neg, floor_divide, remainder});
    signs.may_be_minus_zero = makes_one || (any(&Signs::may_be_minus_zero) && !is_one_of({add, sum}));
    const bool shows_it = is_one_of({atan2, rsqrt, pow}) || (step.function == pow_by && analysis_.numbers()[step.operands[1]] < 0);
    return step.function == div ? !signs_[step.operands[1]].may_be_minus_zero : !(shows_it && signs.may_be_minus_zero);
  }

  // Sets the Value of a step, and returns whether a kernel computes it as eager PyTorch does.
  bool follow(int index) {
    const Step& step = formula_.steps[index];
    const Fact& fact = analysis_[index];
    const Limits limits = limits_of(fact.dtype);
    Value& value = values_[index];
    if (is_leaf(step)) {
      value.size = step.is_uniform() ? std::abs(double(analysis_.numbers()[index])) : std::max(limits.largest, -limits.lowest);
      value.is_exact = !is_whole(fact.dtype) || value.size <= limit_;
      return true;
    }
    const Value &x = values_[step.function == Function::choose ? analysis_.chosen(step) : step.operands[0]];
    const Value& y = values_[std::max<int>(step.operands[1], 0)];
    if (step.flags & kIsCondition) {
      value.size = 1;
      const bool compares = is_comparison(formula_, step) && is_whole(fact.operand_dtype);
      return !compares || ((std::min(x.size, y.size) < limit_ || (x.is_exact && y.is_exact)) && numbers_fit(step, fact.operand_dtype));
    }
    value.size = bound(step, x);
    if (!is_whole(fact.dtype)) {
      return true;
    }
    if (is_cast(step)) {
      return follow_cast(value, x, analysis_[step.operands[0]].dtype, fact.dtype);
    }
    if (only_chooses(step)) {
      const auto is_exact = [&](int operand) { return values_[operand].is_exact; };
      const bool are_exact = step.function == Function::choose || step.function == Function::gather ? x.is_exact : std::all_of(step.operands, step.operands + step.reads, is_exact);
      value.is_exact = value.size < limit_ || are_exact;
      return is_structure(step) || numbers_fit(step, fact.dtype);
    }
    const bool may_be_negative = step.function == Function::sub || step.function == Function::neg;
    return value.size <= std::min(limit_, limits.largest) && (limits.lowest < 0 || !may_be_negative) && numbers_fit(step, fact.dtype) && has_safe_operand(step);
  }

  static bool follow_cast(Value& value, const Value& x, at::ScalarType from, at::ScalarType to) {
    const Limits own = limits_of(to);
    const double any_size = std::max(own.largest, -own.lowest);
    value = {fits(x, from, to) ? std::min(x.size, any_size) : any_size, x.is_exact};
    return is_whole(from) ? fits(x, from, to) : to != at::kBool;
  }

  // Whether the integer dtype `to` has the range for a value of the dtype `from`.
  static bool fits(const Value& x, at::ScalarType from, at::ScalarType to) {
    const Limits own = limits_of(to), other = limits_of(from);
    return (own.lowest <= other.lowest && other.largest <= own.largest) || (x.size <= own.largest && (own.lowest < 0 || other.lowest == 0));
  }

  // Whether the result of a step is one of its operands' values, or small whatever they are.
  bool only_chooses(const Step& step) const {
    const auto is_flag = [&](int place) { return analysis_[step.operands[place]].dtype == at::kBool; };
    switch (step.function) {
      case Function::where: case Function::max: case Function::min: case Function::clamp: case Function::clamp_by:
      case Function::relu: case Function::sign: case Function::detach: case Function::as_number:
      case Function::ceil: case Function::floor: case Function::round: case Function::trunc:
        return true;
      case Function::mul:
        return is_flag(0) || is_flag(1);
      default:
        return is_structure(step) && step.function != Function::sum;
    }
  }

  double bound(const Step& step, const Value& x) const {
    const auto size_of = [&](int operand) { return values_[operand].size; };
    switch (step.function) {
      case Function::sum:
        return x.size * analysis_[step.operands[0]].width.expect_int();
      case Function::cat:
      case Function::interleave:
        return std::max(x.size, size_of(step.operands[1]));
      case Function::clamp_by:
        return std::min(std::max(size_of(step.operands[1]), size_of(step.operands[2])), finite_bounds(step, x.size));
      case Function::floor_divide:
        return is_whole(analysis_[step.operands[1]].dtype) ? x.size : INFINITY;
      default: {
        const double size = is_structure(step) ? x.size : integer_bound(step, size_of);
        return std::isnan(size) || step.function == Function::pow_by || step.function == Function::pow ? power_bound(step, size) : std::ceil(size);
      }
    }
  }

  // Returns a bound on a clamped value from its own, `size`, and from those limits that are finite.
  double finite_bounds(const Step& step, double size) const {
    for (const int operand : {step.operands[1], step.operands[2]}) {
      size = std::isfinite(values_[operand].size) ? std::max(size, values_[operand].size) : size;
    }
    return size;
  }

  // A negative power of a small number is large.
  double power_bound(const Step& step, double size) const {
    return step.function == Function::pow_by && analysis_.numbers()[step.operands[1]] >= 0 ? std::ceil(size) : INFINITY;
  }

  // Eager PyTorch raises for an integer divided by zero.
  bool has_safe_operand(const Step& step) const {
    const bool divides = step.function == Function::remainder || step.function == Function::floor_divide;
    return !divides || (formula_.steps[step.operands[1]].is_uniform() && analysis_.numbers()[step.operands[1]] != 0);
  }

  // Eager PyTorch wraps a number or a 0-d tensor that the dtype of its operation cannot hold, or raises.
  bool numbers_fit(const Step& step, at::ScalarType dtype) const {
    const Limits limits = limits_of(dtype);
    return std::all_of(step.operands, step.operands + step.reads, [&](int operand) {
      if (!formula_.steps[operand].is_uniform()) {
        return fits(values_[operand], analysis_[operand].dtype, dtype);
      }
      const math::Exact value = analysis_.numbers()[operand];
      return limits.lowest <= value && value <= limits.largest;
    });
  }

  const Formula& formula_;
  const Analysis& analysis_;
  double limit_;
  c10::SmallVector<Value, 48> values_;
  c10::SmallVector<Signs, 48> signs_;
};

// Whether a call must compute in double: as a step has that dtype, or as float cannot count the columns of a gather. A
// double that is only read, such as a 0-d tensor beside floats, does not count.
inline bool needs_double(const Call& call, const Analysis& analysis, const Liveness& live) {
  for (int index = 0; index < call.formula.forward.step_count; ++index) {
    const Step& step = call.formula.steps[index];
    const Fact& fact = analysis[index];
    if (live.is_shaped(index) && !step.is_uniform()) {
      const bool is_only_read = step.function == Function::argument && !fact.has_last && !fact.has_rows && !std::ranges::count(call.formula.forward.results, index);
      const bool is_too_wide = step.function == Function::gather && analysis[step.operands[0]].width.maybe_as_int().value_or(0) >= 1 << 24;
      const bool compares_doubles = is_comparison(call.formula, step) && fact.operand_dtype == at::kDouble;
      const bool truncates_double = is_cast(step) && is_whole(fact.dtype) && analysis[step.operands[0]].dtype == at::kDouble &&
          !analysis[step.operands[0]].is_number;
      if ((fact.dtype == at::kDouble && !is_only_read) || compares_doubles || truncates_double || is_too_wide) {
        return true;
      }
    }
  }
  return false;
}

inline Arithmetic arithmetic_of(const Call& call, const Analysis& analysis, const Liveness& live) {
  if (call.formula.is_elementwise) {
    return elementwise_arithmetic(call, analysis);
  }
  const bool is_double = needs_double(call, analysis, live);
  const bool can_round = std::ranges::all_of(call.program().constants, [&](const Constant& constant) {
    return constant.kind != Constant::Rounding || has_rounding(analysis[constant.step].dtype);
  });
  return {is_double, can_round && IntegerCheck(call, analysis, is_double).passes(live)};
}

} // namespace schemac::formulas
