#include "diagnose/kernel/study/counter_index.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "diagnose/kernel/study/access_study.hpp"
#include "diagnose/kernel/study/estimate.hpp"
#include "diagnose/kernel/study/listing.hpp"
#include "diagnose/kernel/study/study.hpp"
#include "diagnose/kernel/study/trials.hpp"
#include "model/kernels/kernel_name.hpp"
#include "model/stage_name.hpp"

namespace hotwarp::diagnose {
namespace {

// Counters of another shape tell how the code behaves, but nothing about this shape's grid.
CounterStudy for_another_shape(CounterStudy study) {
  std::erase_if(study.flaws, [](const Flaw& flaw) { return flaw.cause.kind() == Cause::Kind::kKernelGrid; });
  for (Flaw& flaw : study.flaws) flaw.basis = Basis::kHypothesis;
  return study;
}

CounterStudy study_with_accesses(const ProfiledLaunch& launch, const AccessedLaunch* accessed, const Device& device) {
  const Counters counters(launch, device, accessed);
  const std::optional<EstimatedLaunch> estimated =
      accessed != nullptr && !counters.has(metric::kMemoryType) ? estimate_counters(*accessed, device) : std::nullopt;
  if (estimated && counters.has(metric::kStalls) && counters.has(metric::kLoadRequests))
    return study_launch(Counters(completed(launch, estimated->launch), device, accessed));
  CounterStudy study = study_launch(counters);
  if (estimated) add_estimated_flaws(*accessed, device, study);
  return study;
}

}  // namespace

void CounterIndex::add_trials(const std::vector<ReplayedKernel>& tried) {
  for (const ReplayedKernel& kernel : tried) {
    for (const Trial& trial : kernel.variants) trials_.emplace(kernel.name, trial);
  }
}

CounterIndex::CounterIndex(const std::vector<ProfiledLaunch>& launches, const std::vector<AccessedLaunch>& accesses,
                           const Environment& environment) {
  const Device device = environment.devices.empty() ? Device() : environment.devices.front();
  const RecordedLaunches recorded(accesses);
  std::set<const AccessedLaunch*> used;
  constexpr std::size_t kMostListings = 200;  // A report may hold thousands of launches.
  std::set<std::pair<std::string_view, std::optional<LaunchShape>>> listed;
  for (const ProfiledLaunch& launch : launches) {
    const AccessedLaunch* accessed = recorded.find(launch.kernel);
    CounterStudy study = study_with_accesses(launch, accessed, device);
    if (accessed != nullptr) study.accesses = std::make_shared<AccessStudy>(recorded.study(*accessed));
    used.insert(accessed);
    if (!launch.code.instructions.empty() && listed.size() < kMostListings &&
        listed.emplace(launch.kernel.full_name, launch.kernel.shape).second)
      study.listing = std::make_shared<Listing>(make_listing(launch));
    add(launch, std::move(study));
  }
  for (const AccessedLaunch& accessed : accesses) {
    if (!used.insert(recorded.find(accessed.kernel)).second) continue;
    CounterStudy study;
    add_estimated_flaws(accessed, device, study);
    study.accesses = std::make_shared<AccessStudy>(recorded.study(accessed));
    add({.kernel = accessed.kernel}, std::move(study));
  }
}

void CounterIndex::add(const ProfiledLaunch& launch, CounterStudy study) {
  const auto [kernel, is_new] = kernels_.try_emplace(kernel_name(launch.kernel));
  kernel->second.push_back({launch.kernel.shape, stage_path_of(launch), launch.kernel.registers_per_thread,
                            launch.kernel.owner, std::move(study)});
  if (is_new) names_by_key_[match_key(kernel->first)].push_back(kernel->first);
}

const CounterIndex::Entries* CounterIndex::find(const KernelStats& kernel) const {
  if (empty()) return nullptr;
  if (const auto same = kernels_.find(kernel.name); same != kernels_.end()) return &same->second;
  // Another spelling, or a name that a table cut short, counts only if it fits a single kernel.
  std::string key = match_key(kernel.name);
  const std::size_t cut = std::min(key.find("…"), key.ends_with("...") ? key.size() - 3 : std::string::npos);
  key = key.substr(0, cut);
  std::vector<std::string> names;
  for (auto it = names_by_key_.lower_bound(key); it != names_by_key_.end() && it->first.starts_with(key); ++it) {
    if (it->first == key || cut != std::string::npos) names.insert(names.end(), it->second.begin(), it->second.end());
  }
  return names.size() == 1 ? &kernels_.at(names.front()) : nullptr;
}

void CounterIndex::attach(KernelStats& kernel) const {
  const Entries* entries = find(kernel);
  if (entries == nullptr) return;
  if (!kernel.registers_per_thread) kernel.registers_per_thread = entries->front().registers;
  if (entries->front().owner && !kernel.shapes.empty() && !kernel.shapes.front().launch.owner) {
    kernel.shapes.front().launch.owner = entries->front().owner;
    kernel.classify();
  }
  const auto duration = [](const Entry* entry) {
    return std::max(entry->study.profiled_mean_ns.value_or(1), 1.0) *
           std::max(1.0, static_cast<double>(entry->study.profiled_launches));
  };

  std::vector<WeightedStudy> shapes;
  std::vector<const Entry*> all;
  for (const Entry& entry : *entries) all.push_back(&entry);
  std::optional<CounterStudy> borrowed;
  for (ShapeStats& shape : kernel.shapes) {
    std::vector<const Entry*> same_shape = all;
    std::erase_if(same_shape, [&](const Entry* entry) {
      return entry->shape && shape.launch.shape && entry->shape != shape.launch.shape;
    });

    // One kernel and shape can do different work in different stages, so each stage takes its own launches if it has
    // any.
    std::map<const Entry*, double> weights;
    const auto spread_over = [&](const std::vector<const Entry*>& chosen, double ns) {
      double sum = 0;
      for (const Entry* entry : chosen) sum += duration(entry);
      for (const Entry* entry : chosen) weights[entry] += std::max(ns, 1.0) * duration(entry) / sum;
    };
    const std::vector<const Entry*>& usable = same_shape.empty() ? all : same_shape;
    if (shape.stage_ns.empty()) spread_over(usable, 1);
    for (const auto& [stage, ns] : shape.stage_ns) {
      std::vector<const Entry*> same_stage = usable;
      std::erase_if(same_stage, [&path = stage](const Entry* entry) { return entry->stage != path; });
      spread_over(same_stage.empty() ? usable : same_stage, static_cast<double>(ns));
    }
    std::vector<WeightedStudy> parts;
    parts.reserve(weights.size());
    for (const auto& [entry, weight] : weights) parts.push_back({&entry->study, weight});

    if (!same_shape.empty()) shape.counters = combine_studies(parts);
    if (same_shape.empty() && !borrowed) borrowed = for_another_shape(combine_studies(parts));
    shapes.push_back({same_shape.empty() ? &*borrowed : &shape.counters,
                      static_cast<double>(std::max<Nanos>(shape.time.total_ns, 1))});
  }
  static_cast<CounterStudy&>(kernel) = combine_studies(shapes);
  for (auto [one, end] = trials_.equal_range(kernel.name); one != end; ++one) take_trial(one->second, kernel);
  std::ranges::stable_sort(kernel.flaws, std::greater(), [](const Flaw& flaw) { return flaw.saving.value; });
  kernel.profiled_launches = 0;
  for (const Entry& entry : *entries) {
    kernel.profiled_launches += entry.study.profiled_launches;
    if (!kernel.accesses) kernel.accesses = entry.study.accesses;
    if (!kernel.listing) kernel.listing = entry.study.listing;
  }
}

}  // namespace hotwarp::diagnose
