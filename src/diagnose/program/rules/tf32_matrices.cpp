// A library's TF32 matrix kernels, which half precision would speed up.
#include "diagnose/calibration.hpp"
#include "diagnose/program/rewrite.hpp"

namespace hotwarp::diagnose {
namespace {

constexpr Remedy kHalve{
    Cause("precision"),
    "half_precision",
    "Matrix products take FP32 data, where 16 bits may do",
    "Keep the operands in BF16 or FP16, also in the kernels around the products, and call `cublasGemmEx` with FP32 "
    "sums.",
    "Run the forward pass under `torch.autocast(\"cuda\", torch.bfloat16)`.",
    "The tensor cores are twice as fast in 16 bits as in TF32, and half the bytes move.",
    "BF16 keeps 7 bits of mantissa where TF32 keeps 10: check that the results, or the loss curve, hold.",
    "Kernels with `bf16` or `f16` in their names replace these."};

// Only the products are priced, though the kernels between them gain too.
void find_tf32_matrices(const Program& program, Opportunities& found) {
  constexpr double kMuchOfTheWork = 1.0 / 3;  // Less suggests that FP32 is kept on purpose, for a delicate part.
  if (std::ranges::count(program.timeline.classes, MathType::kTf32, &KernelRole::type) == 0) return;
  const std::vector<DeviceNode>& steps = program.schedule.device;
  Rewrite halves(program);
  for (Index i = 0; i < steps.size(); ++i) {
    const KernelRole role = program.role(steps[i]);
    const bool multiplies = role.kind == OperatorKind::kMatrixProduct || role.kind == OperatorKind::kConvolution;
    if (multiplies && role.type == MathType::kTf32 && steps[i].duration_ns > 4 * calibration::kLaunchSizedNs)
      halves.shorten(i, calibration::kLeftByHalves);
  }
  if (halves.seen.count < kFewestRepeats ||
      halves.seen.ns < kMuchOfTheWork * static_cast<double>(program.report.time.kernel_ns.value_or(0)))
    return;
  Finding finding = program.advise(kHalve);
  finding.basis = Basis::kHypothesis;
  finding.summary = strf("{} of TF32 kernels take {}", program.count_phrase(halves.seen.count, "launch", false),
                         program.time_phrase(halves.seen.ns));
  finding.evidence = {{"time in TF32 matrix kernels", halves.seen.ns, "ns"}};
  // cuDNN has no quick 16-bit kernel for some convolutions, and its quick ones all want the channels innermost.
  const bool convolves = program.has_kind(OperatorKind::kConvolution);
  if (convolves) finding.risks += " Some convolutions become slower, so time it first.";
  found.push_back(std::move(halves).priced(finding, {1, convolves ? 0 : 0.5, 1.6}));
  if (std::ranges::any_of(steps, program.having(Trait::kChangesLayout))) found.back().after = {Cause("conversions")};
}

const Listed<ProgramRule> kTf32Rule({111, find_tf32_matrices});

}  // namespace
}  // namespace hotwarp::diagnose
