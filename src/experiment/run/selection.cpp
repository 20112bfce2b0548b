#include "experiment/run/selection.hpp"

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/format.hpp"

namespace hotwarp::experiment {
namespace {

std::optional<Benchmark> baseline_of(const std::vector<std::string>& words, const Benchmark& candidate,
                                     const Selection& selection) {
  BenchmarkChoice choice = selection.choice;
  if (candidate.frames) choice.frames = candidate.frames;
  if (!selection.against_tree.empty()) choice.tree = selection.against_tree;
  if (selection.against) return choose_benchmark(split_command(*selection.against), choice);
  if (!selection.against_tree.empty()) return choose_benchmark(words, choice);
  if (selection.alone || candidate.baseline.empty()) return std::nullopt;
  return find_benchmark(candidate.baseline, choice);
}

void apply_options(const Selection& selection, Benchmark& benchmark) {
  for (const std::string& path : selection.inputs) {
    benchmark.inputs.push_back(std::filesystem::path(benchmark.tree) / path);
  }
  if (!selection.workload.empty()) benchmark.workload = selection.workload;
  if (!selection.check.empty()) benchmark.check = split_check(selection.check);
  benchmark.process.timeout_s = selection.timeout_s;
}

BenchmarkSides make_job(const std::vector<std::string>& words, const Selection& selection) {
  BenchmarkSides job{choose_benchmark(words, selection.choice)};
  if (auto baseline = baseline_of(words, job.back(), selection)) {
    baseline->metadata_output.clear();  // That is the record of its own runs, and may lie in another tree.
    job.insert(job.begin(), std::move(*baseline));
  }
  if (selection.choice.frames && !job.front().frames && !job.back().frames) {
    throw Error(strf("--frames would have no effect on {}", job.back().name),
                "Write {frames} in its arguments, where the number belongs.");
  }
  // Two entries that are set against each other are meant to do one job, in different ways.
  const bool are_variants = job.front().name != job.back().name;
  for (Benchmark& benchmark : job) {
    if (are_variants && !benchmark.declares_workload) benchmark.workload.clear();
    apply_options(selection, benchmark);
  }
  return job;
}

}  // namespace

std::vector<BenchmarkSides> select_jobs(const Selection& selection) {
  const std::vector<std::string>& words = selection.words;
  if (!names_benchmark(words.front(), selection.choice)) return {make_job(words, selection)};
  std::vector<BenchmarkSides> jobs;
  for (const std::string& name : words) {
    if (std::count(words.begin(), words.end(), name) > 1)
      throw Error(strf("'{}' is named twice", name), "Use --repeat N.");
    find_benchmark(name, selection.choice);  // Refuses a program among the names.
    jobs.push_back(make_job({name}, selection));
  }
  return jobs;
}

}  // namespace hotwarp::experiment
