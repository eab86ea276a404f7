namespace schemac {
namespace {

// Looks an operator up in the dispatcher. This runs only on an operator's first call, so it is kept out of line, and
// all operators with the same signature share one instance.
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
