#include "nvidia/nvidia_tools.hpp"

#include <glob.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/system/files.hpp"
#include "base/system/process.hpp"

namespace hotwarp::nvidia {
namespace {

// What `pattern` matches under `folder`, highest version first. "{a,b}" gives a choice.
std::vector<std::string> newest_matches(const std::string& folder, const std::string& pattern) {
  const std::string literal = Pattern(R"([][\\*?{}])").replace_all(folder, R"(\\\0)");
  glob_t found = {};
  glob((literal + "/" + pattern).c_str(), GLOB_BRACE, nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  std::sort(paths.begin(), paths.end(), [](auto& a, auto& b) { return strverscmp(a.c_str(), b.c_str()) > 0; });
  return paths;
}

std::optional<std::string> first_program(const std::vector<std::string>& folders, const std::string& pattern) {
  for (const std::string& folder : folders) {
    for (const std::string& path : newest_matches(folder, pattern)) {
      if (find_on_path(path)) return path;
    }
  }
  return std::nullopt;
}

// The folder that really holds a program, links followed.
std::string folder_of(const std::string& program) {
  std::error_code ignored;
  return std::filesystem::canonical(program, ignored).parent_path();
}

// The one in use comes first.
std::vector<std::string> toolkit_folders() {
  std::vector<std::string> folders;
  const auto add = [&](const std::string& folder) {
    if (!folder.empty() && std::find(folders.begin(), folders.end(), folder) == folders.end())
      folders.push_back(folder);
  };
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) add(environment_variable(variable).value_or(""));
  if (const auto nvcc = find_on_path("nvcc")) add(std::filesystem::path(folder_of(*nvcc)).parent_path());
  add(environment_variable("CONDA_PREFIX").value_or(""));
  for (const char* pattern : {"{usr/local,opt}/cuda", "usr/local/cuda-*"}) {
    for (const std::string& folder : newest_matches("", pattern)) add(folder);
  }
  return folders;
}

// Where pip installs.
std::vector<std::string> python_prefixes() {
  std::vector<std::string> prefixes;
  if (const auto python = find_on_path("python3"))
    prefixes.push_back(std::filesystem::path(*python).parent_path().parent_path());
  if (const auto home = environment_variable("HOME")) prefixes.push_back(*home + "/.local");
  return prefixes;
}

std::optional<std::string> find_in_toolkit(const std::string& name) {
  const auto path = find_on_path(name);
  return path ? std::filesystem::absolute(*path).string() : first_program(toolkit_folders(), "bin/" + name);
}

std::optional<std::string> find_tool(const std::string& name, const char* variable, const std::string& installed) {
  if (const std::string chosen = environment_variable(variable).value_or(""); !chosen.empty()) {
    if (auto path = find_on_path(chosen)) return path;
    if (auto path = find_on_path(chosen + "/" + name)) return path;
    throw Error(strf("{} is {}, which is not a program", variable, chosen), strf("Point it at {}, or unset it.", name));
  }
  if (auto path = find_on_path(name)) return path;
  if (auto path = first_program({""}, installed)) return path;
  return first_program(toolkit_folders(), "bin/" + name);
}

}  // namespace

std::optional<std::string> find_ncu() {
  return find_tool("ncu", "NCU_PATH",
                   "{opt/nvidia/nsight-compute/*,usr/local/NVIDIA-Nsight-Compute*,usr/lib/nsight-compute}/ncu");
}

std::optional<std::string> find_nsys() {
  if (auto path = find_tool("nsys", "NSYS_PATH", "opt/nvidia/nsight-systems{,-cli}/*/bin/nsys")) return path;
  const std::string bundled = "host/target-linux-*/nsys";
  std::vector<std::string> folders = toolkit_folders();
  if (const auto ncu = find_ncu()) folders.insert(folders.begin(), {folder_of(*ncu), folder_of(*ncu) + "/.."});
  if (auto path = first_program(folders, "{,nsight-compute*/,nsight-compute/*/}" + bundled)) return path;
  return first_program({"/opt/nvidia/nsight-compute"}, "*/" + bundled);
}

std::optional<std::string> find_qdstrm_importer(const std::string& nsys) {
  return first_program({folder_of(nsys)}, "../{host-linux-*,linux-desktop-*}/QdstrmImporter");
}

std::optional<std::string> find_sanitizer() { return find_in_toolkit("compute-sanitizer"); }
std::optional<std::string> find_nvcc() { return find_in_toolkit("nvcc"); }
std::optional<std::string> find_nvdisasm() { return find_in_toolkit("nvdisasm"); }

std::optional<PatchingKit> find_patching_kit() {
  std::vector<std::string> roots = toolkit_folders();
  for (const std::string& prefix : python_prefixes())
    std::ranges::copy(newest_matches(prefix, "lib*/python3*/*-packages/nvidia/cu1?"), std::back_inserter(roots));
  for (const std::string& root : roots) {
    const auto folder_with = [&](const std::string& pattern) {
      const std::vector<std::string> found = newest_matches(root, pattern);
      return found.empty() ? "" : std::filesystem::absolute(found.front()).parent_path().string();
    };
    const PatchingKit kit{
        std::filesystem::absolute(root + "/bin/nvcc"), folder_with("{,compute-sanitizer/}include/sanitizer.h"),
        folder_with("{compute-sanitizer,lib,lib64,lib/*-linux-gnu,lib/*/compute-sanitizer}/libsanitizer-public.so")};
    if (find_on_path(kit.nvcc) && !kit.headers.empty() && !kit.libraries.empty()) return kit;
  }
  return std::nullopt;
}

std::vector<std::string> find_cupti_libraries() {
  std::vector<std::string> found;
  const auto add = [&](const std::string& folder, const std::string& pattern) {
    for (const std::string& path : newest_matches(folder, pattern + "/libcupti.so.1[23]")) {
      if (std::find(found.begin(), found.end(), path) == found.end()) found.push_back(path);
    }
  };
  for (const std::string& prefix : python_prefixes()) add(prefix, "lib*/python3*/*-packages/nvidia/*/lib");
  for (const std::string& toolkit : toolkit_folders()) add(toolkit, "{lib64,lib,extras/CUPTI/lib64}");
  add("/usr", "{lib64,lib/*-linux-gnu}");
  return found;
}

std::string tool_version(const std::string& program) {
  const ProcessResult result = run_process({.command = {program, "--version"}, .timeout_s = 20});
  const auto match = Pattern(R"((?i)version (\d+(?:\.\d+)+))").search(result.output);
  return match ? std::string((*match)[1]) : "";
}

}  // namespace hotwarp::nvidia
