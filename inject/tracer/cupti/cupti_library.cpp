#include "inject/tracer/cupti/cupti_library.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>
#include <vector>

#include "inject/tracer/cupti/cupti_choice.hpp"
#include "inject/tracer/host.hpp"
#include "inject/tracer/orders.hpp"

namespace hotwarp::trace {
namespace {

// The major versions whose records begin as those of CUDA 12.4 do, newest first.
constexpr std::array kMajorVersions{13, 12};

std::string library_name(int major) { return "libcupti.so." + std::to_string(major); }

// Returns whether it has all of them. cuCtxRecordEvent came with CUDA 12.5.
bool load_driver(Driver& driver) {
  void* library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (int (*get)(int*) = nullptr; find(library, "cuDriverGetVersion", get)) get(&driver.version);
  return find(library, "cuCtxPushCurrent_v2", driver.push_context) &&
         find(library, "cuCtxPopCurrent_v2", driver.pop_context) &&
         find(library, "cuEventCreate", driver.create_event) &&
         find(library, "cuCtxRecordEvent", driver.record_context) &&
         find(library, "cuEventQuery", driver.query_event) && find(library, "cuEventDestroy_v2", driver.destroy_event);
}

// Where the host's Python packages are, going by the libraries it has loaded from there.
std::vector<std::string> package_folders() {
  std::vector<const char*> libraries(4096);  // Sized ahead, since nothing may throw under the loader's lock.
  libraries.clear();
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* data) {
        auto& found = *static_cast<std::vector<const char*>*>(data);
        if (found.size() < found.capacity()) found.push_back(info->dlpi_name);
        return 0;
      },
      &libraries);
  constexpr std::string_view kMark = "-packages/";
  std::vector<std::string> folders;
  for (const std::string_view path : libraries) {
    const std::size_t at = path.find(kMark);
    if (at == std::string_view::npos) continue;
    const std::string_view folder = path.substr(0, at + kMark.size());
    if (std::find(folders.begin(), folders.end(), folder) == folders.end()) folders.emplace_back(folder);
  }
  return folders;
}

void add_listed(const char* variable, std::vector<std::string>& paths) {
  const char* list = std::getenv(variable);
  for (std::string_view rest = list != nullptr ? list : ""; !rest.empty();) {
    paths.emplace_back(rest.substr(0, rest.find(':')));
    rest.remove_prefix(std::min(rest.size(), paths.back().size() + 1));
  }
}

std::vector<std::string> candidates() {
  std::vector<std::string> paths;
  add_listed(kChosenCuptiVariable, paths);
  for (const std::string& folder : package_folders()) {
    paths.push_back(folder + "nvidia/cu13/lib/" + library_name(13));
    paths.push_back(folder + "nvidia/cuda_cupti/lib/" + library_name(12));
  }
  add_listed(kFoundCuptiVariable, paths);
  for (const int major : kMajorVersions) paths.push_back(library_name(major));
  return paths;
}

void* open_library(int driver) {
  for (const int major : kMajorVersions) {
    if (void* library = dlopen(library_name(major).c_str(), RTLD_LAZY | RTLD_NOLOAD)) return library;
  }
  for (const std::string& path : candidates()) {
    if (path.empty() || !cupti_suits(path, driver / 1000)) continue;
    if (void* library = dlopen(path.c_str(), RTLD_LAZY)) return library;
  }
  return nullptr;
}

}  // namespace

Cupti cupti;

bool load_cupti() {
  if (cupti.version != 0) return true;
  const bool can_drain = load_driver(cupti.driver);
  void* library = cupti.library = open_library(cupti.driver.version);
  const bool is_whole =
      library != nullptr && find(library, "cuptiGetVersion", cupti.get_version) &&
      find(library, "cuptiGetTimestamp", cupti.get_timestamp) &&
      find(library, "cuptiGetCallbackName", cupti.get_callback_name) &&
      find(library, "cuptiGetContextId", cupti.get_context_id) &&
      find(library, "cuptiGetStreamIdEx", cupti.get_stream_id) && find(library, "cuptiSubscribe", cupti.subscribe) &&
      find(library, "cuptiGetGraphNodeId", cupti.get_node_id) && find(library, "cuptiUnsubscribe", cupti.unsubscribe) &&
      find(library, "cuptiEnableCallback", cupti.enable_callback) &&
      find(library, "cuptiSetThreadIdType", cupti.set_thread_id_type) &&
      find(library, "cuptiActivityRegisterTimestampCallback", cupti.register_clock) &&
      find(library, "cuptiActivityRegisterCallbacks", cupti.register_buffers) &&
      find(library, "cuptiActivitySetAttribute", cupti.set_attribute) &&
      find(library, "cuptiActivityEnable", cupti.enable) &&
      find(library, "cuptiActivityEnableAndDump", cupti.enable_and_dump) &&
      find(library, "cuptiActivityDisable", cupti.disable) &&
      find(library, "cuptiActivityConfigureUnifiedMemoryCounter", cupti.configure_unified_memory) &&
      find(library, "cuptiActivityGetNextRecord", cupti.get_next_record) &&
      find(library, "cuptiActivityGetNumDroppedRecords", cupti.get_dropped_records) &&
      find(library, "cuptiActivityFlushAll", cupti.flush_all) && find(library, "cuptiFinalize", cupti.finalize);
  if (!is_whole) return false;
  cupti.get_version(&cupti.version);
  constexpr std::uint32_t kSurvivesGraphs = 24;  // CUDA 12.6. Detaching an earlier one can crash a later graph.
  cupti.can_detach = can_drain && cupti.version >= kSurvivesGraphs;
  return true;
}

}  // namespace hotwarp::trace
