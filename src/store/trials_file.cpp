#include "store/trials_file.hpp"

#include "store/records.hpp"

namespace hotwarp::store {

template <>
struct Stored<Trial::Outcome> : StoredEnum<Trial::Outcome::kNotTried> {};
template <>
struct Stored<Trial::Results> : StoredEnum<Trial::Results::kUnchecked> {};

// Empty text and line 0 stand for what is not known.
template <class Value>
struct NullIfEmpty {
  static std::optional<Value> to(const Value& value) { return value == Value() ? std::nullopt : std::optional(value); }
  static Value from(const std::optional<Value>& stored) { return stored.value_or(Value()); }
};

void visit_fields(Is<Trial::Edit> auto& it, auto field) {
  field("text", it.text)
      .as("file", it.file, NullIfEmpty<std::string>())
      .as("line", it.line, NullIfEmpty<std::uint32_t>());
}

void visit_fields(Is<Trial> auto& it, auto field) {
  field("name", it.name)("title", it.title)("switches", it.switches)("knobs", it.knobs)("outcome", it.outcome);
  field.as("reason", it.reason, NullIfEmpty<std::string>())("time_ns", it.time_ns)("change_pct", it.change_pct);
  field("low_pct", it.low_pct)("high_pct", it.high_pct)("predicted_saving_pct", it.predicted_pct);
  field("one_time_ns", it.one_time_ns)("repaid_after_steps", it.repaid_after_steps)("results", it.results);
  field.as("results_text", it.results_text, NullIfEmpty<std::string>())("edits", it.edits);
  field("baseline_samples_ns", it.baseline_samples_ns)("samples_ns", it.samples_ns);
}

void visit_fields(Is<Trials> auto& it, auto field) {
  field("program", it.program)("gpu", it.gpu)("is_per_step", it.is_per_step)("baseline_ns", it.baseline_ns);
  field("baseline_knobs", it.baseline_knobs)("threshold_pct", it.threshold_pct)("runs", it.runs)("trials", it.trials);
  field.notices(it.notices);
}

constexpr std::string_view kTrialsSchema = "hotwarp.trials/1";

std::string to_trials_file(const Trials& trials) {
  JsonWriter json;
  json.value([&] {
    json.field("schema", kTrialsSchema).field("hotwarp", HOTWARP_VERSION);
    visit_fields(trials,
                 FieldWriter{json.text_or_null("best", trials.best() == nullptr ? "" : trials.best()->name), true});
  });
  return json.finish();
}

Trials read_trials_file(const std::string& path) {
  constexpr const char* kRestore = "Restore it, or name the folder's other files one by one.";
  auto trials = read_versioned<Trials>(path, kTrialsSchema, "a file of trials", kRestore);
  for (const Trial& trial : trials.trials) {
    if (trial.outcome == Trial::Outcome::kFaster && !(trial.change_pct && trial.time_ns))
      throw Error(strf("{} is damaged: a faster trial has no time", path), kRestore);
  }
  return trials;
}

}  // namespace hotwarp::store
