#include "store/trials_file.hpp"

#include "store/records.hpp"

namespace hotwarp::store {

template <>
struct Stored<Trial::Outcome> : StoredEnum<Trial::Outcome::kNotTried> {};
template <>
struct Stored<Results::Outcome> : StoredEnum<Results::Outcome::kUnchecked> {};

// Empty text and line 0 stand for what is not known.
template <class Value>
struct NullIfEmpty {
  static std::optional<Value> to(const Value& value) { return value == Value() ? std::nullopt : std::optional(value); }
  static Value from(const std::optional<Value>& stored) { return stored.value_or(Value()); }
};

struct PublicTextOrNull {
  static std::optional<std::string> to(const std::string& text) {
    return NullIfEmpty<std::string>::to(without_secrets(text));
  }
  static std::string from(const std::optional<std::string>& stored) { return without_secrets(stored.value_or("")); }
};

struct PublicKnobs {
  static Settings to(Settings knobs) {
    for (auto& [name, value] : knobs) value = value_without_secrets(name, value);
    return knobs;
  }
  static Settings from(const Settings& stored) { return to(stored); }
};

void visit_fields(Is<Trial::Edit> auto& it, auto field) {
  field.as("text", it.text, PublicText())
      .as("file", it.file, NullIfEmpty<std::string>())
      .as("line", it.line, NullIfEmpty<std::uint32_t>());
}

void visit_fields(Is<Trial> auto& it, auto field) {
  field.as("name", it.name, PublicText()).as("title", it.title, PublicText())("switches", it.switches);
  field.as("knobs", it.knobs, PublicKnobs())("outcome", it.outcome);
  field.as("reason", it.reason, PublicTextOrNull())("time_ns", it.time_ns)("change_pct", it.change_pct);
  field("low_pct", it.low_pct)("high_pct", it.high_pct)("predicted_saving_pct", it.predicted_pct);
  field("one_time_ns", it.one_time_ns)("repaid_after_steps", it.repaid_after_steps)("results", it.results.outcome);
  field.as("results_text", it.results.summary, PublicTextOrNull());
  field.as("results_remedy", it.results.remedy, PublicTextOrNull());
  field.as("compared", it.results.compared, PublicText())
      .as("ignored", it.results.ignored, PublicText())("edits", it.edits);
  field("baseline_samples_ns", it.baseline_samples_ns)("samples_ns", it.samples_ns);
}

void visit_fields(Is<Trials> auto& it, auto field) {
  field.as("program", it.program, PublicCommand())("gpu", it.gpu)("is_per_step", it.is_per_step);
  field("baseline_ns", it.baseline_ns).as("baseline_knobs", it.baseline_knobs, PublicKnobs());
  field("threshold_pct", it.threshold_pct)("runs", it.runs)("trials", it.trials).notices(it.notices);
}

constexpr std::string_view kTrialsSchema = "hotwarp.trials/1";

std::string to_trials_file(const Trials& trials) {
  JsonWriter json;
  json.value([&] {
    json.field("schema", kTrialsSchema).field("hotwarp", HOTWARP_VERSION);
    visit_fields(trials, FieldWriter{json.text_or_null(
                                         "best", trials.best() == nullptr ? "" : without_secrets(trials.best()->name)),
                                     true});
  });
  return json.finish();
}

void visit_fields(Is<KernelDiagnosis::Fault> auto& it, auto field) {
  field.as("cause", it.cause, NullIfEmpty<std::string>())("title", it.title)("summary", it.summary);
  field("action", it.action)("saving_pct", it.saving_pct);
  field.as("file", it.file, NullIfEmpty<std::string>()).as("line", it.line, NullIfEmpty<std::uint32_t>());
}

void visit_fields(Is<KernelDiagnosis> auto& it, auto field) {
  field.as("variant", it.variant, PublicTextOrNull()).as("bound", it.bound, NullIfEmpty<std::string>());
  field.as("bound_reason", it.bound_reason, NullIfEmpty<std::string>())("findings", it.findings);
  field.as("set_aside", it.set_aside, NullIfEmpty<std::string>())("memory_errors", it.memory_errors);
}

void visit_fields(Is<ReplayedKernel> auto& it, auto field) {
  field("name", it.name)("is_faithful", it.is_faithful).as("reason", it.reason, PublicTextOrNull());
  field("launches", it.launches)("program_ns", it.program_ns)("baseline_ns", it.baseline_ns)("variants", it.variants);
  field("diagnosis", it.diagnosis);
}

void visit_fields(Is<Replay> auto& it, auto field) {
  field("gpu", it.gpu)("is_per_step", it.is_per_step)("step_ns", it.step_ns);
  field("predicted_step_ns", it.predicted_step_ns)("kernels", it.kernels).notices(it.notices);
}

constexpr std::string_view kReplaySchema = "hotwarp.replay/1";

std::string to_replay_json(const Replay& replay) {
  JsonWriter json;
  json.value([&] {
    visit_fields(replay, FieldWriter{json.field("schema", kReplaySchema).field("hotwarp", HOTWARP_VERSION), true});
  });
  return json.finish();
}

constexpr const char* kRestore = "Restore it, or name the folder's other files one by one.";

static void check_times(const std::vector<Trial>& trials, const std::string& path) {
  for (const Trial& trial : trials) {
    if (trial.outcome == Trial::Outcome::kFaster && !(trial.change_pct && trial.time_ns))
      throw Error(strf("{} is damaged: a faster trial has no time", path), kRestore);
  }
}

Replay read_replay_file(const std::string& path) {
  auto replay = read_versioned<Replay>(path, kReplaySchema, "a replay", kRestore);
  for (const ReplayedKernel& kernel : replay.kernels) check_times(kernel.variants, path);
  return replay;
}

Trials read_trials_file(const std::string& path) {
  auto trials = read_versioned<Trials>(path, kTrialsSchema, "a file of trials", kRestore);
  check_times(trials.trials, path);
  return trials;
}

}  // namespace hotwarp::store
