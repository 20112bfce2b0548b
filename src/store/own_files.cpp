#include "store/own_files.hpp"

#include <unistd.h>

#include <array>
#include <filesystem>
#include <utility>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/system/draft.hpp"
#include "import/byte_source.hpp"

namespace hotwarp::store {

namespace {

constexpr std::size_t kSignatureBytes = 1024;

std::string_view noun_for(OwnFile kind) {
  return std::array{"a report", "a chart", "an export", "a summary", "a benchmark record", "an outcome"}.at(
      static_cast<std::size_t>(kind));
}

}  // namespace

// What released versions wrote must always match.
std::optional<OwnFile> own_kind_of_head(std::string_view head) {
  static const std::vector<std::pair<Pattern, std::optional<OwnFile>>> kSignatures{
      {Pattern(R"(^\{\s*"schema": ?"hotwarp\.(analysis|comparison)/)"), OwnFile::kReport},
      {Pattern(R"((?s)^<!doctype html>\n.*<meta name="generator" content="hotwarp )"), OwnFile::kReport},
      {Pattern("^(name,grid,block,launches,total_duration_ns,median_ns,|run,kind,name,figure,unit,baseline,)"),
       OwnFile::kReport},
      {Pattern(R"(^<svg xmlns="[^"]*" class="chart chart-file" )"), OwnFile::kChart},
      {Pattern(R"(^\{"displayTimeUnit":"ns","traceEvents":\[\n\{"ph":"M","name":"process_name","pid":1,"args")"),
       OwnFile::kExport},
      {Pattern(R"(^\{\s*"schema": ?"hotwarp\.summary/)"), OwnFile::kSummary},
      {Pattern(R"(^\{\s*"schema": ?"hotwarp\.benchmark/)"), OwnFile::kBenchmark},
      {Pattern(R"(^\{\s*"schema": ?"hotwarp\.outcome/)"), OwnFile::kOutcome},
  };
  constexpr std::size_t kIdAt = 68;
  if (head.starts_with("SQLite format 3") && head.substr(std::min(head.size(), kIdAt)).starts_with("hotw"))
    return OwnFile::kExport;
  return first_match(kSignatures, head.substr(0, kSignatureBytes), {});
}

std::optional<OwnFile> own_kind(const std::string& path) {
  if (!holds_content(path)) return std::nullopt;  // Reading a pipe would hang.
  try {
    return own_kind_of_head(import::ByteSource::open(path).peek(kSignatureBytes));
  } catch (const Error&) {
    return std::nullopt;  // What cannot be read is not known to be ours.
  }
}

void check_is_no_input(const std::string& path, const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs) {
    std::error_code absent;
    if (holds_content(path) && std::filesystem::equivalent(input == "-" ? "/dev/stdin" : input, path, absent))
      throw Error(strf("{} is an input, and would be overwritten", path), "Choose another place for the output.");
  }
}

void check_replaceable(const std::string& path, OwnFile kind, const std::vector<std::string>& inputs) {
  check_is_no_input(path, inputs);
  if (!holds_content(path) || own_kind(path) == kind) return;
  throw Error(strf("{} would be overwritten, and is not {} that hotwarp wrote", path, noun_for(kind)),
              "Move or delete it, or choose another place for the output.");
}

void make_private(const std::string& path) {
  using std::filesystem::perms;
  if (std::error_code ignored; !std::filesystem::is_symlink(path, ignored))
    std::filesystem::permissions(path, perms::group_all | perms::others_all, std::filesystem::perm_options::remove,
                                 ignored);
}

void check_writable_folder(const std::string& folder) {
  std::filesystem::path nearest = std::filesystem::absolute(folder);
  std::error_code ignored;
  while (!exists(nearest, ignored) && nearest.has_relative_path()) nearest = nearest.parent_path();
  if (!is_directory(nearest, ignored) || access(nearest.c_str(), R_OK | W_OK | X_OK) != 0)
    throw Error(strf("cannot write in {}", folder), "Choose a place you can write to.");
}

}  // namespace hotwarp::store
