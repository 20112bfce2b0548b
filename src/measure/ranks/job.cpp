#include "measure/ranks/job.hpp"

#include <algorithm>
#include <limits>
#include <tuple>
#include <utility>

#include "measure/stages.hpp"

namespace hotwarp::measure {
namespace {

// A helper process that outlives the workers but gives the GPU nothing is not the one to speed up.
auto length_of(const ProcessReport& process) {
  return std::tuple(process.ran_out_of_memory(), process.time.gpu_busy_ns > 0, process.time.span_ns);
}

template <class Row>
void append(std::vector<Row>& to, const std::vector<Row>& from) {
  to.insert(to.end(), from.begin(), from.end());
}

}  // namespace

void Job::add(ProcessReport process, std::string file) {
  const std::size_t index = ranks_.size();
  ranks_.push_back({process.process, std::move(file), process.bound, process.time});
  if (process.code.memory) ranks_.back().peak_memory_bytes = process.code.memory->peak_bytes;
  if (index == 0) {  // Most runs have no second process, and need none of the rest.
    longest_.report = std::move(process);
    return;
  }
  if (index == 1) {
    latest_ = longest_;
    add_tables(longest_.report);
  }
  add_tables(process);
  if (Lateness(process.time) > Lateness(latest_.report.time)) latest_ = {index, process};
  if (length_of(process) > length_of(longest_.report)) longest_ = {index, std::move(process)};
}

void Job::add_tables(const ProcessReport& process) {
  stragglers_.add(process);
  // Whichever rank is the slowest, the tables and the straggler rest on all.
  for (const Notice& notice : process.notices) {
    const auto is_alike = [&](const Notice& other) { return other.kind == notice.kind; };
    if (notice.severity() == Severity::kDataLoss && std::none_of(sums_.notices.begin(), sums_.notices.end(), is_alike))
      sums_.notices.push_back(notice);
  }
  for (const KernelStats& kernel : process.kernels) kernels_.add(kernel);
  append(sums_.graphs, process.graphs);
  append(sums_.transfers, process.transfers);
  append(sums_.api_calls, process.api_calls);
  append(sums_.stages, process.stages);
  consolidate_tables(sums_);
  sums_.stages = merge_stages(sums_.stages);
  sums_.gpu_page_faults += process.gpu_page_faults;
  sums_.cpu_page_faults += process.cpu_page_faults;
}

Analysis Job::finish(double min_share_pct) && {
  Analysis analysis;
  Notices notices;
  if (ranks_.size() > 1) analysis.straggler = stragglers_.judge(latest_.index, latest_.report, min_share_pct, notices);
  // Ranks that communicate have nearly the same span, and the longest may be one that only waits.
  const bool is_late = analysis.straggler && analysis.straggler->matters && !longest_.report.ran_out_of_memory();
  Candidate& slowest = is_late ? latest_ : longest_;
  static_cast<ProcessReport&>(analysis) = std::move(slowest.report);
  analysis.slowest = slowest.index;
  append(analysis.notices, notices);
  if (ranks_.size() > 1) {
    for (Notice& loss : sums_.notices) {
      if (std::count(analysis.notices.begin(), analysis.notices.end(), loss) > 0) continue;
      loss.text.insert(0, loss.file.empty() ? "In another process: " : loss.file + ": ");
      analysis.notices.push_back(std::move(loss));
    }
    take_tables(analysis);
    take_ranks(analysis);
  }
  return analysis;
}

void Job::take_tables(Analysis& analysis) {
  analysis.kernels = std::move(kernels_).finish();
  analysis.graphs = std::move(sums_.graphs);
  analysis.transfers = std::move(sums_.transfers);
  analysis.api_calls = std::move(sums_.api_calls);
  analysis.gpu_page_faults = sums_.gpu_page_faults;
  analysis.cpu_page_faults = sums_.cpu_page_faults;

  // A spread describes one series of calls, so it stays the slowest process's.
  std::map<StagePath, std::optional<Spread>> spreads;
  for (const StageStats& stage : std::exchange(analysis.stages, std::move(sums_.stages)))
    spreads[stage.path_names] = stage.spread;
  for (StageStats& stage : analysis.stages) stage.spread = spreads[stage.path_names];
}

// In order of rank; processes without one come last, as they were read.
void Job::take_ranks(Analysis& analysis) {
  std::vector<std::pair<std::int64_t, std::size_t>> order;
  order.reserve(ranks_.size());
  for (const RankStats& rank : ranks_) {
    order.emplace_back(rank.process.rank.value_or(std::numeric_limits<std::int64_t>::max()), order.size());
  }
  std::sort(order.begin(), order.end());
  std::vector<std::size_t> place(order.size());
  for (const auto& [rank, index] : order) {
    place[index] = analysis.ranks.size();
    analysis.ranks.push_back(std::move(ranks_[index]));
  }
  analysis.slowest = place[analysis.slowest];
  if (analysis.straggler) analysis.straggler->rank = place[analysis.straggler->rank];
}

}  // namespace hotwarp::measure
