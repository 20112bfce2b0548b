// The kernels: one table, a block for each of the longest, and the data for CSV.
#include <algorithm>
#include <span>

#include "base/text.hpp"
#include "model/kernels/kernel_name.hpp"
#include "report/analysis/analysis_sections.hpp"
#include "result/kernel_figures.hpp"

namespace hotwarp::report {
namespace {

std::string share_list(std::span<const Share> shares) {
  std::vector<std::string> parts;
  for (const Share& share : shares) parts.push_back(strf("{} {}", share.name, format_percent(share.pct)));
  return join(parts, ", ");
}

std::string roofline_phrase(const Roofline& point) {
  const RoofPosition position = roof_position(point);
  return strf("{} {} FLOP/byte (the ridge is at {}), {} GFLOP/s, {} of the {} roof", format_number(point.flop_per_byte),
              point.precision, format_number(position.ridge_flop_per_byte), format_number(point.flop_per_s / 1e9),
              format_percent(position.roof_pct), position.is_under_memory_roof ? "memory" : "compute");
}

std::string percent_phrase(std::optional<double> pct) { return display_text(percentage(pct)); }

struct KernelEntry {
  Table::Column column;
  Cell cell;
  bool is_known = true;
};

KernelEntry kernel_entry(KernelColumn column, const KernelStats& kernel, Nanos all_ns) {
  const bool is_profiled = kernel.profiled_launches > 0;
  switch (column) {
    case KernelColumn::kLaunches:
      return {{"Launches"}, Count{kernel.launches}};
    case KernelColumn::kTotal:
      return {{"Total"}, duration(kernel.total_ns())};
    case KernelColumn::kShare:
      return {{.heading = "Share", .is_share = true}, share_of(kernel.total_ns(), all_ns)};
    case KernelColumn::kMedian:
      return {{"Median"}, duration(kernel.time.median_ns)};
    case KernelColumn::kBound:
      return {{"Bound", kLeft}, std::string(to_string(kernel.bound)), is_profiled};
    case KernelColumn::kMeasuredBound:
      return {{"Bound", kLeft}, std::string(is_profiled ? to_string(kernel.bound) : "-"), is_profiled};
    case KernelColumn::kSm:
      return {{"SM"}, percentage(kernel.figures.sm_pct), is_profiled};
    case KernelColumn::kDram:
      return {{"DRAM"}, percentage(kernel.figures.dram_pct), is_profiled};
    case KernelColumn::kOccupancy:
      return {{"Occupancy"}, percentage(kernel.figures.occupancy_pct), is_profiled};
    case KernelColumn::kLibrary:
      return {{"Library", kLeft}, kernel.library, !kernel.library.empty()};
    case KernelColumn::kTopStall:
      return {{"Top stall", kLeft}, top_stall(kernel).value_or("-"), !kernel.stalls.empty()};
  }
  return {};
}

std::string access_phrase(const AccessRow& row) {
  const auto [space, reads, writes, bytes] = row.memory;
  const std::string stride = !row.lane_stride_bytes       ? "no stride"
                             : row.lane_stride_bytes == 0 ? "shared by lanes"
                                                          : strf("lanes {} B apart", *row.lane_stride_bytes);
  return strf("{}{} {} of {} B, {}: {} {} per request where {} would do",
              row.location ? source_phrase(*row.location) + ", " : "", to_string(space),
              reads && writes ? "atomics"
              : reads         ? "loads"
                              : "stores",
              bytes, stride, format_number(row.units), space == Space::kGlobal ? "sectors" : "wavefronts",
              format_number(row.ideal_units));
}

}  // namespace

void add_accesses(const AccessStudy& study, Facts& block) {
  constexpr std::size_t kMostRows = 4;
  for (const AccessRow& row : first_of(study.rows, kMostRows)) block.add("Access", access_phrase(row));
  std::vector<ArrayRow> arrays = study.arrays;
  std::ranges::stable_sort(arrays, std::greater(),
                           [](const ArrayRow& one) { return one.read_bytes + one.written_bytes; });
  for (const ArrayRow& array : first_of(arrays, kMostRows)) {
    block.add("Array",
              strf("{}, of {}: {}{} read, {} written, {} loaded in all", array.number, format_bytes(array.bytes),
                   study.is_whole ? "" : "at least ", format_bytes(array.read_bytes), format_bytes(array.written_bytes),
                   format_bytes(array.requested_bytes)));
  }
  for (const auto& [name, bytes] : study.feeds)
    block.add("Feeds", strf("{} to `{}`", format_bytes(bytes), short_name(name)));
}

Facts kernel_block(const KernelStats& kernel) {
  constexpr std::size_t kListed = 4, kLongestName = 400;
  Facts block{strf("`{}`", kernel.short_name)};
  if (kernel.name != kernel.short_name) block.add("Name", strf("`{}`", elide(kernel.name, kLongestName)));
  block.add("Library", kernel.library);
  block.add("Launched by", kernel.launched_by);
  block.add("Stage", path_text(kernel.stage) + (kernel.stage_is_guessed ? " (a guess from its name)" : ""));
  if (kernel.source_hint) block.add("Source", strf("{}:{}", kernel.source_hint->file, kernel.source_hint->line));
  for (const ShapeStats& shape : first_of(kernel.shapes, kListed)) {
    if (!shape.launch.shape) continue;
    block.add("Shape", strf("{}: {}{}", to_string(*shape.launch.shape), format_plural(shape.launches, "launch"),
                            shape.time.count > 0 ? ", " + format_duration(shape.time.total_ns) : ""));
  }
  if (const Tally& time = kernel.time; time.count > 1 && time.p99_ns)
    block.add("Launch", strf("p50 {}, p90 {}, p99 {}", duration_phrase(time.median_ns), duration_phrase(time.p90_ns),
                             duration_phrase(time.p99_ns)));
  if (kernel.registers_per_thread) block.add("Registers", strf("{} a thread", *kernel.registers_per_thread));
  if (kernel.accesses) add_accesses(*kernel.accesses, block);
  if (const auto& least = kernel.ceiling) {
    block.add("Ceiling",
              strf("{}{}{} would take {} of its time", least->is_exact ? "" : "at most ", format_bytes(least->bytes),
                   least->flops > 0 ? strf(" and {} GFLOP", format_number(least->flops / 1e9)) : "",
                   format_percent(100 * least->time_share)));
  }
  if (kernel.profiled_launches == 0) {
    block.add("Counters", "none were collected");
    for (const std::string& hint : kernel.optimization_hints) block.add("Hint", hint);
    return block;
  }
  const KeyFigures& figures = kernel.figures;
  block.add("Bound", strf("{}: {}", to_string(kernel.bound), kernel.bound_reason));
  block.add("Busy", share_list(first_of(kernel.units, kListed)), Fact::Tag::kBreakdown);
  if (figures.occupancy_pct || figures.theoretical_occupancy_pct) {
    block.add("Occupancy", strf("{} achieved, {} possible{}", percent_phrase(figures.occupancy_pct),
                                percent_phrase(figures.theoretical_occupancy_pct),
                                kernel.occupancy_limiter.empty() ? "" : ", limited by " + kernel.occupancy_limiter));
  }
  if (figures.ipc) block.add("IPC", format_number(*figures.ipc));
  if (figures.l1_hit_pct || figures.l2_hit_pct)
    block.add("Hit rates",
              strf("L1 {}, L2 {}", percent_phrase(figures.l1_hit_pct), percent_phrase(figures.l2_hit_pct)));
  block.add("Stalls", share_list(first_of(kernel.stalls, kListed)), Fact::Tag::kBreakdown);
  if (kernel.roofline) block.add("Roofline", roofline_phrase(*kernel.roofline));
  for (const HotLine& line : first_of(kernel.hot_lines, 2)) {
    block.add("Hot line",
              strf("{}, {} of samples, mostly {}", source_phrase(line.location), format_percent(line.samples_pct),
                   line.stall),
              Fact::Tag::kBreakdown);
  }
  for (const std::string& hint : kernel.optimization_hints) block.add("Hint", hint);
  if (!kernel.missing.empty())
    block.add("Missing", "`" + join(kernel.missing, "`, `") + "`", Fact::Tag::kMissingCounters);
  return block;
}

Table kernel_table(const Analysis& analysis, std::span<const KernelStats> kernels,
                   std::initializer_list<KernelColumn> columns) {
  const Nanos all_ns = all_kernels_ns(analysis);
  Table table{{{"Kernel", kLeft}}};
  table.rows.reserve(kernels.size());
  for (const KernelStats& kernel : kernels) table.rows.push_back({kernel.short_name});
  for (const KernelColumn column : columns) {
    const auto entry = [&](const KernelStats& kernel) { return kernel_entry(column, kernel, all_ns); };
    if (std::none_of(kernels.begin(), kernels.end(), [&](const auto& kernel) { return entry(kernel).is_known; }))
      continue;
    table.columns.push_back(entry(kernels.front()).column);
    for (std::size_t i = 0; i < kernels.size(); ++i) table.rows[i].push_back(entry(kernels[i]).cell);
  }
  return table;
}

void add_kernels(const Analysis& analysis, Detail detail, Document& document) {
  if (analysis.kernels.empty()) return;
  constexpr std::size_t kOnOneScreen = 4, kAloneOnScreen = 10, kInFull = 30;
  const auto shown = first_of(analysis.kernels, detail == Detail::kFull      ? kInFull
                                                : analysis.stages.size() > 1 ? kOnOneScreen
                                                                             : kAloneOnScreen);
  using enum KernelColumn;
  Table table = kernel_table(analysis, shown,
                             {kLaunches, kTotal, kShare, kMedian, kBound, kSm, kDram, kOccupancy, kLibrary, kTopStall});
  if (const PerStep each(analysis); detail == Detail::kOneScreen && each.has_steps()) {
    table.columns[0].heading = each.heading("Kernel");
    for (std::size_t i = 0; i < shown.size(); ++i)
      table.rows[i][1] = Reading{each(shown[i].launches)}, table.rows[i][2] = each.time(shown[i].time.total_ns);
  }
  // A screen may have room for fewer than are listed.
  if (analysis.kernels.size() > (detail == Detail::kFull ? kInFull : 2))
    table.columns.front().heading += strf(" ({} in all)", format_count(analysis.kernels.size()));
  if (detail == Detail::kFull) document.begin({"Kernels", Section::Tag::kKernels});
  document.add(analysis.diagnosis.findings.empty() ? Need::kHigh : Need::kLow, std::move(table), Block::Tag::kKernels);
}

void add_kernel_details(const Analysis& analysis, Document& document) {
  constexpr std::size_t kDetailed = 12;
  for (const KernelStats& kernel : first_of(analysis.kernels, kDetailed))
    document.add(kernel_block(kernel), Block::Tag::kKernels);
}

Table kernel_data_table(const Analysis& analysis) {
  Table table;
  for (const char* heading : {"name",
                              "grid",
                              "block",
                              "launches",
                              "total_duration_ns",
                              "median_ns",
                              "bound",
                              "registers_per_thread",
                              "avg_sm_pct",
                              "avg_memory_pct",
                              "avg_dram_pct",
                              "avg_occupancy_pct",
                              "theoretical_occupancy_pct",
                              "occupancy_limiter",
                              "ipc",
                              "l1_hit_pct",
                              "l2_hit_pct",
                              "top_stall",
                              "stage",
                              "library",
                              "source_hint"}) {
    table.columns.push_back({heading});
  }
  const auto extent = [](const Dim3& size) { return strf("{}x{}x{}", size.x, size.y, size.z); };
  for (const KernelStats& kernel : analysis.kernels) {
    for (const auto& [launch, launches, time, stage_ns, counters] : kernel.shapes) {
      const KeyFigures& figures = counters.figures;
      table.rows.push_back(
          {kernel.name,
           launch.shape ? extent(launch.shape->grid) : "",
           launch.shape ? extent(launch.shape->block) : "",
           Count{launches},
           duration(time.count > 0 ? std::optional(time.total_ns) : std::nullopt),
           duration(time.median_ns),
           std::string(to_string(counters.bound)),
           Quantity{kernel.registers_per_thread},
           percentage(figures.sm_pct),
           percentage(figures.memory_pct),
           percentage(figures.dram_pct),
           percentage(figures.occupancy_pct),
           percentage(figures.theoretical_occupancy_pct),
           counters.occupancy_limiter,
           Quantity{figures.ipc},
           percentage(figures.l1_hit_pct),
           percentage(figures.l2_hit_pct),
           counters.stalls.empty() ? "" : top_stall(counters).value_or("-"),
           path_text(kernel.stage),
           kernel.library,
           kernel.source_hint ? strf("{}:{}", kernel.source_hint->file, kernel.source_hint->line) : ""});
    }
  }
  return table;
}

}  // namespace hotwarp::report
