// With -finstrument-functions, this notes which functions of a library ran, as offsets into it.
#include <dlfcn.h>

#include <fstream>
#include <string>
#include <unordered_set>

namespace {
struct Ran : std::unordered_set<void*> {
  ~Ran() {
    for (void* function : *this) {
      Dl_info library;
      dladdr(function, &library);
      std::ofstream(std::string(library.dli_fname) + ".ran", std::ios::app)
          << static_cast<char*>(function) - static_cast<char*>(library.dli_fbase) << '\n';
    }
  }
};
} // namespace

#pragma GCC visibility push(protected)
extern "C" void __cyg_profile_func_enter(void* function, void*) {
  static Ran ran;
  ran.insert(function);
}
extern "C" void __cyg_profile_func_exit(void*, void*) {}
