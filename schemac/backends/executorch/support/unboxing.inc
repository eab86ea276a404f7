namespace runtime = ::executorch::ET_RUNTIME_NAMESPACE;
using Stack = ::executorch::runtime::Span<EValue*>;

// Whether the stack has `count` values: the arguments, and then one for all the results. If not, the call fails.
[[maybe_unused]] bool has_values(KernelRuntimeContext& context, Stack stack, size_t count) {
  ET_KERNEL_CHECK_MSG(
      context, stack.size() == count, InvalidProgram, false,
      "Expected %" ET_PRIsize_t " values, but the program passes %" ET_PRIsize_t, count, stack.size());
  return true;
}

[[maybe_unused]] void log_result(KernelRuntimeContext& context, EValue& result) {
  runtime::internal::event_tracer_log_evalue(context.internal_event_tracer(), result);
}

// Copies several results into the tensors that the program planned for them, since a list's elements cannot be
// replaced.
template <typename Results>
void copy_results(KernelRuntimeContext& context, EValue& planned, const Results& results) {
  const auto targets = planned.toTensorList();
  ET_KERNEL_CHECK_MSG(context, targets.size() == results.size(), InvalidProgram, , "The program expects another number of results");
  for (size_t index = 0; index < targets.size(); ++index) {
    const auto &target = targets[index], &result = results[index];
    ET_KERNEL_CHECK_MSG(context, target.scalar_type() == result.scalar_type(), InvalidProgram, , "A result has another dtype than planned");
#ifdef USE_ATEN_LIB
    target.resize_(result.sizes()).copy_(result);
#else
    ET_KERNEL_CHECK_MSG(
        context,
        runtime::resize_tensor(target, result.sizes()) == Error::Ok && runtime::tensors_have_same_dim_order(target, result) &&
            runtime::internal::copy_tensor_data(target, result) == Error::Ok,
        InvalidProgram, , "A result does not fit the tensor that was planned for it");
#endif
  }
}

template <typename... Tensors>
void copy_results(KernelRuntimeContext& context, EValue& planned, const std::tuple<Tensors...>& results) {
  using Listed = std::array<::executorch::aten::Tensor, sizeof...(Tensors)>;
  copy_results(context, planned, std::apply([](const auto&... tensors) { return Listed{tensors...}; }, results));
}

#ifdef USE_ATEN_LIB
template <size_t N>
std::array<bool, N> to_array(c10::ArrayRef<bool> flags) {
  ET_CHECK_MSG(flags.size() == N, "A list of bool has the wrong length");
  std::array<bool, N> array;
  std::copy(flags.begin(), flags.end(), array.begin());
  return array;
}
#endif
