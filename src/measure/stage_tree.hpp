// Nests a timeline's ranges into stages, and says in which one each call was made.
#pragma once

#include <string>
#include <vector>

#include "measure/time_set.hpp"
#include "model/runs/view.hpp"
#include "model/stage_name.hpp"
#include "result/analysis.hpp"

namespace hotwarp::measure {

class StageTree {
 public:
  static constexpr std::size_t kDeepest = 64;  // Ranges nested deeper count as their ancestor at this depth.

  explicit StageTree(const View& timeline);

  // A stage is all the ranges with one path. kNoIndex stands for outside all of them.
  std::size_t size() const { return stages_.size(); }
  Index stage_of_range(Index range) const { return range == kNoIndex ? kNoIndex : stage_of_range_[range]; }
  Index stage_of_call(Index call) const { return stage_of_range(range_of_call(call)); }
  Index parent_stage(Index stage) const { return stages_[stage].parent; }
  std::size_t calls(Index stage) const { return stages_[stage].calls; }
  const std::string& name(Index stage) const { return stages_[stage].name; }
  StagePath path_names(Index stage) const;

  // The innermost range open at a call, and the one around a range.
  Index range_of_call(Index call) const { return call < range_of_call_.size() ? range_of_call_[call] : kNoIndex; }
  Index parent_range(Index range) const { return parent_range_[range]; }
  // Whether it was put in another thread's range, for want of its own.
  bool is_inferred(Index call) const { return is_inferred_[call]; }

 private:
  struct Stage {
    Index parent;
    std::string name;
    Index calls = 0;
  };

  void keep_threads_with_ranges_to_their_own(const View& timeline);

  std::vector<Stage> stages_;
  std::vector<Index> stage_of_range_, parent_range_, range_of_call_;
  std::vector<bool> is_inferred_;  // For each call.
};

}  // namespace hotwarp::measure
