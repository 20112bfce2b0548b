#include "compare/pairing/parity.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/format.hpp"
#include "base/text.hpp"

namespace hotwarp::compare {
namespace {

using Effect = ParityFact::Effect;
using State = ParityFact::State;

ParityFact fact(std::string name, std::string baseline, std::string candidate, Effect effect) {
  const bool is_known = !baseline.empty() && !candidate.empty();
  const State state = !is_known ? State::kUnknown : baseline == candidate ? State::kMatches : State::kDiffers;
  return {std::move(name), std::move(baseline), std::move(candidate), state, effect};
}

// The tool that timed the run's events. Each slows a program in its own way.
std::string tracer_of(const Analysis& run) {
  for (const Input& input : run.inputs) {
    if (input.is_from(Tool::kNsightSystems)) return "Nsight Systems";
    if (input.is_from(Tool::kNvprof)) return "nvprof";
    if (input.is_from(Tool::kPyTorch)) return "the PyTorch profiler";
    if (input.is_from(Tool::kXla)) return "the JAX profiler";
    if (input.is_from(Tool::kHotwarp)) return "hotwarp's tracer";
  }
  return {};
}

std::string measurement_kind(const Analysis& run, TimeBasis basis) {
  if (basis == TimeBasis::kWall) {
    return run.provenance().wall_scope == WallScope::kFrames ? "wall time of the frames" : "wall time of the process";
  }
  if (basis == TimeBasis::kStageTimers) return std::string(describe(basis));
  if (is_replayed(run)) return "kernels replayed by Nsight Compute";
  const std::string tracer = tracer_of(run);
  return strf("{}{}{}", describe(basis), tracer.empty() ? "" : ", from ", tracer);
}

// The distinct values over the devices that the program used.
template <class Describe>
std::string of_devices(const Analysis& run, Describe describe) {
  std::set<std::string> values;
  for (const Device& device : run.environment.devices) values.insert(describe(device));
  values.erase("");
  return join({values.begin(), values.end()}, ", ");
}

std::string gpu_names(const Analysis& run) {
  return of_devices(run, [](const Device& device) { return device.name; });
}

std::string compute_capabilities(const Analysis& run) {
  return of_devices(run, [](const Device& device) { return device.compute_capability; });
}

std::string sm_counts(const Analysis& run) {
  return of_devices(run, [](const Device& device) { return device.sm_count ? std::to_string(*device.sm_count) : ""; });
}

std::string gpu_count(const Analysis& run) {
  return run.environment.devices.empty() ? "" : std::to_string(run.environment.devices.size());
}

std::string process_count(const Analysis& run) {
  return run.time.basis == TimeBasis::kTimeline ? std::to_string(std::max<std::size_t>(run.ranks.size(), 1)) : "";
}

std::string arguments(const Analysis& run) {
  const std::vector<std::string>& program = run.environment.program;
  if (program.empty()) return {};
  return program.size() == 1 ? "(none)" : shell_command({program.begin() + 1, program.end()});
}

std::string sanitizer_verdict(const Analysis& run) {
  return !run.sanitizer ? "" : run.sanitizer->clean ? "clean" : "failed";
}

// Newer drivers put the maker before a name that older ones give bare, and ncu once wrote it with underscores.
bool is_same_gpu(std::string_view a, std::string_view b) {
  const auto plain = [](std::string_view name) {
    return replace_all(replace_all(to_lower(name), "_", " "), "nvidia ", "");
  };
  return plain(a) == plain(b);
}

// CUDA keeps compatibility within a major version.
ParityFact cuda_fact(const std::string& baseline, const std::string& candidate) {
  const bool same_major = baseline.substr(0, baseline.find('.')) == candidate.substr(0, candidate.find('.'));
  return fact("cuda", baseline, candidate, same_major ? Effect::kReported : Effect::kNotComparable);
}

void add_counts(const Provenance& baseline, const Provenance& candidate, std::vector<ParityFact>& facts) {
  std::map<std::string, std::pair<std::string, std::string>> counts;
  for (const auto& [counter, mean] : baseline.counts) counts[counter].first = mean;
  for (const auto& [counter, mean] : candidate.counts) counts[counter].second = mean;
  for (const auto& [counter, means] : counts)
    facts.push_back(fact(count_setting_name(counter), means.first, means.second, Effect::kReported));
}

// Sums up a list of pairs as one fact, which names the first few that differ.
class ListFact {
 public:
  void add(const std::string& subject, const std::string& baseline, const std::string& candidate) {
    constexpr std::size_t kMostNamed = 3;
    if (baseline.empty() || candidate.empty()) return;
    ++compared_;
    if (baseline == candidate || ++differing_ > kMostNamed) return;
    before_.push_back(strf("{} {}", subject, baseline));
    after_.push_back(strf("{} {}", subject, candidate));
  }

  ParityFact finish(const char* name) const {
    if (differing_ == 0) {
      const std::string same = compared_ == 0 ? "" : strf("{} compared", compared_);
      return fact(name, same, same, Effect::kReported);
    }
    const std::string more = differing_ > before_.size() ? strf("; {} more", differing_ - before_.size()) : "";
    return fact(name, join(before_, "; ") + more, join(after_, "; ") + more, Effect::kReported);
  }

 private:
  std::size_t compared_ = 0, differing_ = 0;
  std::vector<std::string> before_, after_;
};

}  // namespace

bool is_replayed(const Analysis& run) {
  const auto is_from_ncu = [](const Input& input) { return input.is_from(Tool::kNsightCompute); };
  return tracer_of(run).empty() && std::any_of(run.inputs.begin(), run.inputs.end(), is_from_ncu);
}

std::vector<ParityFact> check_parity(const Analysis& baseline, const Analysis& candidate, TimeBasis basis,
                                     TimeBasis candidate_basis) {
  std::vector<ParityFact> facts;
  const auto add = [&](const char* name, auto read, Effect effect) {
    facts.push_back(fact(name, read(baseline), read(candidate), effect));
  };
  const auto add_known = [&](const char* name, auto Provenance::*known, Effect effect = Effect::kReported) -> auto& {
    return facts.emplace_back(
        fact(name, setting_text(baseline.provenance().*known), setting_text(candidate.provenance().*known), effect));
  };
  const auto blocks_if = [](bool matters) { return matters ? Effect::kNotComparable : Effect::kReported; };
  const Environment &before = baseline.environment, &after = candidate.environment;

  add("gpu", gpu_names, Effect::kNotComparable);
  if (ParityFact& gpu = facts.back(); gpu.state == State::kDiffers && is_same_gpu(gpu.baseline, gpu.candidate)) {
    gpu.state = State::kMatches;
  }
  add("compute_capability", compute_capabilities, Effect::kNotComparable);
  add("multiprocessors", sm_counts, Effect::kNotComparable);
  add("gpu_count", gpu_count, blocks_if(basis == TimeBasis::kTimeline));
  facts.push_back(
      fact("cpu", before.cpu, after.cpu, blocks_if(basis == TimeBasis::kWall || basis == TimeBasis::kStageTimers)));
  facts.push_back(fact("driver", before.driver, after.driver, Effect::kReported));
  facts.push_back(cuda_fact(before.cuda, after.cuda));
  facts.push_back(fact("measurement", measurement_kind(baseline, basis), measurement_kind(candidate, candidate_basis),
                       Effect::kNotComparable));
  add_known("clock_control", &Provenance::clock_control, blocks_if(is_replayed(baseline)));
  add_known("cache_control", &Provenance::cache_control, blocks_if(is_replayed(baseline)));
  add_known("build_type", &Provenance::build_type, Effect::kInconclusive);
  add_known("workload", &Provenance::workload, Effect::kInconclusive);
  add_known("inputs_sha256", &Provenance::inputs_sha256, Effect::kInconclusive).is_hash = true;
  add_known("warmup_frames", &Provenance::warm_up_frames, Effect::kInconclusive);
  // Any of these may be the very change that is being tested.
  add("arguments", arguments, Effect::kReported);
  add_known("metric_set", &Provenance::metric_set);
  add_known("build_flags", &Provenance::build_flags);

  const std::size_t always_listed = facts.size();  // The rest belong to some kinds of capture only.
  add("sanitizer", sanitizer_verdict, Effect::kReported);
  add("processes", process_count, Effect::kInconclusive);
  add_known("warmup_runs", &Provenance::warm_up_runs, Effect::kInconclusive);
  add_known("timer_sync", &Provenance::timer_sync,
            blocks_if(basis == TimeBasis::kStageTimers || baseline.provenance().wall_scope == WallScope::kFrames));
  add_known("replay_mode", &Provenance::replay_mode);
  add_known("ncu_sections", &Provenance::ncu_sections);
  add_known("ncu_metrics", &Provenance::ncu_metrics);
  add_known("graph_trace", &Provenance::graph_trace);
  add_known("cuda_toolkit_version", &Provenance::cuda_toolkit_version);
  add_known("frames", &Provenance::frames);
  add_known("runtime_sha256", &Provenance::runtime_sha256).is_hash = true;
  add_known("commit", &Provenance::commit).is_hash = true;
  add_known("dirty", &Provenance::is_dirty);
  add_known("throttling", &Provenance::throttling);
  add_known("other_gpu_processes", &Provenance::other_gpu_processes);
  for (const std::string_view name : kFrameworks) {
    const auto version = [&](const Environment& one) {
      const auto found = one.tools.find(std::string(name));
      return found == one.tools.end() ? "" : found->second;
    };
    facts.push_back(fact(std::string(name), version(before), version(after), Effect::kReported));
  }
  add_counts(baseline.provenance(), candidate.provenance(), facts);
  const auto is_absent = [](const ParityFact& one) { return one.baseline.empty() && one.candidate.empty(); };
  facts.erase(std::remove_if(facts.begin() + static_cast<std::ptrdiff_t>(always_listed), facts.end(), is_absent),
              facts.end());
  return facts;
}

void add_shape_parity(RunComparison& comparison) {
  ListFact shapes, iterations;
  const auto add_count = [&](const std::string& subject, const Change& count) {
    if (!count.baseline || !count.candidate) return;
    iterations.add(subject, "x" + format_number(*count.baseline), "x" + format_number(*count.candidate));
  };
  for (const StageChange& stage : comparison.stages) add_count(stage.path_names.back(), stage.calls);
  for (const KernelChange& kernel : comparison.kernels) {
    shapes.add(kernel.short_name, kernel.baseline_shape, kernel.candidate_shape);
    add_count(kernel.short_name, kernel.launches);
  }
  comparison.parity.push_back(shapes.finish("launch_shapes"));
  comparison.parity.push_back(iterations.finish("iteration_counts"));
}

}  // namespace hotwarp::compare
