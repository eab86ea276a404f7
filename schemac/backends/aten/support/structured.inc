namespace schemac {

// The code that all structured kernels share. `DeviceSupport`, defined above, allocates tensors on this file's device.

enum class Form { Functional, InPlace, Out };

// Checks that `self` can hold the result of an in-place call. PyTorch's tests match these messages.
inline void check_in_place(const Tensor& self, IntArrayRef sizes, TensorOptions options) {
  const auto check = [](const char* what, const auto& given, const auto& needed) {
    TORCH_CHECK(
        given == needed,
        "Bad in-place call: input tensor ", what, " ", given, " and output tensor ", what, " ", needed, " should match");
  };
  check("dtype", self.dtype(), options.dtype());
  check("device", self.device(), options.device());
  check("size", self.sizes(), sizes);
}

// Checks the dtype and device of `out`, and resizes it. If it already has the right shape it keeps its strides.
// Otherwise it gets those that `meta` asks for.
inline void fit_out(const Tensor& out, IntArrayRef sizes, IntArrayRef strides, TensorOptions options) {
  const auto check = [](const char* what, const auto& given, const auto& needed) {
    TORCH_CHECK(given == needed, "Expected out tensor to have ", what, " ", needed, ", but got ", given, " instead");
  };
  check("dtype", out.dtype(), options.dtype());
  check("device", out.device(), options.device());
  if (!native::resize_output(out, sizes)) {
    return;
  }
  if (!strides.empty()) {
    out.as_strided_(sizes, strides);
  } else if (const auto format = options.memory_format_opt()) {
    out.unsafeGetTensorImpl()->empty_tensor_restride(*format);
  }
}

// The N outputs of one call. The form is a run-time value, so that one instantiation of a kernel serves the functional,
// in-place and out variants.
template <size_t N, typename Device = DeviceSupport>
class Outputs {
 public:
  Outputs() = default;

  template <typename... Given>
  explicit Outputs(Form form, const Given&... given) : form_(form), given_{&given...} {}

  // Returns the tensor that the kernel writes to: one that was allocated here, or else the caller's.
  Tensor& operator[](size_t index) {
    return given_[index] && !made_[index].defined() ? const_cast<Tensor&>(*given_[index]) : made_[index];
  }

  Tensor take(size_t index) {
    return std::move(made_[index]);
  }

  // Copies results into those of the caller's tensors whose strides kept the kernel from writing to them directly.
  void copy_back() {
    for (size_t index = 0; index < N; ++index) {
      if (C10_UNLIKELY(made_[index].defined())) {
        given_[index]->copy_(made_[index]);
      }
    }
  }

  C10_NOINLINE void set(size_t index, IntArrayRef sizes, IntArrayRef strides, TensorOptions options, bool needs_strides) {
    use_device(options.device());
    if (form_ == Form::InPlace) {
      check_in_place(*given_[index], sizes, options);
    } else if (form_ == Form::Out) {
      fit_out(*given_[index], sizes, strides, options);
    }
    if (form_ == Form::Functional || (needs_strides && given_[index]->strides() != strides)) {
      made_[index] = Device::allocate(sizes, strides, options);
    }
  }

 private:
  void use_device([[maybe_unused]] c10::Device device) {
    if constexpr (!std::is_empty_v<typename Device::Guard>) {
      if (const auto current = guard_.current_device()) {
        TORCH_CHECK(*current == device, "the outputs of a structured kernel are on both ", *current, " and ", device);
      } else {
        guard_.reset_device(device);
      }
    }
  }

  typename Device::Guard guard_;
  Form form_ = Form::Functional;
  std::array<const Tensor*, N> given_{};
  std::array<Tensor, N> made_;
};

// A structured kernel whose `meta` function sets up its outputs in an `Outputs`.
template <typename Kernel, size_t N>
class Structured final : public Kernel {
 public:
  explicit Structured(Outputs<N>& outputs) : outputs_(outputs) {}

  const Tensor& maybe_get_output(int64_t index) override {
    return outputs_[index];
  }

  void set_output_strided(int64_t index, IntArrayRef sizes, IntArrayRef strides, TensorOptions options) override {
    outputs_.set(index, sizes, strides, options, /*needs_strides=*/true);
    tell_base(index, sizes, strides, options);
  }

  void set_output_raw_strided(int64_t index, IntArrayRef sizes, IntArrayRef strides, TensorOptions options) override {
    outputs_.set(index, sizes, strides, options, /*needs_strides=*/false);
    tell_base(index, sizes, strides, options);
  }

 private:
  // Passes an output on to a base class that keeps track of the outputs too, such as TensorIteratorBase.
  void tell_base(int64_t index, IntArrayRef sizes, IntArrayRef strides, TensorOptions options) {
    if constexpr (!std::is_same_v<decltype(&Kernel::set_output_raw_strided), decltype(&at::impl::MetaBase::set_output_raw_strided)>) {
      Kernel::set_output_raw_strided(index, sizes, strides, options);
    }
  }

  Outputs<N>& outputs_;
};

} // namespace schemac
