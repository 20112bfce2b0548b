#include "diagnose/choosing/kernel_opportunities.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "diagnose/calibration.hpp"
#include "diagnose/choosing/kernel_wording.hpp"
#include "diagnose/choosing/triton_launches.hpp"
#include "diagnose/kernel/rules.hpp"
#include "diagnose/program/run.hpp"

namespace hotwarp::diagnose {
namespace {

Finding finding_about(const KernelStats& kernel, const Advice& advice) { return {advice, kernel.name, kernel.stage}; }

bool has_no_fix(const Flaw& flaw) { return flaw.fix.name.empty() && flaw.saving.value == 0; }

// The least work that gives a good part of the gain. Before a rewrite, that is any small change that saves a sixth of
// the kernel's time; among small changes, one that does nearly as well as the best. A change that was timed
// need only match the low end of a prediction. It must also be enough to be reported.
const Flaw& next_step(const KernelStats& kernel, double least_ns) {
  constexpr double kWorthASmallChange = 1.0 / 6, kNearlyAsGood = 0.6;
  const Flaw* step = &kernel.flaws.front();
  for (const Flaw& flaw : kernel.flaws) {
    const double enough = step->effort > Effort::kEdit ? kWorthASmallChange : kNearlyAsGood * step->saving.value;
    const double needed = flaw.basis == Basis::kMeasured ? std::min(enough, step->saving.low) : enough;
    if (flaw.effort < step->effort && flaw.saving.value >= std::max(needed, ratio(least_ns, kernel.time.total_ns)))
      step = &flaw;
  }
  return *step;
}

// Its best change is no further work to learn if another kernel is to get it anyway. But one that was timed is surer.
const Flaw& chosen_flaw(const KernelStats& kernel, const std::vector<KernelStats>& all, double least_ns) {
  const bool is_shared = std::ranges::any_of(all, [&](const KernelStats& other) {
    return other.library.empty() && !other.flaws.empty() &&
           next_step(other, least_ns).fix.name == kernel.flaws.front().fix.name;
  });
  const Flaw& own = next_step(kernel, least_ns);
  return is_shared && own.basis != Basis::kMeasured ? kernel.flaws.front() : own;
}

std::string ceiling_phrase(const KernelStats& kernel, const Flaw& step) {
  constexpr double kClearlyMore = 0.8;  // Of the time that the step leaves.
  const double mean_ns = ratio(kernel.time.total_ns, kernel.time.count);
  std::vector<std::string> sentences;
  if (const auto& ceiling = kernel.ceiling; ceiling && ceiling->time_share < 1.1 * (1 - step.saving.value)) {
    const double share = std::min(ceiling->time_share, 1 - step.saving.value);
    sentences.push_back(
        strf("Limited only by its arithmetic and {}{} of DRAM traffic, a launch would take {} instead of {}.",
             ceiling->is_exact ? "" : "at most ", format_bytes(ceiling->bytes), format_duration(share * mean_ns),
             format_duration(mean_ns)));
  }
  const Flaw* further = nullptr;
  for (const Flaw& flaw : kernel.flaws) {
    const bool is_more = flaw.effort > step.effort && 1 - flaw.saving.value < kClearlyMore * (1 - step.saving.value);
    if (is_more && (further == nullptr || flaw.effort < further->effort)) further = &flaw;
  }
  if (further != nullptr) {
    sentences.push_back(strf("It also {}; fixing that is a larger change, and would save {} of the kernel's time.",
                             further->title, format_percent(100 * further->saving.value)));
  }
  return join(sentences, " ");
}

Opportunity fixing(const KernelStats& kernel, const Flaw& flaw) {
  Opportunity opportunity{
      finding_about(kernel, flaw), flaw.saving * static_cast<double>(kernel.time.total_ns), {}, {&kernel}};
  const bool has_file = !flaw.source && !kernel.hot_lines.empty();
  if (has_file) opportunity.finding.source = kernel.hot_lines.front().location;
  word_for_language(kernel, opportunity.finding);
  if (has_file) opportunity.finding.source.reset();  // A definition that --source finds is the better line.
  opportunity.finding.ceiling = ceiling_phrase(kernel, flaw);
  // ncu empties the caches and runs the kernel alone. If that changes its time much, the counters describe another
  // kernel.
  constexpr double kAlike = 1.5;
  const double mean_ns = ratio(kernel.time.total_ns, kernel.time.count),
               profiled_ns = kernel.profiled_mean_ns.value_or(mean_ns);
  if (!flaw.trial && kernel.shapes.size() == 1 &&
      std::max(mean_ns, profiled_ns) > kAlike * std::min(mean_ns, profiled_ns)) {
    opportunity.finding.basis = Basis::kHypothesis;
    opportunity.finding.summary +=
        strf("; but it takes {} under ncu and {} in the run", format_duration(profiled_ns), format_duration(mean_ns));
    opportunity.removed_ns.low = 0;
  }
  return opportunity;
}

std::string unchecked_phrase(const KernelStats& kernel) {
  constexpr std::size_t kMostNamed = 3;
  std::vector<std::string> causes;
  causes.reserve(kernel.unchecked.size());
  for (const Unchecked& rule : kernel.unchecked) causes.push_back(strf("`{}`", rule.cause.name()));
  if (causes.empty()) return "";
  return "; the counters are missing to check for " +
         (causes.size() > kMostNamed ? format_plural(causes.size(), "cause") : join(causes, ", "));
}

// A launch's shape alone can show that nearly all of the GPU is idle.
std::optional<Flaw> tiny_grid(const KernelStats& kernel, const Environment& environment) {
  constexpr double kLongEnough = 5;  // Times a kernel that does nothing.
  const auto& shape = kernel.shapes.front().launch.shape;
  const double sms =
      environment.devices.empty() ? 0 : static_cast<double>(environment.devices.front().sm_count.value_or(0));
  const double mean_ns = ratio(kernel.shapes.front().time.total_ns, kernel.shapes.front().time.count);
  if (!shape || shape->grid.volume() != 1 || sms < 2 || mean_ns < kLongEnough * calibration::kLaunchSizedNs)
    return std::nullopt;
  const double threads = shape->block.volume();
  const double left = std::max(calibration::kLaunchSizedNs / mean_ns, std::min(1.0, threads / kWarpLanes) / sms);
  const double saving = (1 - left) * ratio(kernel.shapes.front().time.total_ns, kernel.time.total_ns);
  return Flaw{
      {.cause = Cause("small_grid"),
       .fix = {"more_blocks", {{"blocks", 8 * sms}, {"threads", 256}}},
       .basis = Basis::kHypothesis,
       .title = threads == 1 ? "runs on a single thread" : "runs as a single block",
       .summary = strf("one block of {} takes {}, while the other {} SMs have none of its work",
                       format_plural(static_cast<std::uint64_t>(threads), "thread"), format_duration(mean_ns), sms - 1),
       .evidence = {{"threads", threads}, {"kernel time", static_cast<double>(kernel.time.total_ns), "ns"}},
       .action = "Give each element a thread of its own, in blocks of 256, and size the grid from the data.",
       .why = "A block runs on one SM.",
       .risks = "The work must be divisible, which a trace cannot show; a loop whose iterations depend on each other "
                "is not.",
       .expect = "At least as many blocks as SMs."},
      {saving, 0, saving}};
}

Opportunity unexplained(const KernelStats& kernel, const ProcessReport& report, const Environment& environment) {
  const auto ns = static_cast<double>(kernel.time.total_ns);
  Advice advice{.basis = Basis::kHypothesis,
                .title = "is hot, and finding the cause needs hardware counters",
                .summary = strf("{} a launch, and {} of the run", format_duration(ratio(ns, kernel.launches)),
                                format_percent(std::min(100.0, 100 * ratio(ns, report.time.span_ns.value_or(0))))),
                .evidence = {{"kernel time", ns, "ns"}},
                .action = "Collect its counters before changing anything.",
                .why = "Its duration alone does not show whether it wastes time.",
                .risks = "The kernel may already be as fast as it can be."};
  if (kernel.profiled_launches > 0) {
    advice.title = "is hot, and too few counters were collected to find the cause";
    if (kernel.bound != KernelBound::kUnknown)
      advice.summary += strf("; {}-bound: {}", to_string(kernel.bound), kernel.bound_reason);
    advice.summary += unchecked_phrase(kernel);
    advice.action = "Collect the full set of counters before changing anything.";
  }
  if (kernel.has(Trait::kTriton) && kernel.shapes.front().launch.shape) {
    return {.finding = finding_about(kernel, advise_on_triton(kernel, environment)),
            .removed_ns = {ns, ns, ns},
            .shortens = {&kernel},
            .is_priced = false};
  }
  if (!facts_of_run(report, environment).is_nvidia)
    advice.action = "Profile it with `rocprof-compute`, whose counters hotwarp does not read.";
  const auto& shape = kernel.shapes.front().launch.shape;
  const auto sms = environment.devices.empty() ? std::nullopt : environment.devices.front().sm_count;
  if (shape && shape->grid.volume() < sms)
    advice.summary += strf("; its grid ({}) cannot fill {} SMs", to_string(*shape), *sms);
  return {
      .finding = finding_about(kernel, advice), .removed_ns = {ns, ns, ns}, .shortens = {&kernel}, .is_priced = false};
}

bool is_at_ceiling(const KernelStats& kernel) {
  constexpr double kNear = 0.85;
  return kernel.ceiling && kernel.ceiling->is_exact && kernel.ceiling->time_share > kNear;
}

std::string stall_phrase(const std::string& stall) {
  static const std::map<std::string_view, std::string_view> kAwaited{
      {"long_scoreboard", "global memory"},
      {"short_scoreboard", "shared memory or special functions"},
      {"membar", "fences"},
      {"barrier", "barriers"},
      {"wait", "their own last result"},
      {"lg_throttle", "room in the memory queue"},
      {"mio_throttle", "room in the shared memory queue"},
      {"math_pipe_throttle", "a math pipe"},
      {"no_instruction", "instructions"},
      {"sleeping", "a sleep to end"}};
  return kAwaited.contains(stall) ? std::string(kAwaited.at(stall)) : strf("`{}`", stall);
}

bool is_busy(const Share& unit) { return unit.pct >= 60; }  // Nsight Compute's own line.
bool has_busy_unit(const KernelStats& kernel) { return is_busy(kernel.units.front()); }
// If a pipe is busy too, the instructions are mostly its work, unless that is addresses, bounds and branches.
bool is_bound_by_issue(const KernelStats& kernel) {
  std::vector<Share> busy = kernel.units;
  std::erase_if(busy, [](const Share& unit) { return !is_busy(unit) || unit.name == kControlUnit; });
  if (busy.size() > 1 && busy.back().name == kIntegerUnit) busy.pop_back();
  return busy.size() == 1 && busy.front().name == kIssueUnit;
}

// Warps that are ready but not picked wait for nothing but the other warps' instructions.
bool is_ready(const Share& stall) { return stall.name.ends_with("selected"); }
bool issues_too_much(const KernelStats& kernel) {
  const auto issue = std::ranges::find(kernel.units, kIssueUnit, &Share::name);
  return is_bound_by_issue(kernel) ||
         (is_ready(kernel.stalls.front()) && issue != kernel.units.end() && is_busy(*issue));
}

// It could be twice as fast by its traffic and arithmetic, and its launch is a small part. Even a well tiled kernel may
// fill a cache's bandwidth, but not for ten times that long. A busy math pipe is a ceiling of its own.
bool is_far_from_ceiling(const KernelStats& kernel) {
  if (!kernel.ceiling || kernel.units.empty() || kernel.stalls.empty()) return false;
  const double far = !has_busy_unit(kernel) || is_bound_by_issue(kernel) ? 0.5
                     : kernel.bound == KernelBound::kMemory              ? 0.1
                                                                         : 0;
  return kernel.ceiling->time_share < far &&
         ratio(kernel.time.total_ns, kernel.time.count) >= 5 * calibration::kLaunchSizedNs;
}

// The first, and the others that matter beside it.
std::string largest_phrase(const std::vector<Share>& shares) {
  const double least_pct = shares.empty() ? 0 : std::min(15.0, shares.front().pct / 2);
  std::vector<std::string> named;
  for (const Share& share : shares) {
    if (share.pct >= least_pct) named.push_back(strf("{} {}", share.name, format_percent(share.pct)));
  }
  return join(named, ", ");
}

Advice cut_instructions(const KernelStats& kernel) {
  return {.title = "issues far more instructions than its arithmetic needs",
          .summary = strf("it issues instructions at {} of the peak rate",
                          format_percent(std::ranges::find(kernel.units, kIssueUnit, &Share::name)->pct)),
          .action =
              "Find work on those lines that could be done once for several elements, or left out, and try the "
              "edit with `hotwarp replay`.",
          .why = "An SM issues four instructions in a cycle at most, whatever they do.",
          .risks = "The ceiling counts floating-point work alone, and its algorithm may need the rest."};
}

Advice find_stalls(const KernelStats& kernel) {
  std::vector<Share> waits = kernel.stalls;
  std::erase_if(waits, is_ready);
  for (Share& wait : waits) wait.name = stall_phrase(wait.name);
  return {.title = "is far from its ceiling, for no known cause",
          .summary = "its warps wait for " + largest_phrase(waits),
          .action = "Find what causes those waits, and try an edit with `hotwarp replay`.",
          .why = has_busy_unit(kernel)
                     ? strf("It keeps {} busy with far more than its data needs.", kernel.units.front().name)
                     : "No unit of the GPU is near its peak, so the time goes to waiting.",
          .risks = "Its algorithm may need those waits."};
}

// That no rule fits is no reason to call it sound.
Opportunity far_from_ceiling(const KernelStats& kernel) {
  const auto ns = static_cast<double>(kernel.time.total_ns);
  const double share = kernel.ceiling.value_or(Ceiling()).time_share;
  Advice advice = issues_too_much(kernel) ? cut_instructions(kernel) : find_stalls(kernel);
  advice.basis = Basis::kHypothesis;
  advice.evidence = {{"kernel time", ns, "ns"}};
  advice.summary =
      strf("its traffic and arithmetic need {} of its time; {}", format_percent(100 * share), advice.summary);
  if (kernel.bound == KernelBound::kOccupancy) advice.summary += "; it is short of warps: " + kernel.bound_reason;
  if (!kernel.hot_lines.empty()) {
    advice.source = kernel.hot_lines.front().location;
    std::vector<Share> lines;
    for (const HotLine& line : kernel.hot_lines) lines.push_back({source_phrase(line.location), line.samples_pct});
    advice.summary += "; of its samples, " + largest_phrase(lines);
  } else if (issues_too_much(kernel)) {
    advice.action = "Compile it with `-lineinfo` and profile it again, to see which lines issue them.";
  }
  return {.finding = finding_about(kernel, advice),
          .removed_ns = Estimate{1, 1, 1} * ((1 - share) * ns),
          .shortens = {&kernel},
          .is_priced = false};
}

SetAside needs_nothing(const KernelStats& kernel) {
  if (kernel.communicates())
    return {kernel.name, std::nullopt, "communication, whose time includes waiting for other ranks"};
  if (!kernel.library.empty()) return {kernel.name, std::nullopt, strf("{} library kernel", kernel.library)};
  if (is_at_ceiling(kernel)) {
    return {kernel.name, std::nullopt,
            strf("near its roofline: its {} of traffic and its arithmetic need {} of its time",
                 format_bytes(kernel.ceiling->bytes), format_percent(100 * kernel.ceiling->time_share))};
  }
  constexpr double kAtRoofPct = 75;
  if (kernel.units.empty() || kernel.units.front().pct < kAtRoofPct)
    return {kernel.name, std::nullopt, "its counters show no known problem" + unchecked_phrase(kernel)};
  // DRAM is the one to name when the L2 that feeds it is as busy.
  const bool is_memory = kernel.bound == KernelBound::kMemory;
  const bool is_dram = is_memory && kernel.figures.dram_pct >= kAtRoofPct;
  return {kernel.name, std::nullopt,
          strf("{} at {} of peak, so only {} will help", is_dram ? "DRAM" : kernel.units.front().name,
               format_percent(is_dram ? *kernel.figures.dram_pct : kernel.units.front().pct),
               is_memory ? "moving less data" : "less arithmetic")};
}

}  // namespace

bool has_full_counters(const KernelStats& kernel) {
  // Opcodes do not count, since no text that ncu prints has them.
  const auto lacks_only_opcodes = [](const Unchecked& rule) {
    return std::count(rule.missing.begin(), rule.missing.end(), metric::kOpcodes.name) > 0;
  };
  return kernel.profiled_launches > 0 &&
         std::all_of(kernel.unchecked.begin(), kernel.unchecked.end(), lacks_only_opcodes);
}

void find_in_kernels(const ProcessReport& report, const Environment& environment, double hot_ns, Opportunities& found,
                     std::vector<SetAside>& sound) {
  constexpr double kExplains = 0.05;  // A flaw that costs less leaves the kernel's time unexplained.

  const std::size_t earlier = found.size();
  for (const KernelStats& kernel : report.kernels) {
    const auto ns = static_cast<double>(kernel.time.total_ns);
    const bool is_hot = ns > 0 && ns >= hot_ns;
    const bool is_paging = std::any_of(
        found.begin(), found.begin() + static_cast<std::ptrdiff_t>(earlier),
        [&](const Opportunity& one) { return one.finding.kernel == kernel.name && one.removed_ns.value > ns / 2; });
    if (is_paging || kernel.has(Trait::kOffTensorCores)) continue;
    const bool is_own = kernel.library.empty(), has_flaw = is_own && !kernel.flaws.empty();
    const bool is_open = is_hot && !(has_flaw && kernel.flaws.front().saving.value >= kExplains);
    if (is_open && is_own && is_at_ceiling(kernel) && !has_full_counters(kernel)) {
      sound.push_back(needs_nothing(kernel));
      continue;
    }
    if (is_open && is_own && !has_full_counters(kernel) &&
        ratio(ns, kernel.time.count) >= calibration::kLaunchSizedNs) {
      const std::optional<Flaw> grid =
          kernel.units.empty() && !kernel.has(Trait::kTriton) ? tiny_grid(kernel, environment) : std::nullopt;
      found.push_back(grid ? fixing(kernel, *grid) : unexplained(kernel, report, environment));
      continue;
    }
    const auto refuted =
        std::ranges::find_if(kernel.flaws, [](auto& one) { return one.trial && one.saving.value == 0; });
    const bool is_refuted = is_own && refuted != kernel.flaws.end();
    const bool has_finding = !is_open && has_flaw && kernel.flaws.front().saving.value * ns >= hot_ns;
    const auto incurable = std::ranges::find_if(kernel.flaws, has_no_fix);
    if (is_hot && !has_finding && is_own && incurable != kernel.flaws.end()) {
      found.push_back({.finding = finding_about(kernel, *incurable),
                       .removed_ns = {ns, ns, ns},
                       .shortens = {&kernel},
                       .is_priced = false});
    } else if (is_hot && !has_finding && is_own && has_full_counters(kernel) && is_far_from_ceiling(kernel)) {
      found.push_back(far_from_ceiling(kernel));
    } else if (is_open && !is_refuted && (!is_own || has_full_counters(kernel))) {
      sound.push_back(needs_nothing(kernel));
    }
    if (!has_flaw) continue;
    const Flaw& flaw = is_open && is_refuted ? *refuted : chosen_flaw(kernel, report.kernels, hot_ns);
    if (!has_no_fix(flaw)) found.push_back(fixing(kernel, flaw));
  }
}

}  // namespace hotwarp::diagnose
