// Which CUPTI suits which driver. The tracer chooses by this, and `doctor` foretells its choice.
#pragma once

#include <cstdlib>
#include <memory>
#include <string>

namespace hotwarp::trace {

// A driver runs the CUPTI of its own CUDA and older ones. `driver_cuda` is a major version, or 0 if it is unknown.
inline bool cupti_suits(const std::string& library, int driver_cuda) {
  const std::unique_ptr<char, void (*)(void*)> real(realpath(library.c_str(), nullptr), std::free);
  const std::string stem = "libcupti.so.";
  for (const std::string& name : {library, std::string(real ? real.get() : "")}) {
    const std::size_t at = name.rfind(stem);
    const int major = at == std::string::npos ? 0 : std::atoi(name.c_str() + at + stem.size());
    const bool is_year = major > 2000;  // As in libcupti.so.2025.3.1, which a toolkit's links lead to.
    if (driver_cuda > 0 && major > driver_cuda && !is_year) return false;
  }
  return true;
}

inline std::string cupti_remedy(int driver_cuda) {
  if (driver_cuda > 0 && driver_cuda < 12)
    return "Update the driver to one for CUDA 12 or later, or use --tracer nsys.";
  const std::string package = driver_cuda == 12  ? "a CUDA 12 toolkit or `pip install nvidia-cuda-cupti-cu12`"
                              : driver_cuda > 12 ? "the CUDA toolkit or `pip install nvidia-cuda-cupti`"
                                                 : "the CUDA toolkit, or with pip nvidia-cuda-cupti (for a CUDA 13 "
                                                   "driver) or nvidia-cuda-cupti-cu12 (for CUDA 12)";
  return "Install " + package + ", or set HOTWARP_CUPTI to a libcupti.so.";
}

}  // namespace hotwarp::trace
