#include "compare/waterfall.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "base/format.hpp"

namespace hotwarp::compare {
namespace {

using Deltas = std::vector<Waterfall::Bar>;

double sum(Deltas::const_iterator first, Deltas::const_iterator last) {
  return std::accumulate(first, last, 0.0, [](double total, const auto& bar) { return total + bar.delta_ns; });
}

std::optional<Waterfall> between_totals(const RunComparison& run, const char* measure, Deltas bars) {
  constexpr std::ptrdiff_t kMostNamed = 10;
  if (!run.end_to_end || bars.empty()) return std::nullopt;
  const auto [baseline, candidate, absent_is_zero] = run.end_to_end->value;
  if (!baseline || !candidate) return std::nullopt;

  std::erase_if(bars, [](const auto& bar) { return std::abs(bar.delta_ns) < 0.5; });
  std::stable_sort(bars.begin(), bars.end(),
                   [](auto& a, auto& b) { return std::abs(a.delta_ns) > std::abs(b.delta_ns); });
  const double visible_ns = std::max(*baseline, *candidate) / 1000;
  const auto visible =
      std::count_if(bars.begin(), bars.end(), [&](auto& one) { return std::abs(one.delta_ns) >= visible_ns; });
  const auto smaller = bars.begin() + std::min(visible, kMostNamed);
  if (bars.end() - smaller > 1) {
    *smaller = {strf("({} smaller changes)", format_count(bars.end() - smaller)), sum(smaller, bars.end())};
    bars.erase(smaller + 1, bars.end());
  }
  const double rest_ns = *candidate - *baseline - sum(bars.begin(), bars.end());
  if (std::abs(rest_ns) >= 0.5) bars.push_back({"(overlap, and the rest)", rest_ns});
  return Waterfall{measure, *baseline, *candidate, std::move(bars)};
}

Deltas own_changes(const std::vector<StageChange>& stages, Change StageChange::*clock) {
  std::map<StagePath, double> own_ns;
  for (const StageChange& stage : stages) {
    if (const auto delta = (stage.*clock).delta()) own_ns[stage.path_names] = *delta;
  }
  for (const StageChange& stage : stages) {
    const auto parent = own_ns.find({stage.path_names.begin(), stage.path_names.end() - 1});
    if (parent != own_ns.end()) parent->second -= (stage.*clock).delta().value_or(0);
  }
  Deltas bars;
  for (const auto& [path, delta_ns] : own_ns) bars.push_back({path.back(), delta_ns});
  return bars;
}

}  // namespace

std::optional<Waterfall> waterfall_by_work(const RunComparison& run) {
  Deltas bars;
  const auto add = [&](const std::string& name, const Change& time_ns) {
    if (const auto delta = time_ns.delta()) bars.push_back({name, *delta});
  };
  if (run.basis == TimeBasis::kApiTotal) {
    for (const TotalChange& call : run.api_calls) add(call.name, call.time_ns);
    return between_totals(run, "time in CUDA calls", std::move(bars));
  }
  for (const KernelChange& kernel : run.kernels) add(kernel.short_name, kernel.time_ns);
  if (run.basis == TimeBasis::kKernelSum) return between_totals(run, "kernel time", std::move(bars));
  for (const TotalChange& transfer : run.transfers) add(transfer.name, transfer.time_ns);
  for (const TotalChange& total : run.totals) {
    if (total.part == TotalChange::Part::kGraphs) add("CUDA graphs", total.time_ns);
    if (total.part == TotalChange::Part::kIdle) add("GPU idle", total.time_ns);
  }
  return between_totals(run, "GPU work and idle time", std::move(bars));
}

// The host waits for the GPU in some other stage than the one that launched the work, so where the GPU's time explains
// most of the change, it points to the right stage and the host's does not.
std::optional<Waterfall> waterfall_by_stage(const RunComparison& run) {
  Deltas gpu = own_changes(run.stages, &StageChange::gpu_ns), host = own_changes(run.stages, &StageChange::host_ns);
  const double whole_ns = run.end_to_end ? run.end_to_end->value.delta().value_or(0) : 0;
  const bool gpu_explains = std::abs(whole_ns - sum(gpu.begin(), gpu.end())) <= std::abs(whole_ns) / 2;
  return host.empty() || (gpu_explains && !gpu.empty()) ? between_totals(run, "GPU time", std::move(gpu))
                                                        : between_totals(run, "host time", std::move(host));
}

}  // namespace hotwarp::compare
