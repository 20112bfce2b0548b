#include "diagnose/program/host_gaps.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "measure/communication.hpp"
#include "measure/sites/site_costs.hpp"

namespace hotwarp::diagnose {
namespace {

constexpr std::size_t kMostOwners = 3;

// The stage that answers for each stage's own host time. A stage that launches nothing answers for all inside it, as
// does the compiler. The last entry stands for outside every stage.
std::vector<Index> find_owners(const Program& program) {
  const measure::StageTree& stages = program.stages;
  std::vector<bool> launches(stages.size());
  for (const GpuOp& op : program.timeline.ops) {
    for (Index at = stages.stage_of_call(op.call); at != kNoIndex && !launches[at]; at = stages.parent_stage(at))
      launches[at] = true;
  }
  std::vector<Index> owners(stages.size() + 1);
  std::iota(owners.begin(), owners.end(), 0);
  for (Index stage = 0; stage < stages.size(); ++stage) {
    const Index parent = stages.parent_stage(stage);
    if (parent != kNoIndex && (!launches[parent] || is_dynamos_range(stages.path_names(owners[parent]).back())))
      owners[stage] = owners[parent];
  }
  return owners;
}

class HostWork {
 public:
  explicit HostWork(const Program& program)
      : program_(program), owners_(find_owners(program)), is_driving_(program.schedule.threads) {
    std::vector<Interval> gaps;
    for (const HostNode& node : program.schedule.host) {
      is_driving_[node.thread] = true;
      // After the last launch, no GPU work is kept waiting.
      if (node.is_host_work && node.first_work < program.schedule.device.size())
        gaps.push_back(program.gap_before(node));
    }
    // Time in MPI may be a wait for a slower rank, which is the communication rule's.
    const measure::Communicators communicators(program.timeline,
                                               measure::TimeSet({{0, program.report.time.span_ns.value_or(0)}}));
    gaps_ = measure::TimeSet(std::move(gaps)) - communicators.on_host();
  }

  const measure::TimeSet& gaps() const { return gaps_; }

  std::vector<Nanos> time_by_owner() const {
    std::vector<Nanos> times(owners_.size());
    times.back() = gaps_.duration();
    for_each_border([&](const Range& range, Index inner, Index outer) {
      const Nanos ns = gaps_.within(range);
      times[inner] += ns;
      times[outer] -= ns;
    });
    return times;
  }

  measure::TimeSet times_of(Index owner) const {
    measure::TimeSet inside, in_others;
    for_each_border([&](const Range& range, Index inner, Index outer) {
      if (inner == owner) inside.append(range);
      if (outer == owner) in_others.append(range);
    });
    return (owner + 1 == owners_.size() ? gaps_ : gaps_ & inside) - in_others;
  }

 private:
  // Visits each range that hands the time from one owner to another.
  template <class Visit>
  void for_each_border(Visit visit) const {
    const auto owner_of = [&](Index range) {
      return range == kNoIndex ? owners_.back() : owners_[program_.stages.stage_of_range(range)];
    };
    for (Index i = 0; i < program_.timeline.ranges.size() && gaps_.duration() > 0; ++i) {
      const Range& range = program_.timeline.ranges[i];
      const Index inner = owner_of(i), outer = owner_of(program_.stages.parent_range(i));
      if (is_driving_[range.thread] && inner != outer) visit(range, inner, outer);
    }
  }

  const Program& program_;
  std::vector<Index> owners_;
  std::vector<bool> is_driving_;
  measure::TimeSet gaps_;
};

std::vector<HostGaps> gaps_by_stage(const Program& program, const HostWork& work) {
  const std::vector<Nanos> times = work.time_by_owner();
  std::vector<Index> owners(times.size());
  std::iota(owners.begin(), owners.end(), 0);
  std::erase_if(owners, [&](Index owner) { return times[owner] <= 0; });
  std::stable_sort(owners.begin(), owners.end(), [&](Index a, Index b) { return times[a] > times[b]; });
  const std::size_t all_owners = owners.size();
  owners.resize(std::min(all_owners, kMostOwners));
  const auto stage_of = [&](Index owner) {
    return owner < program.stages.size() ? program.stages.path_names(owner) : StagePath();
  };
  Nanos named_ns = 0;
  for (const Index owner : owners) named_ns += times[owner];
  if (2 * named_ns < work.gaps().duration()) {
    const StagePath largest = stage_of(owners.front());
    return {{.times = work.gaps(),
             .remark = strf("; it is spread over {}{}", format_plural(all_owners, "stage"),
                            largest.empty() ? "" : strf(", such as `{}`", largest.back()))}};
  }
  std::vector<HostGaps> gaps;
  gaps.reserve(owners.size());
  for (const Index owner : owners) gaps.push_back({work.times_of(owner), stage_of(owner)});
  return gaps;
}

// All that a data loader does has one cure, whichever function does it.
std::vector<HostGaps> gaps_by_function(const Program& program, const measure::TimeSet& all) {
  std::map<std::pair<std::string_view, std::string_view>, measure::TimeSet> by_function;
  for (const Interval gap : all.intervals()) {
    for (const measure::SampledTime& one : measure::sampled_times(program.timeline, gap)) {
      const measure::SiteFacts& facts = program.sites.facts(one.site);
      const Frame& frame = program.sites.frame(facts.line);
      const bool loads = facts.phase == Phase::kData;
      by_function[{loads ? "" : std::string_view(frame.file),
                   loads ? to_string(facts.phase) : std::string_view(frame.function)}]
          .append(one);
    }
  }
  std::vector<HostGaps> gaps;
  gaps.reserve(by_function.size());
  for (auto& [function, times] : by_function) gaps.push_back({std::move(times)});
  std::ranges::stable_sort(gaps, std::greater(), [](const HostGaps& one) { return one.times.duration(); });
  gaps.resize(std::min(gaps.size(), kMostOwners));
  Nanos named_ns = 0;
  for (const HostGaps& one : gaps) named_ns += one.times.duration();
  return 2 * named_ns < all.duration() ? std::vector<HostGaps>{{all}} : gaps;
}

}  // namespace

std::vector<HostGaps> find_host_gaps(const Program& program) {
  const HostWork work(program);
  std::vector<HostGaps> gaps;
  for (HostGaps& one : gaps_by_stage(program, work)) {
    const bool is_unmarked = one.stage.empty() && one.remark.empty() && !program.timeline.samples.empty();
    std::ranges::move(is_unmarked ? gaps_by_function(program, one.times) : std::vector{std::move(one)},
                      std::back_inserter(gaps));
  }
  return gaps;
}

}  // namespace hotwarp::diagnose
