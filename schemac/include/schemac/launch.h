// Part of schemac. Launches a formula on a GPU. Include ATen's CUDA loops first.
#pragma once

#include <ATen/TensorIterator.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty_like.h>

#include <vector>

namespace schemac {

// ATen's loops take no tensor on the CPU, and with several outputs they convert no dtype. Such operands go as copies.
template <int kOutputs, typename Functor>
void launch(at::TensorIteratorBase& iter, const Functor& functor) {
  std::vector<at::Tensor> copies;
  const auto fits = [&](int index) {
    return iter.device(index) == iter.device(0) && (kOutputs == 1 || iter.dtype(index) == iter.common_dtype());
  };
  for (int index = 0; index < iter.ntensors(); ++index) {
    if (!fits(index)) {
      const auto options = iter.tensor(0).options().dtype(iter.common_dtype());
      at::TensorIteratorConfig config;
      for (int output = 0; output < kOutputs; ++output) {
        config.add_owned_output(copies.emplace_back(at::empty_like(iter.tensor(output), options)));
      }
      for (int input = kOutputs; input < iter.ntensors(); ++input) {
        config.add_owned_const_input(iter.tensor(input).to(options));
      }
      at::TensorIterator fitting = config.promote_inputs_to_common_dtype(true).build();
      launch<kOutputs>(fitting, functor);
      for (int output = 0; output < kOutputs; ++output) {
        iter.tensor(output).copy_(copies[output]);
      }
      return;
    }
  }
  if constexpr (kOutputs == 1) {
    at::native::gpu_kernel(iter, functor);
  } else {
    at::native::gpu_kernel_multiple_outputs(iter, functor);
  }
}

} // namespace schemac
