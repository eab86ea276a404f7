namespace schemac {
namespace {

// Returns `result` with the strides that an out kernel would leave in `out`: those of `out` if it has the right shape,
// or else contiguous ones. Symbolic sizes that cannot be shown to be equal count as different.
Tensor strided_as_out(const Tensor& out, const Tensor& result) {
  const auto same = [](SymIntArrayRef left, SymIntArrayRef right) {
    return c10::sym_equals(left, right).guard_or_false(__FILE__, __LINE__);
  };
  const AutoDispatchSkipFunctionalize guard;
  if (same(out.sym_sizes(), result.sym_sizes())) {
    return same(out.sym_strides(), result.sym_strides()) ? result : _ops::copy::call(out, result, /*non_blocking=*/false);
  }
  return result.contiguous();
}

} // namespace
} // namespace schemac
