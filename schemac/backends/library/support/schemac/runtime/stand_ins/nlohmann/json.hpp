// Part of schemac. PyTorch's headers for vmap include this library, which its wheels lack. The runtime calls nothing that
// uses it, so these declarations will do.
#pragma once

#include <string>

namespace nlohmann {
struct json {
  template <typename... T>
  json(const T&...);
  static json parse(const std::string&);
  std::string dump() const;
  template <typename T>
  T get() const;
};
} // namespace nlohmann
