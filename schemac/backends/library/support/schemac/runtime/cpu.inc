// Part of schemac. The part of the runtime of formulas that has loops over elements, and so is worth optimizing.

#include <schemac/runtime/cpu_runner.h>

namespace schemac::formulas {

std::unique_ptr<Runner> cpu_runner(Launch&& launch) {
  if (launch.is_double) {
    return std::make_unique<CpuRunner<double>>(std::move(launch));
  }
  return std::make_unique<CpuRunner<float>>(std::move(launch));
}

} // namespace schemac::formulas
