// Products of one small shape, one after another with nothing between them, are a batch.
#include <cmath>

#include "diagnose/program/rewrite.hpp"

namespace hotwarp::diagnose {
namespace {

constexpr Remedy kBatchProducts{
    Cause("small_gemms"),
    "batch_products",
    "Small matrix products of one shape are launched one by one",
    "Make one call of them: `cublasGemmStridedBatchedEx`, or one larger product if they share an operand.",
    "Stack the operands, and call `torch.bmm`, `einsum` or `vmap` once.",
    "None fills the GPU, and each costs a launch.",
    "A trace cannot show that they are independent. Stacking costs a copy, unless it is done once.",
    "One launch in place of each run of them."};

void find_small_products(const Program& program, Opportunities& found) {
  constexpr Index kShortestRun = 4;  // Three are a layer's queries, keys and values, which are seldom worth joining.
  if (!program.has_kind(OperatorKind::kMatrixProduct) || program.environment.devices.empty()) return;
  const auto sms = static_cast<double>(program.environment.devices.front().sm_count.value_or(0));
  const std::vector<DeviceNode>& steps = program.schedule.device;
  const auto finishes = program.having(Trait::kFinishesSplit);
  const auto is_same = [&](Index a, Index b) {
    return program.kernel(steps[b]) != nullptr && program.op(steps[a]).what == program.op(steps[b]).what;
  };
  Rewrite batched(program);
  std::uint64_t runs = 0, products = 0;
  for (Index first = 0, end = 1; first < steps.size(); first = end++) {
    if (program.role(steps[first]).kind != OperatorKind::kMatrixProduct || finishes(steps[first])) continue;
    Index count = 1;
    for (; end < steps.size() && (is_same(first, end) || finishes(steps[end])); ++end)
      count += is_same(first, end) ? 1 : 0;
    const auto& shape = program.timeline.kernels[program.op(steps[first]).what].shape;
    const double side_by_side = shape ? std::floor(ratio(sms, shape->grid.volume())) : 0;
    if (count < kShortestRun || side_by_side < 2) continue;
    ++runs;
    products += count;
    batched.shorten(first, 1);
    // A batch fills the GPU without splitting its sums.
    for (Index i = first + 1; i < end; ++i) batched.absorb(i, finishes(steps[i]) ? 0 : 1 / side_by_side);
  }
  if (runs < kFewestRepeats) return;
  Finding finding = program.advise(kBatchProducts);
  finding.basis = Basis::kHypothesis;
  finding.summary = strf("{}, in runs of about {}, take the GPU {} each", program.count_phrase(products, "product"),
                         format_count(products / runs), format_duration(ratio(batched.seen.ns, products)));
  finding.evidence = {{"small products", static_cast<double>(products)}, {"their time", batched.seen.ns, "ns"}};
  found.push_back(std::move(batched).priced(finding, {1, 0.5, 1.1}));
}

const Listed<ProgramRule> kSmallProductRule({117, find_small_products});

}  // namespace
}  // namespace hotwarp::diagnose
