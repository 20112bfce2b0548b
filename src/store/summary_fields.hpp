// The fields of a summary file.
#pragma once

#include <concepts>
#include <type_traits>

#include "base/text.hpp"
#include "store/records.hpp"
#include "store/summary_file.hpp"

namespace hotwarp::store {

template <>
struct Stored<Basis> {  // In this format, it is the cause that is measured.
  static std::string to(Basis basis) { return basis == Basis::kHypothesis ? "hypothesis" : "measured"; }
  static Basis from(const std::string& name) { return name == "measured" ? Basis::kPredicted : Basis::kHypothesis; }
};

template <>
struct Stored<CostKind> : StoredEnum<CostKind::kSetUp> {};
template <>
struct Stored<UntracedBasis> : StoredEnum<UntracedBasis::kEstimated> {};
template <>
struct Stored<StepSource> : StoredEnum<StepSource::kInferred> {};
template <>
struct Stored<Direction> : StoredEnum<Direction::kUnknown> {};
template <>
struct Stored<MemoryKind> : StoredEnum<MemoryKind::kUnknown> {};
template <>
struct Stored<RunBound> : StoredEnum<RunBound::kUnknown> {};
template <>
struct Stored<TimeBasis> : StoredEnum<TimeBasis::kKernelSum> {};

template <>
struct Stored<OperatorKind> : StoredEnum<OperatorKind::kOther> {};
template <>
struct Stored<MathType> : StoredEnum<MathType::kUnknown> {};
template <>
struct Stored<Phase> : StoredEnum<Phase::kOther> {};

template <>
struct Stored<Cause> {
  static std::string to(Cause cause) { return std::string(cause.name()); }
  static Cause from(const std::string& name) { return Cause::named(name); }
};

// A reference to a stage is stored as text. Where a name holds a slash, the reader restores it from the table of
// stages.
struct JoinedPath {
  static std::string to(const StagePath& path) { return path_text(path); }
  static StagePath from(const std::string& text) {
    const auto names = split(text, '/');
    return text.empty() ? StagePath() : StagePath(names.begin(), names.end());
  }
};

struct JoinedPaths {
  static std::map<std::string, Nanos> to(const std::map<StagePath, Nanos>& times) {
    std::map<std::string, Nanos> joined;
    for (const auto& [path, ns] : times) joined[path_text(path)] += ns;
    return joined;
  }
  static std::map<StagePath, Nanos> from(const std::map<std::string, Nanos>& joined) {
    std::map<StagePath, Nanos> times;
    for (const auto& [text, ns] : joined) times[JoinedPath::from(text)] = ns;
    return times;
  }
};

void visit_fields(Is<ProcessId> auto& it, auto field) {
  field("host", it.host)("pid", it.pid)("rank", it.rank)("name", it.name);
}

void visit_fields(Is<Communication> auto& it, auto field) {
  field("exposed_ns", it.exposed_ns)("hidden_ns", it.hidden_ns)("gpu_idle_ns", it.gpu_idle_ns);
}

void visit_fields(Is<DeviceTime> auto& it, auto field) {
  field("device", it.device)("busy_ns", it.busy_ns)("idle_ns", it.idle_ns)("kernel_ns", it.kernel_ns);
  field("transfer_ns", it.transfer_ns)("communication", it.communication);
}

void visit_fields(Is<TimeBreakdown> auto& it, auto field) {
  field("basis", it.basis)("span_ns", it.span_ns)("startup_ns", it.startup_ns);
  field("untraced_span_ns", it.untraced_span_ns)("gpu_busy_ns", it.gpu_busy_ns)("idle_ns", it.idle_ns);
  field("kernel_ns", it.kernel_ns)("graph_ns", it.graph_ns)("transfer_ns", it.transfer_ns)("api_ns", it.api_ns);
  field("sync_ns", it.sync_ns)("communication", it.communication)("devices", it.devices);
  field("paused_ns", it.paused_ns)("untraced_basis", it.untraced_basis);
}

void visit_fields(Is<Tally> auto& it, auto field) {
  field("count", it.count)("total_ns", it.total_ns)("min_ns", it.min_ns)("median_ns", it.median_ns);
  field("max_ns", it.max_ns)("p90_ns", it.p90_ns)("p99_ns", it.p99_ns);
}

void visit_fields(Is<KernelLaunch> auto& it, auto field) {
  field("full_name", it.full_name)("mangled_name", it.mangled_name)("shape", it.shape);
  field("registers_per_thread", it.registers_per_thread)("shared_bytes_per_block", it.shared_bytes_per_block);
  field("local_bytes_per_thread", it.local_bytes_per_thread)("launched_by", it.launched_by)("owner", it.owner);
  field("is_triton", it.is_triton);
}

void visit_fields(Is<ShapeStats> auto& it, auto field) {
  field("launch", it.launch)("launches", it.launches)("time", it.time).as("stage_ns", it.stage_ns, JoinedPaths());
}

void visit_fields(Is<KernelStats> auto& it, auto field) {
  field("name", it.name)("short_name", it.short_name)("full_names", it.full_names)("library", it.library);
  field("launched_by", it.launched_by)("launches", it.launches)("time", it.time)("shapes", it.shapes);
  field.as("stage", it.stage, JoinedPath())("registers_per_thread", it.registers_per_thread);
}

void visit_fields(Is<GraphStats> auto& it, auto field) { field("name", it.name)("time", it.time); }

void visit_fields(Is<TransferKind> auto& it, auto field) { field("direction", it.direction)("memory", it.memory); }

void visit_fields(Is<TransferTotal> auto& it, auto field) {
  field("kind", it.kind)("time", it.time)("bytes", it.bytes);
}

void visit_fields(Is<ApiTotal> auto& it, auto field) { field("name", it.name)("time", it.time); }

void visit_fields(Is<Spread::Outlier> auto& it, auto field) { field("call", it.call)("host_ns", it.host_ns); }

void visit_fields(Is<Spread> auto& it, auto field) {
  field("median_ns", it.median_ns)("p10_ns", it.p10_ns)("p90_ns", it.p90_ns)("min_ns", it.min_ns)("max_ns", it.max_ns);
  field("median_gpu_ns", it.median_gpu_ns)("outlier_count", it.outlier_count)("outliers", it.outliers);
}

void visit_fields(Is<StageStats> auto& it, auto field) {
  field("path_names", it.path_names)("calls", it.calls)("host_ns", it.host_ns)("gpu_ns", it.gpu_ns);
  field("inferred_gpu_ns", it.inferred_gpu_ns)("spread", it.spread)("communication_ns", it.communication_ns);
  field("idle_ns", it.idle_ns);
}

void visit_fields(Is<Evidence> auto& it, auto field) { field("name", it.name)("value", it.value)("unit", it.unit); }

void visit_fields(Is<Estimate> auto& it, auto field) { field("value", it.value)("low", it.low)("high", it.high); }

void visit_fields(Is<SourceLocation> auto& it, auto field) {
  field("file", it.file)("line", it.line).as("text", it.text, PublicSource())("function", it.function);
}

void visit_fields(Is<SiteShare> auto& it, auto field) {
  field("location", it.location)("pct", it.pct)("what", it.what);
}

void visit_cost(auto& it, auto field) {
  field("gpu_ns", it.gpu_ns)("host_ns", it.host_ns)("wait_ns", it.wait_ns)("launches", it.launches);
}

void visit_fields(Is<Cost> auto& it, auto field) { visit_cost(it, field); }

void visit_fields(Is<LineStats> auto& it, auto field) { visit_cost(it, field("location", it.location)); }

void visit_fields(Is<NamedCost> auto& it, auto field) { visit_cost(it, field("name", it.name)); }

void visit_fields(Is<Operand> auto& it, auto field) { field("shape", it.shape)("type", it.type); }

void visit_fields(Is<OperatorStats> auto& it, auto field) {
  field("name", it.name)("kind", it.kind)("phase", it.phase)("operands", it.operands)("type", it.type);
  field("calls", it.calls)("gpu_ns", it.gpu_ns)("flops", it.flops)("bytes", it.bytes)("roof_pct", it.roof_pct);
  field("source", it.source);
}

void visit_fields(Is<ModelFlops> auto& it, auto field) {
  field("flops", it.flops)("covered_pct", it.covered_pct)("pct", it.pct);
}

void visit_fields(Is<MemoryUse::Holder> auto& it, auto field) { field("location", it.location)("bytes", it.bytes); }

void visit_fields(Is<MemorySplit> auto& it, auto field) {
  field("parameters", it.bytes[0])("gradients", it.bytes[1])("optimiser", it.bytes[2])("activations", it.bytes[3]);
  field("other", it.bytes[4]);
}

void visit_fields(Is<MemoryUse::Growth> auto& it, auto field) {
  field("loop", it.loop)("bytes", it.bytes)("lines", it.lines);
}

void visit_fields(Is<MemoryUse::Failure> auto& it, auto field) { field("bytes", it.bytes)("source", it.source); }

void visit_fields(Is<MemoryUse> auto& it, auto field) {
  field("peak_bytes", it.peak_bytes)("lines", it.lines)("device", it.device)("split", it.split);
  field("reserve_bytes", it.reserve_bytes)("limit_bytes", it.limit_bytes)("growth", it.growth)("failure", it.failure);
}

void visit_fields(Is<CompilerCost> auto& it, auto field) {
  field("location", it.location)("reason", it.reason)("count", it.count)("host_ns", it.host_ns);
}

void visit_fields(Is<Code> auto& it, auto field) {
  field("total", it.total)("lines", it.lines)("operators", it.operators)("modules", it.modules)("kinds", it.kinds);
  field("phases", it.phases)("math_types", it.math_types)("model_flops", it.model_flops)("memory", it.memory);
  field("other_memory", it.other_memory)("graph_breaks", it.graph_breaks)("recompiles", it.recompiles);
}

void visit_fields(Is<Fix> auto& it, auto field) { field("name", it.name)("settings", it.settings); }

void visit_fields(Is<Finding> auto& it, auto field) {
  field("cause", it.cause)("fix", it.fix)("basis", it.basis)("title", it.title)("summary", it.summary);
  field("evidence", it.evidence)("action", it.action)("why", it.why)("risks", it.risks)("expect", it.expect);
  field("source", it.source)("kernel", it.kernel).as("stage", it.stage, JoinedPath());
  field("saving_ns", it.saving_ns)("saving_pct", it.saving_pct);
  field("validation", it.validation)("saving_per_step_ns", it.saving_per_step_ns)("sites", it.sites);
  field("sketch", it.sketch)("ceiling", it.ceiling);
}

void visit_fields(Is<PlannedChange> auto& it, auto field) {
  field("cause", it.cause)("kernel", it.kernel)("title", it.title)("saving_ns", it.saving_ns);
  field("remaining_ns", it.remaining_ns)("bound", it.bound);
}

void visit_fields(Is<SetAside> auto& it, auto field) {
  field("kernel", it.kernel)("cause", it.cause)("reason", it.reason);
}

void visit_fields(Is<Diagnosis> auto& it, auto field) {
  field("findings", it.findings)("plan", it.plan)("set_aside", it.set_aside);
}

void visit_fields(Is<StepCounts> auto& it, auto field) {
  field("launches", it.launches)("waits", it.waits)("copied_bytes", it.copied_bytes)("allocations", it.allocations);
}

void visit_fields(Is<OneTimeCost> auto& it, auto field) { field("kind", it.kind)("ns", it.ns)("advice", it.advice); }

void visit_fields(Is<OneOff> auto& it, auto field) {
  field("kind", it.kind)("after_step", it.after_step)("extra_ns", it.extra_ns);
}

void visit_period(auto& it, auto field) {
  field("name", it.name)("steps", it.steps)("median_ns", it.median_ns)("mean_ns", it.mean_ns)("counts", it.counts);
  field("block_ns", it.block_ns)("p99_ns", it.p99_ns);
}

void visit_fields(Is<Period> auto& it, auto field) { visit_period(it, field); }

void visit_fields(Is<LoopStats> auto& it, auto field) {
  visit_period(it, field);
  field("origin", it.origin)("source", it.source)("parent", it.parent)("iterations", it.iterations);
  field("per_parent", it.per_parent)("stage", it.stage);
}

void visit_fields(Is<Tables> auto& it, auto field) {
  field("time", it.time)("kernels", it.kernels)("graphs", it.graphs)("transfers", it.transfers);
  field("api_calls", it.api_calls)("stages", it.stages);
}

void visit_fields(Is<Serving> auto& it, auto field) {
  field("first_token", it.first_token)("batch_sizes", it.batch_sizes)("weight_bytes", it.weight_bytes);
  field("least_ns", it.least_ns);
}

void visit_fields(Is<SteadyState> auto& it, auto field) {
  visit_period(it, field);
  field("source", it.source)("min_ns", it.min_ns)("p10_ns", it.p10_ns)("p90_ns", it.p90_ns)("max_ns", it.max_ns);
  field("untraced_median_ns", it.untraced_median_ns)("covered_pct", it.covered_pct)("is_judged", it.is_judged);
  field("warm_up_ns", it.warm_up_ns)("warm_up_steps", it.warm_up_steps)("one_time", it.one_time);
  field("one_offs", it.one_offs)("nested", it.nested)("other_kinds", it.other_kinds)("tables", it.tables);
  field("untraced_steps", it.untraced_steps)("loop", it.loop)("default_loop", it.default_loop);
  field("is_chosen", it.is_chosen)("doubt", it.doubt)("serving", it.serving);
}

void visit_fields(Is<ProcessReport> auto& it, auto field) {
  field("process", it.process)("bound", it.bound)("time", it.time)("range_instances", it.range_instances);
  field("kernels", it.kernels)("graphs", it.graphs)("transfers", it.transfers)("api_calls", it.api_calls);
  field("stages", it.stages)("gpu_page_faults", it.gpu_page_faults)("cpu_page_faults", it.cpu_page_faults);
  field("loops", it.loops)("steady_state", it.steady_state)("was_searched_for_steps", it.was_searched_for_steps);
  field("code", it.code)("diagnosis", it.diagnosis).notices(it.notices);
}

void visit_fields(Is<ReduceChoices> auto& it, auto field) {
  field("range", it.range)("min_share_pct", it.min_share_pct)("had_counters", it.had_counters);
  field("step_at", it.step_at);
}

void visit_fields(Is<ReducedTrace> auto& it, auto field) {
  field("file", it.file)("choices", it.choices)("environment", it.environment).notices(it.notices);
  field("processes", it.processes);
}

}  // namespace hotwarp::store
