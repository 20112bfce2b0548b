// The timeline's lanes for the program itself: its loops, functions, lines and operators.
#pragma once

#include <vector>

#include "measure/loops/steps.hpp"
#include "measure/views/view_builder.hpp"

namespace hotwarp::measure {

class CodeLanes {
 public:
  // Makes the lanes, which so come first. Their marks are added last, and so are the first to be merged.
  CodeLanes(const View& timeline, const FoundLoops& loops, ViewBuilder& view);

  void add_loops();
  // A frame is seen only in calls and samples. Threads share the lanes, as the forward and backward passes take turns.
  void add_frames(Interval stretch);
  // `kernels` has the label of each of the timeline's kernels.
  std::vector<std::pair<Index, Index>> launches(const std::vector<Index>& kernels);

 private:
  struct Place {
    Index site = kNoIndex, label = 0;
  };
  const std::vector<Place>& places_of(Index site);

  const View& timeline_;
  const FoundLoops& loops_;
  ViewBuilder& view_;
  SiteIndex sites_;
  std::vector<Index> loop_lanes_, frame_lanes_;  // The second are for the functions, the line and the operator.
  std::map<Index, std::vector<Place>> places_;   // By site, with one for each of those lanes.
};

}  // namespace hotwarp::measure
