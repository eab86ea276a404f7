// Batching rules of each form, made into kernels by the generated plumbing. Each counts its calls.
#include <ATen/ATen.h>
#include <ATen/VmapGeneratedPlumbing.h>
#include <torch/library.h>

namespace at::functorch {
namespace {

using Dim = std::optional<int64_t>;
int64_t calls = 0;

Tensor in_front(const Tensor& tensor, Dim dim) {
  ++calls;
  return dim ? tensor.movedim(*dim, 0) : tensor;
}

std::tuple<Tensor, Dim> clamp(const Tensor& self, Dim dim, const std::optional<Tensor>& low, Dim low_dim, const std::optional<Tensor>& high, Dim high_dim) {
  TORCH_CHECK(!high && !high_dim);
  return {at::clamp(in_front(self, dim), in_front(*low, low_dim)), 0};
}

std::tuple<Tensor, Dim, Tensor, Dim> sort(const Tensor& self, Dim dim, int64_t along, bool descending) {
  const auto [values, indices] = in_front(self, dim).sort(along + 1, descending);
  return {values, 0, indices.movedim(0, 1), 1};
}

std::tuple<std::vector<Tensor>, Dim> unbind(const Tensor& self, Dim dim, int64_t along) {
  return {in_front(self, dim).unbind(along + 1), 0};
}

void neg_(Tensor& self, Dim dim) {
  in_front(self, dim).neg_();
}

void assert_async(const Tensor& self, Dim dim) {
  at::_assert_async(in_front(self, dim).all());
}

#define RULE(name, op, rule) m.impl(name, op##_generated_plumbing<decltype(&rule), &rule>)

TORCH_LIBRARY_IMPL(aten, FuncTorchBatched, m) {
  RULE("clamp.Tensor", clamp_Tensor, clamp);
  RULE("sort", sort, sort);
  RULE("unbind.int", unbind_int, unbind);
  RULE("neg_", neg_, neg_);
  RULE("_assert_async", _assert_async, assert_async);
}

TORCH_LIBRARY(rules, m) {
  m.def("calls", [] { return calls; });
}

} // namespace
} // namespace at::functorch
