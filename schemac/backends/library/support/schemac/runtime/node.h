// Part of schemac. Gives formulas their place in autograd's graph. torch::autograd::Function would cost several
// microseconds a call, and is refused under torch.func.
#pragma once

#include <schemac/runtime/differentiable.h>
#include <schemac/runtime/fused.h>
#include <torch/csrc/autograd/functions/utils.h>
#include <torch/csrc/autograd/saved_variable.h>

namespace schemac::formulas {

// The node that a call adds to autograd's graph, with an edge for each tensor that has a gradient. It saves no result and
// no intermediate value. Of the inputs, it leaves out those for which the gradient of a result can stand in.
class FormulaNode final : public torch::autograd::Node {
 public:
  FormulaNode(const Formula& formula, Arguments arguments, Arguments results) : formula_(formula), numbers_(arguments.size()), saved_(formula.tensors.size) {
    torch::autograd::edge_list edges(formula.targets.size);
    Mask read = 0;
    for (int index = 0; index < formula.targets.size; ++index) {
      const at::Tensor* tensor = tensor_in(arguments[formula.tensors[formula.targets[index].tensor].position]);
      if (tensor && tensor->requires_grad()) {
        edges[index] = torch::autograd::impl::gradient_edge(*tensor);
        read |= formula.targets[index].reads_tensors;
      }
    }
    set_next_edges(std::move(edges));
    for (size_t position = 0; position < arguments.size(); ++position) {
      numbers_[position] = arguments[position].isTensor() ? c10::IValue() : arguments[position];
    }
    for (int place = 0; place < formula.tensors.size; ++place) {
      const at::Tensor* tensor = tensor_in(arguments[formula.tensors[place].position]);
      if (tensor && (read >> place & 1 || formula.tensors[place].is_optional)) {
        saved_[place] = torch::autograd::SavedVariable(*tensor, /*is_output=*/false);
      } else if (tensor && !is_like_all(*tensor, results)) {
        saved_[place] = torch::autograd::SavedVariable(stand_in(*tensor), /*is_output=*/false);
      }
    }
  }

  std::string name() const override {
    return c10::str(formula_.name, *formula_.overload ? "." : "", formula_.overload, "Backward");
  }

  void release_variables() override {
    const std::lock_guard lock(mutex_);
    for (auto& input : saved_) {
      input.reset_data();
    }
  }

 private:
  using Gradients = torch::autograd::variable_list;

  static bool is_like_all(const at::Tensor& tensor, Arguments results) {
    return std::ranges::all_of(results, [&](const c10::IValue& value) {
      const at::Tensor& result = value.toTensor();
      return result.dtype() == tensor.dtype() && result.device() == tensor.device() && TORCH_GUARD_OR_FALSE(c10::sym_equals(result.sym_sizes(), tensor.sym_sizes()));
    });
  }

  // Returns a tensor of the same shape and dtype, for one whose values are not needed, and so may be changed or freed.
  static at::Tensor stand_in(const at::Tensor& tensor) {
    const at::NoGradGuard no_gradients;
    if (tensor.is_nested() || tensor.device().type() == at::kLazy || tensor.is_xla()) {  // these cannot be expanded from one element
      return tensor.detach().clone();
    }
    return tensor.new_zeros({}).expand_symint(tensor.sym_sizes());
  }

  // Computes all wanted gradients in one pass.
  Gradients apply(Gradients&& grads) override {
    const std::lock_guard lock(mutex_);
    Gradients results(formula_.targets.size);
    if (const Mask wanted = wanted_given(grads)) {
      const torch::jit::Stack arguments = arguments_of(grads, wanted);
      const Tensors computed = compute(Call(formula_, arguments, /*wants_gradients=*/true));
      std::ranges::copy(computed, results.begin());
    }
    return results;
  }

  // Returns the gradients that autograd needs, but for those that only undefined ones would add to.
  Mask wanted_given(const Gradients& grads) const {
    Mask given = 0, wanted = 0;
    for (size_t result = 0; result < grads.size(); ++result) {
      given |= grads[result].defined() ? bit(result) : 0;
    }
    for (int index = 0; index < formula_.targets.size; ++index) {
      wanted |= task_should_compute_output(index) && formula_.targets[index].reads_gradients & given ? bit(index) : 0;
    }
    return wanted;
  }

  // Returns the arguments of the operator of the gradients.
  torch::jit::Stack arguments_of(const Gradients& grads, Mask wanted) const {
    const auto or_none = [](at::Tensor tensor) { return tensor.defined() ? c10::IValue(std::move(tensor)) : c10::IValue(); };
    torch::jit::Stack arguments;
    arguments.reserve(grads.size() + numbers_.size() + 1);
    std::ranges::transform(grads, std::back_inserter(arguments), or_none);
    arguments.insert(arguments.end(), numbers_.begin(), numbers_.end());
    for (int place = 0; place < formula_.tensors.size; ++place) {
      arguments[grads.size() + formula_.tensors[place].position] = or_none(saved_[place].unpack());
    }
    arguments.emplace_back(int64_t(wanted));
    return arguments;
  }

  // After an edit, the operator would be that of another formula.
  Tensors compute(const Call& call) const {
    if (is_plain(call)) {
      return run(call);
    }
    if (!state_of(formula_).registry->is_running()) {
      return run_differentiably(call);
    }
    const Tensors computed = call_operator(call, call.all.vec());
    Tensors results(formula_.targets.size);
    for (Mask left = call.wanted, next = 0; left; left &= left - 1) {
      results[std::countr_zero(left)] = computed[next++];
    }
    return results;
  }

  // Whether nothing but the CPU kernel would see the call: no subclass, transform, mode, profiler or autograd.
  static bool is_plain(const Call& call) {
    const auto is_plain = [](const at::Tensor* tensor) {
      using enum c10::DispatchKey;
      constexpr c10::DispatchKeySet kUsual({CPU, ADInplaceOrView, AutogradCPU, AutocastCPU});
      return !tensor || (kUsual.isSupersetOf(tensor->key_set()) && !needs_gradient(*tensor) && !has_tangent(*tensor));
    };
    const bool is_watched = c10::impl::tls_local_dispatch_key_set().included_ != c10::default_included_set || at::hasCallbacks();
    return !is_watched && std::ranges::all_of(call.tensors, is_plain);
  }

  const Formula& formula_;
  std::vector<c10::IValue> numbers_;  // None in the place of a tensor
  std::vector<torch::autograd::SavedVariable> saved_;
};

// Makes a FormulaNode the origin of a call's results.
template <typename Made = FormulaNode, typename Pointer = decltype(torch::autograd::Edge::function)>
void record(const Formula& formula, Arguments arguments, Arguments results) {
  Pointer node;
  if constexpr (std::is_same_v<Pointer, std::shared_ptr<torch::autograd::Node>>) {  // before PyTorch 2.13
    // deleteNode frees a long chain of nodes without recursion.
    node = Pointer(new Made(formula, arguments, results), [](typename Pointer::element_type* freed) { deleteNode(freed); });
  } else {
    node = c10::make_intrusive<Made>(formula, arguments, results);
  }
  for (const c10::IValue& result : results) {
    // A result of integers has no gradient, but keeps its place among the node's inputs.
    torch::autograd::set_history(result.toTensor().is_floating_point() ? result.toTensor() : at::Tensor(), node);
  }
}

} // namespace schemac::formulas
