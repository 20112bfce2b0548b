// The driver's functions, found at run time by their names in cuda.h.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <string>

namespace hotwarp::recording {

// Why a launch cannot be recorded or replayed, as the end of a sentence.
struct Obstacle {
  std::string why;
};

inline void* find_in_driver(const char* name) {
  static void* const kLibrary = dlopen("libcuda.so.1", RTLD_LAZY);
  void* function = kLibrary != nullptr ? dlsym(kLibrary, name) : nullptr;
  if (function == nullptr) throw Obstacle{kLibrary == nullptr ? "there is no CUDA driver" : "the driver is too old"};
  return function;
}

// cuda.h renames some functions to their current versions, so the name is expanded before it is quoted.
#define HOTWARP_QUOTED(name) #name
#define HOTWARP_DRIVER(name)                                                                   \
  ([] {                                                                                        \
    static void* const kFunction = ::hotwarp::recording::find_in_driver(HOTWARP_QUOTED(name)); \
    return reinterpret_cast<decltype(&name)>(kFunction); /* NOLINT(*-macro-parentheses) */     \
  }())

inline void require(CUresult result, const char* failure) {
  if (result == CUDA_SUCCESS) return;
  const char* text = nullptr;
  HOTWARP_DRIVER(cuGetErrorString)(result, &text);
  throw Obstacle{std::string(failure) + " (" + (text != nullptr ? text : "an unknown error") + ")"};
}

}  // namespace hotwarp::recording
