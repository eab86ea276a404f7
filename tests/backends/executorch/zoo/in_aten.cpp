// The custom operators of custom.yaml in PyTorch, and the table of ATen mode. The wheel's runtime is not built for
// that mode, so this stands in for its registry.
#include "RegisterCPUCustomOps.cpp"
#include "RegisterCodegenUnboxedKernelsEverything.cpp"
#include "RegisterSchema.cpp"

using executorch::runtime::EValue;
using namespace executorch::runtime::aten;

at::Tensor& mine::native::shift_floats(const at::Tensor& x, int64_t by, at::Tensor& out) { return at::add_out(out, x, by); }
at::Tensor& mine::native::shift_any(const at::Tensor& x, int64_t by, at::Tensor& out) { return at::sub_out(out, x, by); }

std::tuple<at::Tensor, at::Tensor> yours::native::shift(const at::Tensor& x, std::array<bool, 2> signs, int64_t by) {
  return {x + by * (signs[0] ? 1 : -1), x + by * (signs[1] ? 1 : -1)};
}

namespace {
auto& table() {
  static std::map<std::string, OpFunction> kernels;
  return kernels;
}

void call(const std::string& name, std::vector<EValue> values) {
  std::vector<EValue*> stack;
  for (EValue& value : values) {
    stack.push_back(&value);
  }
  KernelRuntimeContext context;
  table().at(name)(context, {stack.data(), stack.size()});
  TORCH_CHECK(context.failure_state() == executorch::runtime::Error::Ok, name, " failed");
}

void call_the_table() {
  const auto x = at::arange(3.0), out = at::empty({3}), second = at::empty({3});
  call("aten::add.out", {x, x, 2.0, out, out});
  TORCH_CHECK(out.equal(x * 3));
  call("aten::zero_", {out, {}});
  call("aten::sum.IntList_out", {x, {}, true, {}, out.narrow(0, 0, 1), {}});
  TORCH_CHECK(out.equal(at::tensor({3.f, 0.f, 0.f})));
  call("mine::shift.out v1/6;0|6;0|6;0", {x, int64_t{5}, out, out});
  TORCH_CHECK(out.equal(x + 5));

  bool signs[] = {true, false};
  c10::ArrayRef<bool> listed(signs);
  EValue planned[] = {out, second}, *pointers[] = {&planned[0], &planned[1]};
  alignas(at::Tensor) char storage[2 * sizeof(at::Tensor)];  // the list's EValue destroys these
  executorch::runtime::BoxedEvalueList<at::Tensor> list(pointers, new (storage) at::Tensor[2], 2);
  std::vector<EValue> values{x, EValue(&listed), int64_t{1}};
  values.emplace_back(&list);
  call("yours::shift", std::move(values));
  TORCH_CHECK(out.equal(x + 1) && second.equal(x - 1));
}

TORCH_LIBRARY(checks, m) {
  m.def("call_the_table", call_the_table);
}
} // namespace

executorch::runtime::Error executorch::runtime::aten::register_kernels(Span<const Kernel> kernels) {
  for (const Kernel& kernel : kernels) {
    table()[kernel.name_ + (kernel.kernel_key_.is_fallback() ? "" : std::string(" ") + kernel.kernel_key_.data())] = kernel.op_;
  }
  return Error::Ok;
}

template <>
c10::ArrayRef<std::optional<at::Tensor>> executorch::runtime::BoxedEvalueList<std::optional<at::Tensor>>::get() const {
  for (size_t index = 0; index < wrapped_vals_.size(); ++index) {
    unwrapped_vals_[index] = wrapped_vals_[index]->toOptional<at::Tensor>();
  }
  return {unwrapped_vals_, wrapped_vals_.size()};
}
