// What in PyTorch or Thrust made the host wait, as its stack tells.
#pragma once

#include <string_view>
#include <vector>

#include "measure/site_index.hpp"

namespace hotwarp::diagnose {

// A few values, such as a residual or a loss, can be read less often. More is a result that the host needs.
constexpr std::uint64_t kFewValuesBytes = 1024;

struct WaitKind {
  enum class Use { kValue, kShape, kBranch };  // Of what is waited for.

  const char *pattern, *name, *cure;
  Use use = Use::kValue;
};

class WaitKinds {
 public:
  explicit WaitKinds(const measure::SiteIndex& sites);
  // Null if the stack does not tell. Both are of the wait itself, or of the copy before it.
  const WaitKind* of(Index site, const Transfer* copy) const;

 private:
  std::vector<measure::SiteIndex::Within> within_;
};

// The optimiser's own reads and waits are not the user's to change. A fused one has none.
inline measure::SiteIndex::Within within_unfused_adam(const measure::SiteIndex& sites) {
  return sites.within(R"(torch/optim/adamw?\.py:_(single|multi)_tensor)");
}

}  // namespace hotwarp::diagnose
