#include "measure/tables.hpp"

#include <algorithm>
#include <functional>

#include "base/statistics.hpp"
#include "model/kernels/kernel_name.hpp"

namespace hotwarp::measure {
namespace {

template <class Row>
void sort_longest_first(std::vector<Row>& rows) {
  std::ranges::stable_sort(rows, std::greater(), [](const Row& row) { return row.time.total_ns; });
}

template <class Row, class Key>
void consolidate(std::vector<Row>& rows, Key Row::*key) {
  std::map<Key, Row> sums;
  for (const Row& row : rows) {
    const auto [entry, is_new] = sums.try_emplace(row.*key, row);
    if (is_new) continue;
    Row& sum = entry->second;
    sum.time += row.time;
    if constexpr (requires { row.bytes; })
      sum.bytes = sum.bytes && row.bytes ? std::optional(*sum.bytes + *row.bytes) : std::nullopt;
  }
  rows.clear();
  for (auto& [unused, row] : sums) rows.push_back(std::move(row));
  sort_longest_first(rows);
}

template <class Key>
Key longest(const std::map<Key, Nanos>& times) {
  const auto found = std::max_element(times.begin(), times.end(), [](auto& a, auto& b) { return a.second < b.second; });
  return found == times.end() ? Key() : found->first;
}

void note_spelling(KernelStats& kernel, const std::string& full_name) {
  if (std::count(kernel.full_names.begin(), kernel.full_names.end(), full_name) == 0)
    kernel.full_names.push_back(full_name);
}

void set_percentiles(KernelStats& kernel, std::map<std::size_t, std::vector<Nanos>>&& durations_by_shape) {
  const auto set_of = [](Tally& time, std::vector<Nanos>& durations) {
    if (time.count == 0 || durations.size() != time.count) return;
    for (const auto& [figure, share] : {std::pair{&time.median_ns, 0.5}, {&time.p90_ns, 0.9}, {&time.p99_ns, 0.99}})
      *figure = to_nanos(quantile(durations, share));
  };
  std::vector<Nanos> all;
  for (auto& [shape, durations] : durations_by_shape) {
    set_of(kernel.shapes[shape].time, durations);
    if (kernel.shapes.size() > 1) all.insert(all.end(), durations.begin(), durations.end());
  }
  if (kernel.shapes.size() == 1) kernel.time = kernel.shapes.front().time;
  set_of(kernel.time, all);
}

}  // namespace

Tally tally_without_median(const std::vector<Nanos>& durations_ns) {
  if (durations_ns.empty()) return {};
  Nanos least = kLatestTime, most = -kLatestTime, total = 0;
  for (const Nanos ns : durations_ns) {
    least = std::min(least, ns);
    most = std::max(most, ns);
    total = std::min(total + ns, kLatestTime / 2);
  }
  return {.count = durations_ns.size(), .total_ns = total, .min_ns = least, .max_ns = most};
}

Tally tally_of(std::vector<Nanos> durations_ns) {
  Tally tally = tally_without_median(durations_ns);
  if (!durations_ns.empty()) tally.median_ns = to_nanos(quantile(durations_ns, 0.5));
  return tally;
}

void KernelTable::add(const ShapeStats& launches, std::vector<Nanos> durations_ns) {
  const auto [entry, is_new] = names_.try_emplace({launches.launch.full_name, launches.launch.mangled_name});
  if (is_new) entry->second = kernel_name(launches.launch);
  std::vector<Nanos>& known = durations_ns_[entry->second][add(entry->second, launches)];
  if (known.empty()) std::swap(known, durations_ns);
  known.insert(known.end(), durations_ns.begin(), durations_ns.end());
}

void KernelTable::add(const KernelStats& kernel) {
  const bool is_first = !kernels_.contains(kernel.name);
  for (const ShapeStats& shape : kernel.shapes) add(kernel.name, shape);
  for (const std::string& full_name : kernel.full_names) note_spelling(kernels_[kernel.name], full_name);
  if (is_first) kernels_[kernel.name].time = kernel.time;  // Keeps the median.
}

std::size_t KernelTable::add(const std::string& name, const ShapeStats& launches) {
  KernelStats& kernel = kernels_[name];
  note_spelling(kernel, launches.launch.full_name);
  kernel.launches += launches.launches;
  kernel.time += launches.time;
  if (!launches.launch.launched_by.empty()) operator_ns_[name][launches.launch.launched_by] += launches.time.total_ns;

  const auto [entry, is_new] = shapes_.try_emplace({name, launches.launch.shape}, kernel.shapes.size());
  if (is_new) kernel.shapes.push_back({launches.launch});
  ShapeStats& shape = kernel.shapes[entry->second];
  shape.launches += launches.launches;
  shape.time += launches.time;
  for (const auto& [stage, ns] : launches.stage_ns) shape.stage_ns[stage] += ns;
  return entry->second;
}

std::vector<KernelStats> KernelTable::finish() && {
  std::vector<KernelStats> kernels;
  for (auto& [name, kernel] : kernels_) {
    set_percentiles(kernel, std::move(durations_ns_[name]));
    sort_longest_first(kernel.shapes);
    std::map<StagePath, Nanos> stage_ns;
    for (const ShapeStats& shape : kernel.shapes) {
      for (const auto& [stage, ns] : shape.stage_ns) stage_ns[stage] += ns;
    }
    kernel.name = name;
    kernel.short_name = short_name(name);
    kernel.launched_by = longest(operator_ns_[name]);
    kernel.classify();
    kernel.stage = longest(stage_ns);
    kernel.registers_per_thread = kernel.shapes.front().launch.registers_per_thread;
    kernels.push_back(std::move(kernel));
  }
  sort_longest_first(kernels);
  return kernels;
}

void consolidate_tables(Tables& tables) {
  consolidate(tables.transfers, &TransferTotal::kind);
  consolidate(tables.api_calls, &ApiTotal::name);
  consolidate(tables.graphs, &GraphStats::name);
}

}  // namespace hotwarp::measure
