// Reads one launch's counters into figures, a bound and flaws.
#include "diagnose/kernel/study/study.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "diagnose/calibration.hpp"
#include "diagnose/kernel/rules.hpp"
#include "diagnose/kernel/study/estimate.hpp"
#include "diagnose/kernel/traffic.hpp"

namespace hotwarp::diagnose {
namespace {

void read_figures(const Counters& counters, CounterStudy& study) {
  const auto read = [&](std::string_view name) -> std::optional<double> {
    const std::vector<Evidence> found = counters.cite({name});
    if (found.empty()) {
      study.missing.emplace_back(name);
      return std::nullopt;
    }
    return study.metrics[found.front().name] = found.front().value;
  };
  // Replay can push a short kernel's hit rate outside 0 to 100%, where it is no evidence.
  const auto read_rate = [&](std::string_view name) {
    const auto rate = read(name);
    return rate >= 0 && rate <= 100 ? rate : std::nullopt;
  };
  study.profiled_mean_ns = read(metric::kDuration);
  study.figures = {read(metric::kSm),
                   read(metric::kMemory),
                   read(metric::kDram),
                   read(metric::kL2),
                   read(metric::kL1),
                   read(metric::kOccupancy),
                   read(metric::kTheoreticalOccupancy),
                   read(metric::kIpc),
                   read_rate(metric::kL1Hit),
                   read_rate(metric::kL2Hit)};
  read(metric::kRegisters);
  if (counters.stalls().empty()) study.missing.push_back(stall_metric("*"));
  for (const Evidence& extra :
       counters.cite({metric::kWaves, metric::kLanes, metric::kSectors, metric::kIdealSectors, metric::kWavefronts,
                      metric::kIdealWavefronts, metric::kAverageAtomics, metric::kInstructions, metric::kDramReadBytes,
                      metric::kDramWriteBytes})) {
    study.metrics[extra.name] = extra.value;
  }
}

std::pair<KernelBound, std::string> find_bound(const Counters& counters, const CounterStudy& study) {
  // Nsight Compute's own line between a kernel that a unit limits and one that waits.
  constexpr double kSaturatedPct = 60;
  // With under a third of an SM's warps, few kernels can hide the latency of memory.
  constexpr double kFewWarpsPct = 33;
  const KeyFigures& figures = study.figures;
  const Amount counted = figures.memory_pct ? figures.memory_pct : std::max(figures.dram_pct, figures.l2_pct);
  const Amount memory = figures.dram_pct || !counters.dram_pct()
                            ? counted
                            : std::max<Amount>(counted, std::min(*counters.dram_pct(), 100.0));
  const auto shown = [](std::optional<double> pct) { return pct ? format_percent(*pct) : "unknown"; };
  const std::string load = strf("the memory system at {} of peak (DRAM {}), SM at {}", shown(memory),
                                shown(figures.dram_pct), shown(figures.sm_pct));

  // The SM's figure includes its load/store path, so on a near tie it is memory that both describe.
  if (memory >= kSaturatedPct && *memory >= 0.97 * figures.sm_pct.value_or(0)) return {KernelBound::kMemory, load};
  if (figures.sm_pct >= kSaturatedPct) return {KernelBound::kCompute, load};
  if (study.profiled_mean_ns && *study.profiled_mean_ns < calibration::kLaunchSizedNs) {
    return {KernelBound::kLaunch,
            strf("it runs for {}, little more than an empty kernel", format_duration(*study.profiled_mean_ns))};
  }
  if (const auto blocks = counters.blocks(); blocks && blocks < counters.sm_count()) {
    return {KernelBound::kOccupancy,
            strf("{} for {} SMs", format_plural(static_cast<std::uint64_t>(*blocks), "block"), *counters.sm_count())};
  }
  if (!memory || !figures.sm_pct) return {KernelBound::kUnknown, "SM and memory throughput were not both collected"};
  const auto occupancy = figures.occupancy_pct ? figures.occupancy_pct : figures.theoretical_occupancy_pct;
  if (occupancy && *occupancy < kFewWarpsPct)
    return {KernelBound::kOccupancy, strf("occupancy {}; {}", shown(occupancy), load)};
  return {KernelBound::kLatency, "no unit is saturated: " + load};
}

std::optional<Roofline> place_on_roofline(const Counters& counters) {
  const Amount hz = counters.get("smsp__cycles_elapsed.avg.per_second"),
               rate = counters.get(metric::kDramBytesPerSecond);
  const Amount bytes_per_cycle = counters.get("dram__bytes.sum.peak_sustained"),
               dram_hz = counters.get("dram__cycles_elapsed.avg.per_second");
  if (!hz || !rate || !bytes_per_cycle || !dram_hz) return std::nullopt;
  const double bytes_per_s = *rate, peak_bytes_per_s = *bytes_per_cycle * *dram_hz;
  std::optional<Roofline> nearest;
  for (const auto& [letter, precision] : {std::pair{'f', "fp32"}, {'d', "fp64"}}) {
    const auto per_cycle = [&, type = letter](const char* operation) {
      return counters.get(
          strf("smsp__sass_thread_inst_executed_op_{}{}_pred_on.sum.per_cycle_elapsed", type, operation));
    };
    const Amount adds = per_cycle("add"), multiplies = per_cycle("mul"), fused = per_cycle("fma");
    const Amount most_fused =
        counters.get(strf("sm__sass_thread_inst_executed_op_{}fma_pred_on.sum.peak_sustained", letter));
    if (!adds || !multiplies || !fused || !most_fused) continue;
    const double flops = (*adds + *multiplies + 2 * *fused) * *hz, peak = 2 * *most_fused * *hz;
    if (flops <= 0 || peak <= 0 || bytes_per_s <= 0 || peak_bytes_per_s <= 0) continue;
    if (nearest && nearest->flop_per_s / nearest->peak_flop_per_s > flops / peak) continue;
    nearest = Roofline{precision, flops / bytes_per_s, flops, peak, peak_bytes_per_s};
  }
  return nearest;
}

std::vector<HotLine> find_hot_lines(const Counters& counters) {
  constexpr std::size_t kListed = 5;
  std::vector<HotLine> lines;
  const Amount all_samples = counters.get(metric::kSamples);
  if (!all_samples) return lines;
  for (const SourceLine& line : counters.launch().lines) {
    const std::vector<Share> stalls = sampled_stalls(line.metrics);
    const double share = ratio(on_line(line, metric::kSamples), *all_samples);
    if (share > 0) lines.push_back({line.location, 100 * share, stalls.empty() ? "" : stalls.front().name});
  }
  std::stable_sort(lines.begin(), lines.end(), [](auto& a, auto& b) { return a.samples_pct > b.samples_pct; });
  lines.resize(std::min(lines.size(), kListed));
  return lines;
}

}  // namespace

std::vector<Counter> counters_to_collect() {
  using namespace metric;
  std::vector<Counter> all{kIpc,       kL1Hit,           kL2Hit,   kRegisters,
                           kOccupancy, kOccupancyLimits, kSamples, kDramBytesPerSecond,
                           kLoadHits,  kL2ReadHits};
  const auto add = [&](const std::vector<Counter>& more) { all.insert(all.end(), more.begin(), more.end()); };
  for (const std::vector<Counter>& choices : KernelModel::needs()) add(choices);
  add(KernelModel::reads());
  add(Traffic::counters());
  for (const KernelRule& rule : Listed<KernelRule>::all()) {
    for (const std::vector<Counter>& choices : rule.needs) add(choices);
    add(rule.reads);
  }
  std::erase_if(all, [](const Counter& counter) { return counter.section == Counter::kStandIn; });
  return all;
}

CounterStudy study_launch(const Counters& counters) {
  CounterStudy study;
  study.profiled_launches = counters.launch().invocations;
  read_figures(counters, study);
  std::tie(study.bound, study.bound_reason) = find_bound(counters, study);
  study.occupancy_limiter = to_string(counters.occupancy_limit());
  study.stalls = counters.stalls();
  study.roofline = place_on_roofline(counters);
  study.hot_lines = find_hot_lines(counters);
  diagnose_launch(counters, study);
  return study;
}

void add_estimated_flaws(const AccessedLaunch& accesses, const Device& device, CounterStudy& study) {
  const std::optional<EstimatedLaunch> estimated = estimate_counters(accesses, device);
  if (!estimated) return;
  const ProfiledLaunch* launch = &estimated->launch;
  CounterStudy estimate;
  diagnose_launch(Counters(*launch, device, &accesses), estimate);
  const bool is_counted = accesses.has_all_requests && !estimated->is_arithmetic_guessed;
  for (Flaw& flaw : estimate.flaws) {
    flaw.evidence = {{"traced duration", static_cast<double>(accesses.duration_ns), "ns"},
                     {"sectors requested", *launch->metrics.get(metric::kSectors)},
                     {"sectors needed", *launch->metrics.get(metric::kIdealSectors)},
                     {"shared-memory wavefronts", *launch->metrics.get(metric::kWavefronts)},
                     {"wavefronts needed", *launch->metrics.get(metric::kIdealWavefronts)}};
    if (!is_counted) flaw.basis = Basis::kHypothesis, flaw.saving.low = 0;
  }
  study.flaws = std::move(estimate.flaws);
  study.unchecked = std::move(estimate.unchecked);
  if (is_counted && accesses.has_all_sectors) study.ceiling = estimate.ceiling;
}

}  // namespace hotwarp::diagnose
