#include "model/kernels/counters.hpp"

#include <algorithm>
#include <cmath>

#include "model/stage_name.hpp"

namespace hotwarp::inline model {

void Metrics::set(std::uint32_t name_id, double value) {
  if (!std::isfinite(value)) return;
  if (entries_.empty() || entries_.back().name_id < name_id) return entries_.push_back({name_id, value});
  const auto at = std::ranges::lower_bound(entries_.begin(), entries_.end(), name_id, {}, &Entry::name_id);
  if (at->name_id == name_id) {
    at->value = value;
  } else {
    entries_.insert(at, {name_id, value});
  }
}

std::optional<double> Metrics::get(std::string_view name) const {
  const auto id = names_->find(name);
  if (!id) return std::nullopt;
  const auto at = std::ranges::lower_bound(entries_.begin(), entries_.end(), *id, {}, &Entry::name_id);
  return at != entries_.end() && at->name_id == *id ? std::optional(at->value) : std::nullopt;
}

StagePath stage_path_of(const ProfiledLaunch& launch) {
  StagePath path(launch.nvtx_stack.size());
  std::transform(launch.nvtx_stack.begin(), launch.nvtx_stack.end(), path.begin(), stage_name);
  return path;
}

}  // namespace hotwarp::inline model
