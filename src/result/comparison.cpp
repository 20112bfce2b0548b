#include "result/comparison.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "base/format.hpp"
#include "base/text.hpp"

namespace hotwarp::inline result {

std::optional<double> Change::delta() const {
  const bool is_known = (baseline && candidate) || (absent_is_zero && (baseline || candidate));
  return is_known ? std::optional(candidate.value_or(0) - baseline.value_or(0)) : std::nullopt;
}

std::optional<double> Change::delta_pct() const {
  const auto difference = delta();
  if (!difference || !baseline) return std::nullopt;
  if (*baseline == 0) return *difference == 0 ? difference : std::nullopt;
  return 100 * *difference / std::abs(*baseline);
}

double Change::size() const { return std::abs(delta().value_or(0)); }

std::string ParityFact::label() const {
  static const std::map<std::string_view, std::string> kLabels{{"gpu", "GPU"},
                                                               {"multiprocessors", "SM count"},
                                                               {"gpu_count", "GPU count"},
                                                               {"cpu", "CPU"},
                                                               {"cuda", "CUDA version"},
                                                               {"cuda_toolkit_version", "CUDA toolkit"},
                                                               {"measurement", "kind of measurement"},
                                                               {"inputs_sha256", "input data"},
                                                               {"runtime_sha256", "executable"},
                                                               {"warmup_frames", "warm-up"},
                                                               {"warmup_runs", "number of warm-up runs"},
                                                               {"processes", "number of processes"},
                                                               {"timer_sync", "timer synchronisation"},
                                                               {"dirty", "uncommitted changes"},
                                                               {"other_gpu_processes", "other GPU processes"}};
  const auto found = kLabels.find(name);
  return found != kLabels.end() ? found->second : replace_all(name, "_", " ");
}

Change RunComparison::total_ns(TotalChange::Part part) const {
  const auto found =
      std::find_if(totals.begin(), totals.end(), [&](const TotalChange& one) { return one.part == part; });
  return found == totals.end() ? Change{} : found->time_ns;
}

const RunComparison& Comparison::worst() const {
  const auto badness = [](const RunComparison& run) {
    return std::pair(run.verdict, run.end_to_end ? run.end_to_end->value.delta_pct().value_or(0) : 0);
  };
  return *std::max_element(candidates.begin(), candidates.end(),
                           [&](const auto& a, const auto& b) { return badness(a) < badness(b); });
}

std::string_view to_string(Verdict verdict) {
  constexpr std::array kNames{"improved", "unchanged", "inconclusive", "not_comparable", "regressed"};
  return kNames.at(static_cast<std::size_t>(verdict));
}

std::string_view to_string(ParityFact::State state) {
  return std::array{"matches", "differs", "unknown"}.at(static_cast<std::size_t>(state));
}

std::string_view to_string(ParityFact::Effect effect) {
  return std::array{"reported", "inconclusive", "not_comparable"}.at(static_cast<std::size_t>(effect));
}

std::string_view to_string(KernelChange::Match match) {
  return std::array{"same_name", "inferred", "appeared", "vanished"}.at(static_cast<std::size_t>(match));
}

std::string_view to_string(Judgement::Subject subject) {
  return std::array{"run", "kernel", "stage", "metric", "count"}.at(static_cast<std::size_t>(subject));
}

std::string_view describe(TimeBasis basis) {
  return std::array{"wall time", "time on the timeline", "time in timed stages", "time in CUDA calls",
                    "summed kernel time"}
      .at(static_cast<std::size_t>(basis));
}

std::string format_change(double percent) {
  if (std::abs(percent) < 0.05) return "0.0%";
  if (percent > -100 && percent < -99.9) return strf("{:.2f}%", std::max(percent, -99.99));
  return percent < 999.5 ? strf("{:+.1f}%", percent) : strf("+{}%", format_number(percent));
}

std::string describe_speed(const Change& time) {
  const double before = time.baseline.value_or(0), after = time.candidate.value_or(0);
  if (before <= 0 || after <= 0) return "not measured on both sides";
  if (before >= 2 * after) return strf("{} times as fast", format_number(before / after));
  if (after >= 2 * before) return strf("{} times as slow", format_number(after / before));
  const double percent = 100 * std::abs(after / before - 1);
  return percent < 0.05 ? "the same" : strf("{:.1f}% {}", percent, after < before ? "shorter" : "longer");
}

std::string format_value(std::optional<double> value, std::string_view unit) {
  if (!value) return "-";
  if (unit == "ns") return format_duration(*value);
  if (unit == "byte") return format_bytes(*value);
  if (unit == "byte/s") return format_bytes(*value) + "/s";
  if (unit == "%") return format_percent(*value);
  return strf("{}{}{}", format_number(*value), unit.empty() ? "" : " ", unit);
}

}  // namespace hotwarp::inline result
