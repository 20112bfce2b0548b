// A pass after the first. It adds evidence, and none is required: it runs on a replay or in a private view of the
// files, within a time budget, and whatever keeps it from its work becomes a notice.
#pragma once

#include <chrono>

#include "capture/timeline/session.hpp"

namespace hotwarp::capture {

// A pass may take `base_s`, and `slowdown` times as long as the first run, unless the user gave a budget.
struct Allowance {
  double base_s, slowdown;
};

class Pass {
 public:
  // `title` is as in "the counter pass".
  Pass(Session& session, std::string title, Allowance allowance, const ProcessResult& first_run);

  // Where its tools write. Nothing else that its runs write is kept.
  const std::string& folder() const { return folder_.path(); }
  // A path there for NVIDIA's tools, which expand % in the names of their outputs.
  std::string tool_path(std::string_view name) const;
  // Moves a file from there into the result, and returns whether there was one.
  bool keep(const std::string& name) const;

  ProcessResult run(const std::string& name, const std::string& doing, const ProcessSpec& spec);
  // The same for the player in place of the program.
  ProcessResult replay(const std::string& name, const std::string& doing, const ProcessSpec& spec);
  // Whether its budget is spent or the user has cut it short. A notice already says so.
  bool is_over() const { return is_dropped_ || session_.was_cut_short(); }

 private:
  double spent_s() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }
  ProcessResult within_budget(const std::string& name, const std::string& doing, ProcessSpec spec,
                              const std::function<ProcessResult(const ProcessSpec&)>& start);
  void drop(const std::string& why);

  Session& session_;
  std::string title_;
  double budget_s_;
  TemporaryFolder folder_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  bool is_dropped_ = false;
};

// If the program may not run again, this warns that `missing`, as in "the hot kernels have no counters".
bool may_repeat(Session& session, NoticeKind kind, std::string_view missing);

}  // namespace hotwarp::capture
