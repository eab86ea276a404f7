// Part of schemac. The runtime of formulas: a boxed kernel for each strategy, which serves every formula.

#include <schemac/lazy_bits.h>
#include <schemac/runtime/batching.h>
#include <schemac/runtime/export.h>
#include <schemac/runtime/node.h>
#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>

namespace schemac::formulas {
namespace {

// The kernel of one registration. On the stack, an out variant has its out tensors after the functional's arguments.
class BoxedFormula final : public c10::OperatorKernel {
 public:
  BoxedFormula(const Registration& registration, bool is_cuda)
      : formula_(*registration.formula), strategy_(registration.strategy), form_(registration.form), is_cuda_(is_cuda) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
    const size_t count = op.schema().arguments().size(), outs = form_ == Form::Out ? formula_.results.size : 0;
    const Arguments all = torch::jit::last(*stack, count), arguments = all.slice(0, count - outs);
    const Tensors written = checked_writes(op.schema(), all);
    if (strategy_ == Strategy::BUMP_VERSIONS) {
      mark_changed(written);
      const at::AutoDispatchBelowADInplaceOrView below;
      return op.redispatchBoxed(keys & c10::after_ADInplaceOrView_keyset, stack);
    }
    if (strategy_ == Strategy::GRADIENT_ON_COPY && !has(arguments, needs_gradient) && !has(arguments, has_tangent)) {
      const at::AutoDispatchBelowAutograd below;
      return op.redispatchBoxed(keys & c10::after_autograd_keyset, stack);
    }
    if (strategy_ == Strategy::FORMULA_GRADIENT && !is_differentiated_by_steps(arguments)) {
      return with_gradient(op, keys, stack, arguments);
    }
    Tensors results = compute(arguments, written);
    torch::jit::drop(*stack, count);
    for (size_t index = 0; index < op.schema().returns().size(); ++index) {
      stack->emplace_back(std::move(results[index]));
    }
  }

 private:
  // Returns the tensors that a call writes to, one for each result. Throws if any tensor is undefined, as None gives.
  Tensors checked_writes(const c10::FunctionSchema& schema, Arguments all) const {
    Tensors written;
    for (size_t index = 0; index < all.size(); ++index) {
      const c10::Argument& argument = schema.arguments()[index];
      TORCH_CHECK(
          !all[index].isTensor() || all[index].toTensor().defined(),
          schema.name(), " needs a tensor for `", argument.name(), "`, but got None or an undefined one");
      if (form_ != Form::Functional && argument.alias_info()) {
        written.push_back(all[index].toTensor());
      }
    }
    TORCH_CHECK(written.empty() || std::ssize(written) == formula_.results.size, schema.name(), " must write each result of its formula");
    return written;
  }

  static bool has(Arguments arguments, bool (*test)(const at::Tensor&)) {
    const auto passes = [=](const c10::IValue& argument) { return argument.isTensor() && test(argument.toTensor()); };
    return std::ranges::any_of(arguments, passes);
  }

  // PyTorch differentiates the formula's own steps in forward mode, and for the derivatives of a gradient.
  bool is_differentiated_by_steps(Arguments arguments) const {
    return has(arguments, has_tangent) || (formula_.forward && has(arguments, needs_gradient));
  }

  void with_gradient(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack, Arguments arguments) const {
    const List<Backward> backwards = formula_.backwards;
    const auto needs = [&](short target) { return needs_gradient(arguments[target].toTensor()); };
    c10::SmallVector<c10::IValue, 8> kept;
    if (backwards.size && std::ranges::any_of(backwards.back().targets, needs)) {
      kept.assign(arguments.begin(), arguments.end());
    }
    {
      const at::AutoDispatchBelowADInplaceOrView below;
      op.redispatchBoxed(keys & c10::after_ADInplaceOrView_keyset, stack);
    }
    if (!kept.empty()) {
      record(formula_, kept, torch::jit::last(*stack, formula_.results.size));
    }
  }

  // Returns the results, which for a variant that writes are the tensors in `written`.
  Tensors compute(Arguments arguments, const Tensors& written) const {
    switch (strategy_) {
      case Strategy::STRUCTURED:
        return run(formula_, arguments, is_cuda_, form_, written);
      case Strategy::ELEMENTWISE_META:
        return empty_results(tensors_of(arguments));
      case Strategy::BATCHED:
        return run_batched(formula_, arguments);
      case Strategy::VIA_FUNCTIONAL:
        return via_functional(arguments, written);
      case Strategy::GRADIENT_ON_COPY:
        return via_functional(with_copies(arguments, written), written);
      default:
        return run_unfused(formula_, arguments);
    }
  }

  // Returns the arguments with a copy of each that is written to, since the gradient may need its old values.
  static torch::jit::Stack with_copies(Arguments arguments, const Tensors& written) {
    torch::jit::Stack copies = arguments.vec();
    for (c10::IValue& argument : copies) {
      const auto is_it = [&](const at::Tensor& tensor) { return argument.isTensor() && tensor.is_same(argument.toTensor()); };
      argument = std::ranges::any_of(written, is_it) ? argument.toTensor().clone() : argument;
    }
    return copies;
  }

  Tensors empty_results(at::TensorList inputs) const {
    Tensors results(formula_.results.size);
    std::ranges::generate(results, [&] { return empty_ufunc_result(inputs, /*is_formula=*/true); });
    return results;
  }

  Tensors via_functional(Arguments arguments, const Tensors& written) const {
    return written_back(formula_, call_operator(formula_, arguments), form_, written);
  }

  const Formula& formula_;
  Strategy strategy_;
  Form form_;
  bool is_cuda_;
};

torch::CppFunction kernel_of(const Registration& registration, bool is_cuda) {
  switch (registration.strategy) {
    case Strategy::RESOLVE_LAZY_BITS:
      return torch::CppFunction::makeFromBoxedFunction<&resolve_lazy_bits>();
    case Strategy::NO_DERIVATIVE:
      return torch::autograd::autogradNotImplementedFallback();
    default:
      return torch::CppFunction::makeFromBoxedFunctor(std::make_unique<BoxedFormula>(registration, is_cuda));
  }
}

} // namespace

SCHEMAC_EXPORT void define(Registry* library, List<Definition> definitions) {
  for (const auto& [schema, values] : definitions) {
    std::vector<at::Tag> tags;
    for (const int value : values) {
      tags.push_back(static_cast<at::Tag>(value));
    }
    library->def(schema, tags);
  }
}

SCHEMAC_EXPORT void implement(Registry* library, List<Registration> registrations) {
  for (const Registration& registration : registrations) {
    Formula& formula = *registration.formula;
    formula.state = formula.state ? formula.state : new State;  // it lasts as long as the formula's own table
    *static_cast<State*>(formula.state) = {library, c10::Dispatcher::singleton().findSchemaOrThrow(formula.name, formula.overload)};
    const c10::DispatchKey key = c10::parseDispatchKey(registration.key);
    const bool is_cuda = key == c10::DispatchKey::CUDA;
    if (!is_cuda || formula.cuda) {  // without its kernel, a GPU runs the unfused form, as any other device does
      library->impl(registration.name, torch::dispatch(key, kernel_of(registration, is_cuda)));
    }
  }
}

SCHEMAC_EXPORT void start(const char* name_space, Fill* fill) {
  (new Registry(name_space, fill))->start(nullptr);
}

} // namespace schemac::formulas
