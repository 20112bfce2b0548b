#include "capture/tracer/packages.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/pattern.hpp"
#include "model/environment.hpp"

namespace hotwarp::capture {

std::map<std::string, std::string> framework_versions(const CallSites& sites) {
  static const Pattern kPackage(R"(^(.*-packages)/(\w+)/)"),
      kRecord(R"(^([a-z_]+?)(?:_cuda\w+)?-(\d[^/]*)\.dist-info$)");
  std::map<std::string, std::set<std::string>> used;  // By folder.
  for (const Frame& frame : sites.frames()) {
    if (const auto found = kPackage.search(frame.module.empty() ? frame.file : frame.module))
      used[std::string((*found)[1])].emplace((*found)[2]);
  }
  std::map<std::string, std::string> versions;
  for (const auto& [folder, packages] : used) {
    std::error_code gone;
    for (const auto& entry : std::filesystem::directory_iterator(folder, gone)) {
      const std::string record = entry.path().filename();
      const auto found = kRecord.search(record);
      const std::string name(found ? (*found)[1] : "");
      if (found && packages.contains(name) && std::ranges::count(kFrameworks, name) > 0) versions[name] = (*found)[2];
    }
  }
  return versions;
}

}  // namespace hotwarp::capture
