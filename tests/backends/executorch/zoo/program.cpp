// program MODEL.pte: the kernels of ops.yaml. It prints the model's results, and then checks calls made by hand.
#include <executorch/devtools/etdump/etdump_flatcc.h>
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>

#include <cstdio>
#include <stdexcept>

#include "Functions.h"
#include "RegisterKernels.h"

using namespace executorch::aten;
using namespace executorch::extension;
using executorch::runtime::EValue;
using Context = executorch::runtime::KernelRuntimeContext;
using Optional = std::optional<Tensor>;

float first(const Tensor& tensor) { return tensor.const_data_ptr<float>()[0]; }

Tensor& fill(Tensor& out, std::vector<double> values) {
  std::copy(values.begin(), values.end(), out.mutable_data_ptr<float>());
  return out;
}

namespace zoo::native {
Tensor& mine(Context&, const Tensor&, Tensor& out) { return fill(out, {1}); }
Tensor& others(Context&, const Tensor&, Tensor& out) { return fill(out, {2}); }
Tensor& without_b(Context&, const Tensor&, const Optional&, const Tensor&, Tensor& out) { return fill(out, {10}); }
Tensor& with_b(Context&, const Tensor&, const Optional&, const Tensor&, Tensor& out) { return fill(out, {20}); }
Tensor& otherwise(Context&, const Tensor&, const Optional&, const Tensor&, Tensor& out) { return fill(out, {30}); }

std::tuple<Tensor&, Tensor&> pair(Context&, const Tensor& x, TensorList rest, Tensor& u, Tensor& v) {
  return {fill(u, {first(x)}), fill(v, {double(rest.size())})};
}

Tensor& every(
    Context&, const Tensor& x, int64_t integer, double real, bool flag, std::string_view text, const Scalar& number,
    ArrayRef<int64_t> ints, ArrayRef<double> floats, ArrayRef<bool> flags, TensorList tensors, ArrayRef<Optional> holes,
    std::optional<int64_t> absent, ScalarType dtype, std::optional<ArrayRef<int64_t>> sizes, Tensor& out) {
  return fill(out, {first(x), double(integer), real, double(flag), double(text.size()), number.to<double>(), double(ints[1]),
                    floats[1], double(flags[1]), first(tensors[1]), double(holes[0].has_value()), first(*holes[1]),
                    double(absent.has_value()), double(int(dtype)), double((*sizes)[0])});
}

std::tuple<Tensor, Tensor> swap(Context&, const Tensor& a, const Tensor& b) { return {b, a}; }
int64_t count(Context&, const Tensor& x) { return x.numel(); }

Tensor& raise_(Context&, Tensor& self, const Optional& also) {
  if (also) {
    throw std::runtime_error("raised");
  }
  return fill(self, {first(self) + 1});
}
} // namespace zoo::native

executorch::runtime::Error call(const char* name, std::vector<EValue*> stack) {
  Context context;
  torch::executor::getOpsFn(name)(context, {stack.data(), stack.size()});
  return context.failure_state();
}

void call_by_hand() {
  using executorch::runtime::Error;
  auto one = make_tensor_ptr({1.f}), two = make_tensor_ptr({2.f}), u = make_tensor_ptr({0.f}), v = make_tensor_ptr({0.f});
  EValue a(*one), b(*two), planned_u(*u), planned_v(*v), none, result;
  EValue* planned[] = {&planned_u, &planned_v};
  Tensor unwrapped[] = {*u, *v};
  executorch::runtime::BoxedEvalueList<Tensor> list(planned, unwrapped, 2);
  EValue results(&list);
  ET_CHECK(call("zoo::swap", {&a, &b, &results}) == Error::Ok && first(*u) == 2 && first(*v) == 1);
  ET_CHECK(call("zoo::count", {&a, &result}) == Error::Ok && result.toInt() == 1);
  ET_CHECK(call("zoo::count", {&a}) == Error::InvalidProgram);
  ET_CHECK(call("zoo::raise_", {&b, &none, &result}) == Error::Ok && first(result.toTensor()) == 3);
  ET_CHECK(call("zoo::raise_", {&b, &a, &result}) == Error::Internal);

  // Functions.h picks the kernel that the runtime would.
  Context context;
  auto longs = make_tensor_ptr(std::vector<int64_t>{1});
  ET_CHECK(first(torch::executor::zoo::keyed_outf(context, *one, {}, *longs, *u)) == 10);
  ET_CHECK(first(torch::executor::zoo::keyed_outf(context, *one, *one, *longs, *u)) == 30);
  for (const auto& [order, expected] : {std::pair{std::vector<uint8_t>{0, 2, 3, 1}, 20}, {{0, 1, 2, 3}, 30}}) {
    auto image = make_tensor_ptr({1, 2, 2, 2}, std::vector<float>(8), order);
    ET_CHECK(first(torch::executor::zoo::keyed_outf(context, *image, *one, *longs, *u)) == expected);
  }
}

int main(int, char** arguments) {
  ET_CHECK(!torch::executor::hasOpsFn("my::f.out"));
  ET_CHECK(torch::executor::register_all_kernels() == executorch::runtime::Error::Ok);
  auto tracer = std::make_unique<executorch::etdump::ETDumpGen>();
  auto* events = tracer.get();
  Module module(arguments[1], Module::LoadMode::File, std::move(tracer));
  const auto results = module.forward(make_tensor_ptr({7.f}));
  ET_CHECK(results.ok());
  for (const EValue& result : *results) {
    for (ssize_t index = 0; index < result.toTensor().numel(); ++index) {
      std::printf("%g ", result.toTensor().const_data_ptr<float>()[index]);
    }
  }
  const auto dump = events->get_etdump_data();
  ET_CHECK(std::string_view(static_cast<char*>(dump.buf), dump.size).find("native_call_keyed.out") != std::string::npos);
  call_by_hand();
}
