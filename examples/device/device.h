#pragma once

#include <ATen/Tensor.h>

namespace npu {

// The same memory, as a CPU tensor. A real device would launch a kernel on it.
at::Tensor on_host(const at::Tensor& tensor);

} // namespace npu
