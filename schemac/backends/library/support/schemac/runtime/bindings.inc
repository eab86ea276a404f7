// Part of schemac. The Python side of the runtime of formulas: one function that calls any of their operators.

#include <schemac/formula_table.h>
#include <schemac/python.h>
#include <schemac/runtime/export.h>

namespace schemac::formulas {
namespace {

// Calls one operator. Like the functions of python.h, it returns NotImplemented unless each argument is plain.
class Caller {
 public:
  explicit Caller(const Binding& binding)
      : binding_(binding), method_{binding.attribute, (PyCFunction)(void*)from_python, METH_FASTCALL, nullptr} {}

  pybind11::object as_function() {
    return pybind11::reinterpret_steal<pybind11::object>(PyCFunction_New(&method_, pybind11::capsule(this).ptr()));
  }

 private:
  static PyObject* from_python(PyObject* capsule, PyObject* const* objects, Py_ssize_t count) {
    HANDLE_TH_ERRORS
    return static_cast<Caller*>(PyCapsule_GetPointer(capsule, nullptr))->call({objects, size_t(count)});
    END_HANDLE_TH_ERRORS
  }

  PyObject* call(c10::ArrayRef<PyObject*> objects) {
    const c10::OperatorHandle op = handle();
    TORCH_CHECK_TYPE(objects.size() == kinds_.size(), binding_.name, " takes ", kinds_.size(), " arguments");
    torch::jit::Stack stack;
    stack.reserve(objects.size() + op.schema().returns().size());
    bool concerns_autograd = false;
    for (size_t index = 0; index < objects.size(); ++index) {
      if (!push(objects[index], kinds_[index], stack) || at::impl::torch_function_mode_enabled()) {
        Py_RETURN_NOTIMPLEMENTED;
      }
      concerns_autograd |= stack.back().isTensor() ? python::concerns_autograd(stack.back().toTensor()) : stack.back().isList();
    }
    {
      const python::PlainCall plain(binding_.may_skip_autograd && !concerns_autograd);
      op.callBoxed(stack);
    }
    return to_python(stack);
  }

  struct Kind {
    c10::TypeKind type;
    bool is_optional;
  };

  static Kind kind_of(const c10::Argument& argument) {
    const auto optional = argument.real_type()->cast<c10::OptionalType>();
    return {(optional ? optional->getElementType() : argument.real_type())->kind(), optional != nullptr};
  }

  // The GIL guards the members that this updates.
  c10::OperatorHandle handle() {
    if (const uint64_t removals = Removals::count; found_after_ != removals) {
      Removals::watch();
      found_ = c10::Dispatcher::singleton().findSchemaOrThrow(binding_.name, binding_.overload);
      kinds_ = c10::fmap(found_->schema().arguments(), kind_of);
      found_after_ = removals;
    }
    return *found_;
  }

  template <typename T>
  static bool push_as(PyObject* object, torch::jit::Stack& stack) {
    python::Holder<T> holder;
    return holder.read(object) && (stack.emplace_back(std::move(holder.value)), true);
  }

  static bool push(PyObject* object, Kind kind, torch::jit::Stack& stack) {
    if (kind.is_optional && object == Py_None) {
      return stack.emplace_back(), true;
    }
    switch (kind.type) {
      case c10::TypeKind::ListType:
        return push_as<at::TensorList>(object, stack);
      case c10::TypeKind::TensorType:
        return push_as<at::Tensor>(object, stack);
      case c10::TypeKind::NumberType:
        return push_as<at::Scalar>(object, stack);
      case c10::TypeKind::IntType:
        return push_as<int64_t>(object, stack);
      case c10::TypeKind::FloatType:
        return push_as<double>(object, stack);
      case c10::TypeKind::BoolType:
        return push_as<bool>(object, stack);
      default:
        return false;
    }
  }

  static PyObject* to_python(torch::jit::Stack& results) {
    if (results.size() < 2) {
      return results.empty() ? Py_NewRef(Py_None) : python::to_python(results[0].toTensor());
    }
    pybind11::tuple tuple(results.size());
    for (size_t index = 0; index < results.size(); ++index) {
      tuple[index] = pybind11::reinterpret_steal<pybind11::object>(python::to_python(results[index].toTensor()));
    }
    return tuple.release().ptr();
  }

  Binding binding_;
  PyMethodDef method_;
  std::optional<c10::OperatorHandle> found_;
  std::vector<Kind> kinds_;  // of its arguments
  uint64_t found_after_ = -1;
};

} // namespace

// Python never unloads an extension, so nothing that these two make is freed.
SCHEMAC_EXPORT void* make_extension(const char* name_space, Fill* fill) {
  static PyMethodDef methods[] = {{"start", python::start, METH_O, nullptr}, {}};
  const auto* name = new std::string(c10::str(name_space, "._C"));
  auto* definition = new PyModuleDef{PyModuleDef_HEAD_INIT, name->c_str(), nullptr, -1, methods, {}, {}, {}, {}};
  return python::make_module(*definition, new Registry(name_space, fill));
}

SCHEMAC_EXPORT bool add_functions(void* module, List<Binding> bindings) {
  for (const Binding& binding : bindings) {
    if (!module || PyModule_AddObjectRef((PyObject*)module, binding.attribute, (new Caller(binding))->as_function().ptr()) < 0) {
      return false;
    }
  }
  return true;
}

} // namespace schemac::formulas
