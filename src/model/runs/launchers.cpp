#include "model/runs/launchers.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "model/kernels/kernel_name.hpp"

namespace hotwarp::inline model {
namespace {

// The native frames of a stack, innermost first, as far as they follow each other.
std::vector<Index> native_stack(const CallSites& sites, Index site) {
  std::vector<Index> stack;
  for (; site != kNoIndex && sites.frame_of(site).kind == Frame::Kind::kNative; site = sites.caller_of(site))
    stack.push_back(site);
  return stack;
}

// Whose code called CUDA, if that says whose the kernel is. A framework launches its users' kernels too.
std::optional<std::string> owner_at(const CallSites& sites, Index site, bool is_in_operator) {
  const std::vector<Index> stack = native_stack(sites, site);
  auto launcher = stack.begin();
  for (auto at = launcher; at != stack.end() && !sites.class_of(*at).is_users && sites.class_of(*at).library.empty();
       ++at) {
    if (sites.class_of(*at).is_runtime) launcher = at + 1;
  }
  if (launcher == stack.end()) return std::nullopt;
  // The inner functions of a static library look like the user's, until its entry or a line of source is reached.
  for (auto at = launcher; at != stack.end() && sites.frame_of(*at).module == sites.frame_of(*launcher).module; ++at) {
    if (!sites.class_of(*at).library.empty()) return std::string(sites.class_of(*at).library);
    if (!sites.frame_of(*at).file.empty()) break;
  }
  const FrameClass& own = sites.class_of(*launcher);
  return own.is_users || (own.is_triton && !is_in_operator) ? std::optional<std::string>("") : std::nullopt;
}

// A line passes a launch on if it lies below the function that the lambda is written in, or if it launches several
// lambdas or functors. A function whose launches all do is a wrapper. Of one that has its own too, as a solver that
// takes an operator does, only a line that serves several is.
class Wrappers {
 public:
  explicit Wrappers(CallSites& sites) : sites_(sites) {}

  void add(Index site, const std::optional<Callable>& callable) {
    Launch launch{native_stack(sites_, site), callable};
    std::erase_if(launch.stack, [&](Index one) { return !sites_.class_of(one).is_users; });
    for (const Index one : launch.stack) {
      if (callable)
        served_[line_of(sites_.frame_of(one))].insert(callable->is_lambda ? callable->name : callable->scope);
    }
    launches_.push_back(std::move(launch));
  }

  void mark() && {
    std::set<Function> passing, busy;
    std::set<Line> shared;
    for (const Launch& launch : launches_) {
      const std::size_t passed = frames_that_pass(launch);
      for (std::size_t i = 0; i < launch.stack.size(); ++i) {
        const Function function = function_of(sites_.frame_of(launch.stack[i]));
        (i < passed ? passing : busy).insert(function);
        if (i < passed && is_shared(launch.stack[i])) shared.insert(line_of(sites_.frame_of(launch.stack[i])));
      }
    }
    for (Index frame = 0; frame < sites_.frames().size(); ++frame) {
      const Frame& own = sites_.frames()[frame];
      const bool only_passes = passing.contains(function_of(own)) && !busy.contains(function_of(own));
      // All lambdas of a file may have this one name.
      if (shared.contains(line_of(own)) || (only_passes && last_part(own.function) != "operator"))
        sites_.mark_as_wrapper(frame);
    }
  }

 private:
  using Function = std::pair<std::string_view, std::string_view>;  // Its file and its name.
  using Line = std::pair<Function, std::uint32_t>;
  struct Launch {
    std::vector<Index> stack;
    std::optional<Callable> callable;
  };

  // Debug information gives an inlined function only the last part of its name.
  static std::string_view last_part(std::string_view name) { return name.substr(name.rfind(':') + 1); }
  static Function function_of(const Frame& frame) { return {frame.file, frame.function}; }
  static Line line_of(const Frame& frame) { return {function_of(frame), frame.line}; }
  bool is_shared(Index site) const { return served_.at(line_of(sites_.frame_of(site))).size() > 1; }

  std::size_t frames_that_pass(const Launch& launch) const {
    if (!launch.callable) return 0;
    auto end = std::ranges::find_if(launch.stack, [&](Index site) {
      return launch.callable->is_lambda &&
             last_part(sites_.frame_of(site).function) == last_part(launch.callable->scope);
    });
    // Without lines, a function that launches two functors cannot be told from one that is given them.
    if (end == launch.stack.end())
      end = std::ranges::find_if(launch.stack,
                                 [&](Index site) { return sites_.frame_of(site).line == 0 || !is_shared(site); });
    return end == launch.stack.end() ? 0 : static_cast<std::size_t>(end - launch.stack.begin());
  }

  CallSites& sites_;
  std::vector<Launch> launches_;
  std::map<Line, std::set<std::string>> served_;
};

struct LaunchPlace {
  Index kernel, site;
  bool is_in_operator;
};

// All launches of one symbol get one owner, since only some may have a stack.
void find_owners(const std::vector<LaunchPlace>& places, Timeline& timeline) {
  std::map<std::string, std::optional<std::string>> owners;
  std::map<std::string, std::optional<Callable>> callables;
  Wrappers wrappers(timeline.sites);
  for (const auto& [kernel, site, is_in_operator] : places) {
    const KernelLaunch& launch = timeline.kernels[kernel];
    std::optional<std::string>& owner = owners[launch.symbol()];
    if (!owner) owner = owner_at(timeline.sites, site, is_in_operator);
    const auto [callable, is_new] = callables.try_emplace(launch.symbol());
    if (is_new) callable->second = callable_of(launch);
    wrappers.add(site, callable->second);
  }
  std::move(wrappers).mark();
  for (KernelLaunch& launch : timeline.kernels) launch.owner = owners[launch.symbol()];
}

}  // namespace

std::vector<Index> sites_of_calls(const View& timeline) {
  const auto& known = timeline.whole.site_by_correlation;
  std::vector<Index> sites;
  if (known.empty()) return sites;
  sites.reserve(timeline.calls.size());
  auto next = known.begin();
  for (const ApiCall& call : timeline.calls) {
    // Calls mostly come in the order of their ids.
    if (next == known.end() || next->first != call.correlation)
      next = std::lower_bound(known.begin(), known.end(), std::pair(call.correlation, Index{0}));
    sites.push_back(next != known.end() && next->first == call.correlation ? (next++)->second : kNoIndex);
  }
  return sites;
}

void classify_kernels(Timeline& timeline) {
  std::map<std::pair<std::string_view, std::string_view>, KernelClass> known;  // A kernel has many shapes.
  timeline.classes.clear();
  for (const KernelLaunch& launch : timeline.kernels) {
    const auto [entry, is_new] = known.try_emplace({launch.symbol(), launch.launched_by});
    if (is_new) entry->second = classify(launch);
    timeline.classes.push_back(entry->second);
  }
}

void name_launchers(Timeline& timeline) {
  if (timeline.site_by_correlation.empty()) return;
  const CallSites& sites = timeline.sites;
  std::vector<Index> operator_of_site(sites.size(), kNoIndex);
  StringPool names;
  for (Index site = 0; site < sites.size(); ++site) {
    if (sites.frame_of(site).kind == Frame::Kind::kOperator) {
      operator_of_site[site] = names.intern(sites.frame_of(site).function);
    } else if (sites.caller_of(site) != kNoIndex) {
      operator_of_site[site] = operator_of_site[sites.caller_of(site)];
    }
  }
  const std::vector<Index> of_calls = sites_of_calls(View{timeline});
  const std::vector<KernelLaunch> unnamed = std::exchange(timeline.kernels, {});
  std::vector<LaunchPlace> places;
  Memo<2, Index> named, placed;
  for (GpuOp& op : timeline.ops) {
    if (op.kind != GpuOp::Kind::kKernel) continue;
    const Index site = op.node_site != 0 ? op.node_site - 1 : op.call != kNoIndex ? of_calls[op.call] : kNoIndex;
    const Index launcher = site == kNoIndex ? kNoIndex : operator_of_site[site];
    op.what = named.get({op.what, launcher}, [&] {
      timeline.kernels.push_back(unnamed[op.what]);
      if (launcher != kNoIndex) timeline.kernels.back().launched_by = names[launcher];
      return static_cast<Index>(timeline.kernels.size() - 1);
    });
    // Who replays a graph says nothing of its kernels.
    if (site == kNoIndex || (op.node_site == 0 && timeline.role(timeline.calls[op.call]) != ApiRole::kLaunch)) continue;
    placed.get({op.what, site}, [&] { return places.push_back({op.what, site, launcher != kNoIndex}), site; });
  }
  for (const LaunchPlace& place : places) {
    for (Index site = place.site; site != kNoIndex && !sites.class_of(site).is_users; site = sites.caller_of(site))
      timeline.kernels[place.kernel].is_triton |= sites.class_of(site).is_triton;
  }
  find_owners(places, timeline);
  classify_kernels(timeline);
}

}  // namespace hotwarp::inline model
