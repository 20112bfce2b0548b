// Groups the GPU's work by the operator that launched it.
#pragma once

#include <optional>
#include <vector>

#include "measure/site_index.hpp"
#include "measure/sites/operator_work.hpp"

namespace hotwarp::measure {

// All that one operator launched, with one set of shapes, from one place in the program.
struct OperatorUse {
  Index site = kNoIndex;  // One of them. Its frame is the operator's.
  std::uint64_t calls = 0;
  Nanos gpu_ns = 0;
  KernelRole role = {};  // Of its longest kernel, unless the operator's name says more.
  std::optional<OperatorWork> work = {};
};

class OperatorUses {
 public:
  OperatorUses(const View& timeline, const SiteIndex& sites);

  const std::vector<OperatorUse>& all() const { return uses_; }
  // Null outside every operator.
  const OperatorUse* of_op(const GpuOp& op) const;

 private:
  const SiteIndex& sites_;
  std::vector<OperatorUse> uses_;
  std::vector<Index> use_of_site_;
};

}  // namespace hotwarp::measure
