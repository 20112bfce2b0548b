// A library's FP32 matrix kernels, which after the fix reach the roof of TF32.
#include "base/format.hpp"
#include "diagnose/calibration.hpp"
#include "diagnose/program/rewrite.hpp"
#include "model/kernels/gpu_facts.hpp"

namespace hotwarp::diagnose {
namespace {

constexpr Remedy kAllowTf32{
    Cause("tensor_cores_unused"),
    "allow_tf32",
    "Matrix products run in FP32, off the tensor cores",
    "Allow TF32 (`cublasSetMathMode(handle, CUBLAS_TF32_TENSOR_OP_MATH)`, or cuDNN's math type), or pass half "
    "inputs.",
    "Call `torch.set_float32_matmul_precision(\"high\")` for TF32, or run under `torch.autocast`.",
    "The library then picks tensor-core kernels, which are several times faster.",
    "TF32 and half keep 10 bits of mantissa: check that the results, or the loss curve, hold.",
    "Kernels with `tf32` or `tensorop` in their names replace these."};

void find_fp32_in_totals(const Run& run, Opportunities& found) {
  const GpuFacts& gpu = run.gpu;
  if (gpu.has_tensor_cores == false) return;
  Tally time;
  Nanos convolving_ns = 0;
  std::vector<const KernelStats*> kernels;
  for (const KernelStats& kernel : run.report.kernels) {
    if (!kernel.has(Trait::kOffTensorCores)) continue;
    time += kernel.time;
    convolving_ns += kernel.kind == OperatorKind::kConvolution ? kernel.time.total_ns : 0;
    kernels.push_back(&kernel);
  }
  if (kernels.empty()) return;
  const KernelStats& longest = *kernels.front();
  Finding finding = run.advise(kAllowTf32);
  const bool is_old = std::ranges::any_of(kernels, [](auto* kernel) { return kernel->has(Trait::kBeforeTf32); });
  if (!gpu.has_tf32.value_or(!is_old)) {
    finding.fix = {"float16"};  // Such a GPU has no BF16 either.
    finding.action = run.caller == Caller::kPyTorch
                         ? "Run under `torch.autocast` with `float16`, and train with a `GradScaler`."
                     : is_framework(run.caller) ? "Multiply `float16` arrays."
                                                : "Pass half inputs, as with `cublasGemmEx`.";
    finding.risks =
        "Half keeps 10 bits of mantissa and overflows at 65,504: check that the results, or the loss curve, hold.";
    finding.expect = "Kernels with `fp16` or `h884` in their names replace these.";
  } else if (run.caller == Caller::kPyTorch && 2 * convolving_ns > time.total_ns) {
    // The precision of products does not reach cuDNN, whose own flag is on by default.
    finding.fix = {"allow_cudnn_tf32"};
    finding.action =
        "These are mostly convolutions: remove any line that sets `torch.backends.cudnn.allow_tf32 = False`. "
        "If there is none, run under `torch.autocast`.";
  }
  if (!gpu.has_tensor_cores) finding.basis = Basis::kHypothesis;
  const auto ns = static_cast<double>(time.total_ns);
  finding.summary = strf("FP32 library kernels take {} of the kernels' time, such as `{}`",
                         format_percent(100 * ratio(ns, run.report.time.kernel_ns.value_or(0))), longest.short_name);
  finding.evidence = {{"time in FP32 matrix kernels", ns, "ns"}};
  found.push_back({finding,
                   (gpu.is_data_centre ? calibration::kTensorCoreGain : calibration::kGamingTensorCoreGain) * ns,
                   {},
                   kernels});
}

// A product whose shapes are known is priced from its roof, since a thin one is bound by memory in any type.
void find_fp32_matrices(const Program& program, Opportunities& found) {
  find_fp32_in_totals(program, found);
  if (found.empty() || !program.gpu.is_data_centre || program.operators.all().empty()) return;
  constexpr Estimate kAroundRoof{1, 0.75, 1.1};
  Opportunity& tf32 = found.back();
  tf32.removed_ns = {};
  for (const DeviceNode& node : program.schedule.device) {
    if (std::ranges::count(tf32.shortens, program.kernel(node)) == 0) continue;
    const auto left = share_left_at_roof(program, node, MathType::kTf32, calibration::kTf32PeakShare);
    tf32.removed_ns += (left ? kAroundRoof * (1 - *left) : calibration::kTensorCoreGain) * node.duration_ns;
  }
}

const Listed<ProgramRule> kFp32Rule({110, find_fp32_matrices, find_fp32_in_totals});

}  // namespace
}  // namespace hotwarp::diagnose
