// functorch's headers include this, and the wheel lacks it. Nothing here is ever called.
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
