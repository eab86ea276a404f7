// Part of schemac. Runs a formula unfused for PyTorch to differentiate, as forward mode and higher derivatives need.
//
// PyTorch gives the branch that `where` does not take a gradient of zero, which that branch's own derivatives may turn into
// NaN. So a first run finds the elements in which each step is taken, and in the second, a step's operands are ones in all
// others. The second keeps the conditions of the first. Detaching the operands would not last through torch.export.
#pragma once

#include <ATen/ops/ones_like.h>
#include <schemac/runtime/unfused.h>

namespace schemac::formulas {

// Makes the first run when it is constructed, and then observes the second.
class BranchShield final : public UnfusedRun::Observer {
 public:
  BranchShield(const Call& call, const Analysis& analysis, const Liveness& live)
      : formula_(call.formula), analysis_(analysis), steps_(call.program().step_count) {
    {
      const at::NoGradGuard no_gradients;
      UnfusedRun(call, analysis, live, this).results();
    }
    for (const int result : SetBits{call.wanted}) {
      reach(call.program().results[result], {});
    }
    for (int index = steps_.size() - 1; index >= 0; --index) {
      if (steps_[index].is_reached && steps_[index].shape && !is_leaf(formula_.steps[index])) {
        pass_on(index);
      }
    }
    is_ready_ = true;
  }

  at::Tensor known(int step) override {
    return steps_[step].condition;
  }

  at::Tensor operand(int step, const at::Tensor& value) override {
    const at::Tensor& taken = steps_[step].taken;
    const bool needs_shield = is_ready_ && taken.defined() && value.is_floating_point() && !moves_columns(formula_.steps[step]);
    return needs_shield ? value.where(taken, at::ones_like(value)) : value;
  }

  void computed(int step, const at::Tensor& value) override {
    if (!is_ready_) {
      steps_[step].shape = Shape(value.sym_sizes());
      steps_[step].condition = formula_.steps[step].flags & kIsCondition ? value : at::Tensor();
    }
  }

 private:
  struct Known {
    std::optional<Shape> shape;
    at::Tensor condition;
    bool is_reached = false;
    at::Tensor taken;  // where a result depends on it; undefined for everywhere
  };

  // Such steps have no derivative that could make a NaN.
  static bool moves_columns(const Step& step) {
    return is_structure(step) && step.function != Function::amax && step.function != Function::amin;
  }

  // Notes that a result depends on a step in the elements `where`, or in all if that is undefined.
  void reach(int index, const at::Tensor& where) {
    Known& step = steps_[index];
    if (!step.shape || step.condition.defined() || (step.is_reached && !step.taken.defined())) {
      return;
    }
    const at::Tensor own = where.defined() ? fitted(where, *step.shape) : where;
    step.taken = own.defined() && step.is_reached ? step.taken.logical_or(own) : own;
    step.is_reached = true;
  }

  void pass_on(int index) {
    const Step& step = formula_.steps[index];
    for (int place = 0; place < step.reads; ++place) {
      reach(step.operands[place], taken_in_operand(index, place));
    }
  }

  // Returns the elements of an operand on which a result depends through one step.
  at::Tensor taken_in_operand(int index, int place) const {
    const Step& step = formula_.steps[index];
    const at::Tensor &taken = steps_[index].taken, &condition = steps_[step.operands[0]].condition;
    if ((step.function == Function::where || step.function == Function::mask) && place > 0) {
      const at::Tensor holds =
          condition.defined() ? condition : at::full({}, analysis_.numbers()[step.operands[0]] != 0, at::kBool);
      const at::Tensor branch = place == 1 ? holds : holds.logical_not();
      return taken.defined() ? taken.logical_and(branch) : branch;
    }
    if (!taken.defined()) {
      return taken;
    }
    switch (step.function) {
      case Function::slice:
        return Cut(analysis_, formula_, index, 0).spread(taken);
      case Function::cat:
      case Function::interleave:
        return Cut(analysis_, formula_, index, place).of(taken);
      case Function::part:
        return Cut(analysis_, formula_, step.operands[1], step.number).spread(taken);
      case Function::spread:
        return Cut(analysis_, formula_, step.operands[1], 0).of(taken);
      default:
        return taken;
    }
  }

  const Formula& formula_;
  const Analysis& analysis_;
  std::vector<Known> steps_;
  bool is_ready_ = false;
};

inline Tensors run_differentiably(const Call& call) {
  const Step* steps = call.formula.steps.begin();
  const auto is_choice = [](const Step& step) { return step.function == Function::where && !step.is_uniform(); };
  if (!at::GradMode::is_enabled() || std::none_of(steps, steps + call.formula.forward.step_count, is_choice)) {
    return run_unfused(call);
  }
  const Analysis analysis(call);
  const Liveness live(call, analysis);
  BranchShield shield(call, analysis, live);
  return UnfusedRun(call, analysis, live, &shield).results();
}

} // namespace schemac::formulas
