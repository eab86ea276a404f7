// Part of schemac. Tells the kinds of step apart. All of this follows from the tables, and is the same for each call.
#pragma once

#include <schemac/formula_table.h>

#include <algorithm>
#include <span>

namespace schemac::formulas {

// Returns the operands whose values a step needs.
inline std::span<const short> reads_of(const Step& step) {
  return {step.operands, size_t(step.reads)};
}

inline bool is_one_of(const Step& step, std::initializer_list<Function> functions) {
  return std::ranges::count(functions, step.function) > 0;
}

// Whether a step is given to a kernel, and not computed by it.
inline bool is_leaf(const Step& step) {
  return step.function == Function::argument || step.function == Function::gradient || step.is_uniform();
}

// Whether a step concerns rows, shapes or dtypes, as those of schemac/formulas/structure.py do.
inline bool is_structure(const Step& step) {
  using enum Function;
  constexpr Function kStructures[] = {SCHEMAC_FORMULA_STRUCTURES};
  return kStructures[0] <= step.function && step.function <= std::end(kStructures)[-1];
}

// Whether a step is a condition on two numbers.
inline bool is_comparison(const Formula& formula, const Step& step) {
  const bool is_binary_condition = step.flags & kIsCondition && !is_structure(step) && step.reads == 2;
  return is_binary_condition && !(formula.steps[step.operands[0]].flags & kIsCondition);
}

inline bool is_cast(const Step& step) {
  return step.function == Function::cast || step.function == Function::cast_like || step.function == Function::assign;
}

} // namespace schemac::formulas
