#include <algorithm>
#include <cmath>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "compare/explain.hpp"
#include "compare/signs.hpp"

namespace hotwarp::compare {
namespace {

// Two captures of one kernel differ by a few percent, and so do their counters.
constexpr double kNoticeablePct = 5;
// A flaw whose cost moved by less than this share of the change is not what happened.
constexpr double kLeastShareExplained = 0.25;
// Percentages near zero move by large factors and mean nothing.
constexpr double kNoticeablePoints = 10;

double mean_ns(const KernelStats& kernel) { return ratio(kernel.time.total_ns, kernel.time.count); }

double saving_of(const KernelStats& kernel, Cause cause) {
  const auto found =
      std::find_if(kernel.flaws.begin(), kernel.flaws.end(), [&](const Flaw& flaw) { return flaw.cause == cause; });
  return found == kernel.flaws.end() ? 0 : found->saving.value;
}

// The flaw of the slower kernel whose cost differs most between the two.
const Flaw* deciding_flaw(const KernelStats& slower, const KernelStats& faster) {
  if (faster.profiled_launches == 0) return nullptr;  // Nothing shows that it is free of any.
  const Flaw* best = nullptr;
  double best_ns = kLeastShareExplained * (mean_ns(slower) - mean_ns(faster));
  for (const Flaw& flaw : slower.flaws) {
    const double remaining = saving_of(faster, flaw.cause);
    const double moved_ns = flaw.saving.value * mean_ns(slower) - remaining * mean_ns(faster);
    // A flaw that takes the same share of both only grew with the kernel.
    if (moved_ns <= best_ns || flaw.saving.value - remaining < kNoticeablePct / 100) continue;
    // What a rewrite would save falls with every smaller fix, so it must have mostly gone.
    if ((flaw.effort > Effort::kEdit && remaining > flaw.saving.value / 2) ||
        !has_moved_in_kernel(flaw, slower, faster))
      continue;
    best = &flaw;
    best_ns = moved_ns;
  }
  return best;
}

// In the order of cause and effect: what the kernel asks for, what it gets, and what it does with that.
std::vector<std::string> moved_figures(const KernelStats& a, const KernelStats& b, const KernelChange& change) {
  std::vector<std::string> moved;
  const auto note = [&](std::string_view name, const std::string& before, const std::string& after) {
    if (!before.empty() && !after.empty() && before != after) moved.push_back(strf("{} {} to {}", name, before, after));
  };
  const auto note_percent = [&](std::string_view name, std::optional<double> before, std::optional<double> after) {
    if (before && after && std::abs(*after - *before) >= kNoticeablePoints) {
      note(name, format_percent(*before), format_percent(*after));
    }
  };
  const auto registers = [](const KernelStats& kernel) {
    return kernel.registers_per_thread ? std::to_string(*kernel.registers_per_thread) : "";
  };
  const auto shared_memory = [](const KernelStats& kernel) {
    const auto bytes = kernel.shapes.empty() ? std::nullopt : kernel.shapes.front().launch.shared_bytes_per_block;
    return bytes ? format_bytes(static_cast<double>(*bytes)) : "";
  };
  note("launch shape", change.baseline_shape, change.candidate_shape);
  note("registers", registers(a), registers(b));
  note("shared memory", shared_memory(a), shared_memory(b));
  note_percent("occupancy", a.figures.occupancy_pct, b.figures.occupancy_pct);
  note_percent("L1 hit rate", a.figures.l1_hit_pct, b.figures.l1_hit_pct);
  note_percent("L2 hit rate", a.figures.l2_hit_pct, b.figures.l2_hit_pct);
  note_percent("SM throughput", a.figures.sm_pct, b.figures.sm_pct);
  note_percent("DRAM throughput", a.figures.dram_pct, b.figures.dram_pct);
  return moved;
}

// Where the counters are silent, a finding that names the kernel on its slower side alone may still tell.
const Finding* deciding_finding(const Analysis& slower, const std::string& slower_name, const Analysis& faster,
                                const std::string& faster_name) {
  for (const Finding& finding : slower.diagnosis.findings) {
    if (finding.kernel != slower_name || !finding.cause.is_known()) continue;
    if (!has_finding(faster, finding.cause, faster_name)) return &finding;
  }
  return nullptr;
}

double uploaded_bytes(const Analysis& run) {
  double bytes = 0;
  for (const TransferTotal& transfer : run.transfers) {
    if (transfer.kind.direction == Direction::kHostToDevice) bytes += transfer.bytes.value_or(0);
  }
  return bytes;
}

// All that a summary shows of a program's only kernel: how fast it gets through the data that it is sent.
std::string rate_hint(const Pairing& runs, const KernelStats& baseline, const KernelStats& candidate) {
  constexpr double kSlowestBusBytesPerNs = 10;  // PCIe 3, which is far below any GPU's memory.
  const double before = ratio(uploaded_bytes(runs.baseline), mean_ns(baseline));
  const double after = ratio(uploaded_bytes(runs.candidate), mean_ns(candidate));
  const bool lacks_shape = baseline.shapes.empty() || !baseline.shapes.front().launch.shape;
  const bool runs_once = runs.kernels.size() == 1 && baseline.launches == 1 && candidate.launches == 1;
  if (!lacks_shape || !runs_once || before == 0 || after <= before || before > kSlowestBusBytesPerNs) return {};
  return strf(
      " It processed its input at {}/s, and now at {}/s. A simple kernel is that slow when few threads run, so more "
      "threads may be what helped.",
      format_bytes(1e9 * before), format_bytes(1e9 * after));
}

}  // namespace

bool has_finding(const Analysis& run, Cause cause, const std::string& kernel) {
  return std::any_of(run.diagnosis.findings.begin(), run.diagnosis.findings.end(), [&](const Finding& finding) {
    return finding.cause == cause && (kernel.empty() || finding.kernel == kernel);
  });
}

std::string describe_cause(const Advice& advice, bool came, bool is_on_both_sides) {
  const char* how = is_on_both_sides ? (came ? "grew" : "shrank") : (came ? "is new" : "is gone");
  return strf("The {}cause `{}` {}. In the {}, {}.", advice.basis == Basis::kHypothesis ? "suspected " : "",
              to_string(advice.cause), how, came ? "candidate" : "baseline", advice.summary);
}

void explain_kernel(const Pairing& runs, const KernelStats& baseline, const KernelStats& candidate,
                    KernelChange& change) {
  if (std::abs(change.time_ns.delta_pct().value_or(0)) < kNoticeablePct) return;
  const Change launch_ns{mean_ns(baseline), mean_ns(candidate)};
  std::vector<std::string> moved = moved_figures(baseline, candidate, change);
  if (change.launches.baseline != change.launches.candidate) {
    moved.insert(moved.begin(), strf("launches {} to {}", format_value(change.launches.baseline, ""),
                                     format_value(change.launches.candidate, "")));
  }
  const bool has_evidence = !moved.empty();
  change.explanation = strf("{}{}time per launch {} to {}.", join(moved, ", "), has_evidence ? ", and " : "",
                            format_duration(mean_ns(baseline)), format_duration(mean_ns(candidate)));

  const bool is_slower = change.time_ns.delta() > 0;
  if ((is_slower ? 1 : -1) * launch_ns.delta_pct().value_or(0) < kNoticeablePct) return;  // Only the count changed.
  const KernelStats &slower = is_slower ? candidate : baseline, &faster = is_slower ? baseline : candidate;
  const Analysis& slower_run = is_slower ? runs.candidate : runs.baseline;
  const Analysis& faster_run = is_slower ? runs.baseline : runs.candidate;
  const Advice* advice = deciding_flaw(slower, faster);
  if (advice == nullptr && slower.profiled_launches == 0) {
    advice = deciding_finding(slower_run, slower.name, faster_run, faster.name);
    if (advice != nullptr && !has_moved_in_kernel(*advice, slower, faster)) advice = nullptr;
  }
  if (advice != nullptr) {
    change.cause = advice->cause;
    change.explanation += " " + describe_cause(*advice, is_slower, has_finding(faster_run, advice->cause, faster.name));
  } else if (!has_evidence && (slower.profiled_launches == 0 || faster.profiled_launches == 0)) {
    change.explanation += rate_hint(runs, baseline, candidate) + " Hardware counters from both sides would show why.";
  }
}

}  // namespace hotwarp::compare
