#include <uf/NativeMetaFunctions.h>

void uf::meta::structured_gap::meta(const at::Tensor& a, const at::Tensor& b) {
  build_borrowing_binary_op(maybe_get_output(), a, b);
}
