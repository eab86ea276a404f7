// Part of schemac. The autograd node of a formula. It is not a torch::autograd::Function, since that would cost several
// microseconds a call, and is refused under torch.func.
#pragma once

#include <ATen/core/grad_mode.h>
#include <schemac/handle.h>
#include <schemac/steps.h>
#include <torch/csrc/autograd/functions/utils.h>
#include <torch/csrc/autograd/saved_variable.h>

#include <algorithm>

namespace schemac {

template <typename... Tensors>
bool need_gradients(const Tensors&... tensors) {
  return at::GradMode::is_enabled() && (tensors.requires_grad() || ...);
}

template <typename... Tensors>
bool have_tangents(const Tensors&... tensors) {
  return (tensors._fw_grad(/*level=*/0).defined() || ...);
}

// The state of one backward pass through a FormulaNode: its incoming gradients, saved inputs and computed gradients.
class BackwardPass {
 public:
  using Tensors = torch::autograd::variable_list;

  BackwardPass(const torch::autograd::Node& node, Tensors grads, c10::ArrayRef<torch::autograd::SavedVariable> saved)
      : node_(node), grads_(std::move(grads)), saved_(saved), inputs_(saved.size()), results_(saved.size()) {}

  // Returns a saved input. It is cached, since checkpointing allows each saved tensor to be unpacked only once.
  C10_NOINLINE const at::Tensor& input(size_t index) {
    return inputs_[index].defined() ? inputs_[index] : inputs_[index] = saved_[index].unpack();
  }

  const at::Tensor& grad(size_t index) const {
    return grads_[index];
  }

  // Whether the operators for the gradients can serve. They need the gradient of every result, and must still be those
  // of the formula that made this node. Otherwise the node runs its own copy of their steps, unfused.
  bool can_fuse() const {
    return !is_replaced && std::ranges::all_of(grads_, &at::Tensor::defined);
  }

  // Calls `compute` and stores its results as the gradients of the inputs `targets`, if all of those are wanted and
  // none has been computed yet.
  template <typename Compute>
  void offer(std::initializer_list<size_t> targets, const Compute& compute) {
    if (claim(targets)) {
      store(targets.begin(), compute());
    }
  }

  Tensors take_results() {
    return std::move(results_);
  }

 private:
  // Marks these gradients as computed and returns true, unless one is unwanted or marked, or no gradient has come in.
  C10_NOINLINE bool claim(std::initializer_list<size_t> targets) {
    const auto is_wanted = [&](size_t index) { return !(claimed_ >> index & 1) && node_.task_should_compute_output(index); };
    if (std::ranges::none_of(grads_, &at::Tensor::defined) || !std::ranges::all_of(targets, is_wanted)) {
      return false;
    }
    for (const size_t index : targets) {
      claimed_ |= uint64_t(1) << index;
    }
    return true;
  }

  C10_NOINLINE void store(const size_t* target, const at::Tensor& gradient) {
    results_[*target] = gradient;
  }

  template <typename... Gradients>
  C10_NOINLINE void store(const size_t* targets, const std::tuple<Gradients...>& gradients) {
    std::apply([&](const auto&... gradient) { (store(targets++, gradient), ...); }, gradients);
  }

  uint64_t claimed_ = 0;
  const torch::autograd::Node& node_;
  Tensors grads_;
  c10::ArrayRef<torch::autograd::SavedVariable> saved_;
  Tensors inputs_, results_;
};

struct FormulaInput {
  const at::Tensor& tensor;
  std::optional<uint64_t> needs;  // a bit for each input that its gradient reads, if it has a gradient
};

// The node that a formula adds to autograd's graph. It saves only the inputs that the wanted gradients read. Autograd's
// engine then sums each gradient to its input's shape, and converts it to that input's dtype.
class FormulaNode final : public torch::autograd::Node {
 public:
  FormulaNode(const char* op, c10::ArrayRef<FormulaInput> inputs, std::function<void(BackwardPass&)> run)
      : op_(op), run_(std::move(run)), saved_(inputs.size()) {
    uint64_t needed = 0;
    for (const auto& [tensor, needs] : inputs) {
      const bool has_edge = needs && tensor.requires_grad();
      add_next_edge(has_edge ? torch::autograd::impl::gradient_edge(tensor) : torch::autograd::Edge());
      needed |= has_edge ? *needs : 0;
    }
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (needed >> index & 1) {
        saved_[index] = torch::autograd::SavedVariable(inputs[index].tensor, /*is_output=*/false);
      }
    }
  }

  std::string name() const override {
    return c10::str(op_, "Backward");
  }

  void release_variables() override {
    const std::lock_guard lock(mutex_);
    for (auto& input : saved_) {
      input.reset_data();
    }
  }

 private:
  torch::autograd::variable_list apply(torch::autograd::variable_list&& grads) override {
    const std::lock_guard lock(mutex_);
    BackwardPass pass(*this, std::move(grads), saved_);
    run_(pass);
    return pass.take_results();
  }

  const char* op_;
  std::function<void(BackwardPass&)> run_;
  std::vector<torch::autograd::SavedVariable> saved_;
};

// Creates a FormulaNode that calls `run` in the backward pass, and makes it the `grad_fn` of each result.
template <typename Results, typename Made = FormulaNode, typename Pointer = decltype(torch::autograd::Edge::function)>
C10_NOINLINE void record(const char* op, const Results& results, c10::ArrayRef<FormulaInput> inputs, std::function<void(BackwardPass&)> run) {
  Pointer node;
  if constexpr (std::is_same_v<Pointer, std::shared_ptr<torch::autograd::Node>>) {  // before PyTorch 2.13
    // deleteNode frees a long chain of nodes without recursion.
    node = Pointer(new Made(op, inputs, std::move(run)), [](typename Pointer::element_type* freed) { deleteNode(freed); });
  } else {
    node = c10::make_intrusive<Made>(op, inputs, std::move(run));
  }
  for_each_tensor([&](const at::Tensor& result) { torch::autograd::set_history(result, node); }, results);
}

} // namespace schemac
