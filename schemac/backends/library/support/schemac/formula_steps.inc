// Part of schemac. The functions that only the steps of a formula call, for any type `T` in which it runs: a number, a
// vector or a StepValue. formula.h and kernel.h each include this in their own namespace. `S` is a scalar type.

// Returns the number `value` as a `T`.
template <typename T, typename S>
SCHEMAC_STEP T number([[maybe_unused]] const T& like, S value) {
  if constexpr (IsTensor<T>) {
    return like.number(value);
  } else {
    return T(value);
  }
}

// Returns the value to compare `x` with in place of the number `value`. Eager PyTorch first rounds a number to the
// tensor's dtype, so that a weight that was clipped to 0.1 equals 0.1. To match that, this returns `x` itself wherever
// `x` equals `stored`, the rounded form of the number.
template <typename T, typename S>
SCHEMAC_STEP T comparand(T x, S value, S stored) {
  return math::where(x == T(stored), x, T(value));
}

// Returns the condition `value != 0` in the form that comparisons of a `T` have.
template <typename T, typename S>
SCHEMAC_STEP auto truth(const T& like, S value) {
  return math::number(like, value) != math::number(like, S(0));
}

template <typename Condition>
SCHEMAC_STEP auto invert(Condition condition) {
  if constexpr (sizeof(Condition) == sizeof(bool) || sizeof(Condition) == sizeof(int)) {  // `&` of two bools is an int
    return !condition;
  } else {
    return ~condition;
  }
}

template <typename Condition, typename T>
SCHEMAC_STEP T select(Condition condition, T if_true, T if_false) {
  if constexpr (IsTensor<T>) {
    return condition.choose(if_true, if_false);
  } else {
    return math::where(condition, if_true, if_false);
  }
}

// Returns `gradient` where the condition holds, and zero elsewhere.
template <typename Condition, typename T>
SCHEMAC_STEP T mask(Condition condition, T gradient) {
  return math::select(condition, gradient, math::number(gradient, 0));
}

template <typename T>
SCHEMAC_STEP T zero_like(T gradient) {
  return math::mask(math::truth(gradient, 0), gradient);
}

// Raises `x` to a number, with shortcuts for common exponents. Like PyTorch, it takes square roots with `sqrt`, which
// differs from `pow` at -0 and at minus infinity.
template <typename T, typename S>
SCHEMAC_STEP T pow_by(T x, S exponent) {
  if constexpr (IsTensor<T>) {
    const auto by_number = [=](const auto& base) { return base.pow(double(exponent)); };
    return x.is_integer() ? math::pow(x, x.number(exponent)) : x.then(by_number);
  } else if (exponent == 1 || exponent == 2 || exponent == -1 || exponent == -2) {
    T power = exponent * exponent == 1 ? x : math::mul(x, x);
    return exponent > 0 ? power : T(1) / power;
  } else if (exponent == 3 || exponent == 4) {
    T square = x * x;
    return math::mul(square, exponent == 3 ? x : square);
  } else if (exponent == S(0.5) || exponent == S(-0.5)) {
    return exponent > 0 ? math::sqrt(x) : math::rsqrt(x);
  } else {
    return math::pow(x, T(exponent));
  }
}

// Clamps `x` between two numbers.
template <typename T, typename S>
SCHEMAC_STEP T clamp_by(T x, S low, S high) {
  if constexpr (IsTensor<T>) {
    T lower = x.number(low), upper = x.number(high);
    const auto by_numbers = [=](const auto& value) { return value.clamp(double(low), double(high)); };
    return x.is_integer() ? math::clamp(x, lower, upper) : x.tied_with(lower).tied_with(upper).then(by_numbers);
  } else {
    return math::clamp(x, T(low), T(high));
  }
}
