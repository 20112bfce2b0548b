#include "diagnose/program/wait_kinds.hpp"

#include <array>

namespace hotwarp::diagnose {
namespace {

// An operator that waits in another comes before that one.
constexpr auto kWaitKinds = std::to_array<WaitKind>({
    {":aten::(index|index_put_?|_index_put_impl_|masked_select)$", "a boolean mask",
     "Replace boolean indexing with `torch.where`, a product with the mask, or `ignore_index`.", WaitKind::Use::kShape},
    {":aten::(nonzero|_?unique\\w*|repeat_interleave|bincount)$", "a size that depends on values",
     "`nonzero`, `unique` and `repeat_interleave` wait for their size: use `nonzero_static`, or pass `output_size`.",
     WaitKind::Use::kShape},
    {":aten::_?coalesce$", "a sparse tensor that is sorted again",
     "Call `.coalesce()` on that sparse matrix once, outside the step. A backward pass needs its transpose kept in the "
     "same way."},
    {":aten::(is_nonzero|equal|allclose)$", "a tensor in an `if`",
     "Decide on the device with `torch.where`, or test only every few steps.", WaitKind::Use::kBranch},
    {":aten::(item|_local_scalar_dense)$", "`.item()`",
     "Keep the values that `.item()` or `float()` reads as tensors, and read them only every few steps."},
    {":aten::(to|_to_copy|copy_)$", "`.cpu()`",
     "Copy results back only every few steps, or with `non_blocking=True` and a wait before you read them."},
    {R"(torch/cuda/\w+\.py:(\w+\.)?synchronize$)", "`synchronize()`", "Remove `synchronize()`, and time with events."},
    {"thrust::.*synchronize_(stream_)?optional", "the end of a Thrust call",
     "Pass `thrust::cuda::par_nosync` to the Thrust calls whose results the host does not read next."},
});
constexpr WaitKind kUpload{"", "a tensor made from Python values",
                           "Use Python numbers as they are, or make small tensors once, outside the step."};
constexpr WaitKind kBatchUpload{
    "", "a blocking upload",
    "Pass `non_blocking=True` to `.to()` or `.cuda()`, and leave the host's tensor as it is until it has been copied."};

// Python's values become a small pageable tensor, or else the indices of an operator.
const WaitKind& kind_of_upload(const WaitKind& around, const Transfer& copy) {
  const bool is_data = copy.bytes > kFewValuesBytes || copy.kind.memory == MemoryKind::kPinned;
  return is_data && around.use != WaitKind::Use::kShape ? kBatchUpload : kUpload;
}

}  // namespace

WaitKinds::WaitKinds(const measure::SiteIndex& sites) {
  for (const WaitKind& kind : kWaitKinds) within_.push_back(sites.within(kind.pattern));
}

const WaitKind* WaitKinds::of(Index site, const Transfer* copy) const {
  const bool is_upload = copy != nullptr && copy->kind.direction == Direction::kHostToDevice;
  for (std::size_t i = 0; i < kWaitKinds.size(); ++i) {
    if (!within_[i](site)) continue;
    const WaitKind& kind = kWaitKinds.at(i);
    const bool is_operator = std::string_view(kind.pattern).starts_with(":aten::");
    return is_upload && is_operator ? &kind_of_upload(kind, *copy) : &kind;
  }
  return nullptr;
}

}  // namespace hotwarp::diagnose
