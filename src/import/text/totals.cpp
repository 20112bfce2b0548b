#include "import/text/totals.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "model/api_role.hpp"
#include "model/stage_name.hpp"

namespace hotwarp::import {
namespace {

constexpr std::size_t kRowBytes = 512;

std::uint64_t launch_count(const Summary& summary) {
  std::uint64_t count = 0;
  for (const KernelTotal& row : summary.kernels) count += row.time.count;
  return count;
}

// Times and sizes come in separate tables.
void fill_transfers(std::vector<TransferTotal>& known, const std::vector<TransferTotal>& offered) {
  if (known.empty()) known = offered;
  for (TransferTotal& row : known) {
    for (const TransferTotal& other : offered) {
      if (!row.bytes && row.kind == other.kind && row.time.count == other.time.count) row.bytes = other.bytes;
    }
  }
}

void fill_stages(std::vector<StageTotal>& known, const std::vector<StageTotal>& offered) {
  std::map<std::string, std::size_t> rows;
  for (std::size_t row = 0; row < known.size(); ++row) rows[known[row].path.front()] = row;
  for (const StageTotal& stage : offered) {
    const auto same = rows.find(stage.path.front());
    if (same == rows.end()) {
      known.push_back(stage);
    } else if (!known[same->second].gpu_ns) {
      known[same->second].gpu_ns = stage.gpu_ns;
    }
  }
}

Summary combine(std::map<TableKind, Totals>& tables) {
  Summary all;
  for (auto& [kind, totals] : tables) {
    const Summary& table = totals.summary();
    if (all.kernels.empty()) all.kernels = table.kernels;
    if (all.api_calls.empty()) all.api_calls = table.api_calls;
    fill_transfers(all.transfers, table.transfers);
    fill_stages(all.stages, table.stages);
    if (all.gpu_page_faults == 0) all.gpu_page_faults = table.gpu_page_faults;
    if (all.cpu_page_faults == 0) all.cpu_page_faults = table.cpu_page_faults;
  }
  return all;
}

}  // namespace

void Totals::add_kernel_row(const KernelLaunch& kernel, const Tally& time) {
  memory_->spend(kRowBytes + 2 * kernel.full_name.size());
  summary_.kernels.push_back({kernel, time});
}

void Totals::add_kernel(const KernelLaunch& kernel, const Tally& time) {
  const auto [row, is_new] = kernel_rows_.try_emplace(kernel, summary_.kernels.size());
  if (is_new) add_kernel_row(kernel, {});
  summary_.kernels[row->second].time += time;
}

void Totals::add_transfer(TransferKind kind, const Tally& time, std::optional<double> bytes) {
  std::vector<TransferTotal>& rows = summary_.transfers;
  const auto same = std::find_if(rows.begin(), rows.end(), [&](const TransferTotal& row) { return row.kind == kind; });
  if (same == rows.end()) return rows.push_back({kind, time, bytes});
  same->time += time;
  same->bytes = same->bytes && bytes ? std::optional(*same->bytes + *bytes) : std::nullopt;
}

void Totals::add_call(std::string_view name, const Tally& time) {
  const auto [row, is_new] = call_rows_.try_emplace(std::string(plain_api_name(name)), summary_.api_calls.size());
  if (is_new) {
    memory_->spend(kRowBytes + 2 * name.size());
    summary_.api_calls.push_back({row->first, {}});
  }
  summary_.api_calls[row->second].time += time;
}

void Totals::add_stage(std::string_view range, const Tally& host, std::optional<Nanos> gpu_ns) {
  const auto [row, is_new] = stage_rows_.try_emplace(stage_name(range), summary_.stages.size());
  if (is_new) {
    memory_->spend(kRowBytes + 2 * range.size());
    summary_.stages.push_back({{row->first}, {}});
  }
  StageTotal& stage = summary_.stages[row->second];
  stage.host += host;
  if (gpu_ns) stage.gpu_ns = stage.gpu_ns.value_or(0) + *gpu_ns;
}

void Totals::add_page_faults(std::uint64_t gpu, std::uint64_t cpu) {
  summary_.gpu_page_faults += gpu;
  summary_.cpu_page_faults += cpu;
}

void Totals::note_row(std::string_view name, std::int64_t start_or_count, Nanos duration_ns, double amount) {
  constexpr std::size_t kUncutLetters = 8;  // An author may cut a long name short.
  constexpr std::size_t kMultiplier = 0x9E3779B97F4A7C15;
  memory_->spend(sizeof(std::size_t));
  std::size_t hash = std::hash<std::string_view>()(name.substr(0, kUncutLetters)) ^ std::hash<double>()(amount);
  for (const std::int64_t number : {start_or_count, duration_ns})
    hash = hash * kMultiplier + static_cast<std::size_t>(number);
  row_hashes_.push_back(hash);
  is_timed_ |= duration_ns > 0;
}

bool Totals::includes(const Totals& other) const {
  if (other.row_hashes_.size() > row_hashes_.size()) return false;
  for (std::vector<std::size_t>* hashes : {&row_hashes_, &other.row_hashes_}) {
    if (!std::is_sorted(hashes->begin(), hashes->end())) std::sort(hashes->begin(), hashes->end());
  }
  return std::includes(row_hashes_.begin(), row_hashes_.end(), other.row_hashes_.begin(), other.row_hashes_.end());
}

bool RunTables::is_quoted_in(const RunTables& later) const {
  std::size_t shared = 0;
  bool shares_times = false;
  for (const auto& [kind, table] : later.totals) {
    const auto own = totals.find(kind);
    if (own == totals.end()) continue;
    if (!own->second.includes(table) && !table.includes(own->second)) return false;
    ++shared;
    shares_times |= table.is_timed();
  }
  return shares_times || (shared > 0 && shared == later.totals.size());
}

bool RunTables::has_same_rows(const RunTables& other) const {
  return std::equal(totals.begin(), totals.end(), other.totals.begin(), other.totals.end(), [](auto& a, auto& b) {
    return a.first == b.first && a.second.includes(b.second) && b.second.includes(a.second);
  });
}

void RunTables::absorb(RunTables later) {
  const auto has_more_events = [](const RunTables& one, const RunTables& other) {
    return std::any_of(one.totals.begin(), one.totals.end(), [&](const auto& table) {
      const auto same = other.totals.find(table.first);
      const bool is_trace = table.first == TableKind::kGpuTrace || table.first == TableKind::kApiTrace ||
                            table.first == TableKind::kRangeTrace;
      return is_trace && (same == other.totals.end() || !same->second.includes(table.second));
    });
  };
  if (has_more_events(later, *this)) {
    events = std::move(later.events);
    traced_pid = later.traced_pid;
    traces_several_processes |= later.traces_several_processes;
    lacks_events |= has_more_events(*this, later);
  }
  for (auto& [kind, table] : later.totals) {
    const auto own = totals.find(kind);
    if (own == totals.end() || !own->second.includes(table)) totals.insert_or_assign(kind, std::move(table));
  }
}

void RunTables::finish(Profile& profile) && {
  if (totals.empty()) return;
  for (const auto& [kind, table] : totals) {
    if (table.caveat) profile.notices.push_back(*table.caveat);
  }
  Summary summary = combine(totals);
  const auto gpu_trace = totals.find(TableKind::kGpuTrace);
  // A trace table is often only an excerpt, and it does not say which process each piece of GPU work is from.
  const bool is_whole_trace = events && gpu_trace != totals.end() && !traces_several_processes && !lacks_events &&
                              launch_count(gpu_trace->second.summary()) == launch_count(summary);
  const bool would_lose_calls = !summary.api_calls.empty() && !totals.contains(TableKind::kApiTrace);
  if (is_whole_trace && !would_lose_calls) {
    events->add_page_faults(summary.gpu_page_faults, summary.cpu_page_faults);
    profile.timelines.push_back(std::move(*events).finish(profile.notices));
  } else {
    profile.summary = std::move(summary);
  }
}

}  // namespace hotwarp::import
