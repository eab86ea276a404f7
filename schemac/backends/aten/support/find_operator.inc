namespace schemac {
namespace {

// Out of line, and one for each signature, since it runs only on an operator's first call.
template <typename Signature>
C10_NOINLINE c10::TypedOperatorHandle<Signature> find_typed(const char* name, const char* overload_name) {
  return c10::Dispatcher::singleton().findSchemaOrThrow(name, overload_name).typed<Signature>();
}

template <typename Op>
C10_ALWAYS_INLINE auto find_operator() {
  return find_typed<typename Op::schema>(Op::name, Op::overload_name);
}

} // namespace
} // namespace schemac
