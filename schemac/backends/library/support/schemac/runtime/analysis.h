// Part of schemac. Works out the dtype and the shape of each step for one call, by the rules of eager PyTorch, and the
// values of the steps that are uniform. Tracing and running share this, so they agree.
#pragma once

#include <schemac/runtime/dtypes.h>
#include <schemac/runtime/numbers.h>
#include <schemac/ufunc_layout.h>

namespace schemac::formulas {

using Shape = c10::SymDimVector;

// What is known of one step. Its shape is that of its rows, and then its width if it has a last dimension.
struct Fact {
  at::ScalarType dtype = at::kDouble;          // for a number, Bool, Long or Double
  at::ScalarType operand_dtype = at::kDouble;  // to which its operands are promoted
  bool is_number = false;
  bool is_traced = false;  // it is a number whose value is not known, as it comes from a symbolic width or a 0-d tensor
  bool has_last = false;
  bool has_rows = false;  // it has other dimensions than the last
  short failure = -1;     // the step that fails, if this one cannot be computed
  Mask inputs = 0;        // the tensors whose rows it has, broadcast together
  c10::SymInt width = 1;
  int64_t start = 0;  // of a slice
};

// A tensor that a call returns.
struct Output {
  Shape shape;
  at::ScalarType dtype;
  const at::Tensor* model;  // the input whose strides it has, or null if it is contiguous
};

class Analysis {
 public:
  // A step that fails matters only if a result needs it, as it may be in a branch that the call does not take.
  explicit Analysis(const Call& call) : call_(call), formula_(call.formula), numbers_(call) {
    facts_.resize(call.program().step_count);
    if (formula_.is_elementwise) {
      whole_.emplace(call.inputs(), /*is_formula=*/true);
    }
    for (int index = 0; index < int(facts_.size()); ++index) {
      try {
        analyze(index);
        mark_if_traced(index);
      } catch (const c10::Error&) {
        facts_[index].failure = index;
        errors_.emplace(index, std::current_exception());
      }
    }
    for (int result = 0; result < formula_.forward.results.size; ++result) {
      raise_failure(facts_[formula_.forward.results[result]].failure);
    }
  }

  const Fact& operator[](int step) const {
    return facts_[step];
  }

  const Numbers& numbers() const {
    return numbers_;
  }

  at::ScalarType dtype_of(int step) const {
    return whole_ ? whole_->options.dtype().toScalarType() : facts_[step].dtype;
  }

  Shape shape_of(int step) const {
    Shape shape = whole_ ? whole_->shape : rows_of(facts_[step].inputs);
    shape.append(!whole_ && facts_[step].has_last, facts_[step].width);
    return shape;
  }

  // Returns the shape to which the rows of some inputs broadcast.
  Shape rows_of(Mask inputs) const {
    Shape shape;
    for (; inputs; inputs &= inputs - 1) {
      const int place = std::countr_zero(inputs);
      const c10::SymIntArrayRef sizes = call_.tensors[place]->sym_sizes();
      shape = at::infer_size_symdimvector(shape, sizes.slice(0, sizes.size() - has_last(place)));
    }
    return shape;
  }

  // Whether a tensor of the call has a dimension for its columns.
  bool has_last(int place) const {
    if (place >= formula_.tensors.size) {
      return facts_[formula_.forward.results[place - formula_.tensors.size]].has_last;
    }
    return !formula_.tensors[place].is_per_row && call_.tensors[place]->dim() > 0;
  }

  // Returns the branch that a `choose` step takes.
  int chosen(const Step& step) const {
    return step.operands[numbers_[step.operands[0]] != 0 ? 1 : 2];
  }

  // Describes a result of the call's program. A gradient is like its tensor.
  Output output(int result) const {
    Output output;
    if (call_.is_backward) {
      const TensorArgument& argument = formula_.tensors[formula_.targets[result].tensor];
      const at::Tensor* tensor = call_.tensors[formula_.targets[result].tensor];
      TORCH_CHECK(tensor && tensor->is_floating_point(), formula_.name, " has no gradient for this `", argument.name, "`");
      output = {Shape(tensor->sym_sizes()), tensor->scalar_type(), layout_model({tensor}, tensor->sym_sizes())};
    } else {
      const int step = formula_.forward.results[result];
      output = {shape_of(step), dtype_of(step), nullptr};
      output.model = layout_model(call_.tensors, output.shape);
    }
    if (output.model && !formula_.is_pointwise && !TORCH_GUARD_OR_FALSE(output.model->sym_stride(-1).sym_eq(1))) {
      output.model = nullptr;  // kernels are quick only on rows that lie in one piece
    }
    return output;
  }

 private:
  void raise_failure(int step) const {
    if (const auto error = errors_.find(step); error != errors_.end()) {
      std::rethrow_exception(error->second);
    }
    TORCH_CHECK(step < 0, formula_.name, " reads `", formula_.steps[step].text, "`, which is None");
  }

  void analyze(int index) {
    const Step& step = formula_.steps[index];
    if (!step.is_uniform() && (whole_ || index >= formula_.forward.step_count)) {
      return;
    }
    if (step.function == Function::present) {
      const int position = step.operands[0];
      const c10::IValue& given = call_.arguments[std::max(position, 0)];
      return set_number(index, at::kBool, position < 0 ? call_.active >> ~position & 1 : tensor_in(given) || (!given.isNone() && !given.isTensor()));
    }
    if (whole_) {
      return numbers_.compute(index, step.flags & kMayBeInteger);
    }
    if (step.function == Function::argument) {
      return read_argument(index, step);
    }
    if (const int failure = failure_before(step); failure >= 0) {
      numbers_.set(index, 0);
      facts_[index].failure = index < formula_.forward.step_count ? failure : -1;  // gradients ignore dead branches
      facts_[index].is_number = step.is_uniform();
    } else if (step.is_uniform()) {
      compute_number(index, step);
    } else {
      facts_[index] = tensor_fact(step);
    }
  }

  // A traced number gets a value that stands for all of its type: true, a fraction, or an integer. In an elementwise formula,
  // that integer is one that float cannot hold.
  void mark_if_traced(int index) {
    const Step& step = formula_.steps[index];
    Fact& fact = facts_[index];
    if (!step.is_uniform() || fact.failure >= 0 || !has_traced_source(step)) {
      return;
    }
    if (step.flags & kIsGuarded) {
      return numbers_.set(index, call_.arguments.back().toInt() >> int(step.number) & 1);
    }
    if (whole_) {
      const auto is_integer = [&](int operand) { return math::is_integer(numbers_[operand]); };
      const bool are_integers = is_integer(index) && std::all_of(step.operands, step.operands + step.reads, is_integer);
      fact.dtype = step.flags & kIsCondition ? at::kBool : step.flags & kMayBeInteger && are_integers ? at::kLong : at::kDouble;
    }
    fact.is_traced = true;
    numbers_.set(index, fact.dtype == at::kBool ? 1 : fact.dtype != at::kLong ? 0.5 : whole_ ? 0x1p31 : 2);
  }

  bool has_traced_source(const Step& step) const {
    switch (step.function) {
      case Function::argument:
        return call_.arguments[step.operands[0]].isTensor();
      case Function::width:
        return !(step.flags & kShapes) && !facts_[step.operands[0]].width.maybe_as_int();
      case Function::choose:
        return facts_[chosen(step)].is_traced;
      default:
        return std::any_of(step.operands, step.operands + step.reads, [&](int operand) { return facts_[operand].is_traced; });
    }
  }

  int failure_before(const Step& step) const {
    if (step.function == Function::choose) {
      return std::max(facts_[step.operands[0]].failure, facts_[chosen(step)].failure);
    }
    const auto fails = [&](int operand) { return operand >= 0 && facts_[operand].failure >= 0; };
    const short* found = std::ranges::find_if(step.operands, fails);
    return found == std::end(step.operands) ? -1 : facts_[*found].failure;
  }

  void read_argument(int index, const Step& step) {
    Fact& fact = facts_[index];
    if (step.is_uniform() && !call_.arguments[step.operands[0]].isNone()) {
      const at::Scalar given = numbers_.scalar_of(step);
      numbers_.compute(index, false);
      return set_number(index, given.isBoolean() ? at::kBool : given.isFloatingPoint() ? at::kDouble : at::kLong, numbers_[index]);
    }
    const int place = step.is_uniform() ? -1 : call_.place_of(step);
    if (place < 0 || !call_.tensors[place]) {
      numbers_.set(index, 0);
      fact.failure = index;
      return;
    }
    const at::Tensor& tensor = *call_.tensors[place];
    fact.dtype = tensor.scalar_type(), fact.inputs = bit(place), fact.has_last = has_last(place);
    fact.has_rows = tensor.dim() > fact.has_last, fact.width = fact.has_last ? tensor.sym_size(-1) : 1;
    TORCH_CHECK_NOT_IMPLEMENTED(!std::isnan(limits_of(fact.dtype).largest), formula_.name, " cannot take a tensor of ", fact.dtype);
  }

  void set_number(int index, at::ScalarType dtype, math::Exact value) {
    facts_[index].dtype = dtype, facts_[index].is_number = true;
    numbers_.set(index, value);
  }

  void compute_number(int index, const Step& step) {
    const Fact& x = facts_[std::max<int>(step.operands[0], 0)];
    switch (step.function) {
      case Function::number:
        return set_number(index, step.flags & kMayBeInteger ? at::kLong : at::kDouble, step.number);
      case Function::width:
        check(x.has_last || step.number, "a tensor without dimensions has no last one");
        return set_number(index, at::kLong, known_width(x, step));
      case Function::rank:
        return set_number(index, at::kLong, shape_of(step.operands[0]).size());
      case Function::is_floating:
        return set_number(index, at::kBool, !is_whole(x.dtype));
      case Function::limit:
        return set_number(index, is_whole(x.dtype) ? at::kLong : at::kDouble, limit_of(x.dtype, step.text));
      case Function::require:
        check(numbers_[step.operands[1]] != 0, step.text);
        return set_number(index, x.dtype, numbers_[step.operands[0]]);
      case Function::choose:
        return set_number(index, facts_[chosen(step)].dtype, numbers_[chosen(step)]);
      case Function::cast: {
        const math::Exact value = numbers_[step.operands[0]];
        return set_number(index, at::ScalarType(int(step.number)), Dtype(int(step.number)) == Dtype::Long ? std::trunc(value) + 0 : double(value));
      }
      default:
        return compute_function(index, step);
    }
  }

  // A traced width stays symbolic, unless a shape depends on its value.
  static math::Exact known_width(const Fact& fact, const Step& step) {
    const std::optional<int64_t> known = step.flags & kShapes ? fact.width.guard_int(__FILE__, __LINE__) : fact.width.maybe_as_int();
    return known ? *known : 1;
  }

  static math::Exact limit_of(at::ScalarType dtype, std::string_view name) {
    if (dtype == at::kLong && name == "max") {
      return std::numeric_limits<int64_t>::max();  // which a double would round up
    }
    const Limits limits = limits_of(dtype);
    return name == "eps" ? limits.eps : name == "tiny" ? limits.smallest_normal : name == "max" ? limits.largest : limits.lowest;
  }

  // As in Python, a function of integers that does not give an integer, such as 2 ** -1, gives a float.
  void compute_function(int index, const Step& step) {
    const auto is_float = [&](int operand) { return operand >= 0 && facts_[operand].dtype == at::kDouble; };
    const bool may_be_integer = std::ranges::none_of(step.operands, is_float) && keeps_integers(step);
    numbers_.compute(index, may_be_integer);
    const math::Exact value = numbers_[index];
    if (step.flags & kIsCondition || step.function == Function::as_number) {
      return set_number(index, at::kBool, value);
    }
    may_be_integer && math::is_integer(value) ? set_number(index, at::kLong, value + 0) : set_number(index, at::kDouble, value);
  }

  Fact tensor_fact(const Step& step) const {
    Fact x = facts_[step.operands[0]];
    const Fact& y = facts_[std::max<int>(step.operands[1], 0)];
    switch (step.function) {
      case Function::require:
        check(numbers_[step.operands[1]] != 0, step.text);
        return x;
      case Function::choose:
        return facts_[chosen(step)];
      case Function::cast:
      case Function::cast_like:
        x.dtype = step.function == Function::cast ? at::ScalarType(int(step.number)) : y.dtype;
        return x;
      case Function::assign:
        return assigned(step);
      case Function::sum:
        x.dtype = is_whole(x.dtype) ? at::kLong : x.dtype;
        return reduced(x);
      case Function::amax:
      case Function::amin:
        check(step.number ? true : x.width.sym_gt(0), "a row without columns has no largest or smallest value");
        return reduced(x);
      case Function::only:
        check(x.width.sym_eq(1), "a last dimension that is squeezed, or that holds an index for each row, must have size 1, not ", x.width);
        return reduced(x);
      case Function::gather:
        check(y.dtype == at::kLong || y.dtype == at::kInt, "an index must be of int64 or int32, not ", y.dtype);
        return reduced(with_same_rows(x, y, "`gather` needs one index for each row"));
      case Function::squeeze:
      case Function::unsqueeze:
        x.has_last = step.function == Function::unsqueeze;
        return x;
      case Function::as_column:
        return x;
      case Function::slice:
        return sliced(x, step);
      case Function::cat:
      case Function::interleave:
        return joined(x, y, step);
      default:
        return pointwise(step);
    }
  }

  static Fact reduced(Fact row) {
    row.width = 1;
    return row;
  }

  Fact assigned(const Step& step) const {
    const Fact &value = facts_[step.operands[0]], &like = facts_[step.operands[1]];
    Fact fact = like;
    fact.inputs |= value.inputs;
    const Shape own = shape_of(step.operands[1]), given = shape_of(step.operands[0]);
    check(is_same(at::infer_size_symdimvector(own, given), own), "a value of shape ", Sizes(given), " cannot be written to shape ", Sizes(own));
    return fact;
  }

  // Python's rules for the bounds of a slice.
  Fact sliced(Fact fact, const Step& step) const {
    check(fact.has_last, "a tensor without dimensions cannot be sliced");
    const int64_t width = fact.width.guard_int(__FILE__, __LINE__), pace = step.number;
    const auto bound = [&](int operand) {
      check(is_whole(facts_[operand].dtype), "the bounds of a slice must be integers");
      const int64_t given = numbers_[operand];
      return std::clamp<int64_t>(given < 0 ? given + width : given, 0, width);
    };
    fact.start = bound(step.operands[1]);
    const int64_t span = bound(step.operands[2]) - fact.start;
    fact.width = span > 0 ? (span - 1) / pace + 1 : 0;
    return fact;
  }

  Fact joined(const Fact& x, const Fact& y, const Step& step) const {
    check(x.has_last && y.has_last, "tensors without dimensions cannot be joined");
    if (step.function == Function::interleave) {
      check(x.width.sym_eq(y.width), "the two tensors of pairs have ", x.width, " and ", y.width, " columns");
    }
    Fact fact = with_same_rows(x, y, "tensors that are joined need the same rows");
    fact.width = x.width + y.width, fact.dtype = c10::promoteTypes(x.dtype, y.dtype);
    return fact;
  }

  Fact with_same_rows(Fact x, const Fact& y, const char* rule) const {
    if (x.inputs != y.inputs) {
      const Shape own = rows_of(x.inputs), other = rows_of(y.inputs);
      check(is_same(own, other), rule, ", but got ", Sizes(own), " and ", Sizes(other));
    }
    x.inputs |= y.inputs;
    return x;
  }

  // Tensors with dimensions outrank those without, and both outrank numbers.
  Fact pointwise(const Step& step) const {
    Fact fact;
    at::native::ResultTypeState types;
    for (int place = 0; place < step.reads; ++place) {
      const Fact& operand = facts_[step.operands[place]];
      fact.inputs |= operand.inputs, fact.has_last |= operand.has_last, fact.has_rows |= operand.has_rows;
      fact.width = broadcast(fact.width, operand.width);
      if (place > 0 || step.function != Function::where) {
        at::ScalarType& rank = operand.is_number ? types.wrappedResult : operand.has_last || operand.has_rows ? types.dimResult : types.zeroResult;
        const at::ScalarType dtype = operand.is_number && operand.dtype == at::kDouble ? c10::get_default_dtype_as_scalartype() : operand.dtype;
        rank = rank == at::ScalarType::Undefined ? dtype : c10::promoteTypes(rank, dtype);
      }
    }
    fact.operand_dtype = at::native::result_type(types);
    check(step.function != Function::as_condition || fact.operand_dtype == at::kBool, "a mask must be of bool, not ", fact.operand_dtype);
    if (!(step.flags & kIsCondition) && is_whole(fact.operand_dtype) && !keeps_integers(step)) {
      fact.operand_dtype = c10::get_default_dtype_as_scalartype();
    }
    fact.dtype = step.flags & kIsCondition ? at::kBool : fact.operand_dtype;
    return fact;
  }

  c10::SymInt broadcast(const c10::SymInt& one, const c10::SymInt& two) const {
    if (TORCH_GUARD_OR_FALSE(two.sym_eq(1))) {
      return one;
    }
    check(TORCH_GUARD_OR_FALSE(one.sym_eq(1)) ? true : one.sym_eq(two), "rows of ", one, " and of ", two, " columns cannot be broadcast");
    return two;
  }

  using Sizes = c10::SymIntArrayRef;

  static c10::SymBool is_same(const Shape& one, const Shape& two) {
    c10::SymBool is_same = one.size() == two.size();
    for (size_t dim = 0; dim < std::min(one.size(), two.size()); ++dim) {
      is_same = is_same.sym_and(one[dim].sym_eq(two[dim]));
    }
    return is_same;
  }

  template <typename... Words>
  void check(const c10::SymBool& holds, const Words&... words) const {
    TORCH_SYM_CHECK(holds, formula_.name, ": ", words...);
  }

  const Call& call_;
  const Formula& formula_;
  Numbers numbers_;
  c10::SmallVector<Fact, 48> facts_;
  std::optional<UfuncResult> whole_;  // the one shape and dtype of an elementwise formula
  std::map<int, std::exception_ptr> errors_;
};

} // namespace schemac::formulas
