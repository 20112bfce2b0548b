// Each unbroken stretch of launches, with the event and query calls among them, becomes one launch of a graph.
#include <algorithm>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "diagnose/calibration.hpp"
#include "diagnose/program/rules.hpp"
#include "diagnose/program/wait_kinds.hpp"
#include "measure/sites/compiling.hpp"

namespace hotwarp::diagnose {
namespace {

constexpr Remedy kGraph{
    Cause("launch_overhead"),
    "cuda_graph",
    "The GPU waits while the host launches many short kernels",
    "Capture the repeated launches in a CUDA graph and replay it, or fuse them into fewer kernels. They and any "
    "library's handle need a stream of their own, since the default stream cannot be captured.",
    "Replay the step as a CUDA graph: `torch.compile(mode=\"reduce-overhead\")` or `torch.cuda.graph`.",
    "Each launch costs the host microseconds, and a graph pays that once for all of them.",
    "A graph fixes shapes, arguments and control flow, and cannot contain a wait for the GPU.",
    "Few launch calls, and kernels back to back."};

constexpr std::uint64_t kFewestLaunches = 20;  // Fewer do not pay for capturing a graph.
constexpr std::uint64_t kMostPieces = 8;       // That anyone would capture a step in.

bool fits_in_graph(const HostNode& node) {
  if (node.role == ApiRole::kLaunch) return true;
  return node.wait == HostNode::Wait::kNone &&
         (node.role == ApiRole::kFill || node.role == ApiRole::kAsyncCopy || node.role == ApiRole::kEventRecord ||
          node.role == ApiRole::kStreamWaitEvent || node.role == ApiRole::kQuery);
}

// A graph cannot hold a wait. A step with a few can be captured in pieces, but not one that waits every few launches.
bool is_cut_up_by_waits(const Program& program) {
  const auto waits =
      static_cast<std::uint64_t>(std::count_if(program.schedule.host.begin(), program.schedule.host.end(),
                                               [](const HostNode& node) { return is_sync(node.role); }));
  return program.steps > 0 && waits > kMostPieces * program.steps &&
         program.calls(ApiRole::kLaunch).count < kFewestLaunches * waits;
}

double share_of_calls(const Program& program, std::string_view pattern) {
  if (program.sites.empty()) return 0;
  const auto within = program.sites.within(pattern);
  const auto holds = [&](const HostNode& node) { return within(program.sites.of_call(node.call)); };
  return ratio(std::ranges::count_if(program.schedule.host, holds), program.schedule.host.size());
}

double share_of_compiled_calls(const Program& program) {
  const measure::CompiledCode compiled(program.sites);
  const auto is_in_piece = [&](const HostNode& node) {
    return !compiled.piece(program.sites.of_call(node.call)).empty();
  };
  return ratio(std::ranges::count_if(program.schedule.host, is_in_piece), program.schedule.host.size());
}

// XLA names a kernel that holds a single operation after it. Under jit, few are left alone.
bool runs_outside_jit(const Run& run) {
  std::uint64_t single = 0, all = 0;
  for (const KernelStats& kernel : run.report.kernels) {
    all += kernel.time.count;
    single += kernel.has(Trait::kOutsideJit) ? kernel.time.count : 0;
  }
  return run.caller == Caller::kJax && 4 * single > all;
}

// No graph can hold what follows a wait whose result becomes a tensor's size, or decides a branch.
Sightings waits_for(const Program& program, WaitKind::Use use) {
  const WaitKinds kinds(program.sites);
  Sightings waits(program);
  for (const HostNode& node : program.schedule.host) {
    const WaitKind* kind = is_sync(node.role) ? kinds.of(program.sites.of_call(node.call), nullptr) : nullptr;
    if (kind != nullptr && kind->use == use) waits.add(node.call, 1);
  }
  return waits;
}

std::string place_phrase(const Sightings& waits) {
  Finding place;
  waits.locate(place);
  return place.sites.empty() ? "" : " at " + source_phrase(place.sites[0].location);
}

// Whether kernels that most steps launch have other grids from step to step, as with batches of differing lengths. A
// few such launches can stay outside a graph.
bool changes_shapes(const Program& program) {
  constexpr double kFewLaunches = 0.1;
  const std::vector<DeviceNode>& nodes = program.schedule.device;
  struct Steps {
    std::uint64_t count = 0, next = 0;

    void add(std::uint64_t step) { count += step >= next ? 1 : 0, next = step + 1; }
  };
  std::vector<Steps> steps_of_shape(program.kernels.size());
  std::map<const KernelStats*, Steps> steps_of_kernel;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (program.kernel(nodes[i]) == nullptr) continue;
    const std::uint64_t step = i * program.steps / nodes.size();  // Any stretch of a step's length has all its kernels.
    steps_of_shape[program.op(nodes[i]).what].add(step);
    steps_of_kernel[program.kernel(nodes[i])].add(step);
  }
  const auto is_usual = [&](const Steps& steps) { return 2 * steps.count >= program.steps; };
  const auto varies = [&](const DeviceNode& node) {
    return program.kernel(node) != nullptr && is_usual(steps_of_kernel[program.kernel(node)]) &&
           !is_usual(steps_of_shape[program.op(node).what]);
  };
  const auto varying = std::ranges::count_if(nodes, varies);
  return ratio(varying, nodes.size()) > kFewLaunches || ratio(varying, program.steps) > kMostPieces;
}

// The way to a graph depends on what the program does already.
Finding advise_graph(const Program& program, bool grows_cache) {
  Finding finding = program.advise(kGraph);
  // Where waits cut the step up, the finding that ends them comes first.
  if (const Sightings waits = waits_for(program, WaitKind::Use::kShape);
      program.steps > 0 && waits.count >= program.steps && !is_cut_up_by_waits(program)) {
    finding.fix = {"fixed_shapes"};
    finding.basis = Basis::kHypothesis;
    finding.action = strf(
        "No CUDA graph can hold this step, since shapes depend on its data{}. Give those tensors fixed sizes, by "
        "padding or a mask, and then capture it; or make fewer launches, as with one batched operation for a loop of "
        "small ones.",
        place_phrase(waits));
    finding.risks = "Padding adds work on the GPU, and a fixed capacity drops what does not fit.";
  } else if (const Sightings branches = waits_for(program, WaitKind::Use::kBranch);
             branches.count > kMostPieces * std::max<std::uint64_t>(program.steps, 1) && !grows_cache) {
    finding.fix = {"fixed_control_flow"};
    finding.basis = Basis::kHypothesis;
    finding.action = strf(
        "No CUDA graph can hold this, since it branches on a tensor {}, most of all{}. Decide those once or with "
        "`torch.where`, and then capture it with `torch.cuda.graph`; or give each launch more work, with a larger "
        "batch.",
        program.count_phrase(branches.count, "time"), place_phrase(branches));
    finding.risks = "An algorithm that adapts to its data, as a solver's step size does, needs its branches.";
  } else if (runs_outside_jit(program)) {
    finding.fix = {"jit_whole_step"};
    finding.title = "Part of the step runs outside `jit`, one operation at a time";
    finding.action = "Put the whole step, with the optimiser's update, under one `jax.jit`, so that XLA fuses it.";
    finding.risks = "Shapes must stay the same, and Python's side effects then happen only once.";
  } else if (grows_cache) {
    finding.fix = {"static_cache"};
    finding.title = "Each token is generated one launch at a time, with a cache that grows";
    finding.action =
        "Pass `cache_implementation=\"static\"` to `generate`, which then compiles the model into a CUDA "
        "graph. Without compiling, a static cache is slower.";
    finding.risks = "The first call compiles for a long time, and so does each new batch size or longest length.";
  } else if (changes_shapes(program)) {
    finding.fix = {"fixed_shapes"};
    finding.basis = Basis::kHypothesis;
    finding.action =
        is_framework(program.caller)
            ? "Shapes differ from step to step, and each would need a graph of its own. Pad the inputs to one size, or "
              "to a few, and then replay the step as a CUDA graph."
            : "Grids differ from step to step, which a graph cannot follow. Launch the largest grid each time, with "
              "the "
              "real size in the GPU's memory, and then capture the launches in a CUDA graph.";
    finding.risks = "Padding adds work on the GPU, and what is added must be masked.";
  } else if (program.steps > 0 && program.calls(ApiRole::kGraphLaunch).count >= static_cast<double>(program.steps) &&
             program.caller != Caller::kJax) {
    finding.action = "Part of the step is a graph already. Bring the launches around it in too, or make fewer of them.";
  } else if (share_of_compiled_calls(program) > 0.5) {
    finding.action = "Pass `mode=\"reduce-overhead\"` to `torch.compile`, so that it replays a CUDA graph.";
  } else if (program.caller == Caller::kPyTorch) {
    if (share_of_calls(program, R"(torch/nn/modules/rnn\.py)") > 0)
      finding.action =
          "Replay the step as a CUDA graph with `torch.cuda.graph`, since `torch.compile` stops at an RNN.";
    finding.risks =
        "A graph fixes shapes and Python's numbers, such as a learning rate, and overwrites its outputs. Uploads and "
        "waits must stay outside it, and an optimiser inside needs `capturable=True`.";
  }
  return finding;
}

void find_launch_overhead(const Program& program, Opportunities& found) {
  const Schedule& schedule = program.schedule;
  // Only the model's pass for one token can be compiled. The prompt, and choosing each token, stay in Python.
  const auto reads_prompt = program.sites.within(R"(transformers/generation/.*\._prefill$)");
  const bool grows_cache = share_of_calls(program, R"(transformers/generation/)") > 0.5 &&
                           share_of_calls(program, R"(transformers/cache_utils\.py:Dynamic)") > 0;
  const auto fits = [&](const HostNode& node) {
    const Index site = program.sites.of_call(node.call);
    return fits_in_graph(node) &&
           (!grows_cache || (program.sites.facts(site).phase == Phase::kForward && !reads_prompt(site)));
  };
  // A graph replaces each stretch of launches that no wait or host work interrupts. Its first launch stays, as the
  // graph's.
  std::vector<bool> host_saved(schedule.host.size()), device_saved(schedule.device.size());
  Sightings launches(program);
  double kernel_ns = 0, lag_ns = 0, other_calls_ns = 0;
  for (Index first = 0, end = 1; first < schedule.host.size(); first = end++) {
    if (!fits(schedule.host[first])) continue;
    std::uint64_t kernels = schedule.host[first].role == ApiRole::kLaunch ? 1 : 0;
    for (; fits(schedule.host[end]) && !schedule.host[end].is_host_work; ++end)
      kernels += schedule.host[end].role == ApiRole::kLaunch ? 1 : 0;
    if (kernels < kFewestRepeats || 2 * kernels < schedule.host[end].first_work - schedule.host[first].first_work)
      continue;
    for (Index i = first + 1; i < end; ++i) {
      const DeviceNode* work = schedule.work_of(i);
      const float host_ns = schedule.host[i].gap_ns + schedule.host[i].cost_ns;
      host_saved[i] = true;
      if (work == nullptr) {
        other_calls_ns += host_ns;
        continue;
      }
      device_saved[schedule.host[i].first_work] = true;
      launches.add(schedule.host[i].call, host_ns);
      kernel_ns += work->duration_ns;
      lag_ns += work->queue_lag_ns;
    }
  }
  if (launches.count < kFewestLaunches) return;

  const double each_ns = ratio(launches.ns, launches.count),
               idle_ns = static_cast<double>(program.report.time.idle_ns.value_or(0));
  Finding finding = advise_graph(program, grows_cache);
  launches.locate(finding);
  finding.summary = strf("for each of {}, the host takes about {} and the GPU {}; the GPU is idle {} of the time",
                         program.count_phrase(launches.count, "launch"), format_duration(each_ns),
                         format_duration(ratio(kernel_ns, launches.count)),
                         format_percent(100 * ratio(program.idle_ns(), program.span_ns())));
  finding.evidence = {{"launches", static_cast<double>(launches.count)},
                      {"host time per launch", each_ns, "ns"},
                      {"GPU time per launch", ratio(kernel_ns, launches.count), "ns"},
                      {"GPU idle", idle_ns, "ns"}};
  const auto on_host = [saved = std::move(host_saved)](Index i, HostNode& node) {
    if (!saved[i]) return;
    node.gap_ns = 0;
    node.cost_ns = calibration::kNodeHostNs;
    node.wait = HostNode::Wait::kNone;
  };
  const auto on_device = [saved = std::move(device_saved), &schedule](Index i, DeviceNode& node) {
    if (!saved[i]) return;
    node.queue_lag_ns = std::min(node.queue_lag_ns, calibration::kNodeLagNs);
    node.launch_lag_ns = std::min(node.launch_lag_ns, schedule.typical_launch_lag_ns);
  };
  // Tracing may have cost the host more than was allowed for, and part of a step may not fit in a graph.
  // A static cache also gives the Python around the model more to do, in masks and guards.
  found.push_back({finding,
                   Estimate{1, grows_cache ? 0.5 : 0.7, 1.15} * (launches.ns + other_calls_ns + lag_ns),
                   {on_host, on_device}});
  found.back().only_fills_idle_time = true;
  found.back().after = {Cause("graph_breaks")};
  if (is_cut_up_by_waits(program)) found.back().after.emplace_back("synchronization");
}

void guess_launch_overhead(const Run& run, Opportunities& found) {
  const auto [count, host_ns] = run.calls(ApiRole::kLaunch);
  const auto gpu_ns = static_cast<double>(run.report.time.kernel_ns.value_or(0));
  if (count < kManyCalls || gpu_ns <= 0 || host_ns <= gpu_ns) return;
  found.push_back(run.guess(
      kGraph,
      strf("launching takes the host {}, and the kernels take {}", format_duration(host_ns), format_duration(gpu_ns)),
      {"time in launch calls", host_ns, "ns"}, host_ns - gpu_ns));
}

const Listed<ProgramRule> kLaunchRule({20, find_launch_overhead, guess_launch_overhead});

}  // namespace
}  // namespace hotwarp::diagnose
