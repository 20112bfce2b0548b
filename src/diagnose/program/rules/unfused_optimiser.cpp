// By default, PyTorch's optimisers make a pass over memory for each term of their formula.
#include "diagnose/program/rewrite.hpp"
#include "diagnose/program/wait_kinds.hpp"

namespace hotwarp::diagnose {
namespace {

constexpr Remedy kFuseOptimiser{
    Cause("unfused_kernels"),
    "fused_optimiser",
    "The optimiser passes over its state many times",
    "Pass `fused=True` to the optimiser.",
    nullptr,
    "One kernel then reads and writes each parameter and its state once.",
    "Rounding changes a little, and every parameter must be a float on the GPU. It cannot go with `foreach=True`.",
    "A few `FusedAdam` or `FusedSgd` kernels in place of these."};

// The arrays that the fused kernel reads or writes, over those of the separate terms.
constexpr double kLeftOfAdam = 7.0 / 20, kLeftOfSgd = 5.0 / 8;

// Without stacks, Adam shows as a run of list kernels with an interpolation among them.
std::vector<bool> adam_by_kernels(const Program& program) {
  const auto is_list = program.having(Trait::kTakesLists), interpolates = program.having(Trait::kInterpolates);
  const std::vector<DeviceNode>& steps = program.schedule.device;
  std::vector<bool> is_adam(steps.size());
  for (auto first = steps.begin(); first != steps.end();) {
    const auto end = std::find_if_not(first, steps.end(), is_list);
    // Clipping the gradients comes before, and also scales lists. The decay of the weights is left out with it.
    const auto start = std::find_if(first, end, interpolates);
    // A moving average of the weights only interpolates.
    if (!std::all_of(start, end, interpolates))
      std::fill(is_adam.begin() + (start - steps.begin()), is_adam.begin() + (end - steps.begin()), true);
    first = std::find_if(end, steps.end(), is_list);
  }
  return is_adam;
}

void find_unfused_optimiser(const Program& program, Opportunities& found) {
  if (program.caller != Caller::kPyTorch) return;
  const auto in_adam = within_unfused_adam(program.sites);
  const auto in_sgd = program.sites.within(R"(torch/optim/sgd\.py:_(single|multi)_tensor)");
  // NAdam and RAdam look the same, and take no `fused`.
  const auto in_adams_step = program.sites.within(R"(:Optimizer\.step#AdamW?\.)");
  const std::vector<bool> looks_like_adam = adam_by_kernels(program);
  Rewrite fused(program);
  Index last = kNoIndex;
  for (Index i = 0; i < program.schedule.device.size(); ++i) {
    const DeviceNode& node = program.schedule.device[i];
    const Index site = program.site(node);
    const bool may_be_adam =
        program.sites.facts(site).line == kNoIndex && (program.phase(node) != Phase::kOptimiser || in_adams_step(site));
    const bool is_adam = in_adam(site) || (looks_like_adam[i] && may_be_adam);
    const bool is_fused = program.has(node, Trait::kFusedOptimiser) || program.has(node, Trait::kCompiledByTorch);
    if ((!is_adam && !in_sgd(site)) || is_fused) continue;
    const double left = is_adam ? kLeftOfAdam : kLeftOfSgd;
    i > 0 && last == i - 1 ? fused.absorb(i, left) : fused.shorten(i, left);
    last = i;
  }
  if (fused.seen.count < kFewestRepeats) return;
  Finding finding = program.advise(kFuseOptimiser);
  finding.summary = strf("its {} take {}", program.count_phrase(fused.seen.count, "launch", false),
                         program.time_phrase(fused.seen.ns));
  finding.evidence = {{"time in the optimiser's kernels", fused.seen.ns, "ns"}};
  // With its counters on the GPU, it also waits for each of those.
  const auto is_its_wait = [&program, in_adam](const HostNode& node) {
    return is_sync(node.role) && in_adam(program.sites.of_call(node.call));
  };
  if (const std::uint64_t waits = std::ranges::count_if(program.schedule.host, is_its_wait); waits > 0)
    finding.summary += strf(", and it waits for the GPU {}", program.count_phrase(waits, "time"));
  Edit& change = found.emplace_back(std::move(fused).priced(finding, {1, 0.6, 1.1})).change;
  change.on_host = [is_its_wait, on_host = change.on_host](Index i, HostNode& node) {
    on_host(i, node);
    if (!is_its_wait(node)) return;
    node.wait = HostNode::Wait::kNone, node.cost_ns = 0;
    if (!node.is_host_work) node.gap_ns = 0;
  };
}

const Listed<ProgramRule> kOptimiserRule({115, find_unfused_optimiser});

}  // namespace
}  // namespace hotwarp::diagnose
