// Part of schemac. How a library describes its formulas to the runtime, and how the runtime calls their kernels.
//
// The runtime, in schemac/runtime, does all that is the same for each formula, and is the only part that includes
// PyTorch's headers. A library brings only tables and loops, which is why it builds quickly.
#pragma once

#include <schemac/formula_functions.h>

namespace at {
struct TensorIteratorBase;
}

namespace schemac {
class Registry;
}

namespace schemac::formulas {

using Count = long long;

// A view of a constant array.
template <typename T>
struct List {
  const T* items = nullptr;
  int size = 0;

  constexpr List() = default;
  template <int kSize>
  constexpr List(const T (&array)[kSize]) : items(array), size(kSize) {}

  const T& operator[](int index) const { return items[index]; }
  const T& back() const { return items[size - 1]; }
  const T* begin() const { return items; }
  const T* end() const { return items + size; }
};

// How the elements of an operand are stored: as the type in which the kernel computes, or, for float, in half of that.
enum class Storage { Native, BFloat16, Half };

// The elements of one result or input. `stride` is the size of one, or 0 if they are all the same. A result that is not
// wanted has no `data`.
struct Operand {
  char* data;
  Count stride;
  Storage storage;
};

// A CPU kernel gets a multiple of this many elements, which are a whole number of vectors of any instruction set.
constexpr Count kElementsAtOnce = 16;

// `operands` has the results, and then the inputs. `constants` has the values of Formula::constants.
using CpuKernel = void(const Operand* operands, const double* constants, Count count);
using CudaKernel = void(at::TensorIteratorBase& iter, const double* constants);

// The kernels of one formula for one instruction set. One that none of its dtypes needs is null.
struct CpuKernels {
  CpuKernel *floats, *doubles;
};

enum class Function : short {
  argument,
  number,
#define SCHEMAC_ENUMERATOR(name, ...) name,
  SCHEMAC_FORMULA_FUNCTIONS(SCHEMAC_ENUMERATOR)
#undef SCHEMAC_ENUMERATOR
};

// One step of a formula. Its operands are earlier steps, and -1 after the last. That of an argument is its position.
struct Step {
  Function function;
  short operands[3];
  bool is_uniform;      // it depends on no tensor
  bool may_be_integer;  // it is one, or compares two, if some arguments are integers
  long double number;
};

// A uniform step that a kernel reads. With `is_stored`, it is first rounded to the dtype of the results.
struct Constant {
  short step;
  bool is_stored;
};

struct Formula;

// An operator that computes some gradients of a formula.
struct Backward {
  Formula* formula;
  List<short> sources;  // for each of its arguments, the position of the formula's own, or ~r for the gradient of result r
  List<short> targets;  // for each of its results, the position of the argument whose gradient that is
};

enum Dtypes { kFloat = 1, kDouble = 2, kHalf = 4, kBFloat16 = 8 };

struct Formula {
  const char *name, *overload;  // the name has its namespace
  List<Step> steps;
  List<short> results;
  List<Constant> constants = {};
  int dtypes = 0;
  bool is_costly = false;         // fewer elements are worth a thread
  bool has_ties = false;          // it has a comparison whose outcome depends on the dtype in which eager PyTorch makes it
  bool has_own_integers = false;  // it may compute integers even from floating tensors
  const CpuKernels* cpu[3] = {};  // portable, for AVX2 and for AVX-512; null if not built
  CudaKernel* cuda = nullptr;
  List<Backward> backwards = {};  // one for each tensor that has a gradient, and last one for all of them
  const Formula* forward = nullptr;  // for the formula of a Backward, the formula whose gradients it computes
  void* state = nullptr;             // the runtime's own
};

enum class Form { Functional, InPlace, Out };

// The members of ir.Strategy that the runtime has kernels for.
enum class Strategy {
  STRUCTURED,
  ELEMENTWISE_META,
  VIA_FUNCTIONAL,
  RESOLVE_LAZY_BITS,
  UNFUSED,
  BATCHED,
  FORMULA_GRADIENT,
  GRADIENT_ON_COPY,
  NO_DERIVATIVE,
  BUMP_VERSIONS,
};

// A kernel to register for the operator `name`, which is one variant of `formula`.
struct Registration {
  const char *name, *key;
  Strategy strategy;
  Form form;
  Formula* formula;
};

// An operator to define. Each tag is the value of an at::Tag.
struct Definition {
  const char* schema;
  List<int> tags;
};

// A function of the Python extension that calls an operator.
struct Binding {
  const char *attribute, *name, *overload;
  bool may_skip_autograd;
};

using Fill = void(Registry*);

void define(Registry* library, List<Definition> definitions);
void implement(Registry* library, List<Registration> registrations);
// Registers a library that is no Python extension.
void start(const char* name_space, Fill* fill);

// `module` and the first result are a PyObject. If either raises an exception, its result is null or false.
void* make_extension(const char* name_space, Fill* fill);
bool add_functions(void* module, List<Binding> bindings);

} // namespace schemac::formulas
