// Calls the generated C shims with each kind of argument and result, beside ATen's own functions.
#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>
#include <torch/csrc/inductor/aoti_torch/generated/c_shim_aten.h>
#include <torch/csrc/inductor/aoti_torch/generated/c_shim_cpu.h>
#include <torch/csrc/inductor/aoti_torch/utils.h>

#include <iostream>

AtenTensorHandle handle(const at::Tensor& tensor) {
  return torch::aot_inductor::new_tensor_handle(at::Tensor(tensor));
}

void expect(AOTITorchError status, const AtenTensorHandle& result, const at::Tensor& expected) {
  TORCH_CHECK(status == AOTI_TORCH_SUCCESS);
  const at::Tensor& found = *torch::aot_inductor::tensor_handle_to_tensor_pointer(result);
  TORCH_CHECK(found.dtype() == expected.dtype() && found.equal(expected), found, " != ", expected);
}

int main() {
  const auto x = at::arange(6.0).view({2, 3}), picks = at::tensor({2, 0});
  const int64_t size[] = {3, 2}, ones[] = {1, 1}, zeros[] = {0, 0};
  AtenTensorHandle result, second;

  expect(aoti_torch_cpu_add_Tensor(handle(x), handle(x._neg_view()), 3, &result), result, x * -2);
  expect(aoti_torch_cpu_add_Scalar(handle(x), 1.5, 2, &result), result, x + 3);  // through a composite
  expect(aoti_torch_cpu_reshape(handle(x), size, 2, &result), result, x.reshape(size));

  const auto out = handle(at::empty({2, 2}));
  expect(aoti_torch_cpu_addmm_out(out, handle(at::ones({2})), handle(x), handle(x.t()), 2, 1), out, x.mm(x.t()) + 2);
  expect(aoti_torch_aten_fill__Scalar(out, 4), out, at::full({2, 2}, 4.0));

  const AtenTensorHandle both[] = {handle(x), handle(x + 1)}, *indices[] = {nullptr, new AtenTensorHandle(handle(picks))};
  expect(aoti_torch_cpu_cat(both, 2, 1, &result), result, at::cat({x, x + 1}, 1));
  expect(aoti_torch_cpu_index_Tensor(handle(x), indices, 2, &result), result, x.index_select(1, picks));

  int32_t dtype = aoti_torch_dtype_int64(), cpu = aoti_torch_device_type_cpu();
  expect(aoti_torch_cpu_cumsum(handle(x), 1, &dtype, &result), result, x.cumsum(1, at::kLong));
  expect(aoti_torch_aten_full(size, 2, 7, &dtype, nullptr, &cpu, -1, nullptr, &result), result, at::full(size, 7, at::kLong));
  expect(aoti_torch_aten_new_zeros(handle(x), size, 2, nullptr, nullptr, nullptr, 0, nullptr, &result), result, at::zeros(size));

  at::Generator generator = at::detail::createCPUGenerator(5);
  auto given = torch::aot_inductor::generator_pointer_to_generator_handle(&generator);
  expect(aoti_torch_cpu_rand_generator(size, 2, &given, nullptr, nullptr, nullptr, 0, nullptr, &result),
         result, at::rand(size, at::detail::createCPUGenerator(5)));

  const char* side = "right";
  expect(aoti_torch_cpu_searchsorted_Scalar(handle(x[0]), 1, 0, 1, &side, nullptr, &result), result, at::scalar_tensor(2, at::kLong));

  const double limits[] = {0, 4}, *range = limits;
  const auto [counts, edges] = at::histogram(x, 2, at::ArrayRef<double>(limits));
  expect(aoti_torch_cpu_histogram_bin_ct(handle(x), 2, &range, 2, nullptr, 0, &result, &second), result, counts);
  expect(AOTI_TORCH_SUCCESS, second, edges);

  const int32_t only_weight[] = {0, 1, 0};
  const auto image = handle(x.view({1, 1, 2, 3}));
  expect(aoti_torch_cpu_convolution_backward(image, image, handle(at::ones({1, 1, 1, 1})), nullptr, 0, ones, 2, zeros, 2,
                                             ones, 2, 0, zeros, 2, 1, only_weight, 3, nullptr, &result, nullptr),
         result, x.square().sum().view({1, 1, 1, 1}));

  // The first version has no `descending`.
  expect(aoti_torch_cpu_sort(handle(-x), 1, &result, &second), result, -x.flip(1));
  expect(aoti_torch_cpu_sort_v2(handle(x), 1, 1, &result, &second), result, x.flip(1));

  TORCH_CHECK(aoti_torch_cpu_reshape(handle(x), ones, 2, &result) == AOTI_TORCH_FAILURE);
  std::cout << "passed\n";
}
