// Part of schemac. Calls an operator from Python without boxing its arguments.
//
// Only plain values take this path. For a subclass, a symbolic number, an active __torch_function__ mode or a wrong
// type, the call returns NotImplemented. The generated module then calls `torch.ops`, which handles or refuses them.
#pragma once

#include <Python.h>

#include <ATen/PythonTorchFunctionTLS.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/grad_mode.h>
#include <schemac/handle.h>
#include <schemac/registry.h>
#include <schemac/tensors.h>
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/autograd/python_variable.h>
#include <torch/version.h>

namespace schemac::python {

// Holds the argument for a parameter of type T. `read` converts a Python object, and returns false unless it is a plain
// value of that type.
template <typename T>
struct Holder;

template <>
struct Holder<at::Tensor> {
  at::Tensor value;
  bool read(PyObject* object) {
    return THPVariable_CheckExact(object) && (value = THPVariable_Unpack(object), true);
  }
};

// Holds a tensor without a reference of its own, which the caller's argument makes safe. The second reference to a
// tensor of Python's costs a call into the interpreter when it is taken, and another when it is dropped.
struct BorrowedTensor {
  using Borrowing = c10::MaybeOwnedTraits<at::Tensor>;
  at::Tensor value;

  BorrowedTensor() = default;
  BorrowedTensor(const BorrowedTensor&) = delete;
  ~BorrowedTensor() {
    Borrowing::destroyBorrow(value);
  }
  bool read(PyObject* object) {
    return THPVariable_CheckExact(object) && (Borrowing::assignBorrow(value, THPVariable_Unpack(object)), true);
  }
};

template <>
struct Holder<int64_t> {
  int64_t value;
  bool read(PyObject* object) {
    int overflow = 0;
    return PyLong_CheckExact(object) && (value = PyLong_AsLongLongAndOverflow(object, &overflow), !overflow);
  }
};

template <>
struct Holder<c10::SymInt> : Holder<int64_t> {};

template <>
struct Holder<bool> {
  bool value;
  bool read(PyObject* object) {
    return PyBool_Check(object) && (value = object == Py_True, true);
  }
};

template <>
struct Holder<double> {
  double value;
  bool read(PyObject* object) {
    Holder<int64_t> integer;
    return PyFloat_CheckExact(object) ? (value = PyFloat_AS_DOUBLE(object), true)
                                      : integer.read(object) && (value = integer.value, true);
  }
};

template <>
struct Holder<at::Scalar> {
  at::Scalar value;
  bool read(PyObject* object) {
    Holder<int64_t> integer;
    return PyFloat_CheckExact(object) ? (value = PyFloat_AS_DOUBLE(object), true)
                                      : integer.read(object) && (value = integer.value, true);
  }
};

template <typename T>
struct Holder<std::optional<T>> {
  std::optional<T> value;
  bool read(PyObject* object) {
    Holder<T> held;
    return object == Py_None || (held.read(object) && (value = std::move(held.value), true));
  }
};

template <typename T>
struct Holder<at::ArrayRef<T>> {
  c10::SmallVector<T, 5> elements;
  at::ArrayRef<T> value;
  bool read(PyObject* object) {
    if (!PyTuple_Check(object) && !PyList_CheckExact(object)) {
      return false;
    }
    for (Py_ssize_t index = 0; index < PySequence_Fast_GET_SIZE(object); ++index) {
      Holder<T> held;
      if (!held.read(PySequence_Fast_GET_ITEM(object, index))) {
        return false;
      }
      elements.emplace_back(std::move(held.value));
    }
    return value = elements, true;
  }
};

inline PyObject* to_python(const at::Tensor& value) {
  return THPVariable_Wrap(value);
}
inline PyObject* to_python(at::Tensor&& value) {
  return THPVariable_Wrap(std::move(value));
}
inline PyObject* to_python(int64_t value) {
  return PyLong_FromLongLong(value);
}
inline PyObject* to_python(double value) {
  return PyFloat_FromDouble(value);
}
inline PyObject* to_python(bool value) {
  return PyBool_FromLong(value);
}
template <typename... Ts>
PyObject* to_python(const std::tuple<Ts...>& values) {
  const auto pack = [](const auto&... value) {
    return pybind11::make_tuple(pybind11::reinterpret_steal<pybind11::object>(to_python(value))...);
  };
  return std::apply(pack, values).release().ptr();
}

// Whether an argument holds a tensor that needs a gradient or has a tangent.
template <typename T>
bool concerns_autograd(const T& value) {
  bool found = false;
  if constexpr (std::is_convertible_v<T, std::optional<at::Tensor>> || std::is_same_v<T, at::TensorList>) {
    const auto check = [&](const at::Tensor& tensor) {
      found |= (tensor.requires_grad() && at::GradMode::is_enabled()) || tensor._fw_grad(/*level=*/0).defined();
    };
    for_each_tensor(check, value);
  }
  return found;
}

// Whether an elementwise operator is done with these arguments so soon that releasing the GIL would be much of its cost.
template <typename... Arguments>
bool is_brief(const Arguments&... arguments) {
  constexpr int64_t kMostElements = 512;
  const at::Tensor* shaped = nullptr;  // a tensor of several elements; others of its shape add none by broadcasting
  const auto is_small = [&]<typename T>(const T& argument) {
    if constexpr (std::is_same_v<T, at::Tensor>) {
      if (!argument.is_cpu() || argument.layout() != at::kStrided || argument.is_nested() || argument.numel() > kMostElements) {
        return false;
      }
      return argument.numel() == 1 || (shaped ? shaped->sizes() == argument.sizes() : (shaped = &argument, true));
    } else {
      return true;
    }
  };
  return (is_small(arguments) && ...);
}

// The guards around a call from Python. It releases the GIL, unless it `keeps_gil`. If no argument concerns
// autograd, its kernel would only pass the call on, so it is skipped. So is that of ADInplaceOrView, for an operator that
// `is_pure`: it neither writes to a tensor nor views one. That is not safe under a transform such as vmap, whose wrappers
// hide which tensors need a gradient.
class PlainCall {
 public:
  explicit PlainCall(bool may_skip_autograd, bool is_pure = false, bool keeps_gil = false) {
    if (!keeps_gil) {
      no_gil_.emplace();
    }
    if (may_skip_autograd && c10::impl::tls_local_dispatch_key_set().included_ == c10::default_included_set) {
      skip_.emplace(is_pure ? c10::autograd_dispatch_keyset_with_ADInplaceOrView : c10::autograd_dispatch_keyset);
    }
  }

 private:
  std::optional<pybind11::gil_scoped_release> no_gil_;
  std::optional<c10::impl::ExcludeDispatchKeyGuard> skip_;
};

// The Holder for a parameter. A structured operator takes a list of tensors as ITensorListRef, which is made from a
// TensorList.
template <typename T>
using HolderFor = Holder<std::conditional_t<std::is_same_v<std::decay_t<T>, at::ITensorListRef>, at::TensorList, std::decay_t<T>>>;

// Converts the arguments, calls the operator without the GIL, and converts its result. Returns NotImplemented if an
// argument is not plain.
template <bool kMaySkipAutograd, bool kIsUfunc, typename Result, typename... Parameters>
PyObject* call_plainly(Result (*call)(Parameters...), PyObject* const* objects) {
  std::tuple<std::conditional_t<kIsUfunc && std::is_same_v<Parameters, const at::Tensor&>, BorrowedTensor, HolderFor<Parameters>>...> holders;
  const auto read_all = [&](auto&... holder) { return (holder.read(*objects++) && ...); };
  if (at::impl::torch_function_mode_enabled() || !std::apply(read_all, holders)) {
    Py_RETURN_NOTIMPLEMENTED;
  }
  const auto run = [&](auto&... holder) -> Result {
    const bool may_skip_autograd = kMaySkipAutograd && !(concerns_autograd(holder.value) || ...);
    const bool keeps_gil = kIsUfunc && is_brief(holder.value...);
    // Without these references, each copy of a borrowed tensor would have to take the GIL back.
    std::optional<std::tuple<decltype(holder.value)...>> references;
    if (kIsUfunc && !keeps_gil) {
      references.emplace(holder.value...);
    }
    const PlainCall plain(may_skip_autograd, /*is_pure=*/kIsUfunc && std::is_same_v<Result, at::Tensor>, keeps_gil);
    return call(holder.value...);
  };
  if constexpr (std::is_void_v<Result>) {
    std::apply(run, holders);
    Py_RETURN_NONE;
  } else {
    return to_python(std::apply(run, holders));
  }
}

// Returns the entry of a module's method table for the operator `Op`, which has `kCount` arguments. `kIsUfunc` says
// that it is a variant of a ufunc with a generated `meta`.
template <typename Op, Py_ssize_t kCount, bool kMaySkipAutograd, bool kIsUfunc>
PyMethodDef method(const char* name) {
  const auto function = +[](PyObject*, PyObject* const* objects, Py_ssize_t count) -> PyObject* {
    HANDLE_TH_ERRORS
    TORCH_CHECK_TYPE(count == kCount, Op::name, " takes ", kCount, " arguments");
    return call_plainly<kMaySkipAutograd, kIsUfunc>(&Op::call, objects);
    END_HANDLE_TH_ERRORS
  };
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(function)), METH_FASTCALL, nullptr};
}

// `_C.start(previous)`, which registers the library. `previous` is the `_C.registry` of a build to replace, or None.
// This does not happen as the shared library is opened, since a failure there would abort the process.
inline PyObject* start(PyObject* module, PyObject* previous) {
  const auto registry_in = [](pybind11::handle capsule) {
    return capsule.is_none() ? nullptr : capsule.cast<pybind11::capsule>().get_pointer<Registry>();
  };
  try {
    const std::string running = pybind11::str(pybind11::module_::import("torch").attr("__version__"));
    const std::string built = c10::str(TORCH_VERSION_MAJOR, ".", TORCH_VERSION_MINOR, ".");
    TORCH_CHECK(running.starts_with(built), "this library was built for PyTorch ", built, "x, not for ", running);
    registry_in(pybind11::handle(module).attr("registry"))->start(registry_in(previous));
    Py_RETURN_NONE;
  } catch (const c10::Error& error) {
    PyErr_SetString(PyExc_ImportError, error.what_without_backtrace());
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_ImportError, error.what());
  }
  return nullptr;
}

// The registry is never freed, so the operators stay for as long as the process runs, or until they are replaced.
inline PyObject* make_module(PyModuleDef& definition, Registry* registry) {
  PyObject* module = PyModule_Create(&definition);
  const auto capsule = pybind11::reinterpret_steal<pybind11::object>(PyCapsule_New(registry, nullptr, nullptr));
  if (module && PyModule_AddObjectRef(module, "registry", capsule.ptr()) < 0) {
    Py_CLEAR(module);
  }
  return module;
}

} // namespace schemac::python
