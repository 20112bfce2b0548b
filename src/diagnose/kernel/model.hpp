// The gain model of one launch: how long each unit keeps the kernel, and what is left once some waste is gone.
// docs/accuracy.md explains it.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "diagnose/kernel/work.hpp"

namespace hotwarp::diagnose {

enum class Unit { kDram, kL2, kAtomics, kL1, kLoadStore, kIssue, kAlu, kFma, kFp64, kSpecial, kTensor, kControl };
constexpr std::size_t kUnits = static_cast<std::size_t>(Unit::kControl) + 1;
// Their names among a kernel's units.
constexpr const char *kIssueUnit = "instruction issue", *kIntegerUnit = "integer pipe",
                     *kControlUnit = "barrier and branch pipe";

// What a fix does to a kernel. Each factor is the share of some work that remains.
class FixEffect {
 public:
  FixEffect& keep(Unit unit, double share);
  FixEffect& keep_instructions(double share);  // Of issue slots and of the integer and FP32 pipes.
  FixEffect& keep_sm_work(double share);       // Of every pipe.
  FixEffect& keep_latency(double share);       // Of the waiting that no other warp covers.
  FixEffect& keep_waves(double share);         // Of the rounds of blocks that an SM runs one after another.
  FixEffect& spread_evenly();                  // Over all SMs.
  FixEffect& keep_at_least(double share);      // Of the time, whatever the units allow.
  // The kernel is written anew, so its units say nothing. This share of its time is left, if its traffic allows.
  static FixEffect rewritten(double share);

  FixEffect operator+(const FixEffect& other) const;

 private:
  friend class KernelModel;

  std::array<double, kUnits> removed_{};
  double latency_ = 1, waves_ = 1, least_ = 0;
  bool is_rewritten_ = false;
  bool spreads_ = false;
};

class KernelModel {
 public:
  explicit KernelModel(const Counters& counters);

  // No fix is priced without the duration, and the load of every unit that might take over as the limit. As in
  // KernelRule.
  static std::vector<std::vector<Counter>> needs();
  static std::vector<Counter> reads();

  // The share of the kernel's time that a unit needs at the best rate it sustains in practice.
  double load(Unit unit) const { return loads_[static_cast<std::size_t>(unit)]; }
  // The average SM's working time as a share of the busiest one's.
  double balance() const { return balance_; }
  std::vector<Share> busy_units() const;
  bool is_estimated() const { return is_estimated_; }
  const Work& work() const { return work_; }

  // The shares of the kernel's time that its least traffic, and its arithmetic, would take at the GPU's peaks.
  double traffic_share() const { return traffic_share_; }
  double arithmetic_share() const { return arithmetic_share_; }
  double tensor_share() const { return tensor_share_; }
  std::optional<Ceiling> ceiling() const;

  // As a fraction of the kernel's time.
  Estimate saving(const FixEffect& effect) const;

 private:
  struct Times {
    std::array<double, 3> groups;  // Memory, L1 and the SM, which overlap with each other imperfectly.
    double latency;
  };
  Times times(const FixEffect& effect) const;

  Work work_;
  bool is_estimated_;
  double traffic_share_ = 0, arithmetic_share_ = 0, tensor_share_ = 0;
  std::array<double, kUnits> loads_{}, busy_pct_{};
  double balance_ = 1, latency_ = 0, wave_floor_ = 0, launch_floor_ = 0, start_floor_ = 0;
};

}  // namespace hotwarp::diagnose
