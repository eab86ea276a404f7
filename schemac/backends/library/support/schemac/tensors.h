// Part of schemac. Visits the tensors among an operator's arguments, whatever holds them.
#pragma once

#include <ATen/core/IListRef.h>
#include <ATen/core/List.h>
#include <ATen/core/Tensor.h>

#include <optional>
#include <type_traits>

namespace schemac {

template <typename Visit, typename T>
void for_each_tensor(const Visit& visit, const T& value) {
  if constexpr (std::is_same_v<T, at::Tensor>) {
    if (value.defined()) {
      visit(value);
    }
  } else if constexpr (requires { value.has_value(); }) {
    if (value.has_value()) {
      for_each_tensor(visit, *value);
    }
  } else if constexpr (requires { typename T::mapped_type; }) {
    for (const auto& entry : value) {
      for_each_tensor(visit, entry.key());
      for_each_tensor(visit, entry.value());
    }
  } else if constexpr (requires { value.get(0); }) {  // a c10::List, whose iterators give proxies
    for (size_t index = 0; index < value.size(); ++index) {
      for_each_tensor(visit, value.get(index));
    }
  } else if constexpr (requires { value.begin(); }) {
    for (const auto& element : value) {
      for_each_tensor(visit, element);
    }
  } else if constexpr (requires { std::tuple_size<T>::value; }) {
    std::apply([&](const auto&... elements) { (for_each_tensor(visit, elements), ...); }, value);
  }
}

template <typename... Holders>
C10_NOINLINE c10::SmallVector<at::Tensor, 4> tensors_in(const Holders&... holders) {
  c10::SmallVector<at::Tensor, 4> found;
  (for_each_tensor([&](const at::Tensor& tensor) { found.push_back(tensor); }, holders), ...);
  return found;
}

// Returns the device of the first tensor, if there is one.
inline std::optional<at::Device> first_device(at::TensorList tensors) {
  return tensors.empty() ? std::nullopt : std::optional(tensors[0].device());
}

inline void check_one_device(const char* op, at::TensorList tensors) {
  for (const at::Tensor& tensor : tensors) {
    TORCH_CHECK(
        tensor.device() == tensors[0].device(),
        op, " expected all tensors on one device, but found ", tensors[0].device(), " and ", tensor.device());
  }
}

} // namespace schemac
