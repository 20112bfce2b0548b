#include "inject/replay/launcher.hpp"

#include "inject/replay/stopwatch.hpp"

namespace hotwarp::recording {

Launcher::Launcher(const std::string& library) : library_(dlopen(("./" + library).c_str(), RTLD_LAZY)) {
  if (library_ == nullptr) throw Obstacle{std::string("its launcher could not be loaded (") + dlerror() + ")"};
}

template <class Function>
Function* Launcher::find(const char* name) const {
  void* function = dlsym(library_, name);
  return function != nullptr ? reinterpret_cast<Function*>(function) : throw Obstacle{"its launcher is incomplete"};
}

CUmodule Launcher::module() const {
  CUmodule module = nullptr;
  require(HOTWARP_DRIVER(cuFuncGetModule)(&module, find<CUfunction()>("hotwarp_shim_kernel")()),
          "its code could not be loaded");
  return module;
}

std::vector<std::uint64_t> Launcher::parameter_bytes() const {
  std::vector<std::uint64_t> all;
  for (const std::size_t* bytes = find<const std::size_t*()>("hotwarp_shim_sizes")(); *bytes != 0; ++bytes)
    all.push_back(*bytes);
  return all;
}

CUgraphExec Launcher::capture(void** arguments) const {
  constexpr const char* kStray = "its launcher leaves work on a stream that the default one does not wait for";
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  if (is_stopwatch_welcome()) start_stopwatch();
  require(HOTWARP_DRIVER(cuStreamBeginCapture)(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_RELAXED),
          "its launcher could not be watched");
  const char* error = find<const char*(void**)>("hotwarp_shim_call")(arguments);
  const CUresult result = HOTWARP_DRIVER(cuStreamEndCapture)(CU_STREAM_PER_THREAD, &graph);
  if (result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED) throw Obstacle{kStray};
  require(result, "its launcher may only queue work, and not wait for it");
  if (error != nullptr) throw Obstacle{std::string("its launcher failed (") + error + ")"};
  require(HOTWARP_DRIVER(cuCtxSynchronize)(), "it crashed");
  if (is_stopwatch_welcome() && !stop_stopwatch().empty()) throw Obstacle{kStray};
  require(HOTWARP_DRIVER(cuGraphInstantiate)(&executable, graph, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH),
          "its launcher's work could not be prepared");
  return executable;
}

}  // namespace hotwarp::recording
