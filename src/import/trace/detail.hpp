// The shapes of a PyTorch program's operators, which are recorded for a few steps and carried over to the others.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/runs/timeline.hpp"

namespace hotwarp::import {

// In what inject/tracer/pytorch_detail.py writes, a frame is three words: its file, its function and its line.
std::vector<Frame> python_frames(std::span<const std::string_view> words);
// 0 if the word is not a number.
std::int64_t number_in(std::string_view word);

// An operator's name, sizes and values, without the ids in its range that differ from call to call; and that as a
// frame.
std::string operator_text(std::string_view range);
Frame operator_frame(std::string_view text);

class TraceDetail {
 public:
  // Of a range such as "aten::mm, seq = 7, op_id = 9, sizes = [[4, 8], [8, 2]], input_op_ids = ...".
  static bool names_operator(std::string_view range) { return range.find(", sizes = [") != std::string_view::npos; }

  // One of these for each entry of the timeline's `site_by_correlation`, in order. `range` is the innermost that was
  // open around the call.
  void add_call(Index function) { calls_.push_back({function, stretch_}); }
  void add_described_call(Index function, std::string_view range, bool is_first_work);
  // Calls were missed, so a later call's position in its line's cycle of operators is unknown.
  void note_gap() { ++stretch_; }

  // After the timeline's sites are made. Puts an operator with its operands under each site that it is known for.
  void finish(Timeline& timeline) const;

 private:
  struct Description {
    Index operator_text = kNoIndex;  // In `operators_`.
    bool is_first_work = false;      // The operator's first call that gives the GPU work.

    bool operator==(const Description&) const = default;
  };
  struct Call {
    Index function;
    std::uint32_t stretch;  // How many gaps came before it.
    Description description = {};
  };

  std::vector<std::vector<std::size_t>> calls_by_line(const Timeline& timeline) const;

  std::vector<Call> calls_;
  StringPool operators_;
  std::uint32_t stretch_ = 0;
};

}  // namespace hotwarp::import
