// Part of schemac. Keeps a symbol private to one shared library.
#pragma once

// Hides a symbol, so that each library has its own copy of it, however the library is built and loaded.
#ifdef __GNUC__
#define SCHEMAC_HIDDEN __attribute__((visibility("hidden")))
#else
#define SCHEMAC_HIDDEN
#endif
