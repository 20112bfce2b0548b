#include "measure/ranks/straggler.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "measure/stages.hpp"

namespace hotwarp::measure {
namespace {

template <class Peers, class Figure>
Nanos median_of(const Peers& peers, Figure figure) {
  std::vector<Nanos> values;
  values.reserve(peers.size());
  for (const auto* peer : peers) values.push_back(figure(*peer));
  return to_nanos(median(std::move(values)));
}

template <class Rank, class Peers, class Part>
OwnTime excess(const Rank& rank, const Peers& peers, Part part) {
  return {part(rank).gpu_ns - median_of(peers, [&](const Rank& peer) { return part(peer).gpu_ns; }),
          part(rank).idle_ns - median_of(peers, [&](const Rank& peer) { return part(peer).idle_ns; })};
}

// Idle time is the GPU's, less that which an MPI call accounts for.
OwnTime own_time(const TimeBreakdown& time) {
  const Nanos idle_ns = time.idle_ns.value_or(0) - (time.communication ? time.communication->gpu_idle_ns : 0);
  return {time.own_ns() - idle_ns, idle_ns};
}

}  // namespace

Lateness::Lateness(const TimeBreakdown& time)
    : uses_gpu(time.gpu_busy_ns > 0), communicates(time.communication), own_ns(time.own_ns()) {}

void StragglerFinder::add(const ProcessReport& rank) {
  std::vector<OwnTime> stages;
  for (const StageStats& stage : rank.stages) {
    const std::size_t id = stage_ids_.try_emplace(stage.path_names, stage_ids_.size()).first->second;
    stages.resize(std::max(stages.size(), id + 1));
    stages[id] = {stage.gpu_ns.value_or(0) - stage.communication_ns, stage.idle_ns.value_or(0)};
  }
  const LoopStats step = rank.step_loop() != nullptr ? *rank.step_loop() : LoopStats();
  ranks_.push_back({Lateness(rank.time), rank.time.span_ns.value_or(0), own_time(rank.time), std::move(stages),
                    step.name, step.iterations});
}

std::optional<Straggler> StragglerFinder::judge(std::size_t late, const ProcessReport& report, double min_share_pct,
                                                Notices& notices) const {
  const Rank& rank = ranks_[late];
  Peers peers;
  Nanos next_own_ns = 0;
  for (const Rank& other : ranks_) {
    const Lateness& theirs = other.lateness;
    if (&other == &rank || !theirs.uses_gpu || theirs.communicates != rank.lateness.communicates) continue;
    peers.push_back(&other);
    next_own_ns = std::max(next_own_ns, theirs.own_ns);
  }
  if (peers.empty() || (rank.lateness.communicates && !covers_same_steps(rank, peers, notices))) return std::nullopt;

  const Nanos lag_ns = rank.lateness.own_ns - median_of(peers, [](const Rank& peer) { return peer.lateness.own_ns; });
  if (lag_ns <= 0) return std::nullopt;
  const double lag_pct = 100 * ratio(lag_ns, report.time.span_ns.value_or(0));
  const OwnTime extra = excess(rank, peers, [](const Rank& one) { return one.whole; });
  Straggler straggler{.rank = late,
                      .lag_ns = lag_ns,
                      .lag_pct = lag_pct,
                      .matters = lag_pct >= min_share_pct,
                      .saving_ns = rank.lateness.own_ns - next_own_ns,
                      .stage = {},
                      .extra_gpu_ns = extra.gpu_ns,
                      .extra_idle_ns = extra.idle_ns};
  find_stage(rank, report, peers, straggler);
  return straggler;
}

// Ranks that communicate move in step, so one with more steps than the others was only traced for longer.
bool StragglerFinder::covers_same_steps(const Rank& rank, const Peers& peers, Notices& notices) {
  const auto usual = static_cast<std::uint64_t>(
      median_of(peers, [&](const Rank& peer) { return peer.step == rank.step ? peer.steps : 0; }));
  // Without that loop, the others do a different job. With the same span, they do more or less within each step.
  const Nanos extra_span_ns = rank.span_ns - median_of(peers, [](const Rank& peer) { return peer.span_ns; });
  if (usual == 0 || rank.steps <= usual ||
      2 * ratio(extra_span_ns, rank.span_ns) < ratio(rank.steps - usual, rank.steps))
    return true;
  notices.push_back({NoticeKind::kUnlikeWork,
                     strf("No straggler is named, since the traces cover different parts of the job: one has {} and "
                          "the others {}. Choose a part that all have with --range.",
                          format_plural(rank.steps, "step"), usual)});
  return false;
}

void StragglerFinder::find_stage(const Rank& rank, const ProcessReport& report, const Peers& peers,
                                 Straggler& straggler) const {
  // Each stage is followed by its children, so the search goes down through the child with the largest lag.
  for (std::size_t first = 0, depth = 1;; ++depth) {
    std::optional<std::size_t> worst;
    OwnTime most;
    for (std::size_t i = first; i < report.stages.size() && report.stages[i].path_names.size() >= depth; ++i) {
      if (report.stages[i].path_names.size() > depth) continue;
      const std::size_t id = stage_ids_.at(report.stages[i].path_names);
      const OwnTime extra = excess(rank, peers, [&](const Rank& one) { return one.stage(id); });
      if (extra.total_ns() > most.total_ns()) std::tie(worst, most) = std::pair(i, extra);
    }
    if (!worst || most.total_ns() < straggler.lag_ns / 2) return;
    straggler.stage = report.stages[*worst].path_names;
    straggler.extra_gpu_ns = most.gpu_ns;
    straggler.extra_idle_ns = most.idle_ns;
    first = *worst + 1;
  }
}

}  // namespace hotwarp::measure
