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

// Returns 1 where a condition holds, and 0 elsewhere.
template <typename T, typename Condition>
SCHEMAC_STEP T as_number(Condition condition) {
  if constexpr (IsTensor<T>) {
    return condition.choose(condition.number(1), condition.number(0));
  } else {
    return math::where(condition, T(1), T(0));
  }
}

template <typename T>
SCHEMAC_STEP auto as_condition(T x) {
  return x != math::number(x, 0);
}

// Python's `%`, whose result has the sign of `y`.
template <typename T>
SCHEMAC_STEP T remainder(T x, T y) {
  if constexpr (IsTensor<T>) {
    return x.then_exactly([](const auto& one, const auto& two) { return one.remainder(two); }, y);
  } else {
    T rest = math::fmod(x, y), zero(0);
    return math::where(((rest < zero) & (y > zero)) | ((rest > zero) & (y < zero)), rest + y, rest);
  }
}

// Python's `//`. It divides what the remainder leaves, as the rounded quotient may lie on the wrong side of an integer.
template <typename T>
SCHEMAC_STEP T floor_divide(T x, T y) {
  if constexpr (IsTensor<T>) {
    return x.then_exactly([](const auto& one, const auto& two) { return one.div(two, "floor"); }, y);
  } else {
    T rest = math::fmod(x, y), zero(0), quotient = math::round((x - rest) / y);
    quotient = math::where(((rest < zero) & (y > zero)) | ((rest > zero) & (y < zero)), quotient - T(1), quotient);
    return math::where(y == zero, x / y, math::where(quotient == zero, math::mul(zero, x / y), quotient));
  }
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
    return x.is_integer() || !x.tensor().is_floating_point() ? math::pow(x, x.number(exponent)) : x.then(by_number);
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
    const bool is_whole = x.is_integer() || !x.tensor().is_floating_point();
    return is_whole ? math::clamp(x, lower, upper) : x.tied_with(lower).tied_with(upper).then(by_numbers);
  } else {
    return math::clamp(x, T(low), T(high));
  }
}
