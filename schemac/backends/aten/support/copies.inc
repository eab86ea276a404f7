namespace schemac {
namespace {

inline Tensor contiguous_copy(const Tensor& view) {
  return view.clone(MemoryFormat::Contiguous);
}

[[maybe_unused]] inline std::vector<Tensor> contiguous_copy(std::vector<Tensor> views) {
  for (Tensor& view : views) {
    view = contiguous_copy(view);
  }
  return views;
}

[[maybe_unused]] inline bool can_view(const Tensor& tensor, SymIntArrayRef size) {
  const auto shape = infer_size_dv(size, tensor.sym_numel());
  return at::detail::computeStride(tensor.sym_sizes(), tensor.sym_strides(), shape).has_value();
}

template <typename Target, typename Result>
void write(const Target& target, const Result& result) {
  resize_out_helper(target, result);
  copy_arg(target, result);
}

} // namespace
} // namespace schemac
