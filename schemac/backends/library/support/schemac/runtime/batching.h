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

// One call with the batch as the first dimension of its tensors.
class BatchedCall {
 public:
  BatchedCall(const Call& call, int64_t level) : call_(call), formula_(call.formula), analysis_(call), level_(level) {
    for (size_t place = 0; place < call.tensors.size(); ++place) {
      if (const at::Tensor* tensor = call.tensors[place]) {
        const auto [unwrapped, dim] = at::functorch::unwrapTensorAtLevel(*tensor, level);
        if (dim) {
          batch_ = unwrapped.sym_size(*dim);
          batched_ |= bit(place);
        }
        rank_ = std::max(rank_, tensor->dim() - has_last(place));
      }
    }
    // A batch has a gradient for each of its members, and tensors that are joined or assigned must have the same rows.
    const auto needs_same_rows = [](const Step& step) {
      return is_one_of(step, {Function::cat, Function::interleave, Function::gather, Function::assign});
    };
    expands_all_ = batch_ && (call.is_backward || std::ranges::any_of(formula_.steps, needs_same_rows));
  }

  // With one more dimension, a 0-d tensor would outrank others when dtypes are promoted, and `dim()` would be wrong.
  bool changes_meaning() const {
    for (size_t place = 0; place < call_.tensors.size(); ++place) {
      const at::Tensor* tensor = call_.tensors[place];
      const auto differs = [&](const at::Tensor* other) { return other && other->dtype() != tensor->dtype(); };
      if (tensor && tensor->dim() == 0 && has_batch(place) && std::ranges::any_of(call_.tensors, differs)) {
        return true;
      }
    }
    for (int index = 0; index < formula_.forward.step_count && !formula_.is_elementwise; ++index) {
      const Step& step = formula_.steps[index];
      const bool loses_dimensions = step.function == Function::squeeze && !analysis_[index].has_rows;
      if (step.function == Function::rank || loses_dimensions) {
        return true;
      }
    }
    return false;
  }

  Tensors run() const {
    std::vector<Shape> shapes;
    for (const int result : SetBits{call_.wanted}) {
      shapes.push_back(analysis_.output(result).shape);
    }
    const c10::impl::ExcludeDispatchKeyGuard below(c10::DispatchKey::FuncTorchBatched);
    const Tensors computed = call_operator(call_, arguments());  // which are only the wanted results
    Tensors results(call_.program().results.size);
    size_t next = 0;
    for (const int result : SetBits{call_.wanted}) {
      results[result] = result_has_batch(result) ? as_batched(computed[next], std::move(shapes[next])) : computed[next];
      ++next;
    }
    return results;
  }

 private:
  // In a pointwise formula, the last dimension is like any other.
  bool has_last(int place) const {
    return !formula_.is_pointwise && analysis_.has_last(place);
  }

  bool has_batch(int place) const {
    return expands_all_ || has_bit(batched_, place);
  }

  bool result_has_batch(int result) const {
    if (!batch_) {
      return false;
    }
    return expands_all_ || formula_.is_elementwise || analysis_[formula_.forward.results[result]].inputs & batched_;
  }

  // Returns a result that has the batch first as a batch of tensors of `shape`.
  at::Tensor as_batched(const at::Tensor& computed, Shape shape) const {
    shape.insert(shape.begin(), *batch_);
    const bool has_shape = computed.dim() == std::ssize(shape);
    return at::functorch::makeBatched(has_shape ? computed : computed.reshape_symint(shape), 0, level_);
  }

  torch::jit::Stack arguments() const {
    torch::jit::Stack all = call_.all.vec();
    const int gradients = call_.tensors.size() - formula_.tensors.size;
    for (int place = 0; place < int(call_.tensors.size()); ++place) {
      const bool is_gradient = place >= formula_.tensors.size;
      c10::IValue& argument = all[is_gradient ? place - formula_.tensors.size : gradients + formula_.tensors[place].position];
      if (tensor_in(argument) && has_batch(place)) {
        argument = with_batch_first(place);
      }
    }
    return all;
  }

  // Returns a tensor with the batch first, and with dimensions of size 1 after it, so that the batches of all line up.
  at::Tensor with_batch_first(int place) const {
    auto [tensor, dim] = at::functorch::unwrapTensorAtLevel(*call_.tensors[place], level_);
    Shape shape(tensor.sym_sizes());
    shape.insert(shape.begin(), *batch_);
    tensor = dim ? tensor.movedim(*dim, 0) : tensor.expand_symint(shape);
    const bool is_bare = place < formula_.tensors.size ? formula_.tensors[place].is_per_row : !has_last(place);
    while (tensor.dim() <= rank_ + !(formula_.is_pointwise || is_bare)) {
      tensor = tensor.unsqueeze(1);
    }
    return tensor;
  }

  const Call& call_;
  const Formula& formula_;
  Analysis analysis_;
  int64_t level_;
  int64_t rank_ = 0;  // the most dimensions that the rows of a tensor have
  std::optional<c10::SymInt> batch_;  // its size, if any tensor has it
  Mask batched_ = 0;                  // the tensors that have it
  bool expands_all_;                  // the others are given it too
};

inline Tensors run_batched(const Call& call) {
  const auto layer = at::functorch::maybeCurrentDynamicLayer();
  TORCH_CHECK(layer, call.formula.name, " was given a tensor that has escaped from inside vmap");
  const BatchedCall batched(call, layer->layerId());
  return batched.changes_meaning() ? run_unfused(call) : batched.run();
}

} // namespace schemac::formulas

#endif
