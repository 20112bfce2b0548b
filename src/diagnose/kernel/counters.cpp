#include "diagnose/kernel/counters.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "model/kernels/metric_catalog.hpp"

namespace hotwarp::diagnose {
namespace {

constexpr std::string_view kStallPrefix = "smsp__average_warps_issue_stalled_",
                           kStallSuffix = "_per_issue_active.ratio";
constexpr std::string_view kSamplePrefix = "smsp__pcsamp_warps_issue_stalled_";

// The shares of the counters named PREFIX + reason + SUFFIX in `whole`, or in their sum if that is larger.
std::vector<Share> shares_named(const Metrics& metrics, std::string_view prefix, std::string_view suffix,
                                double whole) {
  std::vector<Share> shares;
  double sum = 0;
  metrics.for_each([&](std::string_view name, double value) {
    if (value <= 0 || !name.starts_with(prefix) || !name.substr(prefix.size()).ends_with(suffix) ||
        name.ends_with("_not_issued"))
      return;
    const std::string_view reason = name.substr(prefix.size(), name.size() - prefix.size() - suffix.size());
    shares.push_back({std::string(reason == "no_instructions" ? "no_instruction" : reason), value});
    sum += value;
  });
  for (Share& share : shares) share.pct *= 100 / std::max(sum, whole);
  std::stable_sort(shares.begin(), shares.end(), [](const Share& a, const Share& b) { return a.pct > b.pct; });
  return shares;
}

}  // namespace

std::string stall_metric(std::string_view reason) { return strf("{}{}{}", kStallPrefix, reason, kStallSuffix); }
std::string stall_samples_metric(std::string_view reason) { return strf("{}{}", kSamplePrefix, reason); }

std::vector<Share> sampled_stalls(const Metrics& metrics) {
  return shares_named(metrics, kSamplePrefix, "", metrics.get(metric::kSamples).value_or(0));
}

Counters::Counters(const ProfiledLaunch& launch, const Device& device, const AccessedLaunch* accesses)
    : launch_(launch), accesses_(accesses), gpu_(gpu_facts(device)), sm_count_(device.sm_count) {
  for (const std::string_view name :
       {std::string_view("device__attribute_multiprocessor_count"), metric::kSmCount.name}) {
    if (get(name) > 0) sm_count_ = get(name);
  }
  // A few reasons picked by hand are no shares of a whole unless the whole is there too.
  constexpr std::size_t kFewestReasons = 6;
  stalls_ = shares_named(launch.metrics, kStallPrefix, kStallSuffix, get(metric::kWarpLatency).value_or(0));
  if (!get(metric::kWarpLatency) && stalls_.size() < kFewestReasons) stalls_ = sampled_stalls(launch.metrics);
}

std::optional<Evidence> Counters::find(std::string_view name) const {
  if (const auto value = launch_.metrics.get(name)) return Evidence{std::string(name), *value};
  for (const MetricEquivalent& other : metric_equivalents(name)) {
    const auto value = launch_.metrics.get(other.name);
    if (value && other.percent_of.empty()) return Evidence{other.name, *value};
  }
  return std::nullopt;
}

std::optional<double> Counters::get(std::string_view name) const {
  const auto found = find(name);
  return found ? std::optional(found->value) : std::nullopt;
}

Amount Counters::sum(std::string_view first, std::string_view second) const {
  const Amount a = get(first), b = get(second);
  return a && b ? *a + *b : a ? a : b;
}

bool Counters::has(const Counter& counter) const {
  if (counter.name == metric::kStalls.name) return !stalls_.empty() && !is_estimated();
  if (counter.name == metric::kMemoryType.name)
    return std::ranges::any_of(code().instructions, [](const Instruction& one) { return one.memory.bytes > 0; });
  if (counter.name == metric::kOpcodes.name) return !launch_.opcodes.empty();
  if (counter.name == metric::kGridSize.name) return blocks().has_value();
  if (counter.name == metric::kBlockSize.name) return threads_per_block().has_value();
  if (counter.name == metric::kDram.name) return dram_pct().has_value();
  if (counter.name == metric::kSmCount.name) return sm_count_.has_value();
  return get(counter).has_value();
}

Amount Counters::dram_pct() const {
  if (const Amount counted = get(metric::kDram)) return counted;
  const Amount duration_ns = get(metric::kDuration), writes = get(metric::kL2Writes);
  if (!(gpu_.dram_bytes_per_s > 0 && duration_ns > 0)) return std::nullopt;
  if (const Amount rate = get(metric::kDramBytesPerSecond)) return 100 * *rate / *gpu_.dram_bytes_per_s;
  Amount misses = get(metric::kL2ReadMisses);
  if (!misses) misses = get(metric::kL2Reads);  // At worst, all of them.
  if (!misses || !writes) return std::nullopt;
  return 100 * kSectorBytes * (*misses + *writes) / (*duration_ns / 1e9) / *gpu_.dram_bytes_per_s;
}

std::vector<Evidence> Counters::cite(std::initializer_list<std::string_view> names) const {
  std::vector<Evidence> evidence;
  for (const std::string_view name : is_estimated() ? std::initializer_list<std::string_view>() : names) {
    if (const auto found = find(name)) evidence.push_back({found->name, found->value, metric_unit(found->name)});
  }
  return evidence;
}

std::optional<double> Counters::blocks() const {
  return launch_.kernel.shape ? launch_.kernel.shape->grid.volume() : get(metric::kGridSize);
}

double Counters::warps() const { return blocks().value_or(0) * std::ceil(threads_per_block().value_or(0) / 32); }

const AccessSite* Counters::site_of(const Instruction& instruction) const {
  if (accesses_ == nullptr) return nullptr;
  const std::vector<AccessSite>& sites = accesses_->sites;
  for (auto site = std::ranges::lower_bound(sites, instruction.offset, {}, &AccessSite::offset);
       site != sites.end() && site->offset == instruction.offset; ++site) {
    if (site->memory.space == instruction.memory.space && !site->samples.empty()) return &*site;
  }
  return nullptr;
}

std::optional<double> Counters::threads_per_block() const {
  return launch_.kernel.shape ? launch_.kernel.shape->block.volume() : get(metric::kBlockSize);
}

std::string_view to_string(OccupancyLimit limit) {
  return std::array{"", "block size", "registers", "shared memory", "barriers"}.at(static_cast<std::size_t>(limit));
}

OccupancyLimit Counters::occupancy_limit() const {
  if (get(metric::kTheoreticalOccupancy).value_or(100) >= 100) return OccupancyLimit::kNone;
  OccupancyLimit limiter = OccupancyLimit::kNone;
  double fewest = HUGE_VAL;
  // On a tie the earlier one is named: the block size caps occupancy whatever else is freed.
  for (const auto& [suffix, resource] : {std::pair{"warps", OccupancyLimit::kBlockSize},
                                         {"blocks", OccupancyLimit::kBlockSize},
                                         {"registers", OccupancyLimit::kRegisters},
                                         {"shared_mem", OccupancyLimit::kSharedMemory},
                                         {"barriers", OccupancyLimit::kBarriers}}) {
    const double allowed = get(strf("launch__occupancy_limit_{}", suffix)).value_or(HUGE_VAL);
    if (allowed < fewest) limiter = resource;
    fewest = std::min(fewest, allowed);
  }
  return limiter;
}

double Counters::stall_share(std::initializer_list<std::string_view> reasons) const {
  double pct = 0;
  for (const Share& stall : stalls_) pct += std::count(reasons.begin(), reasons.end(), stall.name) > 0 ? stall.pct : 0;
  return pct / 100;
}

double Counters::own_stall_share(std::initializer_list<std::string_view> reasons) const {
  return std::min(1.0, ratio(stall_share(reasons), 1 - stall_share({"barrier", "not_selected"})));
}

std::optional<double> Counters::instructions() const {
  const auto counted = get(metric::kInstructions);
  return counted ? counted : get(metric::kExecuted);
}

double Counters::executed_exactly(const std::string& opcode) const {
  const auto found = launch_.opcodes.find(opcode);
  return found == launch_.opcodes.end() ? 0 : found->second;
}

double Counters::executed(std::initializer_list<std::string_view> opcode_prefixes) const {
  double sum = 0;
  for (const auto& [opcode, count] : launch_.opcodes) sum += starts_with_any(opcode, opcode_prefixes) ? count : 0;
  return sum;
}

}  // namespace hotwarp::diagnose
