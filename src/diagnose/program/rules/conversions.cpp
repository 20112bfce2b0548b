// Kernels that only change a tensor's layout or its type.
#include "diagnose/calibration.hpp"
#include "diagnose/program/rewrite.hpp"

namespace hotwarp::diagnose {
namespace {

constexpr Remedy kChannelsLast{
    Cause("conversions"),
    "channels_last",
    "Convolutions convert their tensors from NCHW and back",
    "Keep images and filters in NHWC (`CUDNN_TENSOR_NHWC`).",
    "Move the model and its inputs with `.to(memory_format=torch.channels_last)`.",
    "Tensor cores need the channels innermost, and batch normalisation is also faster that way.",
    "`.view` on such a tensor can fail, and an operator that lacks the layout converts it back.",
    "No `nchwToNhwc` or `nhwcToNchw` kernels."};

// PyTorch's `channels_last` raises an error for all but tensors of four dimensions.
Finding advise_on_layout(const Program& program) {
  const auto convolves_in = [&](int dimensions) {
    const auto within =
        program.sites.within(strf(R"(:aten::conv(_transpose)?{0}d|:Conv(Transpose)?{0}d\b)", dimensions));
    return std::ranges::any_of(program.schedule.device, [&](auto& node) { return within(program.site(node)); });
  };
  Finding finding = program.advise(kChannelsLast);
  if (program.caller != Caller::kPyTorch) return finding;
  if (convolves_in(3)) {
    finding.fix = {"channels_last_3d"};
    finding.action = "Move the 3-D convolutions and their inputs with `.to(memory_format=torch.channels_last_3d)`.";
    if (convolves_in(2)) finding.action += " Move the 2-D ones apart from them, with `torch.channels_last`.";
  } else if (convolves_in(1) && !convolves_in(2)) {
    finding.fix = {"convolve_in_2d"};
    finding.basis = Basis::kHypothesis;
    finding.action =
        "Write the 1-D convolutions as `Conv2d` with a height of 1, and then move the model and its inputs "
        "with `.to(memory_format=torch.channels_last)`.";
  }
  return finding;
}

void find_layout_conversions(const Program& program, Opportunities& found) {
  if (!program.has_kind(OperatorKind::kConvolution)) return;
  const std::vector<DeviceNode>& steps = program.schedule.device;
  Rewrite layout(program);
  for (Index i = 0; i < steps.size(); ++i) {
    if (program.has(steps[i], Trait::kChangesLayout)) layout.remove(i);
  }
  if (layout.seen.count < kFewestRepeats) return;
  Finding finding = advise_on_layout(program);
  const double converting_ns = layout.seen.ns;
  finding.summary = strf("{} take {}", program.count_phrase(layout.seen.count, "conversion", false),
                         program.time_phrase(converting_ns));
  for (Index i = 0; i < steps.size(); ++i) {
    if (program.has(steps[i], Trait::kNormalisesNchw)) layout.shorten(i, calibration::kLeftOfNchwNorm);
  }
  if (layout.seen.ns > converting_ns)
    finding.summary += ", and batch normalisation in NCHW " + program.time_phrase(layout.seen.ns - converting_ns);
  finding.evidence = {{"time in layout conversions", converting_ns, "ns"}};
  found.push_back(std::move(layout).priced(finding, {1, 0.6, 1.25}));
}

constexpr Remedy kAvoidCasts{
    Cause("conversions"),
    "avoid_casts",
    "Tensors are cast or copied on the GPU",
    "Keep the data in one type and layout, or convert it in the kernel that uses it.",
    "Keep the tensors in one `dtype`, drop `.contiguous()` and `.clone()` where a view will do, or let `torch.compile` "
    "fuse them.",
    "Each is a pass over memory that computes nothing.",
    "Some are needed: sums and losses want FP32, and a copy may guard against a later write.",
    "Fewer copy kernels."};

// A trace cannot tell which are needed, so half are taken to go.
void find_casts(const Program& program, Opportunities& found) {
  if (!program.has_kind(OperatorKind::kConversion)) return;
  Rewrite casts(program);
  for (Index i = 0; i < program.schedule.device.size(); ++i) {
    const DeviceNode& node = program.schedule.device[i];
    if (node.duration_ns > calibration::kLaunchSizedNs && program.has(node, Trait::kCopies) &&
        !program.would_compile(node))
      casts.shorten(i, 0.5);
  }
  if (casts.seen.count < kFewestRepeats) return;
  Finding finding = program.advise(kAvoidCasts);
  finding.basis = Basis::kHypothesis;
  finding.summary = strf("{} of copy kernels take {}", program.count_phrase(casts.seen.count, "launch", false),
                         program.time_phrase(casts.seen.ns));
  finding.evidence = {{"time in casts and copies", casts.seen.ns, "ns"}};
  found.push_back(std::move(casts).priced(finding, {1, 0, 2}));
}

const Listed<ProgramRule> kLayoutRule({113, find_layout_conversions});
const Listed<ProgramRule> kCastRule({114, find_casts});

}  // namespace
}  // namespace hotwarp::diagnose
