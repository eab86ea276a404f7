// Part of schemac. Runs a formula's kernel: it promotes dtypes, allocates or checks the results, and starts the threads.
#pragma once

#include <ATen/EmptyTensor.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/Parallel.h>
#include <ATen/TensorIterator.h>
#include <ATen/Version.h>
#include <c10/core/DeviceGuard.h>
#include <schemac/runtime/cpu_loop.h>
#include <schemac/runtime/route.h>
#include <schemac/runtime/unfused.h>
#include <schemac/variants.h>

namespace schemac::formulas {

// The fewest elements that are worth a thread, for ordinary formulas and for those with costly steps.
constexpr int64_t kGrain = 32768, kCostlyGrain = 8192;

// Returns a formula's kernels for the instruction set that PyTorch itself uses, or for the best one before it.
inline const CpuKernels* cpu_kernels(const Formula& formula) {
  static const int best = at::get_cpu_capability() == "AVX512" ? 2 : at::get_cpu_capability() == "AVX2" ? 1 : 0;
  for (int set = best; set >= 0; --set) {
    if (formula.cpu[set]) {
      return formula.cpu[set];
    }
  }
  TORCH_CHECK(false, formula.name, " was built without a kernel that runs on this CPU");
}

inline bool has_dtype(const Formula& formula, at::ScalarType dtype) {
  switch (dtype) {
    case at::kFloat:
      return formula.dtypes & kFloat;
    case at::kDouble:
      return formula.dtypes & kDouble;
    case at::kHalf:
      return formula.dtypes & kHalf;
    case at::kBFloat16:
      return formula.dtypes & kBFloat16;
    default:
      return false;
  }
}

// Whether a loop can convert a dtype. Those of less than a byte, for one, have no conversions.
inline bool is_convertible(at::ScalarType dtype) {
  return c10::isIntegralType(dtype, /*includeBool=*/true) || c10::isFloat8Type(dtype) || dtype == at::kFloat ||
      dtype == at::kDouble || dtype == at::kHalf || dtype == at::kBFloat16;
}

inline void check_apart(at::TensorList results) {
  for (size_t index = 1; index < results.size(); ++index) {
    for (const at::Tensor& earlier : results.slice(0, index)) {
      at::assert_no_overlap(results[index], earlier);
    }
  }
}

// One call of a formula's own kernel. A tensor among its arguments may be undefined if no wanted result reads it.
class FusedCall {
 public:
  // `wanted` has a bit for each result to compute.
  FusedCall(const Formula& formula, Arguments arguments, uint64_t wanted = -1)
      : formula_(formula), arguments_(arguments), wanted_(wanted), inputs_(tensors_of(arguments)), numbers_(formula, arguments) {
    const auto is_like_first = [&](const at::Tensor& input) { return input.dtype() == inputs_[0].dtype(); };
    is_mixed_ = !inputs_[0].is_floating_point() || !std::ranges::all_of(inputs_, is_like_first);
    dtype_ = is_mixed_ ? ufunc_dtype(inputs_, /*is_formula=*/true) : inputs_[0].scalar_type();
    for (const at::Tensor& input : is_mixed_ ? at::TensorList(inputs_) : at::TensorList()) {
      TORCH_CHECK_NOT_IMPLEMENTED(is_convertible(input.scalar_type()), formula.name, " cannot take a tensor of ", input.scalar_type());
    }
  }

  at::ScalarType dtype() const {
    return dtype_;
  }

  // Returns the way to compute the call on the CPU, or on a GPU. Throws if the formula lacks the dtype.
  Route route(bool is_cuda) const {
    Route route = Route::Fused;
    if (is_mixed_ || formula_.has_own_integers) {
      const bool has_float_loop = formula_.dtypes & (is_cuda ? kFloat : ~kDouble);
      route = route_of_formula(inputs_, {numbers_.largest_integer(), formula_.has_ties, has_float_loop});
    }
    TORCH_CHECK_NOT_IMPLEMENTED(
        route != Route::Fused || has_dtype(formula_, dtype_), '"', formula_.name, "\" not implemented for '", dtype_, "'");
    return route == Route::InFloat && !is_cuda ? Route::Fused : route;  // a CPU kernel converts each input as it loads it
  }

  // Computes the wanted results into `given`, or into new tensors if that is empty, and returns those tensors.
  Tensors run(bool is_cuda, at::TensorList given = {}) const {
    const at::IntArrayRef shape = std::ranges::max_element(inputs_, {}, &at::Tensor::dim)->sizes();
    const auto fits = [&](const at::Tensor& input) { return input.dim() == 0 || (input.is_contiguous() && input.sizes() == shape); };
    const bool is_flat = !is_cuda && given.empty() && std::ranges::all_of(inputs_, fits);
    Tensors results(given.begin(), given.end());
    for (int index = 0; index < formula_.results.size && given.empty(); ++index) {
      if (wanted_ >> index & 1) {
        results.push_back(is_flat ? at::Tensor(at::detail::empty_cpu(shape, dtype_)) : empty_ufunc_result(inputs_, true));
      }
    }
    if (is_cuda) {
      on_cuda(results);
    } else if (dtype_ == at::kDouble) {
      on_cpu<double>(cpu_kernels(formula_)->doubles, results, is_flat);
    } else {
      on_cpu<float>(cpu_kernels(formula_)->floats, results, is_flat);
    }
    return results;
  }

 private:
  // The iterator broadcasts, resizes an `out` of another shape, and refuses memory that overlaps in part.
  at::TensorIterator iterator(at::TensorIteratorConfig& config, at::TensorList results) const {
    for (size_t index = 0; index < results.size(); ++index) {
      config.add_borrowed_output(results[index]);
    }
    for (const at::Tensor& input : inputs_) {
      config.add_borrowed_const_input(input);
    }
    at::TensorIterator built = config.build();
    check_apart(results);  // one that was empty may have grown into another
    return built;
  }

  void on_cuda(at::TensorList results) const {
    const c10::DeviceGuard guard(results[0].device());
    at::TensorIteratorConfig config;
    config.allow_cpu_scalars(true).promote_inputs_to_common_dtype(true).promote_integer_inputs_to_float(true);
    at::TensorIterator iter = iterator(config, results);
    formula_.cuda(iter, numbers_.constants(dtype_).data());
  }

  template <typename Number>
  void on_cpu(CpuKernel* kernel, at::TensorList results, bool is_flat) const {
    c10::SmallVector<LoopTensor, 8> tensors;
    int operand = 0;
    for (; operand < formula_.results.size; ++operand) {
      if (wanted_ >> operand & 1) {
        tensors.push_back({operand, dtype_, /*is_result=*/true});
      }
    }
    for (const c10::IValue& argument : arguments_) {
      if (argument.isTensor() && argument.toTensor().defined()) {
        tensors.push_back({operand, argument.toTensor().scalar_type(), /*is_result=*/false});
      }
      operand += argument.isTensor();
    }
    const auto constants = numbers_.constants(dtype_);
    const CpuLoop<Number> loop{kernel, constants.data(), formula_.results.size, operand, tensors};
    const int64_t grain = formula_.is_costly ? kCostlyGrain : kGrain;
    if (is_flat) {
      over_flat(loop, results, grain);
    } else {
      at::TensorIteratorConfig config;
      iterator(config.check_all_same_dtype(false), results).for_each(at::TensorIteratorBase::loop2d_t(loop), grain);
    }
  }

  // Contiguous tensors of one shape, and 0-d ones, need no iterator, which would cost a small call as much as all the rest.
  void over_flat(at::TensorIteratorBase::loop2d_t loop, at::TensorList results, int64_t grain) const {
    const auto compute = [&](int64_t begin, int64_t end) {
      c10::SmallVector<char*, 8> data;
      c10::SmallVector<int64_t, 16> strides;
      for (const at::TensorList tensors : {results, at::TensorList(inputs_)}) {
        for (const at::Tensor& tensor : tensors) {
          strides.push_back(tensor.dim() || results[0].dim() == 0 ? tensor.element_size() : 0);
          data.push_back((char*)tensor.const_data_ptr() + begin * strides.back());
        }
      }
      strides.resize(2 * data.size());
      loop(data.data(), strides.data(), end - begin, 1);
    };
    if (const int64_t count = results[0].numel(); count > grain) {
      at::parallel_for(0, count, grain, compute);
    } else if (count) {
      compute(0, count);
    }
  }

  const Formula& formula_;
  Arguments arguments_;
  uint64_t wanted_;
  Tensors inputs_;
  Numbers numbers_;
  bool is_mixed_;
  at::ScalarType dtype_;
};

// Returns the arguments of the operator for all gradients, from those of the operator `part` for some of them. One that
// `part` does not take is an undefined tensor or the number 0.
inline torch::jit::Stack whole_arguments(const Backward& whole, const Backward& part, Arguments given) {
  torch::jit::Stack arguments(whole.sources.size);
  for (const Step& step : whole.formula->steps) {
    if (step.function == Function::argument) {
      const short* found = std::ranges::find(part.sources, whole.sources[step.operands[0]]);
      const c10::IValue absent = step.is_uniform ? c10::IValue(0) : c10::IValue(at::Tensor());
      arguments[step.operands[0]] = found == part.sources.end() ? absent : given[found - part.sources.begin()];
    }
  }
  return arguments;
}

// Computes a single gradient on the CPU. It has no kernel of its own, which keeps a library's code linear in the size
// of its formulas. The kernel for all gradients skips those that are not wanted.
inline Tensors run_part(const Formula& formula, Arguments given) {
  const List<Backward> backwards = formula.forward->backwards;
  const Backward &whole = backwards.back(), *part = std::ranges::find(backwards, &formula, &Backward::formula);
  const torch::jit::Stack arguments = whole_arguments(whole, *part, given);
  return FusedCall(*whole.formula, arguments, uint64_t(1) << (part - backwards.begin())).run(/*is_cuda=*/false);
}

// Computes a formula in float, on copies of its inputs, for a GPU's loop that would round one of them.
inline Tensors run_in_float(const Formula& formula, Arguments arguments) {
  torch::jit::Stack widened;
  for (const c10::IValue& argument : arguments) {
    widened.push_back(argument.isTensor() ? argument.toTensor().to(at::kFloat) : argument);
  }
  return FusedCall(formula, widened).run(/*is_cuda=*/true);
}

// Computes a formula by a route other than its fused loop, into tensors of the dtype and layout that tracing predicts.
inline Tensors run_detour(const Formula& formula, Arguments arguments, Route route) {
  Tensors results = route == Route::InFloat ? run_in_float(formula, arguments) : run_unfused(formula, arguments);
  for (at::Tensor& result : results) {
    result = empty_ufunc_result(tensors_of(arguments), /*is_formula=*/true).copy_(result);
  }
  return results;
}

// Copies results to the tensors that an in-place or out variant writes to, and returns those.
inline Tensors written_back(const Formula& formula, const Tensors& results, Form form, at::TensorList given) {
  for (size_t index = 0; index < given.size(); ++index) {
    Write{formula.name, form == Form::Out, /*may_cast=*/true}(given[index], results[index]);
  }
  return form == Form::Functional ? results : Tensors(given.begin(), given.end());
}

// Computes a formula by the quickest way that is right for the dtypes. `given` has the tensors to write to, if any.
inline Tensors run(const Formula& formula, Arguments arguments, bool is_cuda, Form form, at::TensorList given) {
  const FusedCall call(formula, arguments);
  check_apart(given);
  if (const Route route = call.route(is_cuda); route != Route::Fused) {
    return written_back(formula, run_detour(formula, arguments, route), form, given);
  }
  if (!is_cuda && formula.forward && formula.forward->backwards.back().formula != &formula) {
    return run_part(formula, arguments);
  }
  const auto fits = [&](const at::Tensor& tensor) { return tensor.scalar_type() == call.dtype(); };
  return std::ranges::all_of(given, fits) ? call.run(is_cuda, given) : written_back(formula, call.run(is_cuda), form, given);
}

} // namespace schemac::formulas
