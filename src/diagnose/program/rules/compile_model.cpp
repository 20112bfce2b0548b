// torch.compile joins all that lies between two products, casts too, and so it is priced as one change.
#include <algorithm>

#include "diagnose/calibration.hpp"
#include "diagnose/program/rewrite.hpp"

namespace hotwarp::diagnose {
namespace {

constexpr Remedy kCompileModel{
    Cause("unfused_kernels"),
    "fuse_kernels",
    "The model runs one operator at a time, and each passes over memory",
    "Call `model.compile()` once, so that `torch.compile` fuses its elementwise operators and casts.",
    nullptr,
    "Each kernel reads from and writes to DRAM what a fused one would never store, and costs the host a launch.",
    "The first step compiles for up to minutes, and so does each new shape. Rounding and dropout's masks change.",
    "Kernels named `triton_...` in place of most of PyTorch's own."};

// Those that need a whole row, or gather, each stay a kernel, and their elementwise neighbours move into them.
bool is_pointwise(OperatorKind kind) { return kind == OperatorKind::kElementwise || kind == OperatorKind::kConversion; }

void find_eager_model(const Program& program, Opportunities& found) {
  if (!program.can_compile) return;
  const std::vector<DeviceNode>& steps = program.schedule.device;
  const auto weight = [&](const DeviceNode& node) {
    return std::pair(!is_pointwise(program.role(node).kind), node.duration_ns);
  };
  Rewrite rewrite(program);
  for (Index first = 0, end = 0; first < steps.size(); first = std::max(end, first + 1)) {
    for (end = first; end < steps.size() && program.would_compile(steps[end]) &&
                      program.phase(steps[end]) == program.phase(steps[first]);)
      ++end;
    const DeviceNode* kept = std::ranges::max_element(&steps[first], &steps[first] + (end - first), {}, weight);
    for (Index i = first; i < end; ++i) {
      if (&steps[i] != kept && is_pointwise(program.role(steps[i]).kind))
        rewrite.absorb(i, calibration::kFusedStepShare);
    }
  }
  if (rewrite.seen.count < kFewestRepeats) return;
  Finding finding = program.advise(kCompileModel);
  finding.basis = Basis::kHypothesis;  // Neighbours need not feed each other.
  finding.summary =
      strf("{} could join a neighbour, and take {}",
           program.count_phrase(rewrite.seen.count, "elementwise kernel", false), program.time_phrase(rewrite.seen.ns));
  finding.evidence = {{"launches that could go", static_cast<double>(rewrite.seen.count)},
                      {"their time", rewrite.seen.ns, "ns"}};
  found.push_back(std::move(rewrite).priced(finding, {1, 0.4, 1.2}));
}

const Listed<ProgramRule> kCompileRule({99, find_eager_model});

}  // namespace
}  // namespace hotwarp::diagnose
