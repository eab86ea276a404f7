// Calls libtorch through each API that the generated headers declare. Prints one line for each check.

#include <ATen/ATen.h>
#include <ATen/CPUFunctions.h>
#include <ATen/CompositeExplicitAutogradFunctions.h>
#include <ATen/MetaFunctions.h>
#include <ATen/NativeFunctions.h>
#include <ATen/RedispatchFunctions.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/core/enum_tag.h>
#include <ATen/core/interned_strings.h>

#include <iostream>

#define SHOW(condition) std::cout << ((condition) ? "ok " : "FAILED ") << #condition << "\n"

// A structured kernel whose `meta` returns precomputed values.
struct Pool final : at::native::structured_avg_pool2d_out_cpu {
  void set_output_raw_strided(int64_t, at::IntArrayRef sizes, at::IntArrayRef, at::TensorOptions options) override {
    output = at::empty(sizes, options);
  }
  const at::Tensor& maybe_get_output(int64_t) override {
    return output;
  }
  at::Tensor output;
};

int main() {
  const at::Tensor x = at::arange(6, at::kFloat).view({2, 3});
  const at::Tensor twice = x * 2;
  at::Tensor out = at::empty({0});

  SHOW(at::add(x, x).equal(twice));
  SHOW(x.clone().add_(x, 3).equal(x * 4));
  SHOW(at::add_out(out, x, x).equal(twice));
  SHOW(at::add_outf(x, x, 2, out).equal(x * 3));
  SHOW(at::_ops::add_Tensor::call(x, x, 1).equal(twice));
  SHOW(at::redispatch::add(c10::DispatchKeySet(c10::DispatchKey::CPU), x, x).equal(twice));
  SHOW(at::cpu::add(x, x).equal(twice));
  SHOW(at::meta::add(x.to(at::kMeta), x.to(at::kMeta)).sizes() == x.sizes());
  SHOW(at::compositeexplicitautograd::zeros({2}).sum().item<float>() == 0);
  SHOW(at::native::narrow_symint(x, 1, 1, 2).size(1) == 2);
  SHOW(at::cat({x, x}).size(0) == 4);

  SHOW(at::ones({2}, at::kLong).scalar_type() == at::kLong);
  SHOW(at::ones({2}, at::kShort, at::kStrided, at::kCPU, false).scalar_type() == at::kShort);
  SHOW(at::randint(5, {2}).scalar_type() == at::kLong);
  const auto channels_last = at::TensorOptions().memory_format(at::MemoryFormat::ChannelsLast);
  SHOW(at::empty({1, 2, 3, 4}, channels_last).stride(1) == 1);

  SHOW(at::zeros_symint({c10::SymInt(2), c10::SymInt(5)}).numel() == 10);
  SHOW(at::symint::reshape<c10::SymInt>(x, {c10::SymInt(6)}).dim() == 1);
  SHOW(at::symint::reshape<int64_t>(x, {3, 2}).size(0) == 3);
  SHOW(at::slice(x, 1, 1).size(1) == 2);
  SHOW(at::fft_fftn(x, at::IntArrayRef{4, 4}).size(0) == 4);
  SHOW(at::fft_fftn(x).size(0) == 2);
  SHOW(at::conv2d(x.view({1, 1, 2, 3}), at::ones({1, 1, 2, 2})).size(3) == 2);
  SHOW(std::get<1>(x.max(1))[0].item<int64_t>() == 2);

  const at::Tensor image = at::arange(16, at::kFloat).view({1, 4, 4});
  Pool pool;
  const auto values = pool.meta(image, {2, 1}, {}, {0, 0}, false, true, std::nullopt);
  pool.impl(image, values.kH, values.kW, values.dH, values.dW, values.padH, values.padW, false, true, std::nullopt, pool.output);
  SHOW(values.kH == 2 && values.kW == 1 && pool.output.equal(at::avg_pool2d(image, {2, 1})));
  const auto made = Pool::precompute_out<>().set_padW(6).set_kH(1).set_kW(2).set_dH(3).set_dW(4).set_padH(5);
  SHOW((std::is_same_v<decltype(made), const Pool::meta_return_ty>) && made.kH == 1 && made.dW == 4 && made.padW == 6);

  const auto op = c10::Dispatcher::singleton().findSchemaOrThrow("aten::add", "Tensor");
  SHOW(op.hasTag(at::Tag::pointwise) && !op.hasTag(at::Tag::reduction));
  SHOW(std::string(c10::aten::add.toQualString()) == "aten::add");
}
