#include "model/launchers.hpp"

#include <algorithm>
#include <utility>

namespace hotwarp::inline model {

std::vector<Index> sites_of_calls(const View& timeline) {
  const auto& known = timeline.whole.site_by_correlation;
  std::vector<Index> sites;
  if (known.empty()) return sites;
  sites.reserve(timeline.calls.size());
  auto next = known.begin();
  for (const ApiCall& call : timeline.calls) {
    // Calls mostly come in the order of their ids.
    if (next == known.end() || next->first != call.correlation)
      next = std::lower_bound(known.begin(), known.end(), std::pair(call.correlation, Index{0}));
    sites.push_back(next != known.end() && next->first == call.correlation ? (next++)->second : kNoIndex);
  }
  return sites;
}

void name_launchers(Timeline& timeline) {
  const CallSites& sites = timeline.sites;
  std::vector<Index> operator_of_site(sites.size(), kNoIndex);
  StringPool names;
  for (Index site = 0; site < sites.size(); ++site) {
    if (sites.frame_of(site).kind == Frame::Kind::kOperator) {
      operator_of_site[site] = names.intern(sites.frame_of(site).function);
    } else if (sites.caller_of(site) != kNoIndex) {
      operator_of_site[site] = operator_of_site[sites.caller_of(site)];
    }
  }
  if (names.size() == 0 || timeline.site_by_correlation.empty()) return;
  const std::vector<Index> of_calls = sites_of_calls(View{timeline});
  const std::vector<KernelLaunch> unnamed = std::exchange(timeline.kernels, {});
  Memo<2, Index> named;
  for (GpuOp& op : timeline.ops) {
    if (op.kind != GpuOp::Kind::kKernel) continue;
    const Index site = op.node_site != 0 ? op.node_site - 1 : op.call != kNoIndex ? of_calls[op.call] : kNoIndex;
    const Index launcher = site == kNoIndex ? kNoIndex : operator_of_site[site];
    op.what = named.get({op.what, launcher}, [&] {
      timeline.kernels.push_back(unnamed[op.what]);
      if (launcher != kNoIndex) timeline.kernels.back().launched_by = names[launcher];
      return static_cast<Index>(timeline.kernels.size() - 1);
    });
  }
}

}  // namespace hotwarp::inline model
