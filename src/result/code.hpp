// Where the time goes in the program's own terms: lines, operators and modules.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/call_sites.hpp"
#include "model/kernels/counters.hpp"
#include "model/kernels/gpu_facts.hpp"
#include "model/kernels/operator_kind.hpp"
#include "result/memory.hpp"

namespace hotwarp::inline result {

enum class Phase : std::uint8_t { kForward, kBackward, kOptimiser, kData, kOther };
std::string_view to_string(Phase phase);

struct Cost {
  Nanos gpu_ns = 0;
  Nanos host_ns = 0, wait_ns = 0;  // The host's time is one or the other.
  std::uint64_t launches = 0;

  Cost& operator+=(const Cost& other);
  // A wait is the time of the GPU's work over again.
  Nanos weight() const { return std::max(gpu_ns, host_ns + wait_ns); }
};

struct LineStats : Cost {
  SourceLocation location = {};
};

struct NamedCost : Cost {
  std::string name = {};
};

// The calls of one operator that share their shapes and their phase.
struct OperatorStats {
  std::string name;
  OperatorKind kind = OperatorKind::kOther;
  Phase phase = Phase::kOther;
  std::vector<Operand> operands = {};
  MathType type = MathType::kUnknown;
  std::uint64_t calls = 0;
  Nanos gpu_ns = 0;
  std::optional<double> flops = {}, bytes = {};  // Of one call.
  std::optional<double> roof_pct = {};
  std::optional<SourceLocation> source = {};  // The line with most of its time.
};

struct ModelFlops {
  double flops = 0;
  double covered_pct = 0;          // Of the kernels' time, in the operators that were counted.
  std::optional<double> pct = {};  // Only if nearly all matrix work was counted.
};

// A line at which torch.compile stops and runs Python, or a function that it compiled again.
struct CompilerCost {
  SourceLocation location;
  std::string reason = {};
  std::uint64_t count = 0;
  Nanos host_ns = 0;
};

// A function of the user's, a module or an operator, with all that it called.
struct CallNode : NamedCost {
  std::uint32_t depth = 0;
  Frame::Kind kind = Frame::Kind::kPython;
};

// Each list has its costliest first.
struct Code {
  Cost total;
  std::vector<LineStats> lines;
  std::vector<OperatorStats> operators;
  std::vector<NamedCost> modules, kinds, phases;
  std::vector<NamedCost> math_types;  // Of matrix products, convolutions and attention.
  std::optional<ModelFlops> model_flops;
  std::optional<MemoryUse> memory;  // Of the GPU that ran out, or else the fullest.
  std::vector<MemoryUse> other_memory;
  std::vector<CompilerCost> graph_breaks, recompiles;  // The second are of the whole run.
  std::vector<CallNode> call_tree;  // For drawing, like the next. Each is followed by its children; the first is all.
  std::map<std::string, std::string> sources;  // Of the files in `lines`, where the capture kept them.
};

}  // namespace hotwarp::inline result
