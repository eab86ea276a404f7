namespace schemac {

// Unwraps and wraps tensors at the level of the innermost vmap. Batching is turned off while this object lives.
class PlumbingLevel {
 public:
  // `caller` appears in the error for a tensor that has escaped from its vmap.
  explicit PlumbingLevel(const char* caller) {
    const auto layer = maybeCurrentDynamicLayer();
    vmap_check_escaped(layer, caller);
    level_ = layer->layerId();
  }

  template <typename... Arguments>
  bool batches_any(const Arguments&... arguments) const {
    return (isBatchedAtLevel(arguments, level_) || ...);
  }

  std::tuple<Tensor, std::optional<int64_t>> unwrap(const Tensor& tensor) const {
    return unwrapTensorAtLevel(tensor, level_);
  }

  std::tuple<std::optional<Tensor>, std::optional<int64_t>> unwrap(const std::optional<Tensor>& tensor) const {
    if (!tensor) {
      return {};
    }
    return unwrap(*tensor);
  }

  Tensor wrap(Tensor tensor, std::optional<int64_t> batch_dim) const {
    return makeBatched(std::move(tensor), batch_dim, level_);
  }

  std::vector<Tensor> wrap(std::vector<Tensor> tensors, std::optional<int64_t> batch_dim) const {
    return makeBatchedVector(std::move(tensors), batch_dim, level_);
  }

 private:
  c10::impl::ExcludeDispatchKeyGuard guard_{DispatchKey::FuncTorchBatched};
  int64_t level_;
};

} // namespace schemac
