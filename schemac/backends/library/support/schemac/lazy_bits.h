// Part of schemac. The kernel for the Conjugate and Negative dispatch keys.
//
// `x.conj()` and `x.conj().imag` only set a bit on a view, and leave its memory as it is. A kernel that reads or writes that
// memory must get a copy with the bit resolved. PyTorch's own fallback does that only for operators that write to at most one
// tensor and return it first, and it does not look into most containers.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <schemac/variants.h>

namespace schemac {

inline bool has_lazy_bits(at::TensorList tensors) {
  return std::ranges::any_of(tensors, [](const at::Tensor& tensor) { return tensor.is_conj() || tensor.is_neg(); });
}

// Returns `value` with `replace` applied to each tensor in it. Containers are copied, since the caller still holds
// them.
inline c10::IValue with_tensors_replaced(const c10::IValue& value, c10::function_ref<at::Tensor(const at::Tensor&)> replace) {
  if (value.isTensor()) {
    return replace(value.toTensor());
  }
  if (value.isList()) {
    const c10::impl::GenericList list = value.toList().copy();
    for (size_t index = 0; index < list.size(); ++index) {
      list.set(index, with_tensors_replaced(list.get(index), replace));
    }
    return list;
  }
  if (value.isGenericDict()) {
    const c10::impl::GenericDict dict = value.toGenericDict().copy();
    for (const auto& entry : dict) {
      entry.setValue(with_tensors_replaced(entry.value(), replace));
    }
    return dict;
  }
  if (value.isTuple()) {
    std::vector<c10::IValue> elements;
    for (const c10::IValue& element : value.toTupleRef().elements()) {
      elements.push_back(with_tensors_replaced(element, replace));
    }
    return c10::ivalue::Tuple::create(std::move(elements));
  }
  return value;
}

// Calls the operator on resolved copies, and writes those that it changed back through the views.
inline void resolve_lazy_bits(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
  const auto& arguments = op.schema().arguments();
  const size_t first = stack->size() - arguments.size();
  std::vector<std::pair<at::Tensor, at::Tensor>> written;  // each view, and its copy
  const auto copy_to_read = [](const at::Tensor& tensor) { return has_lazy_bits(tensor) ? tensor.clone() : tensor; };
  const auto copy_to_write = [&](const at::Tensor& tensor) {
    if (!has_lazy_bits(tensor)) {
      return tensor;
    }
    const auto known = std::ranges::find_if(written, [&](const auto& pair) { return pair.first.is_same(tensor); });
    return known != written.end() ? known->second : written.emplace_back(tensor, tensor.clone()).second;
  };
  for (size_t index = 0; index < arguments.size(); ++index) {
    c10::IValue& value = (*stack)[first + index];
    const c10::AliasInfo* alias = arguments[index].alias_info();
    if (!alias) {
      value = with_tensors_replaced(value, copy_to_read);
    } else if (alias->isWrite()) {  // an argument that is only viewed passes its bits on to the view
      value = with_tensors_replaced(value, copy_to_write);
    }
  }

  op.redispatchBoxed(keys - c10::DispatchKeySet({c10::DispatchKey::Conjugate, c10::DispatchKey::Negative}), stack);

  for (const auto& [view, copy] : written) {
    if (!TORCH_GUARD_OR_FALSE(c10::sym_equals(view.sym_sizes(), copy.sym_sizes()))) {
      view.resize__symint(copy.sym_sizes());
    }
    view.copy_(copy);
  }
  const auto view_for_copy = [&](const at::Tensor& tensor) {
    const auto known = std::ranges::find_if(written, [&](const auto& pair) { return pair.second.is_same(tensor); });
    return known != written.end() ? known->first : tensor;
  };
  for (size_t index = first; index < stack->size(); ++index) {
    (*stack)[index] = with_tensors_replaced((*stack)[index], view_for_copy);
  }
}

} // namespace schemac
