// Part of schemac. The functions that are made of other functions, for any type `T`. math.h and kernel.h each include
// this in their own namespace, after they have defined its macros.

// As in PyTorch, `max` and `min` return NaN if either operand is NaN.
SCHEMAC_FUNCTION max(T x, T y) {
  SCHEMAC_EITHER(then_choosing, maximum, return math::where((x != x) | (x >= y), x, y), y)
}
SCHEMAC_ON_LANES(max)

SCHEMAC_FUNCTION min(T x, T y) {
  SCHEMAC_EITHER(then_choosing, minimum, return math::where((x != x) | (x <= y), x, y), y)
}
SCHEMAC_ON_LANES(min)

SCHEMAC_FUNCTION clamp(T x, T low, T high) {
  SCHEMAC_EITHER(then_choosing, clamp, return math::min(math::max(x, low), high), low, high)
}
SCHEMAC_ON_LANES(clamp)

SCHEMAC_FUNCTION relu(T x) {
  SCHEMAC_EITHER(then_exactly, relu, return math::where(x < T(0), T(0), x))
}
SCHEMAC_ON_LANES(relu)

SCHEMAC_FUNCTION sign(T x) {
  SCHEMAC_EITHER(then_exactly, sign, return math::where(x > T(0), T(1), math::where(x < T(0), T(-1), T(0))))
}
SCHEMAC_ON_LANES(sign)

SCHEMAC_FUNCTION detach(T x) {
  SCHEMAC_EITHER(then_exactly, detach, return x)
}
SCHEMAC_ON_LANES(detach)

SCHEMAC_FUNCTION rsqrt(T x) {
  SCHEMAC_EITHER(then, rsqrt, return T(1) / math::sqrt(x))
}
SCHEMAC_ON_LANES(rsqrt)

SCHEMAC_FUNCTION sigmoid(T x) {
  SCHEMAC_EITHER(then, sigmoid, return T(1) / (T(1) + math::exp(T(0) - x)))
}
SCHEMAC_ON_LANES(sigmoid)

// Defines an activation of torch.nn.functional. Tensor has no method for these, so StepValue has one of the same name.
#define SCHEMAC_ACTIVATION(name, value) \
  SCHEMAC_FUNCTION name(T x) {          \
    if constexpr (IsTensor<T>) {        \
      return x.name();                  \
    } else {                            \
      return value;                     \
    }                                   \
  }                                     \
  SCHEMAC_ON_LANES(name)

SCHEMAC_ACTIVATION(silu, x / (T(1) + math::exp(T(0) - x)))
SCHEMAC_ACTIVATION(softplus, math::where(x > T(20), x, math::log1p(math::exp(x))))
SCHEMAC_ACTIVATION(logsigmoid, math::min(T(0), x) - math::log1p(math::exp(T(0) - math::abs(x))))
SCHEMAC_ACTIVATION(gelu, T(0.5) * x * (T(1) + math::erf(x * T(0.70710678118654752440))))
SCHEMAC_ACTIVATION(gelu_tanh, T(0.5) * x * (T(1) + math::tanh(T(0.79788456080286535588) * (x + T(0.044715) * x * x * x))))

#undef SCHEMAC_ACTIVATION
