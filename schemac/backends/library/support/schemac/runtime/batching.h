// Part of schemac. The rule of torch.vmap for any formula: the batch is one more dimension to broadcast over.
#pragma once

#include <schemac/runtime/unfused.h>

// PyTorch's header needs another, for which schemac's own builds put schemac/runtime/stand_ins on the include path.
#if !__has_include(<nlohmann/json.hpp>)

namespace schemac::formulas {
constexpr auto run_batched = run_unfused;
}

#else
#include <ATen/functorch/PlumbingHelper.h>

namespace schemac::formulas {

inline Tensors run_batched(const Formula& formula, Arguments arguments) {
  const auto layer = at::functorch::maybeCurrentDynamicLayer();
  TORCH_CHECK(layer, formula.name, " was given a tensor that has escaped from inside vmap");
  const int64_t level = layer->layerId();
  const Tensors inputs = tensors_of(arguments);
  bool is_batched = false;
  int64_t rank = 0;
  for (const at::Tensor& input : inputs) {
    if (at::functorch::isBatchedAtLevel(input, level)) {
      // With its batch dimension, a 0-d tensor would outrank the others when dtypes are promoted.
      const auto differs = [&](const at::Tensor& other) { return other.dtype() != input.dtype(); };
      if (input.dim() == 0 && std::ranges::any_of(inputs, differs)) {
        return run_unfused(formula, arguments);
      }
      is_batched = true;
    }
    rank = std::max(rank, input.dim());
  }
  const c10::impl::ExcludeDispatchKeyGuard below(c10::DispatchKey::FuncTorchBatched);
  torch::jit::Stack unwrapped = arguments.vec();
  for (c10::IValue& argument : unwrapped) {
    if (argument.isTensor()) {
      auto [tensor, batch_dim] = at::functorch::unwrapTensorAtLevel(argument.toTensor(), level);
      tensor = batch_dim ? tensor.movedim(*batch_dim, 0) : tensor;
      while (batch_dim && tensor.dim() <= rank) {
        tensor = tensor.unsqueeze(1);
      }
      argument = tensor;
    }
  }
  Tensors results = call_operator(formula, unwrapped);
  for (at::Tensor& result : results) {
    result = is_batched ? at::functorch::makeBatched(result, 0, level) : result;
  }
  return results;
}

} // namespace schemac::formulas

#endif
