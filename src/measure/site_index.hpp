// What the stack of each call site says: whose line it is, in which operator, module and phase.
#pragma once

#include <tuple>
#include <vector>

#include "model/runs/view.hpp"
#include "model/stage_name.hpp"
#include "result/code.hpp"

namespace hotwarp::measure {

// Each index is the site of the innermost such frame, or kNoIndex.
struct SiteFacts {
  Index line = kNoIndex;    // The user's, outside their own wrappers of launches.
  Index origin = kNoIndex;  // The Python frame or the backward node that native code was entered from.
  Index op = kNoIndex;
  Index outer_op = kNoIndex;  // The operator that was called from outside, and led to `op`.
  Index module = kNoIndex;
  Index module_call = kNoIndex;  // Known also where frames do not name their class, as before Python 3.11.
  Phase phase = Phase::kOther;
  bool is_users = false, is_in_wrapper = false;
};

// Every function takes kNoIndex for a site that is not known.
class SiteIndex {
 public:
  explicit SiteIndex(const View& timeline);

  bool empty() const { return of_calls_.empty(); }
  const CallSites& tree() const { return sites_; }
  Index of_call(Index call) const { return call < of_calls_.size() ? of_calls_[call] : kNoIndex; }
  Index of_op(const GpuOp& op) const { return op.node_site != 0 ? op.node_site - 1 : of_call(op.call); }

  const SiteFacts& facts(Index site) const { return facts_[site + 1]; }
  const Frame& frame(Index site) const;
  bool is_users(Index site) const { return facts(site).is_users; }
  // The class whose `forward` this frame is, or nothing.
  std::string_view module_name(Index site) const;

  // As it is written in the source, without what Python and torch.compile put around that.
  std::string function(Index site) const;
  // With its text, if the capture kept the file.
  SourceLocation location(Index site) const { return location(site, frame(site).line); }
  SourceLocation location(Index site, std::uint32_t line) const;
  // The same for all frames of one line or, where lines are unknown, of one function.
  using LineKey = std::tuple<std::string_view, std::uint32_t, std::string_view>;
  LineKey line_key(Index site) const;
  // The user's functions that lead to it, as a stage for a program that marks none.
  StagePath stage(Index site) const;

  // Whether a site's stack holds a frame that passes a test.
  class Within {
   public:
    bool operator()(Index site) const { return holds_[site + 1]; }

   private:
    friend SiteIndex;
    std::vector<bool> holds_;
  };
  Within autotuning() const;
  // The pattern is looked for in "file:function".
  Within within(std::string_view pattern) const;
  Within awaiting_workers() const { return within("_MultiProcessingDataLoaderIter|dataloader.py:_(try_)?get_data"); }

 private:
  Within within_frames(const std::vector<bool>& passes) const;

  const CallSites& sites_;
  std::vector<Index> of_calls_;
  std::vector<SiteFacts> facts_;  // The first is for kNoIndex.
};

// A stretch between two calls, cut up by where the host was sampled. Empty if no sample fell in it.
struct SampledTime : Interval {
  Index site;
};
std::vector<SampledTime> sampled_times(const View& timeline, Interval gap);

}  // namespace hotwarp::measure
