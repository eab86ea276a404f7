// Part of schemac. The type that a SCHEMAC_UFUNC body gets as `T` in a vector loop.
//
// A comparison of ATen's vectors gives a mask with all bits set, which is NaN or -1 in arithmetic. `Lanes` is ATen's vector
// with comparisons that count as 1 or 0, as those of scalars do, so that one body computes the same in every loop.
#pragma once

#include <ATen/cpu/vec/vec.h>

#include <type_traits>

namespace schemac::lanes {

// The result of a comparison. It becomes 1 or 0 only where it is used as a number, so choosing by it costs nothing more.
template <typename Vector>
struct Condition {
  using aten_vector = Vector;
  Vector mask;

  explicit operator bool() const {
    static_assert(
        sizeof(Vector) == 0,
        "`if` and `?:` cannot test a comparison of vectors. Use schemac::math::where, or, to call a helper's overload for "
        "Vectorized, pass it schemac::math::as_aten(x).");
    return false;
  }
};

template <typename Vector>
struct Lanes : Vector {
  using aten_vector = Vector;
  using Number = typename Vector::value_type;
  using Vector::Vector;

  Lanes() = default;
  C10_ALWAYS_INLINE Lanes(const Vector& vector) : Vector(vector) {}
  C10_ALWAYS_INLINE Lanes(const Condition<Vector>& condition) : Vector(condition.mask & Vector(Number(1))) {}

  C10_ALWAYS_INLINE static Lanes blendv(const Lanes& if_false, const Lanes& if_true, const Condition<Vector>& condition) {
    return Vector::blendv(if_false, if_true, condition.mask);
  }
  C10_ALWAYS_INLINE static Lanes blendv(const Lanes& if_false, const Lanes& if_true, const Lanes& condition) {
    return blendv(if_false, if_true, condition != Lanes(Number(0)));
  }

  // ATen's methods, with results that stay Lanes.
#define SCHEMAC_METHOD(name) \
  template <typename... Others> C10_ALWAYS_INLINE Lanes name(const Others&... others) const { return Vector::name(others...); }
  SCHEMAC_METHOD(abs) SCHEMAC_METHOD(acos) SCHEMAC_METHOD(acosh) SCHEMAC_METHOD(asin) SCHEMAC_METHOD(asinh)
  SCHEMAC_METHOD(atan) SCHEMAC_METHOD(atan2) SCHEMAC_METHOD(atanh) SCHEMAC_METHOD(ceil) SCHEMAC_METHOD(copysign)
  SCHEMAC_METHOD(cos) SCHEMAC_METHOD(cosh) SCHEMAC_METHOD(erf) SCHEMAC_METHOD(erfc) SCHEMAC_METHOD(exp)
  SCHEMAC_METHOD(exp2) SCHEMAC_METHOD(expm1) SCHEMAC_METHOD(floor) SCHEMAC_METHOD(fmod) SCHEMAC_METHOD(frac)
  SCHEMAC_METHOD(hypot) SCHEMAC_METHOD(lgamma) SCHEMAC_METHOD(log) SCHEMAC_METHOD(log10) SCHEMAC_METHOD(log1p)
  SCHEMAC_METHOD(log2) SCHEMAC_METHOD(neg) SCHEMAC_METHOD(pow) SCHEMAC_METHOD(reciprocal) SCHEMAC_METHOD(round)
  SCHEMAC_METHOD(rsqrt) SCHEMAC_METHOD(sin) SCHEMAC_METHOD(sinh) SCHEMAC_METHOD(sqrt) SCHEMAC_METHOD(tan)
  SCHEMAC_METHOD(tanh) SCHEMAC_METHOD(trunc)
#undef SCHEMAC_METHOD
};

// Whether any of the operands is a Lanes or a Condition.
template <typename... Operands>
concept HasLanes = (requires { typename Operands::aten_vector; } || ...);

template <typename T>
concept IsCondition = std::is_same_v<T, Condition<typename T::aten_vector>>;

template <typename T>
concept IsTruth = IsCondition<T> || std::is_same_v<T, bool>;

template <typename First, typename... Others>
auto vector_of() {
  if constexpr (HasLanes<First>) {
    return typename First::aten_vector();
  } else {
    return vector_of<Others...>();
  }
}

// The ATen vector type in which an operation on these operands is computed.
template <typename... Operands>
using VectorOf = decltype(vector_of<Operands...>());

// Returns an operand as a vector of numbers.
template <typename Vector, typename T>
C10_ALWAYS_INLINE Vector numbers(const T& operand) {
  static_assert(
      !std::is_floating_point_v<T> || !std::is_integral_v<typename Vector::value_type>,
      "a vector of integers cannot be combined with a floating-point number");
  return Lanes<Vector>(operand);
}

// Returns the mask of the lanes in which an operand is not zero.
template <typename Vector, typename T>
C10_ALWAYS_INLINE Vector truth(const T& operand) {
  if constexpr (IsCondition<T>) {
    return operand.mask;
  } else {
    return numbers<Vector>(operand) != numbers<Vector>(0);
  }
}

// Returns the bits of an operand of `&`, `|` or `^`, where the operands are not both conditions. In a loop over
// integers a condition counts as 1 or 0. Floating-point scalars lack these operators, so there it stays a mask, as in
// ATen.
template <typename Vector, typename T>
C10_ALWAYS_INLINE Vector bits(const T& operand) {
  if constexpr (IsCondition<T> && !std::is_integral_v<typename Vector::value_type>) {
    return operand.mask;
  } else {
    return numbers<Vector>(operand);
  }
}

#define SCHEMAC_OPERATOR(op) \
  template <typename A, typename B> requires HasLanes<A, B> C10_ALWAYS_INLINE auto operator op(const A& a, const B& b)

#define SCHEMAC_ASSIGNMENT(op)                                                                            \
  template <typename V, typename B> C10_ALWAYS_INLINE Lanes<V>& operator op##=(Lanes<V>& a, const B& b) { \
    return a = a op b;                                                                                    \
  }

#define SCHEMAC_ARITHMETIC(op)                       \
  SCHEMAC_OPERATOR(op) {                             \
    using V = VectorOf<A, B>;                        \
    return Lanes<V>(numbers<V>(a) op numbers<V>(b)); \
  }                                                  \
  SCHEMAC_ASSIGNMENT(op)

// ATen's operators compare the two parts of a complex number separately, and its methods compare the whole.
#define SCHEMAC_COMPARISON(op, method)                                    \
  SCHEMAC_OPERATOR(op) {                                                  \
    using V = VectorOf<A, B>;                                             \
    if constexpr (c10::is_complex<typename V::value_type>::value) {       \
      return Condition<V>{truth<V>(numbers<V>(a).method(numbers<V>(b)))}; \
    } else {                                                              \
      return Condition<V>{numbers<V>(a) op numbers<V>(b)};                \
    }                                                                     \
  }

#define SCHEMAC_BITWISE(op)                                                                                      \
  SCHEMAC_OPERATOR(op) {                                                                                         \
    using V = VectorOf<A, B>;                                                                                    \
    if constexpr (IsTruth<A> && IsTruth<B>) {                                                                    \
      return Condition<V>{truth<V>(a) op truth<V>(b)};                                                           \
    } else {                                                                                                     \
      return Lanes<V>(bits<V>(a) op bits<V>(b));                                                                 \
    }                                                                                                            \
  }                                                                                                              \
  SCHEMAC_ASSIGNMENT(op)                                                                                         \
  template <typename V, IsTruth B> C10_ALWAYS_INLINE Condition<V>& operator op##=(Condition<V>& a, const B& b) { \
    return a = a op b;                                                                                           \
  }

SCHEMAC_ARITHMETIC(+) SCHEMAC_ARITHMETIC(-) SCHEMAC_ARITHMETIC(*) SCHEMAC_ARITHMETIC(/) SCHEMAC_ARITHMETIC(%)
SCHEMAC_ARITHMETIC(<<) SCHEMAC_ARITHMETIC(>>)
SCHEMAC_COMPARISON(==, eq) SCHEMAC_COMPARISON(!=, ne) SCHEMAC_COMPARISON(<, lt) SCHEMAC_COMPARISON(<=, le)
SCHEMAC_COMPARISON(>, gt) SCHEMAC_COMPARISON(>=, ge)
SCHEMAC_BITWISE(&) SCHEMAC_BITWISE(|) SCHEMAC_BITWISE(^)

SCHEMAC_OPERATOR(&&) {
  using V = VectorOf<A, B>;
  return Condition<V>{truth<V>(a) & truth<V>(b)};
}

SCHEMAC_OPERATOR(||) {
  using V = VectorOf<A, B>;
  return Condition<V>{truth<V>(a) | truth<V>(b)};
}

template <HasLanes A>
C10_ALWAYS_INLINE auto operator!(const A& a) {
  return a == 0;
}

template <typename V>
C10_ALWAYS_INLINE Lanes<V> operator-(const Lanes<V>& a) {
  return a.neg();
}

template <typename V>
C10_ALWAYS_INLINE Lanes<V> operator-(const Condition<V>& a) {
  return 0 - a;
}

template <typename V>
C10_ALWAYS_INLINE Lanes<V> operator~(const Lanes<V>& a) {
  return ~numbers<V>(a);
}

#undef SCHEMAC_BITWISE
#undef SCHEMAC_COMPARISON
#undef SCHEMAC_ARITHMETIC
#undef SCHEMAC_ASSIGNMENT
#undef SCHEMAC_OPERATOR

// The return type of a SCHEMAC_UFUNC. For ATen's vectors it is const, which is how a loop recognizes such a function.
template <typename T>
struct Result {
  using type = T;
};

template <typename Number>
struct Result<at::vec::Vectorized<Number>> {
  using type = const at::vec::Vectorized<Number>;
};

// The vector type that a loop passes to a function, given that the function returns `Returned` for ATen's vectors. Only
// a SCHEMAC_UFUNC gets Lanes. For any other function, Lanes would match its template for scalars better than its
// overload for vectors.
template <typename Number, typename Returned>
using Argument = std::conditional_t<std::is_const_v<Returned>, Lanes<at::vec::Vectorized<Number>>, at::vec::Vectorized<Number>>;

} // namespace schemac::lanes
