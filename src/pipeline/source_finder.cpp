#include "pipeline/source_finder.hpp"

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/secrets.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"
#include "model/kernels/kernel_name.hpp"

namespace hotwarp::pipeline {
namespace {

namespace fs = std::filesystem;

bool is_source_file(const fs::directory_entry& entry) {
  constexpr std::uintmax_t kLargestBytes = 4 << 20;  // Anything larger is generated data.
  static const Pattern kExtension(R"(\.(cu|cuh|h|hh|hpp|hxx|inl|c|cc|cpp|cxx|py)$)");
  std::error_code ignored;
  return kExtension.found_in(entry.path().native()) && entry.is_regular_file(ignored) &&
         entry.file_size(ignored) <= kLargestBytes;
}

// One unreadable file should not cost the user the report.
std::string source_or_empty(const std::string& path) {
  try {
    return read_file(path);
  } catch (const Error&) {
    return {};
  }
}

// The names that a kernel's code may stand under, likeliest first.
std::vector<std::string> names_to_try(const std::string& kernel_name) {
  static const Pattern kLambdaHome(R"((\w+::)?(\w+)(<[^()]*>)?\([^()]*\)( const)?::[\[{]lambda)");
  static const Pattern kOwnScope(R"(^(?:\w+::)*?(\w+)(?:<[^:]*>)?::\w+(<|$))");
  static const Pattern kGenerated(R"((_k\d+)?(_kernel)?(_\d+)?$)");
  std::vector<std::string> names;
  if (const auto home = kLambdaHome.search(kernel_name)) {
    names = {strf("{}{}", (*home)[1], (*home)[2]), std::string((*home)[2])};
  }
  const std::string base = base_name(kernel_name);
  if (const auto scope = kOwnScope.search(kernel_name)) names.push_back(strf("{}::{}", (*scope)[1], base));
  names.push_back(base);
  const std::string stem = kGenerated.replace_all(base, "");  // Class_method_k2_kernel
  for (std::size_t at = stem.find('_'); at != std::string::npos; at = stem.find('_', at + 1)) {
    names.push_back(strf("{}::{}", stem.substr(0, at), stem.substr(at + 1)));
    names.push_back(strf("{}::Impl::{}", stem.substr(0, at), stem.substr(at + 1)));
  }
  names.push_back(stem);
  return names;
}

}  // namespace

SourceFinder::SourceFinder(const std::string& folder) {
  std::error_code failure;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, failure);
  if (failure)
    throw Error(strf("--source {}: {}", folder, failure.message()), "Name the folder that holds the kernels' source.");
  for (; entry != fs::recursive_directory_iterator(); entry.increment(failure)) {
    const std::string name = entry->path().filename();
    if (name.starts_with('.') || name == "site-packages") entry.disable_recursion_pending();
    if (is_source_file(*entry)) files_.push_back(entry->path().lexically_normal());
  }
  std::sort(files_.begin(), files_.end());
  for (const std::string& path : files_) index_file(path);
}

void SourceFinder::index_file(const std::string& path) {
  // A definition has a type before its name and a body after its parameters, which tells it from a call or a
  // declaration.
  static const Pattern kDefinition(
      R"((?m)(__global__\s[^;{}]*?|@[\w.]*(?:jit|kernel)[^\n]*\n(?:\s*@[^\n]*\n)*)?)"
      R"((?:\bdef |[\w>*&)][ \t*&]+|^)((?:\w+(?:<[^;(){}<>]*>)?::)*)(\w+)\s*\((?:[^;{}()]|\([^;{}()]*\))*\)[\w \t>-]*(?:\s*\{|:[ \t\r]*$))");
  static const Pattern kTemplateArguments("<[^<>]*>");
  const std::string content = source_or_empty(path);
  const std::string_view all = content;
  std::size_t counted = 0;
  std::uint32_t line = 1;
  for (auto found = kDefinition.search(all); found; found = kDefinition.search(all.substr(counted))) {
    const std::string_view name = (*found)[3];
    const auto at = static_cast<std::size_t>(name.data() - all.data());
    const std::size_t line_start = all.rfind('\n', at) + 1;
    line += static_cast<std::uint32_t>(std::count(&all[counted], name.data(), '\n'));
    counted = at + name.size();
    const Definition definition{
        {path, line, source_without_secrets(trim(all.substr(line_start, all.find('\n', at) - line_start)))},
        !(*found)[1].empty()};
    for (std::string key = kTemplateArguments.replace_all((*found)[2], "").append(name);;
         key.erase(0, key.find("::") + 2)) {
      definitions_.emplace(key, definition);
      if (!contains(key, "::")) break;
    }
  }
}

std::optional<SourceLocation> SourceFinder::find_kernel(const std::string& kernel_name) const {
  for (const std::string& name : names_to_try(kernel_name)) {
    const auto [first, end] = definitions_.equal_range(name);
    const auto kernel = std::find_if(first, end, [](const auto& entry) { return entry.second.is_kernel; });
    if (kernel != end) return kernel->second.location;
    if (std::distance(first, end) == 1 || (first != end && contains(name, "::"))) return first->second.location;
  }
  return std::nullopt;
}

void SourceFinder::add_text(SourceLocation& location) const {
  if (!location.text.empty()) return;
  const std::string wanted = "/" + replace_all(location.file, "\\", "/");
  const auto shared_ending = [&](const std::string& path) {
    const std::string own = "/" + path;
    return std::count(own.rbegin(), std::mismatch(own.rbegin(), own.rend(), wanted.rbegin(), wanted.rend()).first, '/');
  };
  const auto best = std::max_element(files_.begin(), files_.end(),
                                     [&](auto& a, auto& b) { return shared_ending(a) < shared_ending(b); });
  if (best != files_.end() && shared_ending(*best) > 0)
    location.text = trimmed_line(source_without_secrets(source_or_empty(*best)), location.line);
}

}  // namespace hotwarp::pipeline
