namespace schemac {

// Checks that a call's tensors are on one device. `with` throws at the first argument that is on another.
class SameDevice {
 public:
  explicit SameDevice(const char* op) : op_(op) {}

  template <typename Tensors>
  C10_NOINLINE SameDevice& with(const Tensors& tensors, const char* name) {
    c10::impl::check_and_update_common_device(device_, tensors, op_, name);
    return *this;
  }

 private:
  const char* op_;
  std::optional<Device> device_;
};

} // namespace schemac
