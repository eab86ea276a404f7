// Compiles only if the runtime's declarations of CUDA's functions agree with those of cuda.h and nvrtc.h.

#include <schemac/runtime/cuda_libraries.h>

#include <cuda.h>
#include <nvrtc.h>

#include <string_view>
#include <type_traits>

// The runtime spells each handle as void*, and each enumeration as int.
template <typename Type>
struct Plain : std::conditional<std::is_enum_v<Type> && sizeof(Type) == sizeof(int), int, Type> {};
template <typename Type>
struct Plain<Type*> {
  using type = typename Plain<Type>::type*;
};
template <typename Type>
  requires std::is_class_v<Type>
struct Plain<Type*> {
  using type = void*;
};
template <>
struct Plain<const void*> : std::type_identity<const void*> {};
template <>
struct Plain<void*> : std::type_identity<void*> {};
template <typename Result, typename... Parameters>
struct Plain<Result(Parameters...)> {
  using type = typename Plain<Result>::type(typename Plain<Parameters>::type...);
};

// The second assertion fails for a function that the header renames to a later version, such as `_v2`.
#define QUOTED(name) #name
#define CHECK_FUNCTION(name, ...)                                               \
  static_assert(std::is_same_v<Plain<decltype(name)>::type, int(__VA_ARGS__)>); \
  static_assert(std::string_view(#name) == QUOTED(name));
SCHEMAC_DRIVER_FUNCTIONS(CHECK_FUNCTION)
SCHEMAC_NVRTC_FUNCTIONS(CHECK_FUNCTION)

static_assert(schemac::formulas::kMajorAttribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
static_assert(schemac::formulas::kMinorAttribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
static_assert(schemac::formulas::kRelaxedCapture == CU_STREAM_CAPTURE_MODE_RELAXED);
