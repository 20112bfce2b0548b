#include "experiment/run/benchmark.hpp"

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "experiment/run/catalog.hpp"

namespace hotwarp::experiment {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFramesMark = "{frames}";

bool takes_frames(const std::vector<std::string>& words) {
  return std::any_of(words.begin(), words.end(), [](const std::string& word) { return contains(word, kFramesMark); });
}

std::vector<std::string> with_frames(std::vector<std::string> words, std::optional<std::size_t> frames) {
  if (!takes_frames(words)) return words;
  if (!frames) throw Error(strf("`{}` needs a number of frames", shell_command(words)), "Give one with --frames N.");
  for (std::string& word : words) word = replace_all(word, kFramesMark, std::to_string(*frames));
  return words;
}

[[noreturn]] void fail_unknown(const std::string& cause, const std::string& name, const Catalog& catalog) {
  std::vector<std::string> names;
  names.reserve(catalog.entries.size());
  for (const CatalogEntry& entry : catalog.entries) names.push_back(entry.name);
  const auto close = nearest(name, names, 3);
  throw Error(cause, close.empty() ? "See `hotwarp list`." : strf("Did you mean {}?", join(close, " or ")));
}

// Without a declared workload, what the program is told stands for it.
std::string workload_of(const CatalogEntry& entry) {
  if (!entry.workload.empty()) return entry.workload;
  std::vector<std::string> words{entry.name};
  words.insert(words.end(), entry.arguments.begin(), entry.arguments.end());
  for (const auto& [name, value] : entry.environment) words.push_back(strf("{}={}", name, value.value_or("")));
  return join(command_without_secrets(words), " ");
}

}  // namespace

bool names_benchmark(const std::string& word, const BenchmarkChoice& choice) {
  if (contains(word, "=")) return false;  // A variable for the command that follows.
  const bool is_path = contains(word, "/");
  if (!find_tree(choice.tree) || (is_path && fs::is_regular_file(fs::path(choice.tree) / word))) return false;
  const bool is_program = is_path || find_on_path(word).has_value();
  Catalog catalog;
  try {
    catalog = read_catalog(choice.tree);
  } catch (const Error&) {
    if (!is_program) throw;  // Otherwise the manifest is beside the point, and may be another tool's.
  }
  if (catalog.find(word) != nullptr) return true;
  if (!is_program) fail_unknown(strf("'{}' is neither a benchmark nor a program on PATH", word), word, catalog);
  return false;
}

Benchmark find_benchmark(const std::string& name, const BenchmarkChoice& choice) {
  const Catalog catalog = read_catalog(choice.tree);
  const CatalogEntry* entry = catalog.find(name);
  if (entry == nullptr) fail_unknown(strf("{} has no benchmark '{}'", catalog.tree, name), name, catalog);
  if (const auto missing = catalog.missing_paths(*entry); !missing.empty()) {
    throw Error(strf("'{}' needs {}, missing from {}", name, join(missing, ", "), catalog.tree),
                "Build the project and fetch its inputs first.");
  }
  const fs::path tree = catalog.tree;
  Benchmark benchmark{.name = name,
                      .tree = tree,
                      .workload = workload_of(*entry),
                      .declares_workload = !entry->workload.empty(),
                      .baseline = entry->baseline,
                      .comparability = entry->comparability};
  if (takes_frames(entry->arguments)) {
    const auto listed = choice.quick && entry->quick_frames ? entry->quick_frames : entry->default_frames;
    benchmark.frames = choice.frames ? choice.frames : listed;
  }
  std::vector<std::string> command = with_frames(entry->arguments, benchmark.frames);
  command.insert(command.begin(), tree / entry->entrypoint);
  if (entry->entrypoint.ends_with(".py")) command.insert(command.begin(), "python3");
  benchmark.process = {command, entry->environment, tree / entry->working_directory};
  benchmark.check = with_frames(entry->check, benchmark.frames);
  for (const std::string& path : entry->required_paths) {
    if (fs::path(path).lexically_normal() != entry->entrypoint) benchmark.inputs.push_back(tree / path);
  }
  if (!entry->metadata_output.empty()) benchmark.metadata_output = tree / entry->metadata_output;
  return benchmark;
}

static Benchmark command_benchmark(std::vector<std::string> command, const BenchmarkChoice& choice) {
  if (!choice.tree.empty() && !fs::is_directory(choice.tree)) {
    throw Error(strf("{} is not a folder", choice.tree), "Give --tree the root of a working tree.");
  }
  Benchmark benchmark{.tree = fs::weakly_canonical(fs::current_path() / choice.tree)};
  if (takes_frames(command)) benchmark.frames = choice.frames;
  command = with_frames(std::move(command), choice.frames);
  static const Pattern kAssignment(R"((?s)^([A-Za-z_]\w*)=(.*))");
  for (; !command.empty(); command.erase(command.begin())) {
    const auto assignment = kAssignment.search(command.front());
    if (!assignment) break;
    benchmark.process.environment[std::string((*assignment)[1])] = (*assignment)[2];
  }
  if (command.empty()) throw Error("a command is empty", "Name a program to run.");
  benchmark.name = fs::path(command.front()).filename();
  benchmark.process.command = std::move(command);
  benchmark.process.working_folder = benchmark.tree;
  return benchmark;
}

Benchmark choose_benchmark(const std::vector<std::string>& words, const BenchmarkChoice& choice) {
  const bool is_name = words.size() == 1 && names_benchmark(words.front(), choice);
  return is_name ? find_benchmark(words.front(), choice) : command_benchmark(words, choice);
}

std::vector<std::string> split_check(std::string_view text) {
  std::vector<std::string> words = split_command(text);
  if (!words.empty() && Pattern(R"(^\w+=)").found_in(words.front())) words.insert(words.begin(), "env");
  return words;
}

}  // namespace hotwarp::experiment
