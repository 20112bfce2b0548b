// Long gaps between the calls of one stage, one sampled function or the data loader. They are charged only with what
// remains once needless waits are gone.
#include <algorithm>
#include <set>
#include <utility>

#include "base/format.hpp"
#include "base/text.hpp"
#include "diagnose/program/host_gaps.hpp"
#include "measure/one_time_costs.hpp"
#include "measure/sites/site_costs.hpp"

namespace hotwarp::diagnose {
namespace {

constexpr Remedy kSpeedUpHost{
    Cause("host_bound"),
    "speed_up_host",
    "The GPU waits for work on the host",
    "Speed that code up, or move it to other threads or to the GPU.",
    "Speed that code up, do it in tensor operations on the GPU, or leave it to another "
    "thread.",
    "Nothing is queued while the host does this, so no faster kernel can help.",
    "The saving assumes that this work is removed altogether. Threads can introduce races and reorder results.",
    "The GPU is busy for more of the run."};

constexpr Remedy kLoadAhead{Cause("host_bound"),
                            "load_ahead_in_workers",
                            "The GPU waits for the data loader",
                            "Give the `DataLoader` workers (`num_workers`), so that batches are prepared ahead.",
                            nullptr,
                            "Nothing is queued while a batch is prepared, so no faster kernel can help.",
                            "Each worker needs a core, a copy of the dataset and its own random seed.",
                            "The GPU is busy for more of the run."};

constexpr Remedy kStopRecompiling{
    Cause("host_bound"),
    "stop_recompiling",
    "The GPU waits while the program compiles again and again",
    "Compile each kernel once and keep it; pass what varies as arguments, not as constants.",
    "`TORCH_LOGS=recompiles` says why. Pad to a few shapes, or pass `dynamic=True` to `torch.compile`.",
    "Nothing is queued while the compiler runs.",
    "Code for any shape can be slower than code for one.",
    "No module is loaded after the warm-up."};

constexpr Remedy kSkipCompiling{
    Cause("host_bound"),
    "profile_after_compiling",
    "The GPU waits while `torch.compile` works",
    "That happens once for each shape, so profile later steps. To start sooner, keep `TORCHINDUCTOR_CACHE_DIR` between "
    "runs.",
    nullptr,
    "Nothing is queued while the compiler runs.",
    "If it recurs in later steps, `TORCH_LOGS=recompiles` says why.",
    "No compilation in the steps."};

constexpr Remedy kStopPlanning{
    Cause("host_bound"),
    "no_cudnn_attention",
    "The GPU waits while cuDNN plans its attention",
    "Call `torch.backends.cuda.enable_cudnn_sdp(False)`, or pad the sequences to a few lengths.",
    nullptr,
    "cuDNN builds a plan on the host for each new length, and flash attention needs none.",
    "Another attention kernel rounds differently, and may be slower for long sequences.",
    "No cuDNN attention kernel, and no long gap before attention."};

constexpr Remedy kStopPlanningConvolutions{
    Cause("host_bound"),
    "reuse_convolution_plans",
    "The GPU waits while cuDNN plans its convolutions",
    "Pad the inputs to a few sizes, such as multiples of a quarter of the longest, and cut the padding off the "
    "outputs.",
    nullptr,
    "cuDNN builds a plan on the host for each new shape, and keeps it.",
    "Padding adds work on the GPU, and changes the results near the edge and whatever is averaged over it.",
    "No long gap before a convolution."};

constexpr Remedy kFewerOperators{
    Cause("host_bound"),
    "fewer_operators",
    "The GPU waits while PyTorch walks its graph and its parameters",
    "That work is PyTorch's own, and grows with the number of operators. Join small ones, or give each more to do with "
    "a larger batch.",
    nullptr,
    "Autograd and the optimiser take microseconds for each node and each parameter, whatever its size.",
    "Only a part of this time can go, and a larger batch changes how the model trains.",
    "Fewer launches for each sample."};

// The Python lines that call it. Its planning makes no CUDA call, so samples show it only as time on those lines.
std::set<measure::SiteIndex::LineKey> lines_of_cudnn(const Program& program, OperatorKind kind) {
  std::set<measure::SiteIndex::LineKey> lines;
  if (program.caller != Caller::kPyTorch) return lines;
  for (const DeviceNode& node : program.schedule.device) {
    const KernelStats* kernel = program.kernel(node);
    const bool is_planned = kernel != nullptr && kernel->kind == kind && kernel->library == "cuDNN";
    const Index origin = is_planned ? program.sites.facts(program.site(node)).origin : kNoIndex;
    if (origin != kNoIndex) lines.insert(program.sites.line_key(origin));
  }
  return lines;
}

// Workers would crash a dataset that uses the GPU, and repeat one that is only iterated.
void note_what_workers_need(const Program& program, Finding& finding) {
  const auto loads = [&](const DeviceNode& node) { return program.phase(node) == Phase::kData; };
  const auto iterates = [](const Frame& frame) { return frame.function.starts_with("_IterableDatasetFetcher."); };
  std::string first;
  if (std::ranges::any_of(program.schedule.device, loads))
    first =
        "The dataset uses the GPU, which a forked worker cannot: keep it on the host, and move each batch after "
        "loading. ";
  if (std::ranges::any_of(program.sites.tree().frames(), iterates))
    first +=
        "Each worker would give the whole of this iterable dataset: split it by `get_worker_info()`, unless it "
        "does that already. ";
  if (first.empty()) return;
  finding.fix = {"prepare_for_workers"};
  finding.action = first + "Then give the `DataLoader` workers (`num_workers`).";
}

// What the samples, or else the stage's name, say of some of the host's time.
Finding explain(const Program& program, const HostGaps& gaps) {
  const auto in_workers = program.sites.awaiting_workers();
  const auto in_compiler =
      program.sites.within(R"(_dynamo/convert_frame\.py|jax/_src/compiler\.py|:\w*Dispatcher\.compile$)");
  const auto in_autograd = program.sites.within(R"(torch/autograd/\w+\.py:(backward|grad)$|torch/optim/)");
  Sightings sampled(program);
  const auto attention_lines = lines_of_cudnn(program, OperatorKind::kAttention),
             convolution_lines = lines_of_cudnn(program, OperatorKind::kConvolution);
  Nanos loading_ns = 0, awaiting_workers_ns = 0, attending_ns = 0, convolving_ns = 0, autograd_ns = 0;
  measure::TimeSet compiling;
  for (const Interval gap : gaps.times.intervals()) {
    for (const measure::SampledTime& one : measure::sampled_times(program.timeline, {gap.start, gap.end + 1})) {
      sampled.add_at(one.site, kNoIndex, static_cast<double>(one.duration()));
      loading_ns += program.sites.facts(one.site).phase == Phase::kData ? one.duration() : 0;
      awaiting_workers_ns += in_workers(one.site) ? one.duration() : 0;
      autograd_ns += in_autograd(one.site) ? one.duration() : 0;
      const Index origin = program.sites.facts(one.site).origin;
      if (origin != kNoIndex && attention_lines.contains(program.sites.line_key(origin)))
        attending_ns += one.duration();
      if (origin != kNoIndex && convolution_lines.contains(program.sites.line_key(origin)))
        convolving_ns += one.duration();
      if (in_compiler(one.site)) compiling.append(one);
    }
  }
  if (compiling.duration() == 0) compiling = measure::compiling_times(program.timeline);
  const Nanos half_ns = gaps.times.duration() / 2;
  const std::string stage = path_text(gaps.stage);
  const bool recompiles =
      compiling.intervals().size() >= kFewestRepeats && (gaps.times - compiling).duration() < half_ns;
  const bool loads = loading_ns > half_ns || contains(stage, "DataLoader");
  const bool plans = std::max(attending_ns, convolving_ns) > half_ns;
  const Remedy& stop_planning = attending_ns > half_ns ? kStopPlanning : kStopPlanningConvolutions;
  Finding finding = program.advise(plans                                               ? stop_planning
                                   : recompiles                                        ? kStopRecompiling
                                   : is_dynamos_range(stage)                           ? kSkipCompiling
                                   : loads                                             ? kLoadAhead
                                   : 2 * static_cast<double>(autograd_ns) > sampled.ns ? kFewerOperators
                                                                                       : kSpeedUpHost);
  // That line may do other work too, and not every operator can go.
  if (plans || finding.fix.name == kFewerOperators.fix) finding.basis = Basis::kHypothesis;
  if (loads && (awaiting_workers_ns > half_ns || contains(stage, "_MultiProcessing"))) {
    finding.fix = {"speed_up_workers"};
    finding.action =
        "The workers do not keep up. Add more if cores are free, make `__getitem__` cheaper, or augment "
        "on the GPU.";
  }
  if (finding.fix.name == kLoadAhead.fix) note_what_workers_need(program, finding);
  finding.stage = gaps.stage;
  sampled.locate(finding, [&](Index site) { return library_phrase(program.sites, site); });
  if (!gaps.stage.empty()) {
    finding.title += strf(" in `{}`", gaps.stage.back());
  } else if (!finding.sites.empty() && finding.fix.name == kSpeedUpHost.fix) {
    const SiteShare& top = finding.sites.front();
    finding.title += top.what.empty() ? strf(" in `{}`", top.location.function) : "";
  }
  if (program.timeline.whole.samples.empty() && finding.fix.name == kSpeedUpHost.fix)
    finding.action += " This trace has no host stacks; `hotwarp profile` would name the function.";
  return finding;
}

Opportunity removing(const Program& program, HostGaps gaps) {
  Finding finding = explain(program, gaps);
  const std::size_t count = gaps.times.intervals().size();
  if (count < kFewestRepeats) finding.basis = Basis::kHypothesis;  // It may be set-up.
  const auto ns = static_cast<double>(gaps.times.duration()),
             idle_ns = static_cast<double>(program.report.time.idle_ns.value_or(0));
  finding.summary =
      strf("the host spends {} without a CUDA call, in {}; the GPU is idle for {}{}", program.time_phrase(ns),
           count == 1 ? "one stretch" : "stretches of about " + format_duration(ratio(ns, count)),
           program.time_phrase(program.idle_ns()), gaps.remark);
  finding.evidence = {{"host time without calls", ns, "ns"}, {"GPU idle", idle_ns, "ns"}};
  const auto on_host = [times = std::move(gaps.times), &program](Index /*index*/, HostNode& node) {
    if (node.is_host_work)
      node.gap_ns = std::max(0.0F, node.gap_ns - static_cast<float>(times.within(program.gap_before(node))));
  };
  return {.finding = finding,
          .removed_ns = Estimate{1, 0.5, 1} * std::min(ns, idle_ns),
          .change = {on_host},
          .only_fills_idle_time = true};
}

void find_host_work(const Program& program, Opportunities& found) {
  if (program.schedule.device.empty()) return;
  // One padding ends the planning, whichever functions convolve.
  measure::TimeSet planning;
  for (const HostGaps& gaps : find_host_gaps(program)) {
    Opportunity one = removing(program, gaps);
    if (one.finding.fix.name == kStopPlanningConvolutions.fix) {
      planning = planning + gaps.times;
    } else {
      found.push_back(std::move(one));
    }
  }
  if (planning.duration() > 0) found.push_back(removing(program, {std::move(planning)}));
}

// It keeps no GPU work waiting, and most programs check or save their results. But where it is most of the run, nothing
// on the GPU matters as much.
void find_host_work_at_the_end(const Program& program, Opportunities& found) {
  std::vector<Interval> gaps;
  for (const HostNode& node : program.schedule.host) {
    if (node.is_host_work && node.first_work == program.schedule.device.size())
      gaps.push_back(program.gap_before(node));
  }
  measure::TimeSet times(std::move(gaps));
  if (2 * times.duration() > program.report.time.span_ns) times = measure::without_busy_times(times, program.timeline);
  if (2 * times.duration() <= program.report.time.span_ns) return;
  Finding& finding = found.emplace_back(removing(program, {std::move(times)})).finding;
  finding.title = "Most of the run is host work after the GPU has finished";
  finding.basis = Basis::kHypothesis;
  finding.action += " If it only checks or saves the results, leave it out with --range.";
  found.back().goes_last = true;
}

const Listed<ProgramRule> kLateHostWorkRule({95, find_host_work_at_the_end});
const Listed<ProgramRule> kHostWorkRule({90, find_host_work});

}  // namespace
}  // namespace hotwarp::diagnose
