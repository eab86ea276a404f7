// Part of schemac. How a library describes its formulas to the runtime, and how the runtime calls their kernels.
//
// The runtime, in schemac/runtime, does all that is the same for each formula, and is the only part that includes
// PyTorch's headers. A library brings only tables and loops, which is why it builds quickly.
#pragma once

#include <schemac/formula_functions.h>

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
enum class Storage : char { Native, BFloat16, Half };

// One view of a schedule, as a CPU kernel reaches it. The strides are in bytes. With a `stride` of 0, `data` points to a
// whole vector. A view that a call does not need has harmless memory, and is not wanted.
struct Operand {
  char* data;
  Count stride, row_stride;
  Storage storage;
  bool is_wanted;
  bool adds;  // a store adds to what is there
};

// The rows that one call of a CPU kernel computes.
struct Tile {
  const Operand* operands;  // for each view
  const double* constants;  // the values of Program::constants
  const Count* widths;      // for each loop, its number of columns, or -1 to skip it
  const bool* is_needed;    // for each step, whether the call needs its value
  Count rows;
  bool has_bad_index = false;  // the kernel sets these if it is to gather a column that is not there
  double bad_index = 0;
  Count bad_width = 0;
};

// No instruction set has more elements in a vector.
constexpr Count kElementsAtOnce = 16;

using CpuKernel = void(Tile& tile);

// The kernels of one program for one instruction set. One that is not built is null.
struct CpuKernels {
  CpuKernel *floats, *doubles;
  // Quicker ones in float: for inputs that are all BFloat16, as in a pointwise formula the results must be too; and for
  // rows that fit one vector.
  CpuKernel *bfloat16s, *short_rows;
};

struct CudaHeader {
  const char *name, *text;
};

// The CUDA source of one program, which the runtime compiles for each kind of launch.
struct CudaKernel {
  const char* name;
  List<CudaHeader> headers;
  bool recomputes;  // it does without the buffers that are only kept
  const char* text;
};

// What a step computes.
enum class Function : short {
  argument,
  gradient,  // of one of the formula's results
  number,
  SCHEMAC_FORMULA_STRUCTURES,
#define SCHEMAC_ENUMERATOR(name, ...) name,
  SCHEMAC_FORMULA_FUNCTIONS(SCHEMAC_ENUMERATOR)
#undef SCHEMAC_ENUMERATOR
};

// The dtypes of a cast, with their values in at::ScalarType.
enum class Dtype {
  Byte, Char, Short, Int, Long, Half, Float, Double, Bool = 11, BFloat16 = 15,
  Float8_e5m2 = 23, Float8_e4m3fn, Float8_e5m2fnuz, Float8_e4m3fnuz,
};

// How a cast rounds. It takes five of a kernel's constants.
struct Rounding {
  enum Kind { None, BFloat16, Floating, Integer };  // BFloat16 is for a kernel in float, in which Floating would overflow

  double kind;
  double fraction_bits, smallest_normal, largest;  // of the dtype
  double beyond;                                   // what a larger value becomes; for integers, the lowest one
};

// A step has one value for a whole call, one for each row, or one for each element.
enum class Extent : char { Call, Row, Element };

enum StepFlags {
  kIsCondition = 1,
  kMayBeInteger = 2,  // it is an integer literal; or, if elementwise, it is or compares integers when some arguments are
  kShapes = 4,        // it is a width on which shapes depend
  kIsGuarded = 8,     // it is a comparison whose outcome a dynamic operator is given, in the bit `number`
};

// One step of a formula, as schemac/formulas/structure.py and functions.py describe them. Its operands are earlier steps,
// and -1 after the last. `argument`, `gradient` and `present` have in their place the position of an argument, or ~r for
// the gradient of the result r.
struct Step {
  Function function;
  short operands[3];
  short reads;  // how many of its operands it needs the values of, and not only their shapes or dtypes
  Extent extent;
  short domain;  // steps of one domain have one width; -1 if it has no columns
  int flags;
  // A literal, the step of a slice, the Dtype of a cast, or the side of a join. It is 1 for an `amax` that allows a row
  // without columns, and for a `width` that allows a 0-d tensor.
  long double number = 0;
  const char* text = nullptr;

  bool is_uniform() const { return extent == Extent::Call; }
};

// Something that a kernel is given for each call. See Constant in schemac/formulas/programs.py.
struct Constant {
  enum Kind { Value, Stored, Rounding } kind;
  short step, beside;
};

// Buffers and views are those of schemac/formulas/schedule/data.py.
enum class Role { Input, Result, Scratch, Kept };

struct Buffer {
  Role role;
  short step;
  short place;            // of a result
  bool is_written_early;  // so it cannot share memory with an input
};

struct View {
  short buffer, step, parent, cut, side;
  short writer;  // the loop that fills it, or -1
};

// What one kernel computes: a formula's results, or its gradients.
struct Program {
  const char* operator_name = nullptr;  // with its namespace
  int step_count = 0;                   // it uses this many of the formula's steps, from the first
  List<short> results = {};
  List<Constant> constants = {};
  List<Buffer> buffers = {};
  List<View> views = {};
  List<short> loop_domains = {};  // -1 for a loop over rows
  bool is_costly = false;         // fewer elements are worth a thread
  bool has_ties = false;          // it has a comparison whose outcome depends on the dtype in which eager PyTorch makes it
  bool has_own_integers = false;  // it may compute integers even from floating tensors
  const CpuKernels* cpu[3] = {};  // portable, for AVX2 and for AVX-512; null if not built
  const CudaKernel* cuda = nullptr;
};

// An argument of a formula that is a tensor. Its `position` counts all arguments.
struct TensorArgument {
  const char* name;
  short position;
  bool is_optional;
  bool is_per_row;  // it has no dimension for the columns
};

// A tensor that has a gradient. The masks have a bit for each of Formula::tensors, and for each result.
struct Target {
  short tensor;
  unsigned long long reads_tensors, reads_gradients;
};

// The bits of Formula::dtypes.
enum Dtypes { kFloat = 1, kDouble = 2, kHalf = 4, kBFloat16 = 8 };

// All that the runtime knows of one formula.
struct Formula {
  const char *name, *overload;  // the name has its namespace
  List<Step> steps;             // its own, and then those of its gradients
  List<TensorArgument> tensors;
  int dtypes;           // those of the results that an elementwise formula was built for
  bool is_elementwise;  // all steps have one shape and one dtype
  bool is_pointwise;    // no step concerns rows
  Program forward, backward = {};
  List<Target> targets = {};  // one for each result of `backward`
  void* state = nullptr;      // the runtime's own
};

// How an operator calls a formula. An updating one writes to arguments, or takes lists, or both.
enum class Form { Functional, InPlace, Out, Updating, Backward };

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
  bool is_dynamic = false;  // see schemac/runtime/dynamic.h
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
