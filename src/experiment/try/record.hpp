// What the runs of one variant have shown so far, and the verdict on it.
#pragma once

#include "experiment/try/run.hpp"

namespace hotwarp::experiment {

// Fills in the time, the change and the outcome from the samples, of which there must be some.
void judge_time(double threshold_pct, Trial& trial);

// How it ended, and the line that says why.
std::string why_it_failed(const ProcessResult& result);

class TrialRecord {
 public:
  TrialRecord(Variant variant, const TryOptions& options, const Analysis& profile, double threshold_pct);

  const Variant& variant() const { return variant_; }
  const Trial& trial() const { return trial_; }
  bool is_over() const { return is_over_; }
  void end(Trial::Outcome outcome, std::string reason);

  // Ends it if the run failed, or if a switch did not take effect.
  void add(const Run& run);
  // Sets the run that was added last against the baseline's of that round, and judges all so far.
  void pair_with(const TrialRecord& baseline);
  // Judges all so far again, as after more has been learnt of the results.
  void judge(const TrialRecord& baseline);
  // Whether more rounds are unlikely to change the verdict.
  bool is_settled() const;

  double last_ns() const { return last_ns_; }
  Outputs& outputs() { return outputs_; }

 private:
  void check_effect(const Run& run);
  void judge_results(const TrialRecord& baseline);
  void note_one_time_cost(const TrialRecord& baseline);

  Variant variant_;
  const TryOptions* options_;
  const Analysis* profile_;
  double threshold_pct_;
  Trial trial_;
  bool is_over_ = false, has_other_kernels_ = false, has_failed_check_ = false;
  double last_ns_ = 0, first_warm_up_ns_ = 0, precision_pct_ = 0;
  Outputs outputs_;
};

}  // namespace hotwarp::experiment
