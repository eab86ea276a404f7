// Part of schemac. Finds the steps that one call needs, given the results that it wants and the branches that it takes.
#pragma once

#include <schemac/runtime/analysis.h>

namespace schemac::formulas {

inline bool is_leaf(const Step& step) {
  return step.function == Function::argument || step.function == Function::gradient || step.is_uniform();
}

class Liveness {
 public:
  Liveness(const Call& call, const Analysis& analysis)
      : formula_(call.formula), analysis_(analysis), marks_(call.program().step_count) {
    mark_results(formula_.forward, call.active, kIsShaped);
    mark_results(call.program(), call.wanted, kIsNeeded);
    for (int index = 0; index < int(marks_.size()); ++index) {
      marks_[index] |= is_off(index) ? kIsOff : 0;
    }
    for (int index = marks_.size() - 1; index >= 0; --index) {
      pass_on(index);
    }
  }

  // Whether a step is part of the results that take part in the call. Every step of the gradients counts as such.
  bool is_shaped(int step) const {
    return step >= formula_.forward.step_count || marks_[step] & kIsShaped;
  }

  // Whether the wanted values are computed from a step.
  bool is_needed(int step) const {
    return marks_[step] & kIsNeeded && is_shaped(step);
  }

  // Whether a step is a mask that is zero for the whole call.
  bool masks_all(const Step& step) const {
    return step.function == Function::mask && marks_[step.operands[0]] & kIsOff;
  }

 private:
  enum Mark { kIsShaped = 1, kIsNeeded = 2, kIsOff = 4 };

  void mark_results(const Program& program, Mask results, Mark mark) {
    for (int result = 0; result < program.results.size; ++result) {
      marks_[program.results[result]] |= results >> result & 1 ? mark : 0;
    }
  }

  // Whether a step is a condition that is false for the whole call.
  bool is_off(int index) const {
    const Step& step = formula_.steps[index];
    const auto off = [&](int place) { return bool(marks_[step.operands[place]] & kIsOff); };
    if (step.is_uniform()) {
      return step.flags & kIsCondition && analysis_.numbers()[index] == 0;
    }
    return step.function == Function::and_ ? off(0) || off(1)
        : step.function == Function::or_   ? off(0) && off(1)
                                           : step.function == Function::fit && off(0);
  }

  void pass_on(int index) {
    const Step& step = formula_.steps[index];
    const char marks = marks_[index] & (kIsShaped | kIsNeeded);
    if (is_leaf(step)) {
      return;
    }
    if (step.function == Function::choose || masks_all(step)) {
      marks_[step.function == Function::choose ? analysis_.chosen(step) : step.operands[0]] |= marks;
      return;
    }
    for (int place = 0; place < step.reads; ++place) {
      marks_[step.operands[place]] |= marks;
    }
    if (step.function == Function::assign) {
      marks_[step.operands[1]] |= marks & kIsShaped;
    }
  }

  const Formula& formula_;
  const Analysis& analysis_;
  c10::SmallVector<char, 128> marks_;
};

} // namespace schemac::formulas
