namespace schemac {

// Copies a functional variant's result into an in-place or out argument, for a device that has only that variant.
// The device must implement `_copy_from` and `_copy_from_and_resize`.
[[maybe_unused]] inline void copy_result(const Tensor& result, const Tensor& target, bool may_resize) {
  if (may_resize) {
    at::_copy_from_and_resize(result, target);
  } else {
    at::_copy_from(result, target);
  }
}

[[maybe_unused]] inline void copy_result(TensorList results, TensorList targets, bool may_resize) {
  TORCH_CHECK(results.size() == targets.size(), "expected ", results.size(), " tensors to write to, but got ", targets.size());
  for (size_t index = 0; index < results.size(); ++index) {
    copy_result(results[index], targets[index], may_resize);
  }
}

} // namespace schemac
