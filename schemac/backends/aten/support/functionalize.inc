namespace schemac {
namespace {

// Returns a copy of an argument. A borrowed list of tensors becomes a vector that owns them.
template <typename T>
auto owned(const T& argument) {
  if constexpr (std::is_same_v<T, TensorList> || std::is_same_v<T, ITensorListRef>) {
    return std::vector<Tensor>(argument.begin(), argument.end());
  } else {
    return argument;
  }
}

// Takes an argument out of its functional wrapper without applying pending updates, which is enough for taking a view.
template <typename T>
C10_NOINLINE auto unwrapped_as_is(const T& argument) {
  return impl::isFunctionalTensor(argument) ? impl::from_functional_tensor(argument) : owned(argument);
}

// Applies an argument's pending updates, and takes it out of its functional wrapper.
template <typename T>
C10_NOINLINE auto unwrapped(const T& argument) {
  if (impl::isFunctionalTensor(argument)) {
    impl::sync(argument);
  }
  return unwrapped_as_is(argument);
}

template <typename... Arguments>
bool are_functional(const Arguments&... arguments) {
  return (impl::isFunctionalTensor(arguments) && ...);
}

template <typename T>
bool is_xla(const T& argument) {
  if constexpr (std::is_same_v<T, Tensor>) {
    return argument.device().is_xla();
  } else {
    return false;
  }
}

// Checks the inputs of a write to a tensor that is not functional. Throws if one is functional, unless one is on XLA.
template <typename... Arguments>
C10_NOINLINE void refuse_functional(const Arguments&... inputs) {
  TORCH_CHECK(
      (is_xla(inputs) || ...) || !(impl::isFunctionalTensor(inputs) || ...),
      "mutating a non-functional tensor with a functional tensor is not allowed. ",
      "Pass every tensor that is written to as an input of functionalize().");
}

// Calls an operator with the Functionalize dispatch key skipped.
template <typename Result, typename... Parameters>
C10_NOINLINE Result below(Result (*call)(Parameters...), std::type_identity_t<Parameters>... arguments) {
  const AutoDispatchSkipFunctionalize guard;
  return call(std::forward<Parameters>(arguments)...);
}

// Calls an operator on meta tensors. The call is hidden from dispatch modes and functorch's transforms.
template <typename Result, typename... Parameters, typename... Arguments>
C10_NOINLINE std::decay_t<Result> on_meta(Result (*call)(Parameters...), Arguments&&... arguments) {
  const c10::impl::ExcludeDispatchKeyGuard guard(exclude_keys_for_meta_dispatch);
  return below(call, arguments...);
}

// Makes `result` the new value of `target`, and records the update for the tensors that share its storage.
template <typename Target, typename Result>
C10_NOINLINE void commit(const Target& target, const Result& result) {
  const auto before = impl::from_functional_tensor(target);
  impl::replace_(target, result);
  impl::commit_update(target);
  impl::sync(target);
  impl::propagate_xla_data_direct(before, impl::from_functional_tensor(target));
}

// Whether a view of `base` must get its strides from a call on meta tensors. XLA and lazy tensors do not compute them.
[[maybe_unused]] inline bool needs_reference_strides(const Tensor& base) {
  const auto keys = base.key_set();
  const bool is_lazy = keys.has_backend(c10::BackendComponent::XLABit) || keys.has_backend(c10::BackendComponent::LazyBit);
  return is_lazy && !disable_meta_reference();
}

[[maybe_unused]] inline InverseReturnMode inverse_mode(bool reapplies_views) {
  return reapplies_views ? InverseReturnMode::ViewOrScatterInverse : InverseReturnMode::NeverView;
}

template <typename T>
bool is_symbolic(const T& value) {
  if constexpr (std::is_same_v<T, c10::SymInt>) {
    return value.is_symbolic();
  } else if constexpr (std::is_same_v<T, SymIntArrayRef>) {
    return std::any_of(value.begin(), value.end(), is_symbolic<c10::SymInt>);
  } else {
    return value.has_value() && is_symbolic(value.value());
  }
}

} // namespace
} // namespace schemac
