#include "base/json_writer.hpp"
#include "report/comparison/comparison.hpp"
#include "report/document/notice_json.hpp"

// JsonWriter finds each `write_fields` through its argument, so they stand in the namespace around those types.
namespace hotwarp {
namespace {

std::optional<Nanos> whole_ns(std::optional<double> ns) { return ns ? std::optional(to_nanos(*ns)) : std::nullopt; }

void write_time(JsonWriter& json, const Change& time) {
  json.field("baseline_ns", whole_ns(time.baseline)).field("candidate_ns", whole_ns(time.candidate));
  json.field("delta_ns", whole_ns(time.delta())).field("delta_pct", time.delta_pct());
}

void write_cause(JsonWriter& json, std::optional<Cause> cause) {
  json.text_or_null("cause", cause ? to_string(*cause) : "");
}

void write_noise(JsonWriter& json, const Judgement& figure) {
  const std::optional<Bounds>& interval = figure.interval_pct;
  json.field("interval_pct", interval ? std::optional(std::vector{interval->low, interval->high}) : std::nullopt);
  json.field("confidence", interval ? std::optional(kConfidence) : std::nullopt);
  json.field("noise", interval && !figure.interval_is_of_steps ? "measured" : "unknown");
  json.text_or_null("interval_from", !interval ? "" : figure.interval_is_of_steps ? "steps" : "processes");
  json.field("baseline_samples", figure.baseline_samples).field("candidate_samples", figure.candidate_samples);
}

}  // namespace

static void write_fields(JsonWriter& json, const Change& change) {
  json.field("baseline", change.baseline).field("candidate", change.candidate);
  json.field("delta", change.delta()).field("delta_pct", change.delta_pct());
}

static void write_fields(JsonWriter& json, const ParityFact& fact) {
  json.field("name", fact.name).text_or_null("baseline", fact.baseline).text_or_null("candidate", fact.candidate);
  json.field("status", to_string(fact.state)).field("effect", to_string(fact.effect));
}

static void write_fields(JsonWriter& json, const MetricChange& metric) {
  json.field("name", metric.name).field("unit", metric.unit);
  write_fields(json, metric.value);
}

static void write_fields(JsonWriter& json, const KernelChange& kernel) {
  json.field("name", kernel.name).text_or_null("baseline_name", kernel.baseline_name);
  json.field("match", to_string(kernel.match)).text_or_null("match_evidence", kernel.match_evidence);
  write_time(json, kernel.time_ns);
  write_cause(json, kernel.cause);
  json.text_or_null("explanation", kernel.explanation).field("launches", kernel.launches);
  json.text_or_null("baseline_shape", kernel.baseline_shape).text_or_null("candidate_shape", kernel.candidate_shape);
  json.field("metrics", kernel.metrics);
}

static void write_fields(JsonWriter& json, const StageChange& stage) {
  json.field("name", stage.path_names.back()).field("path", path_text(stage.path_names));
  json.field("path_names", stage.path_names);
  write_time(json, stage.time_ns);
  json.field("host", [&] { write_time(json, stage.host_ns); }).field("gpu", [&] { write_time(json, stage.gpu_ns); });
  json.field("calls", stage.calls);
}

static void write_fields(JsonWriter& json, const LineChange& line) {
  json.field("file", line.location.file).field("line", line.location.line);
  json.text_or_null("function", line.location.function).text_or_null("text", line.location.text);
  write_time(json, line.time_ns);
  json.field("gpu_ns", line.gpu_ns).field("host_ns", line.host_ns).field("wait_ns", line.wait_ns);
  json.field("launches", line.launches);
}

static void write_fields(JsonWriter& json, const TotalChange& total) {
  json.field("name", total.name);
  write_time(json, total.time_ns);
  json.field("count", total.count);
}

static void write_fields(JsonWriter& json, const Prediction& prediction) {
  json.field("cause", to_string(prediction.cause)).text_or_null("kernel", prediction.kernel);
  json.field("title", prediction.title).field("predicted_ns", to_nanos(prediction.predicted_ns.value));
  json.field("predicted_low_ns", to_nanos(prediction.predicted_ns.low));
  json.field("predicted_high_ns", to_nanos(prediction.predicted_ns.high));
  json.field("gained_ns", whole_ns(prediction.gained_ns)).field("resolved", prediction.is_resolved);
}

static void write_fields(JsonWriter& json, const Judgement& gate) {
  json.field("subject", to_string(gate.subject)).field("name", gate.name).field("unit", gate.unit);
  write_fields(json, gate.value);
  write_noise(json, gate);
  json.field("higher_is_better", gate.higher_is_better).field("verdict", to_string(gate.verdict));
}

static void write_fields(JsonWriter& json, const Steps& steps) {
  json.field("name", steps.name).field("baseline", steps.baseline).field("candidate", steps.candidate);
  json.field("inferred", steps.is_inferred).field("steady", steps.are_steady);
}

static void write_fields(JsonWriter& json, const LoopChange& loop) {
  json.text_or_null("name", loop.name).field("per_parent", loop.per_parent).field("mean_ns", loop.mean_ns);
  const SourceLocation source = loop.source.value_or(SourceLocation{});
  json.text_or_null("file", source.file).field("line", source.line > 0 ? std::optional(source.line) : std::nullopt);
}

static void write_fields(JsonWriter& json, const OneTimeChange& change) {
  write_time(json, change.time_ns);
  json.field("repaid_after_steps", change.repaid_after_steps);
}

static void write_fields(JsonWriter& json, const Results& results) {
  json.field("outcome", to_string(results.outcome))
      .field("summary", results.summary)
      .text_or_null("remedy", results.remedy);
  json.field("compared", results.compared).field("ignored", results.ignored);
}

static void write_fields(JsonWriter& json, const RunComparison& run) {
  json.field("verdict", to_string(run.verdict))
      .field("summary", report::verdict_line(run))
      .field("reasons", run.reasons);
  json.field("baseline", run.baseline_label).field("candidate", run.label).field("results", run.results);
  const auto write_end_to_end = [&] {
    const Judgement figure = run.end_to_end.value_or(Judgement{});
    json.field("basis", to_string(run.basis));
    write_time(json, figure.value);
    write_noise(json, figure);
    json.field("interleaved", run.is_interleaved);
  };
  json.field("end_to_end", run.end_to_end ? std::optional(write_end_to_end) : std::nullopt);
  json.field("per_step", run.per_step)
      .field("loops", run.loops)
      .field("one_time", run.one_time)
      .field("gates", run.gates)
      .field("controlled", run.is_controlled);
  write_cause(json, run.cause);
  json.field("explanations", run.explanations).field("predictions", run.predictions).field("parity", run.parity);
  json.field("kernels", run.kernels).field("stages", run.stages).field("totals", run.totals);
  json.field("transfers", run.transfers).field("api_calls", run.api_calls).field("metrics", run.metrics);
  json.field("lines", run.lines).field("operators", run.operators);
  report::write_notices(json, run.notices);
}

static void write_fields(JsonWriter& json, const Comparison& comparison) {
  json.field("schema", "hotwarp.comparison/1");
  json.field("threshold_pct", comparison.threshold_pct).field("gated", comparison.is_gated);
  write_fields(json, comparison.worst());
  json.field("candidates", comparison.candidates).field("progression", comparison.progression);
}

std::string report::comparison_json(const Comparison& comparison) { return to_json(comparison); }

}  // namespace hotwarp
