#ifndef SCHEMAC_HAS_LAYOUT
#define SCHEMAC_HAS_LAYOUT
namespace schemac {

// Whether a tensor has the dtype in a kernel's key. Only this is tested for an out tensor, which may have no shape yet.
template <typename Tensor>
bool has_dtype(const Tensor& tensor, int dtype) {
  return static_cast<int>(tensor.scalar_type()) == dtype;
}

// Whether a tensor has the dtype in a kernel's key, and is contiguous in that key's dim order.
template <typename Tensor>
bool has_layout(const Tensor& tensor, int dtype, std::initializer_list<size_t> dim_order) {
  if (!has_dtype(tensor, dtype) || static_cast<size_t>(tensor.dim()) != dim_order.size()) {
    return false;
  }
  int64_t stride = 1;
  for (auto dim = std::rbegin(dim_order); dim != std::rend(dim_order) && tensor.numel() > 0; ++dim) {
    if (tensor.size(*dim) > 1 && tensor.strides()[*dim] != stride) {
      return false;
    }
    stride *= tensor.size(*dim);
  }
  return true;
}

} // namespace schemac
#endif
