// Part of schemac. Plans a call: which tensors to allocate, and the launch that fills them.
#pragma once

#include <c10/util/accumulate.h>
#include <c10/util/strides.h>
#include <schemac/runtime/launch.h>
#include <schemac/runtime/precision.h>

namespace schemac::formulas {

// For each result of a formula, the tensor that the kernel may write it to, or null. It is empty if there is none.
using Destinations = c10::ArrayRef<const at::Tensor*>;

// Whether the elements of a call's tensors can make it raise, which must leave all destinations as they were. They can hold
// a bad index, or an integer zero to divide by.
inline bool may_fail_halfway(const Call& call) {
  const auto has = [&](Function function) { return std::ranges::count(call.formula.steps, function, &Step::function) > 0; };
  const bool has_integers = std::ranges::any_of(call.tensors, [](const at::Tensor* tensor) { return tensor && is_whole(tensor->scalar_type()); });
  return has(Function::gather) || (has_integers && (has(Function::floor_divide) || has(Function::remainder)));
}

struct Allocation {
  at::DimVector sizes, strides;
  at::ScalarType dtype = at::ScalarType::Undefined;  // for a result that is not wanted
  bool is_in_place = false;                          // the kernel writes to its destination
  bool is_zero = false;                              // it is the gradient of a tensor that the call does not use
};

// A call is one launch; or one for each of several groups of results, which differ in shape; or, with neither, unfused.
struct Plan {
  c10::SmallVector<Allocation, 2> outputs;
  std::unique_ptr<Runner> runner;
  c10::SmallVector<Mask, 2> groups;  // the largest comes last
};

// A launch's pointers are those of Call::tensors, and then those of the results.
class Planner {
 public:
  Planner(const Call& call, Destinations destinations)
      : call_(call), formula_(call.formula), program_(call.program()), analysis_(call), live_(call, analysis_), destinations_(destinations) {}

  // Fills `plan` but for its runner, and returns the launch, if the call is one.
  std::optional<Launch> plan(Plan& plan) {
    for (int result = 0; result < program_.results.size; ++result) {
      plan.outputs.push_back(call_.wanted >> result & 1 ? allocation(result) : Allocation());
    }
    check_gradients();
    const Arithmetic arithmetic = arithmetic_of(call_, analysis_, live_);
    if (!arithmetic.is_exact) {
      return std::nullopt;
    }
    if (const auto groups = groups_of_results(); groups.size() > 1) {
      plan.groups = groups;
      return std::nullopt;
    }
    return formula_.is_pointwise || find_widths() ? std::optional(launch(plan, arithmetic.is_double)) : std::nullopt;
  }

 private:
  static at::DimVector plain(const Shape& shape) {
    return at::DimVector(C10_AS_INTARRAYREF_SLOW(shape));
  }

  Allocation allocation(int result) const {
    const auto [shape, dtype, model] = analysis_.output(result);
    Allocation made{plain(shape), {}, dtype};
    const at::Tensor* destination = destinations_.empty() || may_fail_halfway(call_) ? nullptr : destinations_[result];
    made.is_in_place = destination && destination->sizes() == made.sizes && destination->scalar_type() == dtype;
    const at::Tensor* like = made.is_in_place ? destination : model;
    made.strides = like ? at::DimVector(like->strides()) : c10::contiguous_strides(made.sizes);
    made.is_zero = call_.is_backward && !is_used(formula_.targets[result].tensor);
    return made;
  }

  // Whether the results that take part are computed from a tensor.
  bool is_used(int place) const {
    for (int index = 0; index < formula_.forward.step_count; ++index) {
      const Step& step = formula_.steps[index];
      if (step.function == Function::argument && step.operands[0] == formula_.tensors[place].position) {
        return live_.is_shaped(index);
      }
    }
    return false;
  }

  void check_gradients() const {
    for (size_t place = formula_.tensors.size; place < call_.tensors.size(); ++place) {
      if (const at::Tensor* gradient = call_.tensors[place]) {
        const at::DimVector shape = plain(analysis_.shape_of(formula_.forward.results[place - formula_.tensors.size]));
        TORCH_CHECK(gradient->sizes() == shape, formula_.name, " has a result of shape ", shape, ", but got a gradient of shape ", gradient->sizes());
        TORCH_CHECK(!std::isnan(limits_of(gradient->scalar_type()).largest), formula_.name, " cannot take a gradient of ", gradient->scalar_type());
      }
    }
  }

  // Returns the sizes that a launch for this result runs over. In a pointwise formula, they include its columns.
  at::DimVector launch_sizes(int result) const {
    const int step = formula_.forward.results[result];
    return plain(formula_.is_pointwise ? analysis_.shape_of(step) : analysis_.rows_of(analysis_[step].inputs));
  }

  c10::SmallVector<Mask, 2> groups_of_results() const {
    c10::SmallVector<Mask, 2> groups;
    for (Mask left = call_.active; left; left &= left - 1) {
      const int result = std::countr_zero(left);
      Mask* group = std::ranges::find_if(groups, [&](Mask members) { return can_join(result, members); });
      group == groups.end() ? groups.push_back(bit(result)) : void(*group |= bit(result));
    }
    const auto size = [&](Mask group) {
      return c10::multiply_integers(plain(analysis_.shape_of(formula_.forward.results[std::countr_zero(group)])));
    };
    if (groups.size() > 1) {
      std::swap(*std::ranges::max_element(groups, {}, size), groups.back());
    }
    return groups;
  }

  bool can_join(int result, Mask members) const {
    const int step = formula_.forward.results[result];
    for (Mask left = formula_.is_pointwise ? 0 : members; left; left &= left - 1) {
      const int other = formula_.forward.results[std::countr_zero(left)];
      if (formula_.steps[step].domain == formula_.steps[other].domain && width_of(step) != width_of(other)) {
        return false;
      }
    }
    return formula_.is_elementwise || launch_sizes(result) == launch_sizes(std::countr_zero(members));
  }

  int64_t width_of(int step) const {
    return analysis_[step].width.expect_int();
  }

  // Sets the width of each domain. Returns false if a loop over that many columns would be wrong for some step, which
  // happens only when a value of one column is both broadcast and used by itself.
  bool find_widths() {
    widths_.assign(std::ranges::max(formula_.steps, {}, &Step::domain).domain + 1, -1);
    for (int index = 0; index < formula_.forward.step_count; ++index) {
      if (const int domain = formula_.steps[index].domain; domain >= 0 && live_.is_shaped(index)) {
        widths_[domain] = widths_[domain] < 0 || widths_[domain] == 1 ? width_of(index) : widths_[domain];
      }
    }
    for (int index = 0; index < formula_.forward.step_count; ++index) {
      if (live_.is_shaped(index) && !has_sound_width(index)) {
        return false;
      }
    }
    return std::ranges::all_of(formula_.forward.results, [&](int step) { return !live_.is_shaped(step) || fills_domain(step); });
  }

  bool fills_domain(int step) const {
    return formula_.steps[step].domain < 0 || width_of(step) == widths_[formula_.steps[step].domain];
  }

  bool has_sound_width(int index) const {
    const Step& step = formula_.steps[index];
    const bool moves_columns = step.function == Function::slice || step.function == Function::cat || step.function == Function::interleave;
    if (is_leaf(step) || !(moves_columns || step.extent == Extent::Row)) {
      return fills_domain(index) || width_of(index) == 1;
    }
    return fills_domain(index) && std::all_of(step.operands, step.operands + step.reads, [&](int operand) { return fills_domain(operand); });
  }

  // Returns the width of a domain, or -1 if the call does not use it. A pointwise launch finds its width last.
  int64_t domain_width(int domain) const {
    return formula_.is_pointwise || domain < 0 ? 1 : widths_[domain];
  }

  Launch launch(const Plan& plan, bool is_double) const {
    Launch launch{&formula_, &program_, is_double, {}, {}, {}, {}, {}, {}};
    for (int index = 0; index < program_.step_count; ++index) {
      launch.is_needed.push_back(live_.is_needed(index));
    }
    launch.sizes.append(launch_sizes(std::countr_zero(call_.active)));
    for (const Buffer& buffer : program_.buffers) {
      launch.arrays.push_back(array_of(buffer, plan, launch.sizes));
    }
    launch.widths.assign(program_.loop_domains.size, -1);
    for (const View& view : program_.views) {
      launch.views.push_back(columns_of(view, launch));
      if (view.writer >= 0 && launch.views.back().is_used) {
        launch.widths[view.writer] = domain_width(program_.loop_domains[view.writer]);
      }
    }
    find_gaps(launch);
    add_constants(launch);
    simplify_dimensions(launch, formula_.is_pointwise ? 2 : 1);
    if (formula_.is_pointwise) {
      take_columns(launch);
    }
    return launch;
  }

  Array array_of(const Buffer& buffer, const Plan& plan, const Dims& sizes) const {
    const Step& step = formula_.steps[buffer.step];
    Array array;
    array.is_per_row = step.extent == Extent::Row, array.width = domain_width(step.domain);
    if (buffer.role == Role::Result) {
      const Allocation& output = plan.outputs[buffer.place];
      if ((array.is_used = call_.wanted >> buffer.place & 1 && !output.is_zero)) {
        const bool has_last = call_.is_backward ? analysis_.has_last(formula_.targets[buffer.place].tensor) : analysis_[buffer.step].has_last;
        array.tensor = call_.tensors.size() + buffer.place, array.dtype = output.dtype;
        array.is_delayed = output.is_in_place && buffer.is_written_early;
        array.summed_size = lay_out(array, output.sizes, output.strides, has_last, sizes) ? c10::multiply_integers(output.sizes) : -1;
      }
    } else if ((array.is_used = live_.is_needed(buffer.step) && array.width >= 0) && buffer.role == Role::Input) {
      const int place = call_.place_of(step);
      if ((array.is_used = place < formula_.tensors.size || call_.active >> (place - formula_.tensors.size) & 1)) {
        const at::Tensor& tensor = *call_.tensors[place];
        array.tensor = place, array.dtype = tensor.scalar_type();
        lay_out(array, tensor.sizes(), tensor.strides(), analysis_.has_last(place), sizes);
      }
    }
    return array;
  }

  // Sets the strides of an array from those of its tensor, and returns whether that is broadcast.
  bool lay_out(Array& array, at::IntArrayRef sizes, at::IntArrayRef strides, bool has_last, const Dims& launch) const {
    has_last = has_last && !formula_.is_pointwise;
    const int64_t rank = sizes.size() - has_last, missing = launch.size() - rank;
    const bool has_columns = has_last && sizes.back() != 1;
    bool is_broadcast = !has_columns && array.width != 1;
    array.column_stride = has_columns ? strides.back() : 0;
    for (int64_t dim = 0; dim < std::ssize(launch); ++dim) {
      const bool has_dim = dim >= missing && sizes[dim - missing] != 1;
      array.strides.push_back(has_dim ? strides[dim - missing] : 0);
      is_broadcast |= !has_dim && launch[dim] != 1;
    }
    return is_broadcast;
  }

  Columns columns_of(const View& view, const Launch& launch) const {
    if (view.parent < 0) {
      return {launch.arrays[view.buffer].is_used, 0, launch.arrays[view.buffer].width, 1};
    }
    const Columns& whole = launch.views[view.parent];
    const Step& cut = formula_.steps[view.cut];
    if (!whole.is_used || !live_.is_shaped(view.cut)) {
      return {};
    }
    const bool is_slice = cut.function == Function::slice, is_cat = cut.function == Function::cat;
    const int64_t start = is_slice ? analysis_[view.cut].start : is_cat ? view.side * width_of(cut.operands[0]) : view.side;
    const int64_t pace = is_slice ? int64_t(cut.number) : is_cat ? 1 : 2;
    return {true, whole.start + start * whole.pace, width_of(is_slice ? view.cut : cut.operands[view.side]), whole.pace * pace};
  }

  // The gradient of a sliced value is put together from those of its slices, which need not cover it once.
  void find_gaps(Launch& launch) const {
    for (int buffer = 0; buffer < program_.buffers.size && call_.is_backward && !formula_.is_pointwise; ++buffer) {
      c10::SmallVector<Columns, 8> written;
      for (int view = 0; view < program_.views.size; ++view) {
        const bool is_written = program_.views[view].buffer == buffer && program_.views[view].writer >= 0;
        written.append(is_written && launch.views[view].is_used, launch.views[view]);
      }
      Array& array = launch.arrays[buffer];
      array.adds = array.is_used && program_.buffers[buffer].role != Role::Input && !are_a_partition(written, array.width);
    }
  }

  void add_constants(Launch& launch) const {
    for (const auto [kind, step, beside] : program_.constants) {
      if (kind == Constant::Rounding) {
        const Fact& from = analysis_[formula_.steps[step].operands[0]];
        const auto [how, bits, smallest, largest, beyond] = rounding_of(from.dtype, analysis_[step].dtype, launch.is_double);
        launch.constants.append({how, bits, smallest, largest, beyond});
      } else {
        const double value = launch.is_double ? double(analysis_.numbers()[step]) : float(analysis_.numbers()[step]);
        launch.constants.push_back(kind == Constant::Stored ? as_stored(value, analysis_.dtype_of(beside)) : value);
      }
    }
  }

  const Call& call_;
  const Formula& formula_;
  const Program& program_;
  Analysis analysis_;
  Liveness live_;
  Destinations destinations_;
  Dims widths_;  // of each domain
};

} // namespace schemac::formulas
