#include "measure/ranks/job.hpp"

#include <algorithm>
#include <limits>
#include <tuple>
#include <utility>

#include "base/statistics.hpp"

namespace hotwarp::measure {
namespace {

// A helper process that outlives the workers but gives the GPU nothing is not the one to speed up.
auto length_of(const ProcessReport& process) {
  return std::tuple(process.ran_out_of_memory(), process.time.gpu_busy_ns > 0, process.time.span_ns);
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
    if (notice.severity() == Severity::kDataLoss && std::none_of(losses_.begin(), losses_.end(), is_alike))
      losses_.push_back(notice);
  }
  whole_runs_.add(process);
  if (const SteadyState* steady = process.judged_steps()) {
    if (steps_ == 0) steps_ = steady->steps;
    Tables tables = steady->tables;
    scale_tables(tables, ratio(steps_, steady->steps));
    steady_steps_.add(tables);
  }
  gpu_page_faults_ += process.gpu_page_faults;
  cpu_page_faults_ += process.cpu_page_faults;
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
  analysis.notices.insert(analysis.notices.end(), notices.begin(), notices.end());
  if (ranks_.size() > 1) {
    for (Notice& loss : losses_) {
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
  std::move(whole_runs_).put_into(analysis);
  if (analysis.judged_steps() != nullptr) {
    std::move(steady_steps_).put_into(analysis.steady_state->tables);
    scale_tables(analysis.steady_state->tables, ratio(analysis.steady_state->steps, steps_));
  }
  analysis.gpu_page_faults = gpu_page_faults_;
  analysis.cpu_page_faults = cpu_page_faults_;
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
