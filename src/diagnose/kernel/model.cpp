#include "diagnose/kernel/model.hpp"

#include <algorithm>
#include <cmath>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "diagnose/calibration.hpp"
#include "diagnose/kernel/traffic.hpp"

namespace hotwarp::diagnose {
namespace {

struct UnitFacts {
  const char* name;
  std::size_t group;
  double ceiling_pct;  // The share of the nominal peak that sound kernels reach.
  std::array<const char*, 2> counters;
};

constexpr std::array<UnitFacts, kUnits> kFacts{{
    {"DRAM", 0, calibration::kDramCeilingPct, {"gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed"}},
    {"L2", 0, calibration::kL2CeilingPct, {"lts__throughput.avg.pct_of_peak_sustained_elapsed"}},
    {"atomics",
     0,
     calibration::kAtomicsCeilingPct,
     {"lts__d_atomic_input_cycles_active.avg.pct_of_peak_sustained_elapsed"}},
    {"L1 and shared memory", 1, calibration::kL1CeilingPct, {"l1tex__throughput.avg.pct_of_peak_sustained_elapsed"}},
    {"load/store pipe",
     1,
     calibration::kFastPipeCeilingPct,
     {"sm__inst_executed_pipe_lsu.avg.pct_of_peak_sustained_elapsed"}},
    {kIssueUnit,
     2,
     calibration::kIssueCeilingPct,
     {"sm__issue_active.avg.pct_of_peak_sustained_elapsed", "sm__inst_executed.avg.pct_of_peak_sustained_elapsed"}},
    {kIntegerUnit,
     2,
     calibration::kFastPipeCeilingPct,
     {"sm__pipe_alu_cycles_active.avg.pct_of_peak_sustained_elapsed",
      "sm__pipe_aluheavy_cycles_active.avg.pct_of_peak_sustained_elapsed"}},
    {"FP32 pipe",
     2,
     calibration::kFastPipeCeilingPct,
     {"sm__pipe_fma_cycles_active.avg.pct_of_peak_sustained_elapsed",
      "sm__pipe_fmaheavy_cycles_active.avg.pct_of_peak_sustained_elapsed"}},
    {"FP64 pipe",
     2,
     calibration::kWidePipeCeilingPct,
     {"sm__pipe_fp64_cycles_active.avg.pct_of_peak_sustained_elapsed",
      "sm__inst_executed_pipe_fp64.avg.pct_of_peak_sustained_elapsed"}},
    {"special-function pipe",
     2,
     calibration::kSlowPipeCeilingPct,
     {"sm__inst_executed_pipe_xu.avg.pct_of_peak_sustained_elapsed",
      "sm__pipe_xu_cycles_active.avg.pct_of_peak_sustained_elapsed"}},
    {"tensor cores",
     2,
     calibration::kWidePipeCeilingPct,
     {"sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed",
      "sm__pipe_tc_cycles_active.avg.pct_of_peak_sustained_elapsed"}},
    {kControlUnit,
     2,
     calibration::kSlowPipeCeilingPct,
     {"sm__inst_executed_pipe_adu.avg.pct_of_peak_sustained_elapsed"}},
}};

std::size_t index_of(Unit unit) { return static_cast<std::size_t>(unit); }

double norm(const std::array<double, 3>& groups, double latency, double power) {
  double sum = std::pow(latency, power);
  for (const double time : groups) sum += std::pow(time, power);
  return std::pow(sum, 1 / power);
}

double largest(const std::array<double, 3>& groups) { return *std::max_element(groups.begin(), groups.end()); }

double find_balance(const Counters& counters) {
  constexpr double kManyWaves = 8;  // Beyond this, idle cycles are the gaps between blocks and not an idle SM.
  const Amount average = counters.get(metric::kActiveCycles);
  const auto share_of = [&](Amount whole) { return average && whole ? ratio(*average, *whole) : 0; };
  double balance = share_of(counters.get(metric::kBusiestSmCycles));
  if (const Amount blocks = counters.blocks(); balance == 0 && blocks && blocks < counters.sm_count())
    balance = ratio(*blocks, *counters.sm_count());
  if (balance == 0 && counters.get(metric::kWaves) < kManyWaves)
    balance = share_of(counters.get(metric::kElapsedCycles));
  return balance > 0 ? std::clamp(balance, 1e-4, 1.0) : 1;
}

// Of the whole GPU's peak, over the whole launch.
Amount busy_pct(const Counters& counters, const UnitFacts& unit, double balance) {
  Amount busiest;
  for (const char* name : unit.counters) {
    if (name == nullptr) continue;
    Amount pct = counters.get(name);
    if (const Amount active = counters.get(replace_all(name, "_sustained_elapsed", "_sustained_active"));
        active && !pct)
      pct = balance * *active;
    busiest = std::max(busiest, pct);
  }
  return busiest;
}

// Register banks and shared dispatch ports can stop an SM well under its nominal peak. It shows as warps that are ready
// but not picked: past half of their cycles the SM is full whatever its counters say, and more warps would not help.
void scale_to_contention(const Counters& counters, std::array<double, kUnits>& loads) {
  const double ready = counters.stall_share({"not_selected", "math_pipe_throttle", "dispatch_stall"});
  const double contention = std::clamp(
      (ready - calibration::kContentionStarts) / (calibration::kContentionFull - calibration::kContentionStarts), 0.0,
      1.0);
  const auto busiest = std::max_element(loads.begin(), loads.end());
  if (busiest < loads.begin() + index_of(Unit::kIssue) || *busiest <= 0 || *busiest >= 1) return;
  const double factor = 1 + contention * (1 / *busiest - 1);
  std::for_each(loads.begin() + index_of(Unit::kIssue), loads.end(), [&](double& load) { load *= factor; });
}

}  // namespace

FixEffect& FixEffect::keep(Unit unit, double share) {
  double& removed = removed_[index_of(unit)];
  removed = 1 - (1 - removed) * std::clamp(share, 0.0, 1.0);
  return *this;
}

FixEffect& FixEffect::keep_instructions(double share) {
  return keep(Unit::kIssue, share).keep(Unit::kAlu, share).keep(Unit::kFma, share);
}

FixEffect& FixEffect::keep_sm_work(double share) {
  for (const Unit unit : {Unit::kLoadStore, Unit::kFp64, Unit::kSpecial, Unit::kControl}) keep(unit, share);
  return keep_instructions(share);
}

FixEffect& FixEffect::keep_latency(double share) {
  latency_ *= std::clamp(share, 0.0, 1.0);
  return *this;
}

FixEffect& FixEffect::keep_waves(double share) {
  waves_ *= std::clamp(share, 0.0, 1.0);
  return *this;
}

FixEffect& FixEffect::spread_evenly() {
  spreads_ = true;
  return *this;
}

FixEffect& FixEffect::keep_at_least(double share) {
  least_ = std::clamp(share, least_, 1.0);
  return *this;
}

FixEffect FixEffect::rewritten(double share) {
  FixEffect effect;
  effect.is_rewritten_ = true;
  return effect.keep_at_least(share);
}

FixEffect FixEffect::operator+(const FixEffect& other) const {
  FixEffect both = *this;
  for (std::size_t i = 0; i < kUnits; ++i) both.keep(static_cast<Unit>(i), 1 - other.removed_[i]);
  both.spreads_ |= other.spreads_;
  both.is_rewritten_ = false;
  both.least_ = least_ * other.least_;
  return both.keep_latency(other.latency_).keep_waves(other.waves_);
}

std::vector<std::vector<Counter>> KernelModel::needs() {
  return {{metric::kDuration},
          {metric::kSm},
          {metric::kDram},
          {metric::kMemory, metric::kL2},
          {metric::kMemory, metric::kL1}};
}

std::vector<Counter> KernelModel::reads() {
  using namespace metric;
  std::vector<Counter> all{kL2ReadMisses, kActiveCycles, kBusiestSmCycles, kElapsedCycles, kWaves,
                           kBusiestSlice, kStalls,       kWarpLatency,     kMemoryType};
  for (const UnitFacts& unit : kFacts) {
    for (const char* name : unit.counters) {
      if (name != nullptr) all.push_back({name, kSpeedOfLight});
    }
  }
  return all;
}

KernelModel::KernelModel(const Counters& counters)
    : work_(counters), is_estimated_(counters.is_estimated()), balance_(find_balance(counters)) {
  const auto raise = [&](Unit unit, Amount pct) {
    if (pct) busy_pct_[index_of(unit)] = std::clamp(*pct, std::min(busy_pct_[index_of(unit)], 100.0), 100.0);
  };
  for (std::size_t i = 0; i < kUnits; ++i) raise(static_cast<Unit>(i), busy_pct(counters, kFacts[i], balance_));
  raise(Unit::kDram, counters.dram_pct());
  raise(Unit::kAtomics, counters.get(metric::kBusiestSlice));  // Contended atomics meet in one slice of L2.

  // A unit without a counter is not idle: the two totals still say how busy the busiest of their units is.
  const auto cover = [&](Amount total, Unit stand_in, Unit first, Unit last) {
    const double known = *std::max_element(&busy_pct_[index_of(first)], &busy_pct_[index_of(last)] + 1);
    constexpr double kRoundingPct = 10;
    if (total > known + kRoundingPct) raise(stand_in, total);
  };
  cover(counters.get(metric::kMemory), Unit::kL1, Unit::kDram, Unit::kL1);
  cover(counters.get(metric::kSm), Unit::kIssue, Unit::kL1, Unit::kControl);

  for (std::size_t i = 0; i < kUnits; ++i) {
    const double pct_where_working = kFacts[i].group == 0 ? busy_pct_[i] : busy_pct_[i] / balance_;
    loads_[i] = std::min(pct_where_working, 100.0) / kFacts[i].ceiling_pct;
  }
  loads_[index_of(Unit::kAtomics)] = std::min(load(Unit::kAtomics), 1.0);

  scale_to_contention(counters, loads_);

  const Amount duration_ns = counters.get(metric::kDuration), waves = counters.get(metric::kWaves);
  launch_floor_ = duration_ns > calibration::kLaunchSizedNs ? calibration::kLaunchSizedNs / *duration_ns : 1;
  start_floor_ =
      std::min(1.0, ratio(calibration::kFastestBlockStartNs * counters.blocks().value_or(0), duration_ns.value_or(0)));
  if (work_.least_bytes)
    traffic_share_ = busy_pct_[index_of(Unit::kDram)] / 100 *
                     share_needed(*work_.least_bytes / kSectorBytes, Traffic(counters).dram);
  if (const auto peak = counters.gpu().pipe_flop_per_s.find(work_.type); peak != counters.gpu().pipe_flop_per_s.end())
    arithmetic_share_ = ratio(1e9 * work_.flops / peak->second, duration_ns.value_or(0));
  if (work_.matrix_multiplies > 0) {
    tensor_share_ = busy_pct_[index_of(Unit::kTensor)] / 100 *
                    (counters.executed({"HMMA", "IMMA"}) > 0 ? counters.gpu().warp_mma_share : 1);
  }
  constexpr double kReadsDram = 0.02;
  if (load(Unit::kDram) > kReadsDram && duration_ns && waves)
    wave_floor_ = std::min(1.0, ratio(calibration::kShortestBlockNs * *waves, *duration_ns));
  // Whatever the units do not explain is latency that no other warp covered.
  const double explained = norm(times({}).groups, 0, calibration::kOverlap);
  latency_ = std::pow(std::max(0.0, 1 - std::pow(explained, calibration::kOverlap)), 1 / calibration::kOverlap);
}

KernelModel::Times KernelModel::times(const FixEffect& effect) const {
  Times after{};
  for (std::size_t i = 0; i < kUnits; ++i) {
    const double spread = effect.spreads_ && kFacts[i].group != 0 ? balance_ : 1;
    after.groups[kFacts[i].group] =
        std::max(after.groups[kFacts[i].group], loads_[i] * (1 - effect.removed_[i]) * spread);
  }
  // Behind a unit that is nearly full, warps mostly wait in its queue, and that wait goes with its work.

  const auto busiest = static_cast<std::size_t>(std::max_element(loads_.begin(), loads_.end()) - loads_.begin());
  const double queueing = std::clamp(
      (loads_[busiest] - calibration::kQueuesStart) / (calibration::kQueuesFull - calibration::kQueuesStart), 0.0, 1.0);
  const double latency = latency_ * std::min(effect.latency_, 1 - queueing * effect.removed_[busiest]);
  after.latency = std::max(latency, wave_floor_ * effect.waves_);
  return after;
}

Estimate KernelModel::saving(const FixEffect& effect) const {
  const Times before = times({}), after = times(effect);
  const double hard_limit = std::max(
      {launch_floor_, start_floor_ * effect.waves_, largest(after.groups) / std::max(1.0, largest(before.groups))});
  const double modelled = 1 - std::max(hard_limit, ratio(norm(after.groups, after.latency, calibration::kOverlap),
                                                         norm(before.groups, before.latency, calibration::kOverlap)));
  const double rewritten = 1 - std::max(launch_floor_, 100 * traffic_share_ / calibration::kDramCeilingPct);
  const double value = std::clamp(effect.is_rewritten_ ? rewritten : modelled, 0.0, 1 - effect.least_);
  if (value < calibration::kLaunchNoise) return {value, value, value};
  // Errors are alike on the scale of the speed-up's logarithm.
  const auto with_power = [&](double power) { return 1 - std::pow(1 - value, power); };
  const double least_traffic = traffic_share_ * (work_.has_footprint ? 1 : 1 - effect.removed_[index_of(Unit::kDram)]);
  return {
      value, with_power(calibration::kLowSpeedUpPower),
      std::max(value, std::min({with_power(calibration::kHighSpeedUpPower), 1 - launch_floor_, 1 - least_traffic}))};
}

std::optional<Ceiling> KernelModel::ceiling() const {
  if (!work_.least_bytes || work_.arithmetic + work_.matrix_multiplies + work_.loads.requests == 0) return std::nullopt;
  const double share = std::max({launch_floor_, 100 * traffic_share_ / calibration::kDramCeilingPct,
                                 100 * std::max(arithmetic_share_, tensor_share_) / calibration::kWidePipeCeilingPct});
  return Ceiling{*work_.least_bytes, work_.matrix_multiplies > 0 ? 0 : work_.flops, std::min(share, 1.0),
                 work_.has_footprint};
}

std::vector<Share> KernelModel::busy_units() const {
  std::vector<Share> units;
  for (std::size_t i = 0; i < kUnits; ++i) {
    if (busy_pct_[i] >= 1) units.push_back({kFacts[i].name, busy_pct_[i]});
  }
  std::stable_sort(units.begin(), units.end(), [](const Share& a, const Share& b) { return a.pct > b.pct; });
  return units;
}

}  // namespace hotwarp::diagnose
