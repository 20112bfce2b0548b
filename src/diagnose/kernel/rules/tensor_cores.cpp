// Matrix products that a library would do faster.
#include "diagnose/calibration.hpp"
#include "diagnose/kernel/rules.hpp"

namespace hotwarp::diagnose {
namespace {

std::optional<SourceLocation> multiplying_line(const Counters& counters) {
  return worst_line(counters, [](auto& line) { return on_line(line, metric::kExecuted); });
}

std::optional<Proposal> check_tensor_cores(const Counters& counters, const KernelModel& model) {
  const Work& work = model.work();
  const GpuFacts& gpu = counters.gpu();
  const bool has_half = counters.executed({"HADD2"}) > work.multiplies / 4 || work.type == MathType::kHalf;
  if (!work.is_product || work.matrix_multiplies > 0 || work.type == MathType::kFp64 || gpu.has_tensor_cores != true ||
      (!has_half && gpu.has_tf32 != true))
    return std::nullopt;
  // Outside data centres TF32 is no faster than FP32, so the price is that of half precision.
  const bool is_tf32 = !has_half && gpu.is_data_centre;
  double left = calibration::kLeftByTensorCores;
  if (model.arithmetic_share() > 0) {
    left = model.arithmetic_share() * gpu.pipe_flop_per_s.at(work.type) /
           (is_tf32 ? gpu.peak_flop_per_s.at(MathType::kTf32) * calibration::kTf32PeakShare
                    : gpu.peak_flop_per_s.at(MathType::kHalf) * calibration::kHalfPeakShare);
  }
  return Proposal{
      {.fix = {"matrix_library"},
       .basis = Basis::kHypothesis,
       .title = "looks like a matrix product, off the tensor cores",
       .summary = strf("multiply-adds on reused operands are {} of its instructions, and the tensor cores are idle",
                       format_percent(100 * ratio(work.multiplies, work.instructions))),
       .evidence = counters.cite({metric::kTensorPipe, metric::kFmaPipe, metric::kL1}),
       .action = strf("If it is a matrix product or a convolution, call cuBLAS, cuDNN or CUTLASS with {} inputs.",
                      is_tf32 ? "TF32 or half" : "half"),
       .why = "Tensor cores multiply whole tiles at several times the rate of the FP32 pipe, with fewer loads.",
       .risks = "TF32 and half keep 10 bits of mantissa and sum in another order; sizes should be multiples of 8.",
       .expect = "The tensor pipe is busy.",
       .source = multiplying_line(counters)},
      FixEffect::rewritten(std::max(left, model.traffic_share() / calibration::kLibraryDramShare)),
      false,
      Effort::kReplacement};
}

std::optional<Proposal> check_library(const Counters& counters, const KernelModel& model) {
  constexpr double kWorthReplacing = 0.8;
  const Work& work = model.work();
  const bool has_softmax = counters.executed({"MUFU.EX2"}) > work.matrix_multiplies / 16;
  const double left =
      std::max(model.tensor_share() / (has_softmax ? calibration::kAttentionPeakShare : calibration::kHalfPeakShare),
               model.traffic_share() / calibration::kLibraryDramShare);
  // With more arithmetic beside its products than a softmax has, it is no library's job.
  if (model.tensor_share() == 0 || left > kWorthReplacing ||
      (!has_softmax && work.arithmetic > 2 * work.matrix_multiplies))
    return std::nullopt;
  const bool is_capped = counters.executed({"HMMA", "IMMA"}) > 0 && counters.gpu().warp_mma_share < 1;
  return Proposal{
      {.fix = {has_softmax ? "attention_library" : "matrix_library"},
       .basis = Basis::kHypothesis,
       .title = strf("does by hand what looks like {}", has_softmax ? "attention" : "a matrix product"),
       .summary = strf("it reaches {} of the tensor cores' peak{}", format_percent(100 * model.tensor_share()),
                       is_capped ? strf(", where `wmma` and `mma.sync` stop at {} on this GPU",
                                        format_percent(100 * counters.gpu().warp_mma_share))
                                 : ""),
       .evidence = counters.cite({metric::kTensorPipe, metric::kL1}),
       .action = has_softmax ? "Call cuDNN's attention or FlashAttention."
                             : "Call cuBLASLt, or CUTLASS if more has to be fused in.",
       .why = "Libraries are tuned for each GPU, and use its newest instructions.",
       .risks = "The layouts and types must be ones that the library has, and sums change order.",
       .expect = "A library's kernel in its place.",
       .source = multiplying_line(counters)},
      FixEffect::rewritten(left),
      false,
      Effort::kReplacement};
}

const Listed<KernelRule> kTensorCoresRule(
    {.cause = Cause("tensor_cores_unused"),
     .precedence = 130,
     .check = check_tensor_cores,
     .needs = {{metric::kOpcodes}, {metric::kDramReadBytes, metric::kDramBytesPerSecond, metric::kL2Reads}},
     .reads = {metric::kInstructions, metric::kTensorPipe, metric::kFmaPipe, metric::kExecuted,
               metric::kUnpredicatedLanes}});
const Listed<KernelRule> kLibraryRule({.cause = Cause("use_library"),
                                       .precedence = 132,
                                       .check = check_library,
                                       .needs = {{metric::kOpcodes}},
                                       .reads = {metric::kTensorPipe, metric::kExecuted}});

}  // namespace
}  // namespace hotwarp::diagnose
