// Attention that is written out: a product, a softmax over its scores, and another product.
#include "diagnose/calibration.hpp"
#include "diagnose/program/rewrite.hpp"

namespace hotwarp::diagnose {
namespace {

constexpr Remedy kFuseAttention{
    Cause("unfused_kernels"),
    "fused_attention",
    "Attention writes its scores to memory",
    "Call a fused attention kernel, such as cuDNN's or FlashAttention.",
    "Call `F.scaled_dot_product_attention`, or pass `attn_implementation=\"sdpa\"` to a Hugging Face model.",
    "The scores grow with the square of the length. A fused kernel keeps them on the chip.",
    "The attention weights can no longer be inspected, and rounding and dropout's random numbers change.",
    "A `flash`, `fmha` or `sdpa` kernel in place of the softmax and its products."};

class Attention {
 public:
  explicit Attention(const Program& program) : rewrite(program), program_(program), nodes_(program.schedule.device) {}

  // The backward pass has two products on either side.
  void add_around(Index softmax, int products_a_side) {
    const Index before = product_beside(softmax, -1), after = product_beside(softmax, 1);
    if (before == kNoIndex || after == kNoIndex) return;
    ++count;
    is_certain &= program_.operators.of_op(program_.op(nodes_[before])) != nullptr;
    for (Index i = before + 1; i < after; ++i) rewrite.remove(i);
    for (const auto& [first, way] : {std::pair(before, -1), std::pair(after, 1)}) {
      fuse_product(first);
      if (const Index next = products_a_side > 1 ? product_beside(first, way) : kNoIndex; next != kNoIndex)
        fuse_product(next);
    }
  }

  Rewrite rewrite;
  std::uint64_t count = 0;
  bool is_certain = true;

 private:
  // Scaling, a mask, dropout and copies may lie between. Each head has its own product, so it is a batched one.
  Index product_beside(Index from, int way) const {
    constexpr int kMostBetween = 6;
    for (Index i = from + way, seen = 0; i < nodes_.size() && seen <= kMostBetween; i += way, ++seen) {
      const OperatorKind kind = program_.role(nodes_[i]).kind;
      if (kind == OperatorKind::kMatrixProduct) {
        const measure::OperatorUse* use = program_.operators.of_op(program_.op(nodes_[i]));
        return use == nullptr || program_.sites.frame(use->site).function.ends_with("bmm") ? i : kNoIndex;
      }
      if (kind != OperatorKind::kElementwise && kind != OperatorKind::kConversion && kind != OperatorKind::kTransfer)
        break;
    }
    return kNoIndex;
  }

  // In half precision a product is bound by its scores' traffic, which goes. In FP32 the arithmetic stays as slow.
  void fuse_product(Index i) {
    const measure::OperatorUse* use = program_.operators.of_op(program_.op(nodes_[i]));
    const auto peak = program_.gpu.peak_flop_per_s.find(MathType::kHalf);
    if (use == nullptr || !use->work || use->role.type != MathType::kHalf || peak == program_.gpu.peak_flop_per_s.end())
      return;
    const double fused_ns = 1e9 * use->work->flops / (calibration::kAttentionPeakShare * peak->second);
    rewrite.shorten(i, ratio(fused_ns, ratio(use->gpu_ns, use->calls)));
  }

  const Program& program_;
  const std::vector<DeviceNode>& nodes_;
};

void find_eager_attention(const Program& program, Opportunities& found) {
  if (!program.has_kind(OperatorKind::kSoftmax)) return;
  Attention attention(program);
  const auto in_sdpa = program.sites.within(":aten::_?scaled_dot_product_attention");
  bool falls_back = false;
  for (Index i = 0; i < program.schedule.device.size(); ++i) {
    const DeviceNode& node = program.schedule.device[i];
    if (program.role(node).kind != OperatorKind::kSoftmax || program.has(node, Trait::kLogSoftmax)) continue;
    attention.add_around(i, program.has(node, Trait::kBackward) ? 2 : 1);
    falls_back |= in_sdpa(program.site(node));
  }
  if (attention.count < kFewestRepeats) return;
  Finding finding = program.advise(kFuseAttention);
  if (!attention.is_certain || falls_back) finding.basis = Basis::kHypothesis;
  if (falls_back)
    finding.action =
        "`scaled_dot_product_attention` falls back on separate kernels here. Call it once under "
        "`sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION)`, which fails and says which type, size or mask to change.";
  finding.summary =
      strf("{} between two matrix products; that attention takes {}",
           program.count_phrase(attention.count, "softmax", false), program.time_phrase(attention.rewrite.seen.ns));
  finding.evidence = {{"time in attention", attention.rewrite.seen.ns, "ns"}};
  found.push_back(std::move(attention.rewrite).priced(finding, {1, 0.6, 1.15}));
}

const Listed<ProgramRule> kAttentionRule({111, find_eager_attention});

}  // namespace
}  // namespace hotwarp::diagnose
