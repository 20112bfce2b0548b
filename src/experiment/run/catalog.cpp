#include "experiment/run/catalog.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/json_tree.hpp"
#include "base/system/files.hpp"

namespace hotwarp::experiment {
namespace {

namespace fs = std::filesystem;

constexpr const char* kManifestPath = "benchmarks/manifest.json";
constexpr double kSchemaVersion = 1;

[[noreturn]] void fail(const std::string& cause) { throw Error(cause, "docs/timers.md describes the manifest."); }

class EntryReader {
 public:
  explicit EntryReader(JsonTree entry) : entry_(std::move(entry)), name_(entry_["name"].text().value_or("")) {
    if (name_.empty()) fail("a benchmark has no name");
  }

  CatalogEntry read() const {
    CatalogEntry result{name_,
                        text("description"),
                        inside_tree(text("entrypoint")),
                        inside_tree(text("workingDirectory")),
                        words("arguments"),
                        words("requiredPaths"),
                        frames("defaultFrames"),
                        frames("quickFrames"),
                        environment(),
                        inside_tree(text("metadataOutput")),
                        text("comparability"),
                        text("baseline"),
                        text("workload"),
                        words("check")};
    if (result.entrypoint.empty()) refuse("entrypoint", "a path");
    for (const std::string& path : result.required_paths) inside_tree(path);
    return result;
  }

 private:
  [[noreturn]] void refuse(const char* key, const char* expected) const {
    fail(strf("`{}` of '{}' must be {}", key, name_, expected));
  }

  std::string inside_tree(const std::string& path) const {
    const fs::path normal = fs::path(path).lexically_normal();
    if (normal.is_absolute() || (!normal.empty() && *normal.begin() == "..")) {
      fail(strf("'{}' names {}, which is outside the working tree", name_, path));
    }
    return normal;
  }

  std::string text(const char* key) const {
    if (!entry_[key].is_null() && !entry_[key].text()) refuse(key, "a string");
    return entry_[key].text().value_or("");
  }

  std::vector<std::string> words(const char* key) const {
    if (!entry_[key].is_null() && !entry_[key].is_list()) refuse(key, "a list of strings");
    std::vector<std::string> result;
    for (const JsonTree& item : entry_[key].items()) {
      if (!item.text()) refuse(key, "a list of strings");
      result.push_back(item.text().value_or(""));
    }
    return result;
  }

  std::optional<std::size_t> frames(const char* key) const {
    if (entry_[key].is_null()) return std::nullopt;
    const double count = entry_[key].number().value_or(0);
    if (count < 1 || count > 1e15 || count != std::floor(count)) refuse(key, "a whole number above 0");
    return static_cast<std::size_t>(count);
  }

  std::map<std::string, std::optional<std::string>> environment() const {
    std::map<std::string, std::optional<std::string>> changes;
    for (const std::string& name : words("unsetEnvironment")) changes[name] = std::nullopt;
    const JsonTree variables = entry_["environment"];
    if (!variables.is_null() && !variables.is_object()) refuse("environment", "an object of strings");
    for (const auto& [name, value] : variables.members()) {
      if (!value.text()) refuse("environment", "an object of strings");
      changes[name] = value.text();
    }
    return changes;
  }

  JsonTree entry_;
  std::string name_;
};

Catalog parse_catalog(const std::string& tree, const JsonTree& file) {
  const double version = file["schemaVersion"].number().value_or(0);
  if (version > kSchemaVersion) {
    throw Error(strf("its format is version {}, and this hotwarp reads version {}", version, kSchemaVersion),
                "Use a newer hotwarp.");
  }
  if (version != kSchemaVersion || !file["benchmarks"].is_list()) fail("it needs `schemaVersion` 1 and `benchmarks`");
  Catalog catalog{tree, {}};
  for (const JsonTree& item : file["benchmarks"].items()) {
    CatalogEntry entry = EntryReader(item).read();
    if (catalog.find(entry.name) != nullptr) fail(strf("two benchmarks are named '{}'", entry.name));
    catalog.entries.push_back(std::move(entry));
  }
  for (const CatalogEntry& entry : catalog.entries) {
    if (!entry.baseline.empty() && catalog.find(entry.baseline) == nullptr) {
      fail(strf("the baseline of '{}' is '{}', which is not listed", entry.name, entry.baseline));
    }
  }
  return catalog;
}

}  // namespace

const CatalogEntry* Catalog::find(const std::string& name) const {
  const auto found = std::find_if(entries.begin(), entries.end(), [&](auto& entry) { return entry.name == name; });
  return found == entries.end() ? nullptr : &*found;
}

std::vector<std::string> Catalog::missing_paths(const CatalogEntry& entry) const {
  std::vector<std::string> needed = entry.required_paths, missing;
  needed.insert(needed.begin(), entry.entrypoint);
  needed.push_back(entry.working_directory);
  for (const std::string& path : needed) {
    const bool is_listed = std::count(missing.begin(), missing.end(), path) > 0;
    if (!is_listed && !fs::exists(fs::path(tree) / path)) missing.push_back(path);
  }
  return missing;
}

std::optional<std::string> find_tree(const std::string& wanted) {
  std::error_code ignored;
  for (fs::path folder = fs::weakly_canonical(fs::current_path() / wanted);; folder = folder.parent_path()) {
    if (fs::exists(folder / kManifestPath, ignored)) return folder;
    if (!wanted.empty() || folder == folder.parent_path()) return std::nullopt;
  }
}

Catalog read_catalog(const std::string& wanted_tree) {
  const auto tree = find_tree(wanted_tree);
  if (!tree) {
    throw Error(strf("there is no {} in {}", kManifestPath, wanted_tree.empty() ? "or above this folder" : wanted_tree),
                "Name the project with --tree DIR, or benchmark any command with `hotwarp run -- PROGRAM`.");
  }
  const std::string path = fs::path(*tree) / kManifestPath;
  check_is_no_stream(path);
  const std::string content = read_small_file(path);
  try {
    return parse_catalog(*tree, JsonTree(content));
  } catch (const Error& error) {
    throw Error(strf("{}: {}", path, error.what()), error.remedy());
  }
}

}  // namespace hotwarp::experiment
