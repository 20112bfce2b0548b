#include <algorithm>
#include <cctype>
#include <filesystem>

#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"
#include "experiment/run/provenance.hpp"

namespace hotwarp::experiment {
namespace {

namespace fs = std::filesystem;

std::string cache_value(std::string_view cache, const std::string& name) {
  const auto match = Pattern(strf(R"((?m)^{}:\w+=(.*)$)", Pattern::escape(name))).search(cache);
  return match ? std::string(trim((*match)[1])) : "";
}

// CMake ignores the case of a build type.
std::optional<std::string> standard_type(std::string_view name) {
  for (const char* type : {"Debug", "Release", "RelWithDebInfo", "MinSizeRel"}) {
    if (to_lower(name) == to_lower(type)) return type;
  }
  return std::nullopt;
}

void read_cmake_cache(const fs::path& path, const fs::path& executable, BuildFacts& facts) {
  const std::string cache = read_file(path);
  facts.type = cache_value(cache, "CMAKE_BUILD_TYPE");
  if (!cache_value(cache, "CMAKE_CONFIGURATION_TYPES").empty()) {  // Each type then has a folder of its own.
    for (const fs::path& part : executable.lexically_relative(path.parent_path())) {
      facts.type = standard_type(part.string()).value_or(facts.type);
    }
  }
  facts.type = standard_type(facts.type).value_or(facts.type);
  facts.evidence = path;
  std::string suffix = "_" + facts.type;
  std::transform(suffix.begin(), suffix.end(), suffix.begin(),
                 [](unsigned char letter) { return std::toupper(letter); });
  std::vector<std::string> flags;
  for (const std::string name : {"CMAKE_CXX_FLAGS", "CMAKE_CUDA_FLAGS"}) {
    for (const std::string& value : {cache_value(cache, name), cache_value(cache, name + suffix)}) {
      if (!value.empty()) flags.push_back(value);
    }
  }
  facts.flags = join(flags, " ");
}

void read_build_folder(const fs::path& executable, BuildFacts& facts) {
  std::error_code ignored;
  for (fs::path folder = executable.parent_path(); folder != folder.parent_path(); folder = folder.parent_path()) {
    const fs::path cache = folder / "CMakeCache.txt";
    if (fs::is_regular_file(cache, ignored)) return read_cmake_cache(cache, executable, facts);
  }
}

// Of several -O flags, the compiler follows the last.
bool asks_for_optimisation(std::string_view flags) {
  static const Pattern kLastLevel(R"((?:.* |^)-O(\w*))");
  const auto level = kLastLevel.search(flags);
  return level && (*level)[1] != "0" && (*level)[1] != "g";
}

// With -g, GCC notes its flags in the executable, and the first such note is of the program's own code.
// nvcc notes ptxas's flags beside the GPU code, and those of -G switch off its optimiser.
void read_executable(const std::string& executable, BuildFacts& facts) {
  const std::string content = read_file(executable);
  if (!content.starts_with("\177ELF")) return;
  static const Pattern kDeviceDebug(R"( -g +--dont-merge-basicblocks)");
  static const Pattern kProducer(R"(GNU (?:C|C\+\+|Fortran)\w* \d[ -~]*? (-[ -~]*)\x00)");
  if (kDeviceDebug.found_in(content)) {
    facts.type = "Debug";
    facts.evidence = "its GPU code was compiled with -G";
  } else if (const auto producer = facts.type.empty() ? kProducer.search(content) : std::nullopt) {
    facts.flags = (*producer)[1];
    // nvcc optimises GPU code whatever it passes to the host's compiler.
    const bool is_optimised = asks_for_optimisation(facts.flags);
    if (is_optimised || !contains(content, ".nv_fatbin")) facts.type = is_optimised ? "RelWithDebInfo" : "Debug";
    facts.evidence = "it was compiled with " + facts.flags;
  }
}

std::optional<std::string> ask_git(const std::string& folder, std::vector<std::string> question) {
  question.insert(question.begin(), {"git", "--no-optional-locks", "-C", folder});
  const ProcessResult answer = run_process({.command = question, .timeout_s = 60});
  return answer.succeeded() ? std::optional(std::string(trim(answer.output))) : std::nullopt;
}

// The repository that holds the executable, or else the tree's.
void read_repository(const fs::path& executable, const std::string& tree, bool is_script, BuildFacts& facts) {
  for (const std::string& folder : {is_script ? tree : executable.parent_path().string(), tree}) {
    const auto commit = ask_git(folder, {"rev-parse", "HEAD"});
    if (!commit) continue;
    facts.commit = *commit;
    if (const auto edits = ask_git(folder, {"status", "--porcelain", "--untracked-files=no"})) {
      facts.dirty = !edits->empty();
    }
    return;
  }
}

}  // namespace

BuildFacts find_build_facts(const std::string& executable, const std::string& tree) {
  BuildFacts facts;
  const fs::path real = fs::weakly_canonical(executable);
  // An interpreter's build and repository are not those of what it runs.
  static const Pattern kInterpreter(R"(^(python|julia|julialauncher|bash|dash)(-?\d.*)?$)");
  const bool is_script = kInterpreter.found_in(real.filename().string());
  if (!is_script) {
    read_build_folder(real, facts);
    read_executable(real, facts);
  }
  read_repository(real, tree, is_script, facts);
  return facts;
}

}  // namespace hotwarp::experiment
