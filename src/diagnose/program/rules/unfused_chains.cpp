// A chain of elementwise kernels takes little more than its longest.
#include <algorithm>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "diagnose/calibration.hpp"
#include "diagnose/program/rules.hpp"

namespace hotwarp::diagnose {
namespace {

constexpr Remedy kFuse{
    Cause("unfused_kernels"),
    "fuse_kernels",
    "Chains of elementwise kernels each pass over memory",
    "Fuse each chain into one kernel that keeps the intermediate values in registers.",
    "Let `torch.compile` fuse them, and use fused operators where they exist.",
    "Each kernel reads from and writes to DRAM what a fused one would never store.",
    "Only steps that feed each other element by element fuse; fused multiply-adds change rounding, and the "
    "code is less modular.",
    "One kernel in place of each chain."};

// A user's kernel that looks like one pass over a few arrays: a thread for each element, no shared memory, and no
// longer than it takes to move a few values for each thread.
bool streams(const KernelLaunch& launch, const KernelStats& kernel, const Device& device, double duration_ns) {
  constexpr double kMostBytesPerThread = 80;  // Five 16-byte vectors.
  // With its accesses there is no need to guess, and fed_kernels.cpp has the rule.
  if (!kernel.library.empty() || (kernel.accesses && kernel.ceiling) || !launch.shape ||
      launch.shared_bytes_per_block > 0 || !device.dram_bytes_per_s)
    return false;
  const double threads = launch.shape->grid.volume() * launch.shape->block.volume();
  if (threads < 1024.0 * static_cast<double>(device.sm_count.value_or(1))) return false;
  if (kernel.profiled_launches > 0 && kernel.bound == KernelBound::kCompute) return false;
  return duration_ns / 1e9 * *device.dram_bytes_per_s <= kMostBytesPerThread * threads;
}

class Chains {
 public:
  explicit Chains(const Program& program)
      : program_(program), in_optimiser_(program.sites.within(R"(torch/optim/(adamw?|sgd)\.py)")) {}

  bool is_elementwise(const DeviceNode& node) const {
    const KernelStats* kernel = program_.kernel(node);
    if (kernel == nullptr || node.duration_ns < calibration::kLaunchSizedNs || program_.would_compile(node))
      return false;
    if (in_optimiser_(program_.site(node))) return false;  // Compiling a model leaves it as it is.
    const Index what = program_.op(node).what;
    return kernel->has(Trait::kOneOperator) ||
           (!program_.environment.devices.empty() &&
            streams(program_.timeline.kernels[what], *kernel, program_.environment.devices.front(), node.duration_ns));
  }

  // A user's kernel that comes round again starts the loop's next iteration.
  Index end_of_chain(Index first) const {
    constexpr Index kLongest = 16;
    const std::vector<DeviceNode>& steps = program_.schedule.device;
    const auto shape = [&](Index i) { return program_.timeline.kernels[program_.op(steps[i]).what].shape; };
    Index end = first + 1;
    for (; end < steps.size() && end - first < kLongest && steps[end].previous == end - 1 && is_elementwise(steps[end]);
         ++end) {
      if (program_.has(steps[end], Trait::kOneOperator)) continue;
      const auto is_same = [&](const DeviceNode& earlier) {
        return program_.kernel(earlier) == program_.kernel(steps[end]);
      };
      if (shape(end) != shape(first) || std::any_of(&steps[first], &steps[end], is_same)) break;
    }
    return end;
  }

 private:
  const Program& program_;
  measure::SiteIndex::Within in_optimiser_;
};

void find_unfused_chains(const Program& program, Opportunities& found) {
  // Two neighbours are as often unrelated as not.
  constexpr Index kShortestChain = 3;
  const std::vector<DeviceNode>& steps = program.schedule.device;
  const Chains chains(program);
  std::vector<bool> fused(steps.size());
  Sightings absorbed(program);
  std::vector<std::string> example;
  std::uint64_t chain_count = 0;
  for (Index first = 0, end = 0; first < steps.size(); first = end) {
    end = chains.is_elementwise(steps[first]) ? chains.end_of_chain(first) : first + 1;
    if (end - first < kShortestChain) continue;
    const DeviceNode* longest = std::max_element(&steps[first], &steps[first] + (end - first),
                                                 [](auto& a, auto& b) { return a.duration_ns < b.duration_ns; });
    for (Index i = first; i < end; ++i) {
      if (chain_count == 0 && example.size() < 2) example.push_back(program.kernel(steps[i])->short_name);
      fused[i] = &steps[i] != longest;
      if (fused[i]) absorbed.add(steps[i], steps[i].duration_ns + steps[i].queue_lag_ns);
    }
    ++chain_count;
  }
  if (chain_count == 0) return;

  Finding finding = program.advise(kFuse);
  finding.basis = Basis::kHypothesis;
  absorbed.locate(finding);
  finding.summary =
      strf("{} in {}, the first starting with `{}`", program.count_phrase(absorbed.count + chain_count, "launch"),
           "chains of about " + format_count((absorbed.count + chain_count) / chain_count), join(example, "`, `"));
  finding.evidence = {{"chains", static_cast<double>(chain_count)},
                      {"time of all but each chain's longest kernel", absorbed.ns, "ns"}};
  const auto on_device = [fused = std::move(fused)](Index i, DeviceNode& node) {
    if (!fused[i]) return;
    node.duration_ns *= calibration::kFusedStepShare;
    node.queue_lag_ns = 0;
  };
  // Some neighbours will turn out not to feed each other.
  found.push_back({finding, Estimate{1 - calibration::kFusedStepShare, 0.3, 1} * absorbed.ns, {{}, on_device}});
}

const Listed<ProgramRule> kChainRule({100, find_unfused_chains});

}  // namespace
}  // namespace hotwarp::diagnose
