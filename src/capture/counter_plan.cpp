#include "capture/counter_plan.hpp"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <map>
#include <tuple>

#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "capture/tracer/hot_kernels.hpp"
#include "diagnose/calibration.hpp"
#include "measure/loops/steps.hpp"
#include "measure/scope.hpp"
#include "model/kernels/kernel_name.hpp"

namespace hotwarp::capture {
namespace {

constexpr std::size_t kMostRuns = 4;  // Each starts the program again.

struct Launch {
  std::uint64_t number;
  Nanos duration_ns;
  std::uint64_t number_in_run;
  Nanos start_ns;
};

struct Shape {
  KernelLaunch kernel;
  std::vector<Launch> launches = {};
  Nanos total_ns = 0;
};

struct Kernel : KernelClass {
  std::string name, mangled;
  std::map<std::optional<LaunchShape>, Shape> shapes = {};
  std::vector<std::uint64_t> launches_by_process = {};  // Those that ncu numbers.
  std::set<std::uint64_t> outside_range = {};           // Of those numbers.
  std::uint64_t launches = 0;
  Nanos total_ns = 0;
  double share = 0;                                     // The largest in any process.
  std::vector<std::vector<std::uint64_t>> wanted = {};  // For each chosen shape, the launches that would serve.
  std::vector<KernelLaunch> chosen = {};                // Those shapes.
};

std::vector<GpuOp> kernels_as_launched(const View& timeline) {
  std::vector<GpuOp> ops;
  std::copy_if(timeline.ops.begin(), timeline.ops.end(), std::back_inserter(ops),
               [](const GpuOp& op) { return op.kind == GpuOp::Kind::kKernel; });
  std::stable_sort(ops.begin(), ops.end(), [](const GpuOp& a, const GpuOp& b) { return a.call < b.call; });
  return ops;
}

// When the launches that speak for the program were made, and how long they took to run.
std::pair<std::optional<measure::TimeSet>, Nanos> judged_part(const measure::Screened& run,
                                                              const pipeline::AnalyzeOptions& options) {
  const auto& [timeline, scope] = run.view;
  // A kernel that the user names may run only in the warm-up.
  const bool is_whole = options.whole_run || !options.kernel.empty();
  auto steps = is_whole
                   ? std::nullopt
                   : measure::find_loops(run, measure::StageTree(timeline), {options.range, options.step_at}).steps;
  if (!steps || !steps->state.is_judged) return {std::nullopt, scope.span.duration()};
  return {std::move(steps->host), std::min(steps->span.duration(), scope.span.duration())};
}

void add_kernels(const Timeline& whole, const pipeline::AnalyzeOptions& options, Numbering numbering,
                 std::map<std::string, Kernel>& kernels) {
  const std::vector<GpuOp> all = kernels_as_launched(View{whole});
  const measure::Screened run = measure::screen(whole, options.range);
  const View& timeline = run.view.timeline;
  const auto [steady, span_ns] = judged_part(run, options);
  const std::vector<GpuOp> in_range = kernels_as_launched(timeline);
  std::vector<std::pair<Kernel*, Shape*>> places;
  for (Index i = 0; i < timeline.kernels.size(); ++i) {
    const KernelLaunch& launch = timeline.kernels[i];
    Kernel& kernel = kernels[launch.symbol()];
    if (kernel.mangled.empty()) kernel = {timeline.classes[i], kernel_name(launch), launch.symbol()};
    places.emplace_back(&kernel, &kernel.shapes.try_emplace(launch.shape, Shape{launch}).first->second);
  }
  const auto identity = [](const GpuOp& op) { return std::tie(op.start, op.end, op.what, op.stream); };
  auto next_in_range = in_range.begin();  // Narrowing keeps the order.
  const Nanos counted_until = whole.pauses().empty() ? kLatestTime : whole.pauses().front().end;
  std::map<Kernel*, std::uint64_t> last_number, last_in_run;
  std::map<Kernel*, Tally> in_process;
  for (const GpuOp& op : all) {
    const auto [kernel, shape] = places[op.what];
    const std::uint64_t number_in_run = ++last_in_run[kernel];
    if (next_in_range == in_range.end() || identity(*next_in_range) != identity(op)) {
      if (numbering == Numbering::kWholeRun) kernel->outside_range.insert(++last_number[kernel]);
      continue;
    }
    const std::uint64_t number = ++last_number[kernel];
    const Index call = next_in_range++->call;
    if (steady && call != kNoIndex && !steady->contains(timeline.calls[call].start)) continue;
    ++in_process[kernel].count;
    in_process[kernel].total_ns += op.duration();
    shape->total_ns += op.duration();
    // A pause hides launches from our count, but not from ncu's.
    if (op.start < counted_until || shape->launches.empty())
      shape->launches.push_back({number, op.duration(), number_in_run, op.start});
  }
  for (const auto& [kernel, number] : last_number) kernel->launches_by_process.push_back(number);
  for (const auto& [kernel, tally] : in_process) {
    kernel->launches += tally.count;
    kernel->total_ns += tally.total_ns;
    kernel->share = std::max(kernel->share, ratio(tally.total_ns, span_ns));
  }
}

Nanos median_ns(std::vector<Launch> launches) {
  const auto middle = launches.begin() + std::ssize(launches) / 2;
  std::ranges::nth_element(launches, middle, {}, &Launch::duration_ns);
  return middle->duration_ns;
}

bool is_near(Nanos ns, Nanos usual_ns) { return 4 * std::abs(ns - usual_ns) <= usual_ns; }

// The first launches past the warm-up that are near the median time, since the work may change as the
// run goes on.
std::vector<std::uint64_t> typical_launches(const Shape& shape, std::size_t skip) {
  constexpr std::size_t kEnough = 256;  // For kernels to find a launch number in common.
  const std::vector warm(
      shape.launches.begin() + static_cast<std::ptrdiff_t>(std::min(skip, shape.launches.size() - 1)),
      shape.launches.end());
  const Nanos usual_ns = median_ns(warm);
  std::vector<std::uint64_t> numbers;
  for (const Launch& launch : warm) {
    if (is_near(launch.duration_ns, usual_ns) && numbers.size() < kEnough) numbers.push_back(launch.number);
  }
  return numbers;
}

// Its longest shape, unless only one that takes about as long was recorded, as when a grid follows a number of
// particles. That spares a run of the program, which may not even work a second time.
const Shape* first_shape(const Kernel& kernel, const CanReplay& can_replay) {
  std::vector<const Shape*> shapes;
  for (const auto& [key, shape] : kernel.shapes) {
    if (!shape.launches.empty()) shapes.push_back(&shape);
  }
  std::ranges::stable_sort(shapes, std::greater(), &Shape::total_ns);
  const auto recorded = std::ranges::find_if(shapes, [&](const Shape* shape) {
    return is_near(median_ns(shape->launches), median_ns(shapes.front()->launches)) && can_replay(shape->kernel);
  });
  return recorded == shapes.end() ? shapes.front() : *recorded;
}

// Every kernel gets its first shape before any gets a second. A shape under a tenth of its kernel's time adds little,
// and a library's kernel needs only one, since the user cannot change it.
void choose_shapes(std::vector<Kernel*>& kernels, const CaptureOptions& options, const CanReplay& can_replay) {
  kernels.resize(std::min(kernels.size(), options.count));
  const auto choose = [&](Kernel& kernel, const Shape& shape) {
    kernel.wanted.push_back(typical_launches(shape, options.skip));
    kernel.chosen.push_back(shape.kernel);
  };
  std::vector<std::pair<Kernel*, const Shape*>> shapes;
  for (Kernel* kernel : kernels) {
    const Shape* first = first_shape(*kernel, can_replay);
    choose(*kernel, *first);
    for (const auto& [key, shape] : kernel->shapes) {
      if (&shape != first && !shape.launches.empty()) shapes.emplace_back(kernel, &shape);
    }
  }
  std::stable_sort(shapes.begin(), shapes.end(),
                   [](auto a, auto b) { return a.second->total_ns > b.second->total_ns; });
  std::size_t spare = options.count - kernels.size();
  for (const auto& [kernel, shape] : shapes) {
    if (spare == 0 || 10 * shape->total_ns < kernel->total_ns || !kernel->library.empty()) continue;
    --spare;
    choose(*kernel, *shape);
  }
}

// The user's own kernels, each in its first shape.
std::vector<ChosenLaunch> choose_accessed(const std::vector<Kernel*>& kernels) {
  std::vector<ChosenLaunch> chosen;
  for (const Kernel* kernel : kernels) {
    if (!kernel->library.empty() || kernel->wanted.empty()) continue;
    for (const auto& [shape, of_shape] : kernel->shapes) {
      const auto launch = std::ranges::find(of_shape.launches, kernel->wanted.front().front(), &Launch::number);
      if (launch == of_shape.launches.end() || !shape || of_shape.kernel.mangled_name.empty()) continue;
      const bool needs_next = needs_its_next_launch(*shape) && launch + 1 != of_shape.launches.end();
      for (auto one = launch; one != launch + (needs_next ? 2 : 1); ++one)
        chosen.push_back({of_shape.kernel, one->number_in_run, one->start_ns, one->duration_ns, one != launch});
      break;
    }
  }
  std::ranges::sort(chosen, {}, &ChosenLaunch::start_ns);
  return chosen;
}

// Puts first the launch numbers that would serve the most shapes, so that kernels can share them.
void prefer_common_numbers(const std::vector<Kernel*>& kernels) {
  std::map<std::uint64_t, int> shapes_served;
  for (const Kernel* kernel : kernels) {
    for (const std::vector<std::uint64_t>& choices : kernel->wanted) {
      for (const std::uint64_t number : choices) ++shapes_served[number];
    }
  }
  for (Kernel* kernel : kernels) {
    for (std::vector<std::uint64_t>& choices : kernel->wanted) {
      std::stable_sort(choices.begin(), choices.end(),
                       [&](auto a, auto b) { return shapes_served[a] > shapes_served[b]; });
    }
  }
}

struct Group {
  std::vector<const Kernel*> kernels;
  std::set<std::uint64_t> numbers;

  Group with(const Kernel& kernel) const {
    Group group = *this;
    group.kernels.push_back(&kernel);
    for (const std::vector<std::uint64_t>& choices : kernel.wanted) {
      const auto is_taken = [&](std::uint64_t number) { return group.numbers.contains(number); };
      if (std::none_of(choices.begin(), choices.end(), is_taken)) group.numbers.insert(choices.front());
    }
    return group;
  }

  std::size_t launches() const {
    std::size_t count = 0;
    for (const Kernel* kernel : kernels) {
      for (const std::uint64_t last : kernel->launches_by_process)
        count += std::distance(numbers.begin(), numbers.upper_bound(last));
    }
    return count;
  }

  // Whether one kernel's number would also bring another's launch from outside the range, which may do other work.
  bool strays() const {
    return std::any_of(kernels.begin(), kernels.end(), [&](const Kernel* kernel) {
      return std::any_of(numbers.begin(), numbers.end(), [&](auto one) { return kernel->outside_range.contains(one); });
    });
  }
};

// Shares the kernels out among the plan's runs, with at most `limit` launches in all. Returns how many found no place.
std::size_t pack(const std::vector<Kernel*>& kernels, std::size_t limit, CounterPlan& plan) {
  std::size_t planned = 0;  // Until a kernel is placed, it counts for what it would take in a run of its own.
  for (const Kernel* kernel : kernels) planned += kernel->wanted.size();
  std::vector<Group> groups;
  for (const Kernel* kernel : kernels) {
    planned -= kernel->wanted.size();
    const auto growth = [&](const Group& group) { return group.with(*kernel).launches() - group.launches(); };
    const auto fits = [&](const Group& group) { return planned + growth(group) <= limit; };
    auto place = std::find_if(groups.begin(), groups.end(),
                              [&](const Group& group) { return fits(group) && !group.with(*kernel).strays(); });
    if (place == groups.end() && groups.size() < kMostRuns) place = groups.emplace(groups.end());
    if (place == groups.end()) place = std::find_if(groups.begin(), groups.end(), fits);
    if (place == groups.end()) continue;
    planned += growth(*place);
    *place = place->with(*kernel);
  }
  if (std::any_of(groups.begin(), groups.end(), [](const Group& group) { return group.strays(); })) {
    plan.notices.push_back(
        {NoticeKind::kUnlikeWork,
         "Some counters come from launches outside the range, since this ncu cannot filter by a range "
         "across threads. Use Nsight Compute 2024.4 or later, or choose fewer kernels with --kernel."});
  }
  std::size_t left_out = kernels.size();
  for (const Group& group : groups) {
    if (limit == 0) break;
    CounterRun& run = plan.runs.emplace_back(CounterRun{{}, group.numbers, std::min(group.launches(), limit)});
    for (const Kernel* kernel : group.kernels) run.kernels.push_back(kernel->mangled);
    limit -= run.launches;
    left_out -= run.kernels.size();
  }
  return left_out;
}

}  // namespace

CounterPlan plan_counters(const std::vector<Timeline>& timelines, const CaptureOptions& options,
                          const std::set<std::string>& earlier,
                          const std::function<bool(const std::string&)>& may_matter, const CanReplay& can_replay,
                          Numbering numbering) {
  std::map<std::string, Kernel> kernels;
  for (const Timeline& timeline : timelines) add_kernels(timeline, options.analysis, numbering, kernels);

  const Pattern pattern(options.analysis.kernel);
  const bool wants_all = options.analysis.min_share_pct == 0;
  const auto is_hot = [&](const Kernel& kernel) {
    return 100 * kernel.share >= options.analysis.min_share_pct &&
           ratio(kernel.total_ns, kernel.launches) >= diagnose::calibration::kLaunchSizedNs &&
           (wants_all || (kernel.library.empty() && may_matter(kernel.name)));
  };
  CounterPlan plan;
  std::set<std::string> absent = earlier;
  std::vector<Kernel*> chosen;
  for (auto& [mangled, kernel] : kernels) {
    if (kernel.launches == 0) continue;
    absent.erase(kernel.name);
    const bool is_wanted = options.analysis.kernel.empty() ? earlier.contains(kernel.name) || is_hot(kernel)
                                                           : is_meant_by(pattern, kernel.name);
    if (is_wanted && kernel.has(Trait::kMayCommunicate)) {
      plan.notices.push_back({NoticeKind::kMissingData,
                              strf("{} communicates with other GPUs and cannot be replayed, so it has no counters.",
                                   short_name(kernel.name))});
    } else if (is_wanted) {
      chosen.push_back(&kernel);
    }
  }
  if (!absent.empty()) {
    const std::string others = absent.size() > 1 ? " and " + format_plural(absent.size() - 1, "more kernel") : "";
    plan.notices.push_back({NoticeKind::kUnlikeWork,
                            strf("{}{} ran in {} but not here.", short_name(*absent.begin()), others, options.like)});
  }

  const auto priority = [&](const Kernel* kernel) {
    return std::pair(earlier.contains(kernel->name), kernel->total_ns);
  };
  std::stable_sort(chosen.begin(), chosen.end(), [&](auto* a, auto* b) { return priority(a) > priority(b); });
  const std::size_t wanted = chosen.size();
  choose_shapes(chosen, options, can_replay);
  prefer_common_numbers(chosen);
  plan.accessed = choose_accessed(chosen);
  const std::size_t past_the_limit = wanted - chosen.size();
  std::erase_if(chosen, [&](const Kernel* kernel) {
    if (kernel->chosen.empty() || !can_replay(kernel->chosen.front())) return false;
    std::ranges::copy_if(kernel->chosen, std::back_inserter(plan.replayed), can_replay);
    return true;
  });
  if (const std::size_t missed = past_the_limit + pack(chosen, options.count - plan.replayed.size(), plan)) {
    plan.notices.push_back(
        {NoticeKind::kMissingData, strf("The limit of {} left {} without counters. Raise it with --count.",
                                        format_plural(options.count, "launch"), format_plural(missed, "kernel"))});
  }
  return plan;
}

}  // namespace hotwarp::capture
