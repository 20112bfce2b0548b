#include "pipeline/caveats.hpp"

#include <algorithm>
#include <cmath>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "diagnose/calibration.hpp"
#include "inject/replay/protocol.hpp"

namespace hotwarp::pipeline {
namespace {

std::string executable_of(const Environment& environment) {
  if (environment.program.empty()) return "";
  const std::string& path = environment.program.front();
  const std::string name = path.substr(path.find_last_of("/\\") + 1);
  return name == recording::kPlayerName ? "" : name;  // It stands in for any program.
}

std::string capability_of(const Environment& environment) {
  return environment.devices.empty() ? "" : environment.devices.front().compute_capability;
}

// Counters from another GPU or program describe other behaviour, so what rests on them is no longer measured.
void check_same_run(Analysis& analysis) {
  for (const Input& counted : analysis.inputs) {
    for (const Input& timed : analysis.inputs) {
      if (!counted.is_from(Tool::kNsightCompute) || timed.is_from(Tool::kNsightCompute)) continue;
      const auto differs = [&](auto fact, const char* what) {
        const std::string ours = fact(counted.environment), theirs = fact(timed.environment);
        if (ours.empty() || theirs.empty() || ours == theirs) return false;
        analysis.notices.push_back(
            {NoticeKind::kMixedRuns,
             strf("{} and {} are from different {} ({} and {}), so findings from counters are hypotheses.",
                  counted.path, timed.path, what, ours, theirs)});
        return true;
      };
      if (!differs([](const Environment& one) { return one.gpu(); }, "GPUs") &&
          !differs(capability_of, "GPU generations") && !differs(executable_of, "programs"))
        continue;
      for (Finding& finding : analysis.diagnosis.findings) {
        if (!finding.kernel.empty()) finding.basis = Basis::kHypothesis;
      }
      return;
    }
  }
}

void warn_of_time(Analysis& analysis) {
  const TimeBreakdown& time = analysis.time;
  if (time.basis != TimeBasis::kTimeline) return;
  if (time.gpu_busy_ns == 0) analysis.notices.push_back({NoticeKind::kMissingData, "No GPU work was traced here."});
  if ((analysis.bound == RunBound::kLaunch || analysis.bound == RunBound::kHost) && !time.untraced_span_ns) {
    analysis.notices.push_back(
        {NoticeKind::kTracingCost,
         "Tracing slows the host, so a plain run is shorter: trust the percentages more than the times."});
  }
}

// A kernel's blocks come in waves that fill the GPU, and tracing lengthens each wave.
void warn_of_lengthened_kernels(Analysis& analysis) {
  constexpr double kNoticeable = 0.05;
  constexpr std::size_t kMostNamed = 3;
  if (analysis.provenance().tracer != Tracer::kCupti || analysis.environment.devices.empty()) return;
  const Device& gpu = analysis.environment.devices.front();
  const Tables& tables = analysis.judged();
  std::vector<std::string> named;
  for (const KernelStats& kernel : tables.kernels) {
    double added_ns = 0;
    for (const ShapeStats& shape : kernel.shapes) {
      if (!shape.launch.shape) continue;
      const double per_sm = std::floor(ratio(gpu.max_threads_per_sm.value_or(0), shape.launch.shape->block.volume()));
      const double waves =
          ratio(shape.launch.shape->grid.volume(), per_sm * static_cast<double>(gpu.sm_count.value_or(0)));
      // A kernel that takes no longer than starting its blocks does is limited by that, traced or not.
      if (ratio(shape.time.total_ns, shape.time.count) >
          diagnose::calibration::kBlockStartNs * static_cast<double>(shape.launch.shape->grid.volume()))
        added_ns += waves * diagnose::calibration::kTracedBlockNs * static_cast<double>(shape.time.count);
    }
    const double share = ratio(added_ns, kernel.time.total_ns);
    if (share >= kNoticeable && ratio(kernel.time.total_ns, tables.time.span_ns.value_or(0)) >= kNoticeable &&
        named.size() < kMostNamed)
      named.push_back(strf("{} of `{}`", format_percent(100 * share), kernel.short_name));
  }
  if (named.empty()) return;
  analysis.notices.push_back(
      {NoticeKind::kTracingCost,
       strf("Tracing lengthens kernels that have many short blocks. Its overhead is about {}.", join(named, " and "))});
}

void warn_of_unknown_peaks(const Profile& profile, Analysis& analysis) {
  const GpuFacts gpu = gpu_facts(analysis.environment);
  const auto has_flops = [](const OperatorStats& one) { return one.flops.has_value(); };

  const bool has_operators = std::ranges::any_of(analysis.code.operators, has_flops);
  if (!gpu.peak_flop_per_s.empty() || (!has_operators && (profile.accesses.empty() || !profile.launches.empty())))
    return;
  const std::string name = analysis.environment.gpu();
  analysis.notices.push_back(
      {NoticeKind::kMissingData,
       strf("The peak arithmetic of {} is not known, so there is no {}.", name.empty() ? "this GPU" : name,
            has_operators ? "MFU" : "diagnosis from accesses")});
}

}  // namespace

void add_caveats(const Profile& profile, const diagnose::CounterIndex& counters, Analysis& analysis) {
  check_same_run(analysis);
  warn_of_time(analysis);
  warn_of_lengthened_kernels(analysis);
  warn_of_unknown_peaks(profile, analysis);
  const auto is_known = [&](const KernelStats& kernel) { return counters.knows(kernel); };
  if (!counters.empty() && std::none_of(analysis.kernels.begin(), analysis.kernels.end(), is_known)) {
    analysis.notices.push_back(
        {NoticeKind::kMixedRuns,
         "No kernel with counters appears among those timed, so the counters were not used. Are they from the same "
         "program?"});
  }
  if (!analysis.kernels.empty() && !analysis.time.kernel_ns) {
    analysis.notices.push_back(
        {NoticeKind::kMissingData,
         strf("No duration was collected, so nothing can be ranked. Add {} to ncu's --metrics, or use --set full.",
              metric::kDuration.name)});
  }
  if (profile.summary && analysis.time.basis == TimeBasis::kTimeline)
    analysis.notices.push_back({NoticeKind::kNotUsed, "The summary tables were not used, since there is a timeline."});
}

}  // namespace hotwarp::pipeline
