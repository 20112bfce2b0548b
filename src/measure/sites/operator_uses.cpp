#include "measure/sites/operator_uses.hpp"

#include <algorithm>
#include <array>
#include <map>

namespace hotwarp::measure {
namespace {

// Where an operator was called from outside, and which. Native frames differ between the kernels of one call.
using Place = std::pair<Index, Index>;
Place place_of(const SiteIndex& sites, Index site) {
  const SiteFacts& facts = sites.facts(site);
  return {facts.origin == kNoIndex ? facts.line : facts.origin, sites.tree().frame_number(facts.outer_op)};
}

// For operators whose first work is not marked. Another call has begun when work comes from another place, or the
// same work from the very same stack. One convolution or attention, though, may launch a kernel several times.
class CallCounter {
 public:
  explicit CallCounter(const SiteIndex& sites) : sites_(sites) {}

  bool begins_call(const GpuOp& op, Index index, const OperatorUse& use) {
    Visit& visit = visits_[op.stream];
    const Place place = place_of(sites_, use.site);
    const auto known = std::ranges::find(visit.calls, index, &Call::use);
    if (place == visit.place && known != visit.calls.end()) {
      const GpuOp& first = known->first;
      const bool recurs = first.kind == op.kind && first.what == op.what && sites_.of_op(first) == sites_.of_op(op);
      if (!recurs || use.role.kind == OperatorKind::kConvolution || use.role.kind == OperatorKind::kAttention)
        return false;
    }
    if (place != visit.place || known != visit.calls.end()) visit.calls.clear();
    visit.place = place;
    visit.calls.push_back({index, op});
    next_.resize(std::max<std::size_t>(next_.size(), index + 1));
    for (const Index earlier : visit.latest) {
      if (earlier != kNoIndex && next_[earlier].size() < visit.latest.size())
        next_[earlier].push_back(&sites_.frame(use.site));
    }
    visit.latest = {index, visit.latest[0], visit.latest[1], visit.latest[2]};
    return true;
  }

  // The operators that followed a use's first call.
  std::span<const Frame* const> next_after(Index use) const { return next_[use]; }

 private:
  struct Call {
    Index use;
    GpuOp first;
  };
  struct Visit {
    Place place = {kNoIndex, kNoIndex};
    std::vector<Call> calls = {};
    std::array<Index, 4> latest = {kNoIndex, kNoIndex, kNoIndex, kNoIndex};
  };

  const SiteIndex& sites_;
  std::map<Index, Visit> visits_;  // By stream.
  std::vector<std::vector<const Frame*>> next_;
};

}  // namespace

OperatorUses::OperatorUses(const View& timeline, const SiteIndex& sites)
    : sites_(sites), use_of_site_(sites.tree().size(), kNoIndex) {
  std::map<std::pair<Place, Index>, Index> numbers;
  std::vector<Nanos> longest_ns;
  std::vector<std::uint64_t> marked_calls;
  CallCounter counter(sites);
  for (const GpuOp& op : timeline.ops) {
    const Index site = sites.facts(sites.of_op(op)).op;
    if (site == kNoIndex) continue;
    Index& index = use_of_site_[site];
    if (index == kNoIndex)
      index = numbers.try_emplace({place_of(sites, site), sites.tree().frame_number(site)}, uses_.size()).first->second;
    if (index == uses_.size()) {
      uses_.push_back({.site = site, .role = {kind_of_operator(sites.frame(site).function)}});
      longest_ns.push_back(-1);
      marked_calls.push_back(0);
    }
    OperatorUse& use = uses_[index];
    const KernelRole role =
        op.kind == GpuOp::Kind::kKernel ? KernelRole(timeline.classes[op.what]) : KernelRole{OperatorKind::kTransfer};
    use.calls += counter.begins_call(op, index, use) ? 1 : 0;
    marked_calls[index] += sites.frame(sites.of_op(op)).kind == Frame::Kind::kFirstWork ? 1 : 0;
    use.gpu_ns += op.duration();
    // A product speaks for its operator, however long the conversions around it take.
    const Nanos weight = op.duration() + (role.type != MathType::kUnknown ? kLatestTime / 2 : 0);
    if (weight <= longest_ns[index]) continue;
    longest_ns[index] = weight;
    use.role.type = role.type;
    if (kind_of_operator(sites.frame(site).function) == OperatorKind::kOther) use.role.kind = role.kind;
  }
  for (Index i = 0; i < uses_.size(); ++i) {
    if (marked_calls[i] > 0) uses_[i].calls = marked_calls[i];
    uses_[i].work = work_of(sites.frame(uses_[i].site), counter.next_after(i));
  }
}

const OperatorUse* OperatorUses::of_op(const GpuOp& op) const {
  const Index site = sites_.facts(sites_.of_op(op)).op;
  return site == kNoIndex ? nullptr : &uses_[use_of_site_[site]];
}

}  // namespace hotwarp::measure
