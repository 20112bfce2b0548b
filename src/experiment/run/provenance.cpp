#include "experiment/run/provenance.hpp"

#include <sha2.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <set>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "experiment/file_digest.hpp"

namespace hotwarp::experiment {
namespace {

namespace fs = std::filesystem;

FileHash hash_file(const std::string& path) {
  std::array<char, SHA256_DIGEST_STRING_LENGTH> digest{};
  std::error_code ignored;
  const bool was_read = fs::is_regular_file(path, ignored) && SHA256File(path.c_str(), digest.data()) != nullptr;
  return {path, was_read ? digest.data() : ""};
}

std::string find_executable(const ProcessSpec& process) {
  const std::string& name = process.command.front();
  const auto path = find_on_path(contains(name, "/") ? (fs::path(process.working_folder) / name).string() : name);
  if (!path) {
    throw Error(strf("there is no program {}", name), "Check its path, and that it is built and executable.",
                ExitStatus::kChildFailed);
  }
  return fs::path(*path).lexically_normal();
}

// Under the program's own environment, so that LD_LIBRARY_PATH counts.
std::vector<std::string> linked_libraries(const std::string& executable, ProcessSpec process) {
  process.command = {"ldd", executable};
  process.timeout_s.reset();
  const ProcessResult answer = run_process(process);
  static const Pattern kLibrary(R"((?:=> |^\s+)(\S*/.*) \(0x[0-9a-f]+\)$)");
  std::vector<std::string> libraries;
  for (const std::string_view line : split(answer.output, '\n')) {
    if (const auto match = kLibrary.search(line)) libraries.push_back(fs::path(process.working_folder) / (*match)[1]);
  }
  return libraries;
}

std::set<std::string> files_under(const std::string& path) {
  std::error_code error;
  if (!fs::is_directory(path, error)) return {path};
  std::set<std::string> files;
  for (const auto& entry : fs::recursive_directory_iterator(path, fs::directory_options::skip_permission_denied)) {
    // Python writes its caches as it runs.
    if (entry.is_regular_file(error) && entry.path().extension() != ".pyc") files.insert(entry.path());
  }
  return files;
}

}  // namespace

FileSnapshot take_snapshot(const Benchmark& benchmark) {
  FileSnapshot snapshot;
  const std::string executable = find_executable(benchmark.process);
  snapshot.runtime.push_back(hash_file(executable));
  // Other arguments may well be files that the program writes.
  static const Pattern kScript(R"(\.(py|sh|jl|lua|pl)$)");
  for (std::size_t index = 1; index < benchmark.process.command.size(); ++index) {
    const std::string path = fs::path(benchmark.process.working_folder) / benchmark.process.command[index];
    std::error_code ignored;
    if (kScript.found_in(path) && fs::is_regular_file(path, ignored)) snapshot.runtime.push_back(hash_file(path));
  }
  for (const std::string& path : linked_libraries(executable, benchmark.process)) {
    snapshot.runtime.push_back(hash_file(path));
  }
  for (const std::string& input : benchmark.inputs) {
    for (const std::string& path : files_under(input)) snapshot.inputs.push_back(hash_file(path));
  }
  return snapshot;
}

std::vector<std::string> changed_files(const FileSnapshot& before, const FileSnapshot& after) {
  std::map<std::string, std::array<std::string, 2>> hashes;
  for (const FileSnapshot* snapshot : {&before, &after}) {
    for (const auto* files : {&snapshot->runtime, &snapshot->inputs}) {
      for (const FileHash& file : *files) hashes[file.path][snapshot == &after ? 1 : 0] = file.sha256;
    }
  }
  std::vector<std::string> changed;
  for (const auto& [path, pair] : hashes) {
    if (pair[0] != pair[1]) changed.push_back(path);
  }
  return changed;
}

std::string combined_hash(const std::vector<FileHash>& files) {
  if (files.empty()) return {};
  std::string hashes;
  for (const FileHash& file : files) hashes += file.sha256 + "\n";
  return sha256_of(hashes);
}

}  // namespace hotwarp::experiment
