namespace schemac {
namespace {

template <typename Result, typename... Parameters>
struct KernelPointer final : c10::OperatorKernel {
  explicit KernelPointer(Result (*kernel)(Parameters...)) : kernel(kernel) {}

  Result operator()(Parameters... arguments) {
    return kernel(static_cast<Parameters&&>(arguments)...);
  }

  Result (*kernel)(Parameters...);
};

// Registers kernels as torch::Library does, for less work by the C++ compiler and at start-up. A kernel is a plain
// pointer, so the code that boxes its arguments is shared with all kernels of its signature. And no schema is inferred
// from that signature to compare with the real one, since the signature was generated from the real one.
class Kernels {
 public:
  Kernels(const char* ns, DispatchKey key, const char* file, int line)
      : prefix_(c10::str(ns, "::")), key_(key), debug_(c10::str("registered at ", file, ":", line)) {}

  template <typename Result, typename... Parameters>
  C10_NOINLINE void impl(const char* name, Result (*kernel)(Parameters...)) {
    // Not make_unique, since a unique_ptr for each functor is slow to compile.
    using Functor = KernelPointer<Result, Parameters...>;
    add(name,
        c10::KernelFunction::makeFromUnboxedFunctor<false, Functor>(std::unique_ptr<c10::OperatorKernel>(new Functor(kernel))),
        c10::impl::CppSignature::make<Result(Parameters...)>());
  }

 private:
  C10_NOINLINE void add(std::string_view name, c10::KernelFunction&& kernel, c10::impl::CppSignature signature) {
    const size_t dot = name.find('.');
    c10::OperatorName op(prefix_ + std::string(name.substr(0, dot)), std::string(dot == name.npos ? "" : name.substr(dot + 1)));
    handles_.push_back(c10::Dispatcher::singleton().registerImpl(std::move(op), key_, std::move(kernel), signature, nullptr, debug_));
  }

  std::string prefix_;
  DispatchKey key_;
  std::string debug_;
  std::vector<c10::RegistrationHandleRAII> handles_;
};

} // namespace
} // namespace schemac
