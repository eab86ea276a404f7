// Part of schemac. Gives formulas their place in autograd's graph. torch::autograd::Function would cost several
// microseconds a call, and is refused under torch.func.
#pragma once

#include <schemac/runtime/fused.h>
#include <torch/csrc/autograd/functions/utils.h>
#include <torch/csrc/autograd/saved_variable.h>

#include <bit>

namespace schemac::formulas {

// The node that a call adds to autograd's graph, with an edge for each argument. It saves only the inputs that the
// wanted gradients read. Autograd's engine then sums each gradient to its input's shape, and gives it that dtype.
class FormulaNode final : public torch::autograd::Node {
 public:
  FormulaNode(const Formula& formula, Arguments arguments) : formula_(formula), numbers_(arguments.size()), saved_(arguments.size()) {
    torch::autograd::edge_list edges(arguments.size());
    c10::SmallVector<bool, 16> is_read(arguments.size());
    for (int gradient = 0; gradient < whole().targets.size; ++gradient) {
      if (const int target = whole().targets[gradient]; arguments[target].toTensor().requires_grad()) {
        edges[target] = torch::autograd::impl::gradient_edge(arguments[target].toTensor());
        for (const int source : formula.backwards[gradient].sources) {
          if (source >= 0) {
            is_read[source] = true;
          }
        }
      }
    }
    set_next_edges(std::move(edges));
    for (size_t index = 0; index < arguments.size(); ++index) {
      if (!arguments[index].isTensor()) {
        numbers_[index] = arguments[index];
      } else if (is_read[index]) {
        saved_[index] = torch::autograd::SavedVariable(arguments[index].toTensor(), /*is_output=*/false);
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

  const Backward& whole() const {
    return formula_.backwards.back();
  }

  // Computes all wanted gradients in one pass.
  Gradients apply(Gradients&& grads) override {
    const std::lock_guard lock(mutex_);
    uint64_t wanted = 0;
    for (int gradient = 0; gradient < whole().targets.size; ++gradient) {
      wanted |= uint64_t(task_should_compute_output(whole().targets[gradient])) << gradient;
    }
    Gradients results(saved_.size());
    if (wanted && std::ranges::any_of(grads, &at::Tensor::defined)) {
      const Backward& backward = std::has_single_bit(wanted) ? formula_.backwards[std::countr_zero(wanted)] : whole();
      const uint64_t wanted_of_it = std::has_single_bit(wanted) ? 1 : wanted;
      const Tensors computed = compute(backward, arguments_of(backward, grads, wanted), wanted_of_it, grads);
      for (int index = 0; index < backward.targets.size; ++index) {
        results[backward.targets[index]] = wanted_of_it >> index & 1 ? computed[index] : at::Tensor();
      }
    }
    return results;
  }

  // An input that no wanted gradient reads is left undefined.
  torch::jit::Stack arguments_of(const Backward& backward, const Gradients& grads, uint64_t wanted) const {
    const auto is_read = [&](short source) {
      for (int gradient = 0; gradient < whole().targets.size; ++gradient) {
        if (wanted >> gradient & 1 && std::ranges::count(formula_.backwards[gradient].sources, source)) {
          return true;
        }
      }
      return false;
    };
    torch::jit::Stack arguments;
    arguments.reserve(backward.sources.size + backward.targets.size);
    for (const short source : backward.sources) {
      if (source < 0) {
        arguments.emplace_back(grads[~source]);
      } else if (!numbers_[source].isNone()) {
        arguments.push_back(numbers_[source]);
      } else {
        arguments.emplace_back(is_read(source) ? saved_[source].unpack() : at::Tensor());
      }
    }
    return arguments;
  }

  // Returns a tensor for each result of `backward`, which may be undefined unless it is wanted.
  Tensors compute(const Backward& backward, torch::jit::Stack arguments, uint64_t wanted, const Gradients& grads) const {
    const Formula& formula = *backward.formula;
    // The operator needs the gradient of every result, and after an edit it would be that of another formula.
    const bool can_dispatch = state_of(formula_).registry->is_running() && std::ranges::all_of(grads, &at::Tensor::defined);
    // The operator would compute the unwanted gradients too, so a plain call for only some goes straight to the kernel.
    if (can_dispatch && std::popcount(wanted) < formula.results.size && are_plain(tensors_of(arguments))) {
      if (const FusedCall call(formula, arguments, wanted); call.route(/*is_cuda=*/false) == Route::Fused) {
        return spread(call.run(/*is_cuda=*/false), wanted, formula.results.size);
      }
    }
    const at::Tensor& like = *std::ranges::find_if(grads, &at::Tensor::defined);
    for (size_t index = 0; index < arguments.size(); ++index) {
      const bool is_input = backward.sources[index] >= 0;
      if (is_input && arguments[index].isTensor() && !arguments[index].toTensor().defined()) {
        arguments[index] = like.detach();  // it stands in for an input that only unwanted results read
      }
    }
    return can_dispatch ? call_operator(formula, arguments) : run_unfused(formula, arguments);
  }

  // Whether nothing but the CPU kernel would see a call on these tensors: no subclass, transform, mode or autograd.
  static bool are_plain(at::TensorList tensors) {
    const auto is_plain = [](const at::Tensor& tensor) {
      using enum c10::DispatchKey;
      constexpr c10::DispatchKeySet kUsual({CPU, ADInplaceOrView, AutogradCPU, AutocastCPU});
      return kUsual.isSupersetOf(tensor.key_set()) && !needs_gradient(tensor) && !has_tangent(tensor);
    };
    return c10::impl::tls_local_dispatch_key_set().included_ == c10::default_included_set && std::ranges::all_of(tensors, is_plain);
  }

  // Returns `count` results, of which the wanted ones are taken in order from `computed`.
  static Tensors spread(const Tensors& computed, uint64_t wanted, int count) {
    Tensors results(count);
    for (int index = 0, next = 0; index < count; ++index) {
      results[index] = wanted >> index & 1 ? computed[next++] : at::Tensor();
    }
    return results;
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
    node = Pointer(new Made(formula, arguments), [](typename Pointer::element_type* freed) { deleteNode(freed); });
  } else {
    node = c10::make_intrusive<Made>(formula, arguments);
  }
  for (const c10::IValue& result : results) {
    torch::autograd::set_history(result.toTensor(), node);
  }
}

} // namespace schemac::formulas
