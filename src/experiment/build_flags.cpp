#include "experiment/build_flags.hpp"

#include <filesystem>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/json_tree.hpp"
#include "base/pattern.hpp"
#include "base/system/files.hpp"
#include "experiment/shell_words.hpp"

namespace hotwarp::experiment {
namespace {

namespace fs = std::filesystem;

// Only known flags are taken, since others name files that nvcc would write.
void add_device_flags(const Flags& words, const fs::path& folder, Flags& flags, int depth = 0) {
  static const Pattern kWithValue(
      R"(^(?:(-[IDU])|(-isystem|-include|--include-path|--pre-include|--system-include|--options-file|-optf|-ccbin|--compiler-bindir|)"
      R"(--define-macro|-Xptxas|--ptxas-options|-Xcicc|--?std|--?maxrregcount|--?ftz|--?prec-div|--?prec-sqrt|--?fmad|--?dopt)(?:=|$))(.*))");
  static const Pattern kAlone(
      R"(^(-O\d|-G|--device-debug|--?use_fast_math|--?restrict|--?(expt-|extended-)[\w-]+|--?extra-device-vectorization)$)");
  static const Pattern kNamesPath("^-I$|include|isystem");
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (kAlone.found_in(words[i])) flags.push_back(words[i]);
    const auto parts = kWithValue.search(words[i]);
    if (!parts || ((*parts)[3].empty() && i + 1 == words.size())) continue;
    const std::string flag = strf("{}{}", (*parts)[1], (*parts)[2]);
    const std::string value = (*parts)[3].empty() ? words[++i] : std::string((*parts)[3]);
    if (flag != "--options-file" && flag != "-optf") {
      flags.insert(flags.end(),
                   {flag, kNamesPath.found_in(flag) ? (folder / value).lexically_normal().string() : value});
    } else if (depth == 0 && fs::is_regular_file(folder / value)) {
      add_device_flags(split_words(read_small_file(folder / value)), folder, flags, 1);
    }
  }
}

std::optional<Flags> flags_in_database(const fs::path& path, const std::string& unit) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return std::nullopt;
  for (const JsonTree& entry : JsonTree(read_file(path)).items()) {
    const fs::path folder = entry["directory"].text().value_or("");
    if (!fs::equivalent(folder / entry["file"].text().value_or(""), unit, ignored)) continue;
    Flags words = split_words(entry["command"].text().value_or("")), flags;
    for (const JsonTree& word : entry["arguments"].items()) words.push_back(word.text().value_or(""));
    add_device_flags(words, folder, flags);
    return flags;
  }
  return std::nullopt;
}

}  // namespace

Flags device_flags(const Flags& words) {
  Flags flags;
  add_device_flags(words, fs::current_path(), flags);
  return flags;
}

std::optional<Flags> flags_of_build(const std::string& unit, const std::string& program) {
  for (fs::path folder : {program, unit}) {
    while (folder != folder.parent_path()) {
      folder = folder.parent_path();
      for (const fs::path& path : {folder / "compile_commands.json", folder / "build/compile_commands.json"}) {
        try {
          if (auto flags = flags_in_database(path, unit)) return flags;
        } catch (const Error& error) {
          throw Error(strf("{}: {}", path.string(), error.what()), "Make it again, or give --nvcc-flags.");
        }
      }
    }
  }
  return std::nullopt;
}

}  // namespace hotwarp::experiment
