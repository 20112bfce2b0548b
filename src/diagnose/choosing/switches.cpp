#include "diagnose/choosing/switches.hpp"

#include <algorithm>
#include <set>

#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/statistics.hpp"
#include "diagnose/program/wording.hpp"

namespace hotwarp::diagnose {
namespace {

// A part of the work that is smaller than this can save nothing worth a run.
constexpr double kWorthARun = 0.05;

bool is_pytorch(const Analysis& run) { return find_caller(run, run.environment) == Caller::kPyTorch; }

double gpu_share(const Analysis& run, const std::vector<NamedCost>& costs, std::string_view name) {
  const auto found = std::ranges::find(costs, name, &NamedCost::name);
  return found == costs.end() ? 0 : ratio(found->gpu_ns, run.code.total.gpu_ns);
}
double share_in(const Analysis& run, MathType type) { return gpu_share(run, run.code.math_types, to_string(type)); }

template <class Test>
double kernel_share(const Analysis& run, Test test) {
  double chosen = 0, all = 0;
  for (const KernelStats& kernel : run.judged().kernels) {
    all += static_cast<double>(kernel.time.total_ns);
    chosen += test(kernel) ? static_cast<double>(kernel.time.total_ns) : 0;
  }
  return ratio(chosen, all);
}

double share_with(const Analysis& run, Trait trait) {
  return kernel_share(run, [trait](const KernelStats& kernel) { return kernel.has(trait); });
}
double compiled_share(const Analysis& run) { return share_with(run, Trait::kCompiledByTorch); }
double fused_share(const Analysis& run) { return share_with(run, Trait::kFusedOptimiser); }

bool launches_graphs(const Analysis& run) {
  return std::ranges::any_of(run.judged().api_calls,
                             [](const ApiTotal& call) { return api_role(call.name) == ApiRole::kGraphLaunch; });
}

double uploaded_bytes(const Analysis& run, MemoryKind memory) {
  const auto& all = run.judged().transfers;
  const auto found = std::ranges::find(all, TransferKind{Direction::kHostToDevice, memory}, &TransferTotal::kind);
  return found == all.end() ? 0 : found->bytes.value_or(0);
}

// The step's own Python runs, rather than a graph that was captured from it.
bool is_eager(const Analysis& run) { return is_pytorch(run) && !launches_graphs(run); }
bool convolves(const Analysis& run) {
  return is_pytorch(run) && gpu_share(run, run.code.kinds, to_string(OperatorKind::kConvolution)) > kWorthARun;
}
bool has_phase(const Analysis& run, Phase phase) {
  const auto found = std::ranges::find(run.code.phases, to_string(phase), &NamedCost::name);
  return found != run.code.phases.end() && ratio(found->weight(), run.code.total.weight()) > kWorthARun / 2;
}
bool has_tf32(const Analysis& run) {
  return !run.environment.devices.empty() && gpu_facts(run.environment.devices.front()).has_tf32 == true;
}

template <int kRegisters>
bool uses_over(const Analysis& run) {
  return kernel_share(run, [](auto& one) { return one.library.empty() && one.registers_per_thread > kRegisters; }) >
         kWorthARun;
}
bool has_own_kernels(const Analysis& run) {
  return kernel_share(run, [](const KernelStats& one) { return one.library.empty(); }) > kWorthARun;
}
bool is_debug_build(const Analysis& run) {
  return run.provenance().build_type == "Debug" ||
         std::ranges::count(run.diagnosis.findings, Cause("debug_build"), &Finding::cause) > 0;
}
bool is_linked_without_lto(const Analysis& run) {
  return std::ranges::any_of(run.judged().kernels, [](const KernelStats& one) {
    return std::ranges::count(one.flaws, Cause("separate_compilation"), &Flaw::cause) > 0;
  });
}

// Under half its registers, a kernel spills whatever it is.
template <int kRegisters>
bool may_fit(const Analysis& run) {
  return uses_over<kRegisters>(run) && !uses_over<2 * kRegisters>(run);
}
template <int kRegisters>
bool is_capped(const Analysis& /*before*/, const Analysis& after) {
  return !uses_over<kRegisters>(after);
}

// BF16 keeps 8 bits of a value and TF32 11, and training lets errors grow for some steps. Other kernels only round in
// another order. The intrinsics lose a few bits, and other code for the same source next to none.
constexpr double kBf16Pct = 2, kTf32Pct = 1, kReorderedPct = 0.5, kIntrinsicsPct = 0.1, kExactPct = 0.01;

using Traced = const Analysis&;
using Group = Switch::Group;

const std::vector<Switch> kSwitches{
    {"tf32",
     "TF32",
     Group::kPrecision,
     "",
     R"(torch.set_float32_matmul_precision("high")  # In place of any line that forbids TF32.)",
     {"allow_tf32"},
     kTf32Pct,
     [](Traced run) { return is_pytorch(run) && has_tf32(run) && share_in(run, MathType::kFp32) > kWorthARun; },
     [](Traced before, Traced after) {
       return share_in(after, MathType::kTf32) > share_in(before, MathType::kTf32) + kWorthARun / 5;
     }},
    {"autocast",
     "autocast to BF16",
     Group::kPrecision,
     "",
     R"(with torch.autocast("cuda", torch.bfloat16): output = model(inputs).float()  # For each model.)",
     {"half_precision"},
     kBf16Pct,
     [](Traced run) {
       return is_pytorch(run) && has_tf32(run) &&
              share_in(run, MathType::kFp32) + share_in(run, MathType::kTf32) > kWorthARun;
     },
     [](Traced before, Traced after) {
       return share_in(after, MathType::kHalf) > share_in(before, MathType::kHalf) + kWorthARun / 5;
     }},
    {"channels_last",
     "channels-last",
     Group::kLayout,
     "",
     "model.to(memory_format=torch.channels_last)  # Once for each model; and each 4-D input likewise.",
     {"channels_last"},
     kReorderedPct,
     convolves,
     have_other_kernels},
    {"cudnn_benchmark",
     "cuDNN's autotuning",
     Group::kTuning,
     "",
     "torch.backends.cudnn.benchmark = True  # In place of any line that turns it off.",
     {},
     kReorderedPct,
     convolves,
     have_other_kernels},
    {"fused_optimiser",
     "a fused optimiser",
     Group::kOptimiser,
     "",
     "fused=True, foreach=None",
     {"fused_optimiser"},
     kReorderedPct,
     [](Traced run) { return is_pytorch(run) && has_phase(run, Phase::kOptimiser) && fused_share(run) == 0; },
     [](Traced before, Traced after) { return fused_share(after) > fused_share(before); }},
    {"loader_workers",
     "loader workers",
     Group::kWorkers,
     "",
     "num_workers=min(8, len(os.sched_getaffinity(0))), persistent_workers=True",
     {"load_ahead_in_workers"},
     kReorderedPct,
     [](Traced run) { return is_pytorch(run) && has_phase(run, Phase::kData); },
     nullptr},
    {"pin_memory",
     "pinned batches",
     Group::kPinning,
     "",
     "pin_memory=True",
     {"pin_memory"},
     kExactPct,
     [](Traced run) {
       return is_pytorch(run) && has_phase(run, Phase::kData) && uploaded_bytes(run, MemoryKind::kPageable) > 0;
     },
     [](Traced before, Traced after) {
       return uploaded_bytes(after, MemoryKind::kPinned) > uploaded_bytes(before, MemoryKind::kPinned);
     }},
    {"compile",
     "torch.compile",
     Group::kCompiler,
     "",
     "model.compile()  # Once for each model. Wrap a class of torch.nn in torch.compile instead.",
     {"fuse_kernels"},
     kTf32Pct,
     [](Traced run) { return is_eager(run) && compiled_share(run) == 0; },
     [](Traced before, Traced after) { return compiled_share(after) > compiled_share(before); }},
    {"compile_graphs",
     "torch.compile with graphs",
     Group::kCompiler,
     "",
     R"(model.compile(mode="reduce-overhead")  # Once for each model. Give torch.compile this mode instead, )"
     "where you call it already and for a class of torch.nn.",
     {"cuda_graph"},
     kTf32Pct,
     is_eager,
     [](Traced before, Traced after) { return launches_graphs(after) && !launches_graphs(before); }},

    // No flag takes -G back, but this one has it optimise.
    {"no_debug",
     "no -G",
     Group::kDebug,
     "-dopt=on",
     "-lineinfo in place of -G",
     {"drop_debug_flag"},
     kExactPct,
     is_debug_build,
     nullptr},
    {"fast_math",
     "fast math",
     Group::kMath,
     "--use_fast_math",
     "--use_fast_math",
     {"math_intrinsics", "fast_division", "fast_roots"},
     kIntrinsicsPct,
     has_own_kernels,
     nullptr},
    {"native_arch",
     "the native architecture",
     Group::kTarget,
     "-arch=native",
     "-arch=native",
     {},
     kExactPct,
     has_own_kernels,
     nullptr},
    {"lto",
     "link-time optimisation",
     Group::kLinking,
     "-dlto",
     "-dlto",
     {"link_time_optimisation"},
     kExactPct,
     is_linked_without_lto,
     nullptr},
    {"registers_128",
     "at most 128 registers",
     Group::kRegisters,
     "-maxrregcount=128",
     "-maxrregcount=128",
     {"launch_bounds"},
     kExactPct,
     may_fit<128>,
     is_capped<128>},
    {"registers_64",
     "at most 64 registers",
     Group::kRegisters,
     "-maxrregcount=64",
     "-maxrregcount=64",
     {"launch_bounds"},
     kExactPct,
     may_fit<64>,
     is_capped<64>},
    {"registers_32",
     "at most 32 registers",
     Group::kRegisters,
     "-maxrregcount=32",
     "-maxrregcount=32",
     {"launch_bounds"},
     kExactPct,
     may_fit<32>,
     is_capped<32>},
};

}  // namespace

bool have_other_kernels(const Analysis& before, const Analysis& after) {
  const auto launches = [](const Analysis& run) {
    std::set<std::string> all;
    for (const KernelStats& kernel : run.judged().kernels) {
      for (const ShapeStats& shape : kernel.shapes) {
        all.insert(strf("{} {} {}", kernel.name, to_string(shape.launch.shape.value_or(LaunchShape())),
                        shape.launch.registers_per_thread.value_or(0)));
      }
    }
    return all;
  };
  return launches(before) != launches(after);
}

std::span<const Switch> switches() { return kSwitches; }

const Switch* find_switch(std::string_view name) {
  const auto found = std::ranges::find(switches(), name, &Switch::name);
  return found == switches().end() ? nullptr : &*found;
}

const Switch* switch_for(const Analysis& analysis, const Finding& finding) {
  const bool is_nvcc = !finding.source || Pattern(R"(\.(cu|cuh|h|hpp|inl)$)").found_in(finding.source->file);
  const auto found = std::ranges::find_if(switches(), [&](const Switch& one) {
    return std::ranges::count(one.fixes, finding.fix.name) > 0 && (is_nvcc || !one.needs_build()) &&
           one.applies(analysis);
  });
  return found == switches().end() ? nullptr : &*found;
}

}  // namespace hotwarp::diagnose
