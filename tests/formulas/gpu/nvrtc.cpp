// A stand-in for libnvrtc.so.13. It hands each program to a function of emulator.py, and gives that one's answer as the image.

#include <cstddef>
#include <cstring>

extern "C" {

struct Program {
  const char* source;
  int header_count;
  const char *const *headers, *const *names;
  char answer[1 << 16];  // the image, or the log
};

int (*emulated_compile)(const char* source, int header_count, const char* const* headers, const char* const* names, int option_count,
                        const char* const* options, char* answer);

int nvrtcVersion(int* major, int* minor) { return *major = 13, *minor = 0, 0; }
int nvrtcGetNumSupportedArchs(int* count) { return *count = 2, 0; }
int nvrtcGetSupportedArchs(int* architectures) { return architectures[0] = 80, architectures[1] = 90, 0; }

int nvrtcCreateProgram(Program** program, const char* source, const char*, int count, const char* const* headers,
                       const char* const* names) {
  return *program = new Program{source, count, headers, names, {}}, 0;
}

int nvrtcCompileProgram(Program* program, int count, const char* const* options) {
  return emulated_compile(program->source, program->header_count, program->headers, program->names, count, options, program->answer);
}

int nvrtcDestroyProgram(Program** program) { return delete *program, 0; }

#define OUTPUT(name)                                                                                          \
  int nvrtcGet##name##Size(Program* program, size_t* size) { return *size = std::strlen(program->answer) + 1, 0; } \
  int nvrtcGet##name(Program* program, char* output) { return std::strcpy(output, program->answer), 0; }
OUTPUT(ProgramLog)
OUTPUT(CUBIN)
OUTPUT(PTX)

} // extern "C"
