// What to run: an entry of benchmarks/manifest.json, or any command.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/system/process.hpp"
#include "experiment/shell_words.hpp"

namespace hotwarp::experiment {

struct Benchmark {
  std::string name;
  ProcessSpec process = {};
  std::string tree = {};  // The working tree that it belongs to.
  std::optional<std::size_t> frames = {};
  std::vector<std::string> inputs = {};  // Files and folders whose content is part of the workload.
  std::vector<std::string> check = {};   // A command that fails if the program's output is wrong.
  std::string workload = {};             // Equal for two benchmarks that do the same work; empty if unknown.
  bool declares_workload = false;        // Otherwise it is made of the entry's name and arguments.
  std::string baseline = {};             // The name of the entry to compare with.
  std::string metadata_output = {};      // Where a copy of benchmark.json goes.
  std::string comparability = {};
};

struct BenchmarkChoice {
  std::string tree = {};  // If empty, the nearest folder at or above the current one that has a manifest.
  std::optional<std::size_t> frames = {};
  bool quick = false;
};

// Whether `word` is the name of an entry rather than of a program. Throws Error if it is neither.
bool names_benchmark(const std::string& word, const BenchmarkChoice& choice);

// Throws Error if there is no such entry, or a file that it needs is missing.
Benchmark find_benchmark(const std::string& name, const BenchmarkChoice& choice);

// The entry that a lone word names, or else the command. `{frames}` in a word stands for the number of frames. The
// command runs in the chosen tree, if there is one.
Benchmark choose_benchmark(const std::vector<std::string>& words, const BenchmarkChoice& choice);

// As split_command, for a command that is not timed, so that `env` can take any NAME=VALUE before it.
std::vector<std::string> split_check(std::string_view text);

}  // namespace hotwarp::experiment
