#include "pipeline/next_commands.hpp"

#include <algorithm>
#include <filesystem>
#include <vector>

#include "base/format.hpp"
#include "base/secrets.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "diagnose/calibration.hpp"
#include "diagnose/choosing/kernel_opportunities.hpp"
#include "diagnose/program/run.hpp"
#include "model/kernels/kernel_name.hpp"
#include "nvidia/ncu_command.hpp"
#include "store/manifest.hpp"

namespace hotwarp::pipeline {
namespace {

std::string folder_of(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, slash);
}

// The run as `compare` takes it: a few files joined by commas, and a job's many files by their folder.
std::string baseline_of(const Analysis& analysis) {
  constexpr std::size_t kMostListed = 3;
  std::vector<std::string> paths;
  for (const Input& input : analysis.inputs) {
    if (!input.is_from(Tool::kNsightCompute)) paths.push_back(input.path);
  }
  if (paths.empty()) return analysis.inputs.empty() ? "BEFORE" : analysis.inputs.front().path;
  return paths.size() > kMostListed ? folder_of(paths.front()) : join(paths, ",");
}

// `profile` refuses a folder that is taken, as the input's own is.
std::string free_folder_name() {
  std::string name = "after";
  std::error_code absent;
  for (int number = 2; exists(std::filesystem::symlink_status(name, absent)); ++number)
    name = strf("change-{}", number);
  return name;
}

std::string repeat_and_compare(const Analysis& analysis) {
  const std::string range = range_flag(analysis);
  const Provenance& how = analysis.provenance();
  // A trace that was copied out of its result folder may lie among those of other runs.
  const std::string folder = folder_of(analysis.inputs.front().path);
  std::error_code absent;
  const bool is_result = exists(std::filesystem::path(folder) / store::kManifestName, absent);
  const std::string before = shell_word(is_result ? folder : baseline_of(analysis));
  const std::string after = free_folder_name();
  const std::string flags =
      strf("--output {}{}{}{}", after, how.extent_flags.empty() ? "" : " ", how.extent_flags, range);
  const std::string capture = how.was_attached ? "attach " + flags
                                               : strf("profile {}{} -- {}", is_result ? strf("--like {} ", before) : "",
                                                      flags, program_of(analysis));
  return strf("hotwarp {} && hotwarp compare {} {}{}", capture, before, after, range);
}

bool is_unseen(const KernelStats& kernel) {
  return kernel.library.empty() && kernel.profiled_launches == 0 && !kernel.accesses &&
         ratio(kernel.time.total_ns, kernel.time.count) >= diagnose::calibration::kLaunchSizedNs;
}

// Kernels that are each too small for a finding may share a flaw. At a fifth of the run, mending it could matter.
bool is_silent_for_want_of_counters(const Analysis& analysis) {
  const Tables& tables = analysis.judged();
  Nanos unseen_ns = 0;
  for (const KernelStats& kernel : tables.kernels) unseen_ns += is_unseen(kernel) ? kernel.time.total_ns : 0;
  return analysis.diagnosis.findings.empty() && 5 * ratio(unseen_ns, tables.time.span_ns.value_or(0)) > 1;
}

void ask_for_counters(Analysis& analysis) {
  constexpr std::size_t kMostKernels = 8;
  const bool is_silent = is_silent_for_want_of_counters(analysis);
  std::vector<std::string> names;
  bool all_repeat = true;
  for (const KernelStats& kernel : analysis.kernels) {
    const auto& findings = analysis.diagnosis.findings;
    const bool needs_counters =
        (is_silent && is_unseen(kernel)) || std::any_of(findings.begin(), findings.end(), [&](const Finding& one) {
          return one.kernel == kernel.name &&
                 ((!one.cause.is_known() && !diagnose::has_full_counters(kernel)) ||
                  (one.basis == Basis::kHypothesis && kernel.stalls.empty() && one.cause.is_in_kernel()));
        });
    const std::string name = base_name(kernel.name);
    if (!needs_counters || names.size() == kMostKernels || std::count(names.begin(), names.end(), name) > 0) continue;
    names.push_back(name);
    all_repeat &= kernel.launches > 1;
  }
  if (names.empty()) return;
  const std::uint64_t launch = all_repeat ? 2 : 1;  // The second launch has warm caches.
  analysis.next_command = strf("{} {}", nvidia::suggested_ncu_command(names, launch), program_of(analysis));
  analysis.next_command_reason = strf("To {}, build with -lineinfo, run this, and add counters.ncu-rep to the inputs:",
                                      is_silent ? "judge the kernels" : "confirm the cause");
}

void choose_next_capture(Analysis& analysis) {
  const auto ask_for_timeline = [&](const char* reason) {
    analysis.next_command = strf("hotwarp profile{} -- {}", range_flag(analysis), program_of(analysis));
    analysis.next_command_reason = reason;
  };
  const TimeBreakdown& time = analysis.time;
  if (time.graph_ns > 0 && 2 * *time.graph_ns > time.gpu_busy_ns)
    return ask_for_timeline("Most GPU time is in graphs that were traced as a whole. To see their kernels:");
  ask_for_counters(analysis);
  if (analysis.next_command.empty() && time.basis != TimeBasis::kTimeline && time.span_ns)
    ask_for_timeline("There is no timeline here, and one could change the answer:");
}

// A comparison needs the same kind of capture on both sides, which `profile` repeats for its own folders.
std::string comparing_command(const Analysis& analysis) {
  if (!analysis.inputs.empty() && analysis.inputs.front().is_from(Tool::kHotwarp)) return repeat_and_compare(analysis);
  return strf("hotwarp compare {} NEW_CAPTURE{}", shell_word(baseline_of(analysis)), range_flag(analysis));
}

// The grid does not depend on these two, so any kernel can be launched with other values.
std::string triton_sweep(const Analysis& analysis, const Finding& finding) {
  const auto kernel = std::ranges::find(analysis.kernels, finding.kernel, &KernelStats::name);
  if (kernel == analysis.kernels.end() || !kernel->has(Trait::kTriton) || !kernel->library.empty() ||
      !analysis.inputs.front().is_from(Tool::kHotwarp))
    return "";
  return strf("hotwarp replay {} --kernel {} --set num_warps=1,2,4,8,16 --set num_stages=1,3",
              shell_word(folder_of(analysis.inputs.front().path)), shell_word(kernel->name));
}

}  // namespace

void add_next_commands(Analysis& analysis) {
  if (analysis.ran_out_of_memory()) {  // There is no time to compare with.
    for (Finding& finding : analysis.diagnosis.findings)
      finding.validation = strf("hotwarp profile --steps 20 -- {}", program_of(analysis));
    return;
  }
  if (diagnose::facts_of_run(analysis, analysis.environment).is_nvidia) choose_next_capture(analysis);
  const std::string comparison = comparing_command(analysis);
  for (Finding& finding : analysis.diagnosis.findings) {
    const bool is_unexplained = !finding.cause.is_known() && !finding.kernel.empty();
    finding.validation = is_unexplained && !analysis.next_command.empty() ? analysis.next_command : comparison;
    finding.try_command = triton_sweep(analysis, finding);
  }
}

std::string program_of(const Analysis& analysis) {
  return analysis.environment.program.empty() ? "PROGRAM" : suggested_command(analysis.environment.program);
}

std::string range_flag(const Analysis& analysis) {
  return (analysis.range.empty() ? "" : " --range " + shell_word(analysis.range)) +
         (analysis.step_at.empty() ? "" : " --step-at " + shell_word(analysis.step_at)) +
         (analysis.is_whole_run ? " --whole-run" : "");
}

}  // namespace hotwarp::pipeline
