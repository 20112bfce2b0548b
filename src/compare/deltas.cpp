#include "compare/deltas.hpp"

#include <algorithm>
#include <map>

#include "base/format.hpp"
#include "base/text.hpp"
#include "compare/code_deltas.hpp"
#include "compare/explain.hpp"
#include "compare/pairing/parity.hpp"
#include "compare/printed_units.hpp"
#include "model/kernels/metric_catalog.hpp"

namespace hotwarp::compare {
namespace {

template <class Row>
void sort_by_change(std::vector<Row>& rows) {
  std::stable_sort(rows.begin(), rows.end(),
                   [](const Row& a, const Row& b) { return a.time_ns.size() > b.time_ns.size(); });
}

// The rows of two tables side by side, by key. A row that one table lacks is null there.
template <class Rows, class Key>
auto join_rows(const Rows& baseline, const Rows& candidate, Key key) {
  using Row = typename Rows::value_type;
  std::map<decltype(key(std::declval<const Row&>())), std::pair<const Row*, const Row*>> joined;
  for (const Row& row : baseline) joined[key(row)].first = &row;
  for (const Row& row : candidate) joined[key(row)].second = &row;
  return joined;
}

// One figure of two rows, either of which may be null.
template <class Row, class Read>
Change change_of(const Pairing& runs, const Row* before, const Row* after, Read read) {
  const auto figure = [&](const Row* row) -> std::optional<double> {
    if (row == nullptr) return std::nullopt;
    return read(*row);
  };
  return runs.per_step(figure(before), figure(after), before == nullptr || after == nullptr);
}

std::map<std::string, double> metrics_of(const KernelStats* kernel) {
  if (kernel == nullptr) return {};
  std::map<std::string, double> metrics = kernel->metrics;
  if (kernel->registers_per_thread) metrics.emplace("launch__registers_per_thread", *kernel->registers_per_thread);
  return metrics;
}

std::vector<MetricChange> metric_changes(const KernelPair& pair) {
  std::map<std::string, Change> changes;
  for (const auto& [name, value] : metrics_of(pair.baseline)) changes[name].baseline = value;
  for (const auto& [name, value] : metrics_of(pair.candidate)) changes[name].candidate = value;
  std::vector<MetricChange> metrics;
  metrics.reserve(changes.size());
  for (const auto& [name, change] : changes) metrics.push_back({name, metric_unit(name), change});
  return metrics;
}

std::string main_shape(const KernelStats* kernel) {
  if (kernel == nullptr || kernel->shapes.empty()) return {};
  const std::optional<LaunchShape>& shape = kernel->shapes.front().launch.shape;
  return shape ? to_string(*shape) : "";
}

KernelChange kernel_change(const Pairing& runs, const KernelPair& pair) {
  using Match = KernelChange::Match;
  const auto& [before, after, evidence] = pair;
  const KernelStats& named = after != nullptr ? *after : *before;
  KernelChange change{named.name, named.short_name, before != nullptr ? before->name : ""};
  change.match = evidence.empty() ? Match::kSameName : Match::kInferred;
  if (before == nullptr || after == nullptr) change.match = before == nullptr ? Match::kAppeared : Match::kVanished;
  change.match_evidence = evidence;
  change.time_ns = change_of(runs, before, after, [](const KernelStats& kernel) { return kernel.total_ns(); });
  change.launches = change_of(runs, before, after, [](const KernelStats& kernel) { return kernel.launches; });
  change.baseline_shape = main_shape(before);
  change.candidate_shape = main_shape(after);
  change.metrics = metric_changes(pair);
  if (before != nullptr && after != nullptr) explain_kernel(runs, *before, *after, change);
  return change;
}

std::vector<StageChange> stage_changes(const Pairing& runs) {
  if (runs.baseline.stages.empty() || runs.candidate.stages.empty()) return {};  // Unmarked, rather than gone.
  std::vector<StageChange> changes;
  const auto path_of = [](const StageStats& stage) { return stage.path_names; };
  for (const auto& [path, stages] : join_rows(runs.baseline.stages, runs.candidate.stages, path_of)) {
    const auto [before, after] = stages;
    StageChange change{path};
    change.host_ns = change_of(runs, before, after, [](const StageStats& stage) { return stage.host_ns; });
    change.gpu_ns = change_of(runs, before, after, [](const StageStats& stage) { return stage.gpu_ns; });
    change.calls = change_of(runs, before, after, [](const StageStats& stage) { return stage.calls; });
    change.time_ns = {std::max(change.host_ns.baseline, change.gpu_ns.baseline),
                      std::max(change.host_ns.candidate, change.gpu_ns.candidate), change.host_ns.absent_is_zero};
    changes.push_back(std::move(change));
  }
  return changes;
}

template <class Row, class Name>
std::vector<TotalChange> total_changes(const Pairing& runs, const std::vector<Row>& baseline,
                                       const std::vector<Row>& candidate, Name name_of) {
  std::vector<TotalChange> changes;
  for (const auto& [name, rows] : join_rows(baseline, candidate, name_of)) {
    changes.push_back({name, change_of(runs, rows.first, rows.second, [](const Row& row) { return row.time.total_ns; }),
                       change_of(runs, rows.first, rows.second, [](const Row& row) { return row.time.count; })});
  }
  sort_by_change(changes);
  return changes;
}

std::vector<TotalChange> run_totals(const Pairing& runs) {
  using Part = TotalChange::Part;
  const std::tuple<const char*, std::optional<Nanos> TimeBreakdown::*, Part> figures[] = {
      {"kernels", &TimeBreakdown::kernel_ns, Part::kKernels},       {"graphs", &TimeBreakdown::graph_ns, Part::kGraphs},
      {"transfers", &TimeBreakdown::transfer_ns, Part::kTransfers}, {"api_calls", &TimeBreakdown::api_ns, Part::kOther},
      {"waiting", &TimeBreakdown::sync_ns, Part::kOther},           {"gpu_idle", &TimeBreakdown::idle_ns, Part::kIdle},
      {"startup", &TimeBreakdown::startup_ns, Part::kOther}};
  std::vector<TotalChange> totals;
  for (const auto& [name, figure, part] : figures) {
    const Change time = runs.per_step(runs.baseline.time.*figure, runs.candidate.time.*figure);
    if (time.baseline > 0 || time.candidate > 0) totals.push_back({name, time, {}, part});
  }
  sort_by_change(totals);
  return totals;
}

std::vector<MetricChange> printed_changes(const Pairing& runs) {
  std::vector<MetricChange> changes;
  for (const auto& [name, before] : runs.baseline.printed) {
    const auto after = runs.candidate.printed.find(name);
    if (after == runs.candidate.printed.end()) continue;
    const auto values = values_in(before.unit, after->second);
    if (values) changes.push_back({name, before.unit, judge_samples({}, before.values, *values, runs).value});
  }
  return changes;
}

}  // namespace

void add_deltas(const Pairing& runs, RunComparison& comparison) {
  const Analysis &a = runs.baseline, &b = runs.candidate;
  Pairing launches = runs;  // Beside timers, the launches that were profiled have nothing to do with the frames.
  if (is_replayed(a) && runs.basis != TimeBasis::kKernelSum) launches.steps.reset();
  for (const KernelPair& pair : runs.kernels) comparison.kernels.push_back(kernel_change(launches, pair));
  sort_by_change(comparison.kernels);
  if (runs.options.kernels_only) return;
  comparison.stages = stage_changes(runs);
  sort_by_change(comparison.stages);
  comparison.totals = run_totals(runs);
  comparison.transfers = total_changes(runs, a.transfers, b.transfers, [](const TransferTotal& row) {
    return strf("{} {}", to_string(row.kind.memory), replace_all(to_string(row.kind.direction), "_", " "));
  });
  comparison.api_calls = total_changes(runs, a.api_calls, b.api_calls, [](const ApiTotal& row) { return row.name; });
  add_code_deltas(runs, comparison);
  sort_by_change(comparison.lines);
  sort_by_change(comparison.operators);
  comparison.metrics = printed_changes(runs);
}

}  // namespace hotwarp::compare
