#include "measure/ranks/table_sum.hpp"

#include <algorithm>
#include <cmath>
#include <type_traits>
#include <utility>

#include "measure/stages.hpp"

namespace hotwarp::measure {

void TableSum::add(const Tables& tables) {
  const auto append = [](auto& to, const auto& from) { to.insert(to.end(), from.begin(), from.end()); };
  for (const KernelStats& kernel : tables.kernels) kernels_.add(kernel);
  append(others_.graphs, tables.graphs);
  append(others_.transfers, tables.transfers);
  append(others_.api_calls, tables.api_calls);
  append(others_.stages, tables.stages);
  consolidate_tables(others_);
  others_.stages = merge_stages(others_.stages);
}

void TableSum::put_into(Tables& tables) && {
  std::map<StagePath, std::optional<Spread>> spreads;
  for (const StageStats& stage : tables.stages) spreads[stage.path_names] = stage.spread;
  for (StageStats& stage : others_.stages) stage.spread = spreads[stage.path_names];
  others_.kernels = std::move(kernels_).finish();
  others_.time = tables.time;
  tables = std::move(others_);
}

void scale_tables(Tables& tables, double factor) {
  // What happened at all still did.
  const auto scale = [factor](auto& whole) {
    const double scaled = std::round(factor * static_cast<double>(whole));
    whole = static_cast<std::remove_reference_t<decltype(whole)>>(whole > 0 ? std::clamp(scaled, 1.0, 9e18) : 0);
  };
  const auto scale_known = [&](auto& whole) { whole ? scale(*whole) : void(); };
  const auto scale_tally = [&](Tally& time) { scale(time.count), scale(time.total_ns); };
  for (KernelStats& kernel : tables.kernels) {
    scale(kernel.launches), scale_tally(kernel.time);
    for (ShapeStats& shape : kernel.shapes) {
      scale(shape.launches), scale_tally(shape.time);
      for (auto& [stage, ns] : shape.stage_ns) scale(ns);
    }
  }
  for (GraphStats& graph : tables.graphs) scale_tally(graph.time);
  for (TransferTotal& copies : tables.transfers) scale_tally(copies.time), scale_known(copies.bytes);
  for (ApiTotal& calls : tables.api_calls) scale_tally(calls.time);
  for (StageStats& stage : tables.stages) {
    scale_known(stage.calls), scale_known(stage.host_ns), scale_known(stage.gpu_ns), scale_known(stage.idle_ns);
    scale(stage.inferred_gpu_ns), scale(stage.communication_ns);
  }
}

}  // namespace hotwarp::measure
