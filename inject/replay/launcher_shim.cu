// Compiled after the user's file, so that the player can call its `hotwarp_launch` with the recorded arguments.
#include <cstddef>
#include <type_traits>
#include <utility>

namespace hotwarp_shim {

__global__ void in_the_module() {}

template <class... Parameters>
const std::size_t* sizes(void (* /*launcher*/)(Parameters...)) {
  static const std::size_t kSizes[] = {sizeof(Parameters)..., 0};
  return kSizes;
}

template <class... Parameters>
std::index_sequence_for<Parameters...> places(void (* /*launcher*/)(Parameters...)) {
  return {};
}

template <class... Parameters, std::size_t... kPlaces>
void call(void (*launcher)(Parameters...), void** arguments, std::index_sequence<kPlaces...> /*places*/) {
  launcher(*static_cast<std::remove_reference_t<Parameters>*>(arguments[kPlaces])...);
}

}  // namespace hotwarp_shim

extern "C" {

cudaFunction_t hotwarp_shim_kernel() {
  cudaFunction_t function = nullptr;
  cudaGetFuncBySymbol(&function, reinterpret_cast<const void*>(hotwarp_shim::in_the_module));
  return function;
}

const std::size_t* hotwarp_shim_sizes() { return hotwarp_shim::sizes(hotwarp_launch); }

const char* hotwarp_shim_call(void** arguments) {
  hotwarp_shim::call(hotwarp_launch, arguments, hotwarp_shim::places(hotwarp_launch));
  const cudaError_t error = cudaGetLastError();
  return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}

}  // extern "C"
