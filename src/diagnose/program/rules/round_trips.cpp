// An array that goes to the GPU and comes back in every step could stay there.
#include <array>
#include <map>
#include <numeric>
#include <set>

#include "diagnose/calibration.hpp"
#include "diagnose/program/rewrite.hpp"
#include "measure/sites/site_costs.hpp"

namespace hotwarp::diagnose {
namespace {

constexpr Remedy kKeepOnDevice{
    Cause("round_trips"),
    "keep_on_device",
    "Arrays go to the GPU and back in every step",
    "Upload the arrays once before the loop, and download them once after it.",
    "Keep the tensors on the GPU from step to step: call `.cuda()` before the loop, and `.cpu()` after it.",
    "The bus is dozens of times slower than the GPU's memory, and the GPU waits for each copy.",
    "If the host reads or changes an array between steps, that work must move to the GPU too.",
    "No large copies inside the loop."};

// Sizes that cross the bus about as often one way as the other.
std::set<std::uint64_t> returning_sizes(const Program& program) {
  std::map<std::uint64_t, std::array<std::uint64_t, 2>> counts;
  for (const DeviceNode& node : program.schedule.device) {
    if (const Transfer* copy = program.bus_copy(&node); copy != nullptr && copy->bytes >= calibration::kSmallCopyBytes)
      ++counts[copy->bytes][node.engine == Engine::kUpload ? 0 : 1];
  }
  std::set<std::uint64_t> sizes;
  for (const auto& [bytes, ways] : counts) {
    const auto [fewer, more] = std::ranges::minmax(ways);
    if (fewer >= kFewestRepeats && more <= fewer + 1) sizes.insert(bytes);
  }
  return sizes;
}

// A framework stages and allocates on the host for a copy, on the copy's own line. That goes with it.
std::vector<float> staging_times(const Program& program, const std::function<bool(const DeviceNode*)>& returns) {
  const Schedule& schedule = program.schedule;
  const auto line_of = [&](Index site) { return program.sites.line_key(program.sites.facts(site).line); };
  std::set<measure::SiteIndex::LineKey> lines;
  for (const DeviceNode& node : schedule.device) {
    if (returns(&node) && program.sites.facts(program.site(node)).line != kNoIndex)
      lines.insert(line_of(program.site(node)));
  }
  std::vector<float> times(schedule.host.size());
  for (Index i = 0; i < times.size(); ++i) {
    if (!schedule.host[i].is_host_work) continue;
    for (const measure::SampledTime& one :
         measure::sampled_times(program.timeline, program.gap_before(schedule.host[i])))
      times[i] += lines.contains(line_of(one.site)) ? static_cast<float>(one.duration()) : 0;
  }
  return times;
}

void find_round_trips(const Program& program, Opportunities& found) {
  // Numba and OpenACC copy without being asked. Elsewhere a model's output may be as large as its next input, and in
  // CUDA C++ every copy is written out on purpose.
  if (program.caller == Caller::kNative || !program.gpu.link) return;
  const auto sizes = returning_sizes(program);
  const auto is_of_model = [&](const DeviceNode& node) {
    const OperatorKind kind = program.role(node).kind;
    return program.phase(node) == Phase::kForward || kind == OperatorKind::kConvolution ||
           kind == OperatorKind::kAttention;
  };
  if (sizes.empty() || std::ranges::any_of(program.schedule.device, is_of_model)) return;
  const auto returns = [&](const DeviceNode* node) {
    return program.bus_copy(node) != nullptr && sizes.contains(program.bus_copy(node)->bytes);
  };
  const auto is_unasked = program.sites.within(R"(numba/cuda/args\.py)");
  Rewrite resident(program);
  double bytes = 0;
  bool is_certain = true;
  for (Index i = 0; i < program.schedule.device.size(); ++i) {
    const DeviceNode& node = program.schedule.device[i];
    if (!returns(&node)) continue;
    resident.remove(i);
    bytes += static_cast<double>(program.bus_copy(&node)->bytes);
    is_certain &= is_unasked(program.site(node));
  }
  Finding finding = program.advise(kKeepOnDevice);
  if (!is_certain) finding.basis = Basis::kHypothesis;
  finding.summary = strf("{} of about {} take {}, half of them in each direction",
                         program.count_phrase(resident.seen.count, "copy", false),
                         format_bytes(ratio(bytes, resident.seen.count)), program.time_phrase(resident.seen.ns));
  finding.evidence = {{"their size", bytes, "byte"}, {"their time", resident.seen.ns, "ns"}};
  const Estimate spread{1, is_certain ? 0.9 : 0.5, 1.03};
  Opportunity& trips = found.emplace_back(std::move(resident).priced(finding, spread));
  std::vector<float> staging = staging_times(program, returns);
  trips.removed_ns += spread * std::accumulate(staging.begin(), staging.end(), 0.0);
  trips.change.on_host = [staging = std::move(staging), copying = trips.change.on_host](Index i, HostNode& node) {
    node.gap_ns = std::max(0.0F, node.gap_ns - staging[i]);
    copying(i, node);
  };
}

const Listed<ProgramRule> kRoundTripRule({25, find_round_trips});

}  // namespace
}  // namespace hotwarp::diagnose
