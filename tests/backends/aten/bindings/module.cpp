// Makes the extension `generated` of the generated bindings, and stands in for what libtorch_python does not export.

#include <torch/csrc/autograd/generated/python_return_types.h>
#include <torch/csrc/autograd/python_variable.h>
#include <torch/csrc/utils/python_arg_parser.h>

namespace py = pybind11;

namespace torch {

bool check_has_torch_function(PyObject* object, bool) {
  return py::module_::import("torch._C").attr("_has_torch_function_unary")(py::handle(object)).cast<bool>();
}

bool consume_should_skip_torch_function() {
  return false;
}

static PyObject* call_override(
    at::ArrayRef<PyObject*> overloaded, PyObject* self, PyObject* args, PyObject* kwargs, PyObject* owner,
    const std::string& name, const std::string& module) {
  py::tuple all = args ? py::reinterpret_borrow<py::tuple>(args) : py::tuple();
  if (self) {
    all = py::make_tuple(py::handle(self)) + all;
  }
  const py::object function = py::handle(owner).attr(name.c_str());
  return handle_torch_function_no_python_arg_parser(overloaded, all.ptr(), kwargs, name.c_str(), function.ptr(), module.c_str());
}

PyObject* handle_torch_function(
    PythonArgs& given, PyObject* self, PyObject* args, PyObject* kwargs, PyObject* owner, const char* module, const char*) {
  return call_override(given.overloaded_args, self, args, kwargs, owner, given.get_func_name(), module);
}

PyObject* handle_torch_function(
    PyObject* self, const std::string& name, PyObject* args, PyObject* kwargs, PyObject* owner, const std::string& module) {
  return call_override({self}, self, args, kwargs, owner, name, module);
}

namespace utils {

PyObject* returned_structseq_repr(PyStructSequence* value) {
  return PyTuple_Type.tp_repr(reinterpret_cast<PyObject*>(value));
}

PyObject* getTHPQScheme(at::QScheme scheme) {
  return py::object(py::module_::import("torch").attr(c10::toString(scheme).c_str())).release().ptr();
}

} // namespace utils

namespace autograd {

PyObject* THPVariableFunctionsModule = nullptr;
extern PyMethodDef variable_methods[];
void gatherTorchFunctions_0(std::vector<PyMethodDef>&);
void gatherTorchFunctions_1(std::vector<PyMethodDef>&);
void gatherTorchFunctions_2(std::vector<PyMethodDef>&);
void initFFTFunctions(PyObject*);
void initLinalgFunctions(PyObject*);
void initNestedFunctions(PyObject*);
void initNNFunctions(PyObject*);
void initSparseFunctions(PyObject*);
void initSpecialFunctions(PyObject*);

PyMethodDef* get_nested_functions_manual() {
  static PyMethodDef unused[] = {{"unused", [](PyObject*, PyObject*) { Py_RETURN_NONE; }, METH_NOARGS, nullptr}};
  return unused;
}

} // namespace autograd
} // namespace torch

PYBIND11_MODULE(generated, m) {
  using namespace torch::autograd;
  for (auto init : {initFFTFunctions, initLinalgFunctions, initNestedFunctions, initNNFunctions, initSparseFunctions,
                    initSpecialFunctions, initReturnTypes}) {
    init(m.ptr());
  }

  // As in PyTorch, the functions are the static methods of a class.
  static std::vector<PyMethodDef> functions;
  for (auto gather : {gatherTorchFunctions_0, gatherTorchFunctions_1, gatherTorchFunctions_2}) {
    gather(functions);
  }
  functions.push_back({});
  static PyType_Slot slots[] = {{Py_tp_methods, functions.data()}, {}};
  static PyType_Spec spec = {"generated._VariableFunctions", 0, 0, Py_TPFLAGS_DEFAULT, slots};
  THPVariableFunctionsModule = PyType_FromSpec(&spec);
  m.attr("_VariableFunctions") = py::handle(THPVariableFunctionsModule);

  py::dict methods;
  for (PyMethodDef* method = variable_methods; method->ml_name; ++method) {
    PyObject* descriptor = PyDescr_NewMethod(reinterpret_cast<PyTypeObject*>(THPVariableClass), method);
    methods[method->ml_name] = py::reinterpret_steal<py::object>(descriptor);
  }
  m.attr("methods") = methods;
}
