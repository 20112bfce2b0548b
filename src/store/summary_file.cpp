#include "store/summary_file.hpp"

#include "import/byte_source.hpp"
#include "import/limits.hpp"
#include "store/summary_fields.hpp"

namespace hotwarp::store {

namespace {

constexpr std::string_view kSummarySchema = "hotwarp.summary/1";

// What the rest of the analysis takes for granted.
void check_invariants(const Tables& tables) {
  for (const StageStats& stage : tables.stages) require(!stage.path_names.empty(), "path_names");
  for (const KernelStats& kernel : tables.kernels) require(!kernel.shapes.empty(), "shapes");
}

void check_invariants(const ReducedTrace& trace) {
  require(!trace.processes.empty(), "processes");
  for (const ProcessReport& process : trace.processes) {
    require(process.time.span_ns >= 0 && process.judged().time.span_ns >= 0, "time");
    check_invariants(process);
    if (process.steady_state) check_invariants(process.steady_state->tables);
    require(!process.steady_state || process.steady_state->steps > 0, "steps");
    for (std::size_t i = 0; i < process.loops.size(); ++i) require(process.loops[i].parent < i, "parent");
    if (const auto& state = process.steady_state)
      require(state->loop < process.loops.size() && state->default_loop < process.loops.size(), "loop");
  }
}

// A file keeps neither the slashes in stages' names nor the classes of kernels.
void restore_what_is_derived(ProcessReport& process) {
  std::map<StagePath, StagePath> paths;
  for (const StageStats& stage : process.stages) paths.emplace(JoinedPath::from(stage.path()), stage.path_names);
  const auto restored = [&](const StagePath& path) { return paths.contains(path) ? paths.at(path) : path; };
  for (Finding& finding : process.diagnosis.findings) finding.stage = restored(finding.stage);
  for (Tables* tables :
       {static_cast<Tables*>(&process), process.steady_state ? &process.steady_state->tables : nullptr}) {
    if (tables == nullptr) continue;
    for (KernelStats& kernel : tables->kernels) {
      kernel.classify();
      kernel.stage = restored(kernel.stage);
      for (ShapeStats& shape : kernel.shapes) {
        for (const auto& [path, ns] : std::exchange(shape.stage_ns, {})) shape.stage_ns[restored(path)] = ns;
      }
    }
  }
}

ReducedTrace parse_summary(std::string_view text) {
  std::string schema;
  try {
    const JsonTree json(text);
    FieldReader{json}("schema", schema);
    if (schema == kSummarySchema) {
      ReducedTrace trace;
      FieldReader::read(json, "summary", trace);
      check_invariants(trace);
      for (ProcessReport& process : trace.processes) restore_what_is_derived(process);
      return trace;
    }
  } catch (const Error& error) {
    throw Error(strf("this summary is damaged or cut short ({})", error.what()),
                "Copy it again, or reduce the trace again.");
  }
  throw Error(strf("this summary is {}, and this version reads {}", schema, kSummarySchema), "Use a newer hotwarp.");
}

}  // namespace

std::string summary_json(const ReducedTrace& trace) {
  JsonWriter json;
  json.value([&] {
    visit_fields(trace, FieldWriter{json.field("schema", kSummarySchema).field("hotwarp", HOTWARP_VERSION)});
  });
  return json.finish();
}

ReducedTrace read_summary_file(const std::string& path) {
  try {
    const auto text = import::ByteSource::open(path).take_rest(import::kLargestSummaryBytes);
    if (!text) throw Error("this summary is larger than 1 GiB", "Reduce a shorter part of the trace, with --range.");
    ReducedTrace trace = parse_summary(*text);
    trace.summary_file = path;
    return trace;
  } catch (const Error& error) {
    throw Error(strf("{}: {}", path, error.what()), error.remedy());
  }
}

}  // namespace hotwarp::store
