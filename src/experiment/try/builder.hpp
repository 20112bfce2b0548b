// The builds of one `try`: in private views, or with --in-place in the one folder that all variants share.
#pragma once

#include "capture/timeline/session.hpp"
#include "experiment/try/build.hpp"
#include "experiment/try/variant.hpp"

namespace hotwarp::experiment {

struct Interrupted {};

// Throws Interrupted after Ctrl-C.
void stop_if_interrupted(const ProcessResult& result = {});

class Builder {
 public:
  Builder(capture::Session& session, const TryOptions& options) : session_(session), options_(options) {}

  // Throws Error if it fails, or compiles nothing.
  void build_baseline();
  const Build& baseline() const { return baseline_; }
  Build make(const Variant& variant);

  bool builds_in_place() const { return in_place_.has_value(); }
  // Builds again if another variant was the last to be built there.
  void have_in_place(const Variant& variant);
  bool has_left_a_trial_build() const { return in_place_ && in_place_ != baseline_variant(options_); }

 private:
  capture::Session& session_;
  const TryOptions& options_;
  Build baseline_;
  std::optional<Variant> in_place_;
};

}  // namespace hotwarp::experiment
