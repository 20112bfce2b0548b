// The arithmetic and the traffic that an operator's shapes call for.
#pragma once

#include <optional>
#include <span>

#include "model/call_sites.hpp"
#include "model/kernels/gpu_facts.hpp"

namespace hotwarp::measure {

struct OperatorWork {
  double flops = 0;
  double elements = 0;         // Each input and output, once.
  bool may_be_masked = false;  // It is half as much if the attention was causal, which the trace does not say.

  double bytes(MathType type) const;
  // The least time in which this GPU could do it, if its peaks are known.
  std::optional<double> roof_ns(MathType type, const GpuFacts& gpu) const;
};

// For matrix products, convolutions and attention. Where a trace lacks a convolution's stride, its output is looked
// for among the inputs of the operators that came next.
std::optional<OperatorWork> work_of(const Frame& op, std::span<const Frame* const> next);

}  // namespace hotwarp::measure
