#include "experiment/replay/diagnosis.hpp"

#include <filesystem>

#include "base/format.hpp"
#include "capture/counter_pass.hpp"
#include "capture/sanitizer_pass.hpp"
#include "model/kernels/kernel_name.hpp"
#include "nvidia/nvidia_tools.hpp"
#include "pipeline/analyze.hpp"

namespace hotwarp::experiment {
namespace {

const Trial* fastest_that_is_right(const ReplayedKernel& kernel) {
  const Trial* fastest = nullptr;
  for (const Trial& one : kernel.variants) {
    const bool is_right = one.time_ns && one.results.outcome != Results::Outcome::kDiffer;
    if (is_right && (fastest == nullptr || one.time_ns < fastest->time_ns)) fastest = &one;
  }
  return fastest;
}

KernelDiagnosis summed_up(const Analysis& analysis) {
  KernelDiagnosis diagnosis;
  if (!analysis.kernels.empty() && analysis.kernels.front().bound != KernelBound::kUnknown) {
    diagnosis.bound = to_string(analysis.kernels.front().bound);
    diagnosis.bound_reason = analysis.kernels.front().bound_reason;
  }
  for (const Finding& one : analysis.diagnosis.findings) {
    diagnosis.findings.push_back({one.cause.is_known() ? std::string(one.cause.name()) : "", one.title, one.summary,
                                  one.action, one.saving_pct, one.source ? one.source->file : "",
                                  one.source ? one.source->line : 0});
  }
  if (diagnosis.findings.empty() && !analysis.diagnosis.set_aside.empty())
    diagnosis.set_aside = analysis.diagnosis.set_aside.front().reason;
  if (analysis.sanitizer) diagnosis.memory_errors = analysis.sanitizer->messages;
  return diagnosis;
}

}  // namespace

void diagnose_replay(const std::string& result, const std::string& launch, const std::vector<KernelVariant>& variants,
                     ReplayedKernel& kernel, Notices& notices) {
  const Trial* trial = fastest_that_is_right(kernel);
  if (trial == nullptr && !variants.empty())
    return notices.push_back(
        {NoticeKind::kMissingData,
         strf("No variant of `{}` gave its outputs, so none was diagnosed.", short_name(kernel.name))});
  const capture::PlayedLaunch played =
      capture::as_played(launch, to_nanos((trial != nullptr ? trial->time_ns : kernel.baseline_ns).value_or(0)),
                         trial != nullptr ? std::optional(variants.at(trial - kernel.variants.data())) : std::nullopt);
  const TemporaryFolder folder(std::filesystem::path(launch).parent_path());
  capture::Session session({.is_repeat = true}, folder.path());
  capture::TracedRun run;
  session.manifest().environment.devices = run.profile.environment.devices =
      store::read_manifest(result).value_or(store::Manifest()).environment.devices;
  capture::study_replay(session, capture::set_up_counters(session.options()), played, run);
  const bool has_evidence = session.has_capture();
  if (nvidia::find_sanitizer()) capture::sanitize_replay(session, {played}, run);
  notices.insert(notices.end(), session.manifest().notices.begin(), session.manifest().notices.end());
  if (!has_evidence) return;
  kernel.diagnosis = summed_up(pipeline::analyze({folder.path()}, {}, {}));
  kernel.diagnosis->variant = trial != nullptr ? trial->name : "";
}

}  // namespace hotwarp::experiment
