#include "report/analysis/analysis_json.hpp"

#include <array>

#include "base/json_writer.hpp"
#include "report/document/notice_json.hpp"

// JsonWriter finds each `write_fields` through its argument, so they stand in the namespace around those types.
namespace hotwarp {

static void write_fields(JsonWriter& json, const Device& device) {
  json.field("id", device.id)
      .text_or_null("name", device.name)
      .text_or_null("compute_capability", device.compute_capability);
  json.field("sm_count", device.sm_count).field("memory_bytes", device.memory_bytes).field("l2_bytes", device.l2_bytes);
  json.field("dram_bytes_per_s", device.dram_bytes_per_s).field("clock_hz", device.clock_hz);
}

static void write_fields(JsonWriter& json, const Environment& environment) {
  json.text_or_null("gpu", environment.gpu()).text_or_null("driver", environment.driver);
  json.text_or_null("cuda", environment.cuda).text_or_null("cpu", environment.cpu);
  json.field("devices", environment.devices).field("program", environment.program);
  json.field("capture_commands", environment.capture_commands);
  json.field("tools", environment.tools).field("settings", environment.provenance.settings());
}

static void write_fields(JsonWriter& json, const Input& input) {
  json.field("path", input.path).field("format", input.format_name());
}

static void write_fields(JsonWriter& json, const Communication& time) {
  json.field("total_ns", time.exposed_ns + time.hidden_ns);
  json.field("exposed_ns", time.exposed_ns).field("hidden_ns", time.hidden_ns);
}

static void write_fields(JsonWriter& json, const DeviceTime& time) {
  json.field("device", time.device).field("gpu_busy_ns", time.busy_ns).field("idle_ns", time.idle_ns);
  json.field("kernel_ns", time.kernel_ns).field("transfer_ns", time.transfer_ns);
  json.field("communication", time.communication);
}

static void write_fields(JsonWriter& json, const TimeBreakdown& time) {
  json.field("basis", to_string(time.basis)).field("span_ns", time.span_ns).field("startup_ns", time.startup_ns);
  json.field("paused_ns", time.paused_ns).field("untraced_span_ns", time.untraced_span_ns);
  json.text_or_null("untraced_basis", time.untraced_basis ? to_string(*time.untraced_basis) : "");
  json.field("gpu_busy_ns", time.gpu_busy_ns).field("idle_ns", time.idle_ns);
  json.field("kernel_ns", time.kernel_ns).field("graph_ns", time.graph_ns).field("transfer_ns", time.transfer_ns);
  json.field("api_ns", time.api_ns).field("sync_ns", time.sync_ns);
  json.field("communication", time.communication).field("devices", time.devices);
}

static void write_identity(JsonWriter& json, const RankStats& rank) {
  json.field("rank", rank.process.rank).field("pid", rank.process.pid).text_or_null("host", rank.process.host);
  json.text_or_null("file", rank.file);
}

static void write_fields(JsonWriter& json, const RankStats& rank) {
  write_identity(json, rank);
  json.field("bound", to_string(rank.bound)).field("own_ns", rank.time.own_ns()).field("time", rank.time);
  json.field("peak_memory_bytes", rank.peak_memory_bytes);
}

static void write_job(JsonWriter& json, const Analysis& analysis) {
  json.field("ranks", analysis.ranks);
  json.field("slowest_rank_index", analysis.ranks.empty() ? std::nullopt : std::optional(analysis.slowest));
  const auto write_straggler = [&] {
    const Straggler& straggler = *analysis.straggler;
    write_identity(json.field("index", straggler.rank), analysis.ranks[straggler.rank]);
    json.field("lag_ns", straggler.lag_ns).field("lag_pct", straggler.lag_pct).field("matters", straggler.matters);
    json.field("saving_ns", straggler.saving_ns).text_or_null("stage", path_text(straggler.stage));
    json.field("extra_gpu_ns", straggler.extra_gpu_ns).field("extra_idle_ns", straggler.extra_idle_ns);
  };
  json.field("straggler", analysis.straggler ? std::optional(write_straggler) : std::nullopt);
}

static void write_fields(JsonWriter& json, const Tally& time) {
  const bool is_timed = time.total_ns > 0 || time.max_ns;  // A table of sizes counts copies without timing them.
  json.field("count", time.count).field("total_ns", is_timed ? std::optional(time.total_ns) : std::nullopt);
  json.field("min_ns", time.min_ns).field("median_ns", time.median_ns).field("max_ns", time.max_ns);
}

static void write_fields(JsonWriter& json, const TransferTotal& transfer) {
  json.field("direction", to_string(transfer.kind.direction)).field("memory", to_string(transfer.kind.memory));
  write_fields(json, transfer.time);
  json.field("bytes", transfer.bytes).field("bytes_per_s", transfer.bytes_per_s());
}

static void write_fields(JsonWriter& json, const ApiTotal& call) {
  write_fields(json.field("name", call.name), call.time);
}
static void write_fields(JsonWriter& json, const GraphStats& graph) {
  write_fields(json.field("name", graph.name), graph.time);
}
static void write_fields(JsonWriter& json, const Share& share) {
  json.field("name", share.name).field("pct", share.pct);
}

static void write_fields(JsonWriter& json, const SourceLocation& source) {
  json.field("file", source.file).field("line", source.line).text_or_null("text", source.text);
  json.text_or_null("function", source.function);
}

static void write_fields(JsonWriter& json, const SiteShare& site) {
  write_fields(json, site.location);
  json.field("share_pct", site.pct).text_or_null("what", site.what);
}

static void write_cost(JsonWriter& json, const Cost& cost) {
  json.field("gpu_ns", cost.gpu_ns).field("host_ns", cost.host_ns).field("wait_ns", cost.wait_ns);
  json.field("launches", cost.launches);
}

static void write_fields(JsonWriter& json, const LineStats& line) {
  write_fields(json, line.location);
  write_cost(json, line);
}

static void write_fields(JsonWriter& json, const OperatorStats& row) {
  json.field("name", row.name).field("kind", to_string(row.kind));
  json.text_or_null("phase", row.phase == Phase::kOther ? "" : to_string(row.phase));
  json.field("calls", row.calls).field("gpu_ns", row.gpu_ns).field("source", row.source);
  json.objects("inputs", row.operands,
               [&](const Operand& input) { json.field("shape", input.shape).text_or_null("type", input.type); });
  json.text_or_null("math_type", row.type == MathType::kUnknown ? "" : to_string(row.type));
  json.field("flops", row.flops).field("bytes", row.bytes).field("roof_pct", row.roof_pct);
}

static void write_fields(JsonWriter& json, const MemoryUse::Holder& line) {
  write_fields(json, line.location);
  json.field("bytes", line.bytes);
}

static void write_fields(JsonWriter& json, const MemorySplit& split) {
  for (const MemoryRole role : MemorySplit::kRoles) json.field(std::string(to_string(role)) + "_bytes", split[role]);
}

static void write_fields(JsonWriter& json, const MemoryUse::Growth& growth) {
  json.field("loop", growth.loop).field("bytes", growth.bytes).field("lines", growth.lines);
}

static void write_fields(JsonWriter& json, const MemoryUse::Failure& failure) {
  json.field("bytes", failure.bytes).field("source", failure.source);
}

static void write_fields(JsonWriter& json, const MemoryUse& memory) {
  json.field("device", memory.device).field("peak_bytes", memory.peak_bytes).field("lines", memory.lines);
  json.field("split", memory.split)
      .field("reserve_bytes", memory.reserve_bytes)
      .field("limit_bytes", memory.limit_bytes);
  json.field("growth", memory.growth).field("failure", memory.failure);
}

static void write_fields(JsonWriter& json, const CompilerCost& row) {
  write_fields(json, row.location);
  json.text_or_null("reason", row.reason).field("count", row.count).field("host_ns", row.host_ns);
}

static void write_code(JsonWriter& json, const Code& code) {
  const auto in_full = [&](const NamedCost& row) { write_cost(json.field("name", row.name), row); };
  const auto on_gpu = [&](const NamedCost& row) { json.field("name", row.name).field("gpu_ns", row.gpu_ns); };
  json.field("lines", code.lines).field("operators", code.operators);
  json.objects("modules", code.modules, in_full).objects("phases", code.phases, in_full);
  json.objects("operator_kinds", code.kinds, on_gpu).objects("math_types", code.math_types, on_gpu);
  const std::optional<ModelFlops>& count = code.model_flops;
  json.field("mfu_pct", count ? count->pct : std::nullopt);
  json.field("mfu_covered_pct", count ? std::optional(count->covered_pct) : std::nullopt);
  json.field("model_flops", count ? std::optional(count->flops) : std::nullopt).field("memory", code.memory);
  json.field("other_memory", code.other_memory)
      .field("graph_breaks", code.graph_breaks)
      .field("recompiles", code.recompiles);
}

static void write_fields(JsonWriter& json, const HotLine& line) {
  write_fields(json, line.location);
  json.field("samples_pct", line.samples_pct).text_or_null("stall", line.stall);
}

static void write_fields(JsonWriter& json, const Roofline& point) {
  json.field("precision", point.precision)
      .field("flop_per_byte", point.flop_per_byte)
      .field("flop_per_s", point.flop_per_s);
  json.field("peak_flop_per_s", point.peak_flop_per_s).field("peak_bytes_per_s", point.peak_bytes_per_s);
}

static void write_fields(JsonWriter& json, const Evidence& evidence) {
  json.field("name", evidence.name).field("value", evidence.value).field("unit", evidence.unit);
}

static void write_fields(JsonWriter& json, const Fix& fix) {
  json.field("name", fix.name).field("settings", fix.settings);
}

static void write_fields(JsonWriter& json, const Unchecked& rule) {
  json.field("cause", to_string(rule.cause)).field("missing_metrics", rule.missing);
}

static void write_fields(JsonWriter& json, const Flaw& flaw) {
  json.field("cause", to_string(flaw.cause)).field("basis", to_string(flaw.basis)).field("summary", flaw.summary);
  json.field("saving_pct", 100 * flaw.saving.value).field("source", flaw.source);
}

static void write_counters(JsonWriter& json, const CounterStudy& study) {
  const KeyFigures& figures = study.figures;
  json.field("bound", to_string(study.bound)).text_or_null("bound_reason", study.bound_reason);
  json.field("profiled_launches", study.profiled_launches).field("profiled_mean_ns", study.profiled_mean_ns);
  json.field("avg_sm_pct", figures.sm_pct)
      .field("avg_memory_pct", figures.memory_pct)
      .field("avg_dram_pct", figures.dram_pct);
  json.field("avg_occupancy_pct", figures.occupancy_pct)
      .field("theoretical_occupancy_pct", figures.theoretical_occupancy_pct);
  json.text_or_null("occupancy_limiter", study.occupancy_limiter).field("ipc", figures.ipc);
  json.field("l1_hit_pct", figures.l1_hit_pct).field("l2_hit_pct", figures.l2_hit_pct);
}

static void write_durations(JsonWriter& json, std::uint64_t launches, const Tally& time) {
  json.field("launches", launches)
      .field("total_duration_ns", time.count > 0 ? std::optional(time.total_ns) : std::nullopt);
  json.field("min_ns", time.min_ns).field("median_ns", time.median_ns).field("max_ns", time.max_ns);
  json.field("p90_ns", time.p90_ns).field("p99_ns", time.p99_ns);
}

static void write_fields(JsonWriter& json, const ShapeStats& shape) {
  const auto extent = [&](Dim3 LaunchShape::*part) -> std::optional<std::array<std::uint32_t, 3>> {
    if (!shape.launch.shape) return std::nullopt;
    const Dim3 size = *shape.launch.shape.*part;
    return std::array{size.x, size.y, size.z};
  };
  json.field("grid", extent(&LaunchShape::grid)).field("block", extent(&LaunchShape::block));
  json.field("shared_bytes_per_block", shape.launch.shared_bytes_per_block);
  write_durations(json, shape.launches, shape.time);
  write_counters(json, shape.counters);
}

static void write_fields(JsonWriter& json, const Ceiling& ceiling) {
  json.field("bytes", ceiling.bytes).field("is_footprint", ceiling.is_exact);
  json.field("flops", ceiling.flops > 0 ? std::optional(ceiling.flops) : std::nullopt)
      .field("time_pct", 100 * ceiling.time_share);
}

static void write_fields(JsonWriter& json, const AccessStudy& study) {
  json.field("is_whole", study.is_whole);
  json.objects("instructions", study.rows, [&](const AccessRow& row) {
    json.field("source", row.location).field("space", to_string(row.memory.space)).field("reads", row.memory.reads);
    json.field("writes", row.memory.writes).field("bytes", row.memory.bytes).field("requests", row.requests);
    json.field("lane_stride_bytes", row.lane_stride_bytes)
        .field("cost", row.units)
        .field("ideal_cost", row.ideal_units);
  });
  json.objects("arrays", study.arrays, [&](const ArrayRow& array) {
    json.field("number", array.number).field("bytes", array.bytes).field("read_bytes", array.read_bytes);
    json.field("written_bytes", array.written_bytes).field("loaded_bytes", array.requested_bytes);
  });
  json.objects("kernels", study.depends_on, [&](const auto& other) {
    const auto fed = study.feeds.find(other.first);
    json.field("name", other.first)
        .field("is_dependent", other.second)
        .field("fed_bytes", fed == study.feeds.end() ? 0 : fed->second);
  });
}

static void write_fields(JsonWriter& json, const KernelStats& kernel) {
  json.field("name", kernel.name).field("short_name", kernel.short_name).field("full_names", kernel.full_names);
  json.text_or_null("library", kernel.library).text_or_null("launched_by", kernel.launched_by);
  json.text_or_null("stage", path_text(kernel.stage)).field("stage_is_guessed", kernel.stage_is_guessed);
  write_durations(json, kernel.launches, kernel.time);
  json.field("registers_per_thread", kernel.registers_per_thread);
  write_counters(json, kernel);
  json.field("stalls", kernel.stalls).field("units", kernel.units).field("roofline", kernel.roofline);
  json.field("metrics", kernel.metrics).field("missing_metrics", kernel.missing).field("shapes", kernel.shapes);
  json.field("source_hint", kernel.source_hint).field("hot_lines", kernel.hot_lines);
  json.field("flaws", kernel.flaws)
      .field("unchecked", kernel.unchecked)
      .field("optimization_hints", kernel.optimization_hints);
  json.field("ceiling", kernel.ceiling)
      .field("accesses", kernel.accesses ? std::optional(*kernel.accesses) : std::nullopt);
}

static void write_fields(JsonWriter& json, const Spread::Outlier& outlier) {
  json.field("call", outlier.call).field("host_ns", outlier.host_ns);
}

static void write_fields(JsonWriter& json, const Spread& spread) {
  json.field("min_ns", spread.min_ns)
      .field("p10_ns", spread.p10_ns)
      .field("p90_ns", spread.p90_ns)
      .field("max_ns", spread.max_ns);
  json.field("outlier_count", spread.outlier_count).field("outliers", spread.outliers);
}

static void write_fields(JsonWriter& json, const StageStats& stage) {
  json.field("name", stage.name()).field("path_names", stage.path_names).field("path", stage.path());
  json.field("calls", stage.calls).field("host_ns", stage.host_ns).field("gpu_ns", stage.gpu_ns);
  json.field("inferred_gpu_ns", stage.gpu_ns ? std::optional(stage.inferred_gpu_ns) : std::nullopt);
  json.field("communication_ns", stage.idle_ns ? std::optional(stage.communication_ns) : std::nullopt);
  json.field("idle_ns", stage.idle_ns);
  json.field("median_ns", stage.spread ? std::optional(stage.spread->median_ns) : std::nullopt);
  json.field("median_gpu_ns", stage.spread ? stage.spread->median_gpu_ns : std::nullopt).field("spread", stage.spread);
}

static void write_fields(JsonWriter& json, const Trial& trial) {
  const auto saving = [](std::optional<double> change) { return change ? std::optional(-*change) : std::nullopt; };
  json.field("name", trial.name)
      .field("outcome", to_string(trial.outcome))
      .field("saving_pct", saving(trial.change_pct));
  json.field("saving_low_pct", saving(trial.high_pct)).field("saving_high_pct", saving(trial.low_pct));
}

static void write_fields(JsonWriter& json, const Finding& finding) {
  const auto saving = [&](double Estimate::*part) {
    return finding.saving_ns ? std::optional(to_nanos(*finding.saving_ns.*part)) : std::nullopt;
  };
  json.field("cause", to_string(finding.cause)).field("title", finding.title).text_or_null("kernel", finding.kernel);
  json.text_or_null("stage", path_text(finding.stage))
      .field("source", finding.source)
      .field("saving_ns", saving(&Estimate::value));
  json.field("saving_low_ns", saving(&Estimate::low)).field("saving_high_ns", saving(&Estimate::high));
  json.field("saving_per_step_ns",
             finding.saving_per_step_ns ? std::optional(to_nanos(*finding.saving_per_step_ns)) : std::nullopt);
  const bool was_timed = finding.trial && finding.trial->outcome == Trial::Outcome::kFaster;
  json.field("saving_pct", finding.saving_pct).field("basis", was_timed ? "measured" : to_string(finding.basis));
  json.field("summary", finding.summary).field("evidence", finding.evidence).field("action", finding.action);
  json.field("fix", finding.fix.name.empty() ? std::nullopt : std::optional(finding.fix));
  json.field("why", finding.why).field("risks", finding.risks).field("validation", finding.validation);
  json.text_or_null("expect", finding.expect).field("sites", finding.sites).field("key", finding.key());
  json.text_or_null("sketch", finding.sketch).text_or_null("ceiling", finding.ceiling);
  json.text_or_null("try_command", finding.try_command).field("trial", finding.trial);
}

static void write_fields(JsonWriter& json, const PlannedChange& step) {
  json.field("cause", to_string(step.cause)).field("title", step.title).text_or_null("kernel", step.kernel);
  json.field("saving_ns", step.saving_ns)
      .field("remaining_ns", step.remaining_ns)
      .field("bound", to_string(step.bound));
}

static void write_fields(JsonWriter& json, const SetAside& item) {
  json.text_or_null("kernel", item.kernel)
      .text_or_null("cause", item.cause ? to_string(*item.cause) : "")
      .field("reason", item.reason);
}

static void write_fields(JsonWriter& json, const SanitizerLog& log) {
  json.field("verdict", log.clean ? "clean" : "failed").field("errors", log.errors).field("messages", log.messages);
}

static void write_fields(JsonWriter& json, const PrintedMetric& metric) {
  json.field("unit", metric.unit).field("values", metric.values);
}

static void write_fields(JsonWriter& json, const StepCounts& counts) {
  for (const auto& [name, figure] : kStepCounts) json.field(name, counts.*figure);
}

static void write_fields(JsonWriter& json, const Period& period) {
  json.text_or_null("name", period.name).field("steps", period.steps).field("median_ns", period.median_ns);
  json.field("mean_ns", period.mean_ns).field("p99_ns", period.p99_ns).field("counts", period.counts);
}

static void write_fields(JsonWriter& json, const LoopStats& loop) {
  json.text_or_null("name", loop.name).field("origin", to_string(loop.origin)).field("source", loop.source);
  json.field("parent", loop.parent).field("iterations", loop.iterations).field("per_parent", loop.per_parent);
  json.field("mean_ns", loop.mean_ns).field("p99_ns", loop.p99_ns);
  json.field("median_ns", loop.steps > 0 ? std::optional(loop.median_ns) : std::nullopt);
}

static void write_fields(JsonWriter& json, const Serving& serving) {
  json.field("first_token", serving.first_token).field("batch_sizes", serving.batch_sizes);
  json.field("weight_bytes", serving.weight_bytes).field("least_ns", serving.least_ns);
}

static void write_fields(JsonWriter& json, const SteadyState& state) {
  json.field("source", to_string(state.source)).field("loop", state.loop).text_or_null("doubt", state.doubt);
  write_fields(json, static_cast<const Period&>(state));
  json.field("untraced_median_ns", state.untraced_median_ns)
      .field("untraced_steps", state.untraced_steps)
      .field("min_ns", state.min_ns)
      .field("p10_ns", state.p10_ns);
  json.field("p90_ns", state.p90_ns).field("max_ns", state.max_ns).field("covered_pct", state.covered_pct);
  json.field("judged", state.is_judged)
      .field("time", state.is_judged ? std::optional(state.tables.time) : std::nullopt);
  json.field("warm_up_ns", state.warm_up_ns).field("warm_up_steps", state.warm_up_steps);
  json.objects("one_time", state.one_time, [&](const OneTimeCost& cost) {
    json.field("kind", to_string(cost.kind)).field("ns", cost.ns).text_or_null("advice", cost.advice);
  });
  json.objects("one_offs", state.one_offs, [&](const OneOff& event) {
    json.field("kind", to_string(event.kind)).field("after_step", event.after_step).field("extra_ns", event.extra_ns);
  });
  std::vector<Period> timed(state.nested.begin(), state.nested.end());
  std::erase_if(timed, [](const Period& period) { return period.steps == 0; });
  json.field("nested", timed).field("other_kinds", state.other_kinds).field("serving", state.serving);
}

static void write_fields(JsonWriter& json, const Analysis& analysis) {
  json.field("schema", "hotwarp.analysis/1").field("hotwarp", HOTWARP_VERSION).field("inputs", analysis.inputs);
  json.field("environment", analysis.environment);
  report::write_notices(json, analysis.notices);
  json.field("sanitizer", analysis.sanitizer);
  json.text_or_null("range", analysis.range).field("bound", to_string(analysis.bound)).field("time", analysis.time);
  json.field("steady_state", analysis.steady_state).field("loops", analysis.loops);
  json.field("findings", analysis.diagnosis.findings).field("plan", analysis.diagnosis.plan);
  json.field("set_aside", analysis.diagnosis.set_aside).text_or_null("next_command", analysis.next_command);
  write_job(json, analysis);
  json.text_or_null("step", analysis.step_stage() != nullptr ? analysis.step_stage()->path() : "");
  json.field("stages", analysis.stages).field("kernels", analysis.kernels).field("graphs", analysis.graphs);
  json.field("transfers", analysis.transfers).field("api_calls", analysis.api_calls);
  json.field("page_faults", [&] {
    const auto counted = [](std::uint64_t count) { return count > 0 ? std::optional(count) : std::nullopt; };
    json.field("gpu", counted(analysis.gpu_page_faults)).field("cpu", counted(analysis.cpu_page_faults));
  });
  json.field("wall",
             [&] { json.field("plain_ns", analysis.wall.plain_ns).field("traced_ns", analysis.wall.traced_ns); });
  json.field("printed", analysis.printed);
  write_code(json, analysis.code);
}

std::string report::analysis_json(const Analysis& analysis) { return to_json(analysis); }

}  // namespace hotwarp
