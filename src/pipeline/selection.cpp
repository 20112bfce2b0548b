#include "pipeline/selection.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/text.hpp"

namespace hotwarp::pipeline {

namespace {

std::string offer(const std::string& wanted, const std::set<std::string>& names) {
  constexpr std::size_t kOffered = 8;
  std::vector<std::string> all(names.begin(), names.end()), offered = nearest(wanted, all, kOffered);
  if (offered.empty())
    offered.assign(all.begin(), all.begin() + static_cast<std::ptrdiff_t>(std::min(all.size(), kOffered)));
  return join(offered, ", ") + (offered.size() < all.size() ? ", …" : "");
}

}  // namespace

void check_range_exists(const Profile& profile, const std::string& range) {
  std::set<std::string> names;
  for (const Timeline& timeline : profile.timelines) {
    if (timeline.range_names.find(range)) return;
    for (Index i = 0; i < timeline.range_names.size(); ++i) names.insert(timeline.range_names[i]);
  }
  if (profile.timelines.empty() && profile.summary) {
    throw Error("--range needs a timeline, but the input has only summary tables",
                "Pass the .sqlite or .nsys-rep file, or leave out --range.");
  }
  if (profile.timelines.empty() && profile.timers) {
    for (const StageTimers::Stage& stage : profile.timers->stages) names.insert(stage.path.begin(), stage.path.end());
  } else if (profile.timelines.empty()) {
    for (const ProfiledLaunch& launch : profile.launches) {
      const StagePath path = stage_path_of(launch);
      names.insert(path.begin(), path.end());
      names.insert(launch.nvtx_stack.begin(), launch.nvtx_stack.end());
    }
  }
  if (names.contains(range)) return;
  throw Error(strf("no range is called '{}'", range),
              names.empty() ? "The input holds no NVTX ranges (ncu records them only with --nvtx). Leave out --range."
                            : strf("Its ranges include: {}", offer(range, names)));
}

void keep_matching_kernels(const std::string& expression, Analysis& analysis) {
  const Pattern pattern(expression);
  std::set<std::string> names, kept;
  for (const KernelStats& kernel : analysis.kernels) {
    names.insert(kernel.short_name);
    if (kernel.matches(pattern)) kept.insert(kernel.name);
  }
  if (kept.empty()) {
    throw Error(
        strf("no kernel matches '{}'", expression),
        names.empty() ? "The input holds no kernels." : strf("Its kernels include: {}", offer(expression, names)));
  }
  const auto is_left_out = [&](const KernelStats& kernel) { return !kept.contains(kernel.name); };
  std::erase_if(analysis.kernels, is_left_out);
  if (analysis.steady_state) std::erase_if(analysis.steady_state->tables.kernels, is_left_out);
}

}  // namespace hotwarp::pipeline
