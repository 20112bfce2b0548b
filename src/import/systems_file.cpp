// The file is {"sim_systems": [{"name", "engine_aware", "strong_deps", "weak_deps"}]}. Older ones have only "deps".
#include "import/systems_file.hpp"

#include <filesystem>
#include <set>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/json_tree.hpp"
#include "base/system/files.hpp"
#include "import/byte_source.hpp"
#include "import/limits.hpp"
#include "model/string_pool.hpp"

namespace hotwarp::import {
namespace {

namespace fs = std::filesystem;

constexpr const char* kFileName = "systems.json";
constexpr std::size_t kMostSystems = 500;  // Far past what a graph can show.

[[noreturn]] void refuse(const std::string& path, const std::string& cause) {
  throw Error(strf("{}: {}", path, cause), "It should be the systems.json that libuipc writes into its workspace.");
}

JsonTree parse_systems(const std::string& path) {
  const std::string bytes = read_small_file(path);
  try {
    return JsonTree(bytes);
  } catch (const Error& error) {
    refuse(path, error.what());
  }
}

std::optional<std::string> workspace_in(const fs::path& benchmark_file) {
  try {
    const auto bytes = ByteSource::open(benchmark_file).take_rest(kLargestBenchmarkBytes);
    return bytes ? JsonTree(*bytes)["workspace"].text() : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // The file's own reader says what is wrong with it.
  }
}

}  // namespace

std::vector<System> read_systems(const std::string& path) {
  if (fs::is_directory(path)) {
    check_is_no_stream(fs::path(path) / kFileName);
    return read_systems(fs::path(path) / kFileName);
  }
  const std::vector<JsonTree> entries = parse_systems(path)["sim_systems"].items();
  if (entries.empty()) refuse(path, "it lists no sim_systems");

  std::vector<System> systems;
  StringPool names;
  const auto index_of = [&](const JsonTree& name) -> std::size_t {
    if (!name.text()) refuse(path, "a system's name is missing or is not text");
    const std::uint32_t index = names.intern(*name.text());
    if (index == systems.size()) systems.push_back({names[index]});
    if (systems.size() > kMostSystems) refuse(path, strf("it lists more than {} systems", kMostSystems));
    return index;
  };
  std::set<std::pair<std::size_t, std::size_t>> edges;
  for (const JsonTree& entry : entries) {
    const std::size_t system = index_of(entry["name"]);
    systems[system].is_used_by_engine = entry["engine_aware"].boolean().value_or(false);
    for (const auto& [key, is_weak] : {std::pair{"deps", false}, {"strong_deps", false}, {"weak_deps", true}}) {
      for (const JsonTree& name : entry[key].items()) {
        const std::size_t needed = index_of(name);
        if (needed != system && edges.emplace(system, needed).second)
          systems[system].needs.push_back({needed, is_weak});
      }
    }
  }
  return systems;
}

std::optional<std::string> find_systems_file(const std::vector<Input>& inputs) {
  std::set<fs::path> folders;
  for (const Input& input : inputs) folders.insert(fs::path(input.path).parent_path());
  std::error_code unreadable;
  for (const fs::path& folder : folders) {
    std::vector places{folder};
    if (fs::is_regular_file(folder / "benchmark.json", unreadable)) {
      // A relative workspace is relative to where the program ran, which the file does not say.
      const std::optional<std::string> workspace = workspace_in(folder / "benchmark.json");
      if (workspace) places = {folder / *workspace, *workspace, folder};
    }
    for (const fs::path& place : places) {
      if (fs::is_regular_file(place / kFileName, unreadable)) return place / kFileName;
    }
  }
  return std::nullopt;
}

}  // namespace hotwarp::import
