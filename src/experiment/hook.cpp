#include "experiment/hook.hpp"

#include <cstdlib>
#include <filesystem>

#include "base/embedded_file.hpp"
#include "base/format.hpp"
#include "base/text.hpp"

HOTWARP_EMBED_TEXT(hotwarp_hook_text, "inject/switches/sitecustomize.py");
HOTWARP_EMBED_TEXT(hotwarp_switches_text, "inject/switches/hotwarp_switches.py");
HOTWARP_EMBED_TEXT(hotwarp_first_steps_text, "inject/switches/hotwarp_first_steps.py");
HOTWARP_EMBED_TEXT(hotwarp_memory_text, "inject/switches/hotwarp_memory.py");
HOTWARP_EMBED_TEXT(hotwarp_triton_text, "inject/switches/hotwarp_triton.py");

namespace hotwarp::experiment {
namespace {

// A line is "rounding, SHARE", "dropout" or "tensor, KIND, STEP, NAME, NORM SUM...", with tabs between.
FirstSteps read_first_steps(const std::string& text) {
  FirstSteps steps;
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> fields = split(line, '\t');
    steps.has_dropout |= line == "dropout";
    if (fields.size() == 2) steps.rounding = std::max(steps.rounding, std::atof(fields[1].data()));
    if (fields.size() != 5) continue;
    TensorSketch tensor{std::string(fields[1]), static_cast<std::uint32_t>(std::atol(fields[2].data())),
                        std::string(fields[3]), std::atof(fields[4].data())};
    for (const std::string_view number : split(fields[4].substr(fields[4].find(' ') + 1), ' '))
      tensor.sums.push_back(std::atof(number.data()));
    steps.tensors.push_back(std::move(tensor));
  }
  return steps;
}

}  // namespace

// PYTHONPATH cannot hold a colon.
Hook::Hook(const std::string& parent) : folder_(contains(parent, ":") ? "/tmp" : parent) {
  write_file_atomically(code_folder() + "/sitecustomize.py", hotwarp_hook_text);
  write_file_atomically(code_folder() + "/hotwarp_switches.py", hotwarp_switches_text);
  write_file_atomically(code_folder() + "/hotwarp_first_steps.py", hotwarp_first_steps_text);
  write_file_atomically(code_folder() + "/hotwarp_memory.py", hotwarp_memory_text);
  write_file_atomically(triton_script(), hotwarp_triton_text);
  write_file_atomically(folder() + "/switches", "");
}

void Hook::add_to(ProcessSpec& spec) const {
  // As in `env PYTHONPATH=src python train.py`.
  for (std::string& word : spec.command) {
    if (spec.command.front() == "env" && word.starts_with("PYTHONPATH=") && !contains(word, code_folder()))
      word.insert(word.find('=') + 1, code_folder() + ":");
  }
  std::optional<std::string>& path =
      spec.environment.try_emplace("PYTHONPATH", environment_variable("PYTHONPATH")).first->second;
  if (path && path->starts_with(code_folder())) return;
  path = code_folder() + (path.value_or("").empty() ? "" : ":" + path.value_or(""));
  spec.environment["HOTWARP_NOTES"] = folder();
}

void Hook::throw_switches(const std::vector<std::string>& switches, ProcessSpec& spec) const {
  add_to(spec);
  spec.environment["PYTHONUNBUFFERED"] = "1";  // What a stopped program had printed would be lost.
  spec.environment["HOTWARP_SWITCHES"] = join(switches, " ");
  spec.environment["HOTWARP_SEED"] = "0";
}

// A note is "SWITCH, HOW, LINE, FILE", with tabs between. A switch's first note gives the place for its edit, unless a
// later one shows where the program sets the opposite.
SwitchNotes Hook::switch_notes() const {
  SwitchNotes notes;
  const std::string text = read_file(folder() + "/switches");
  for (const std::string_view line : split(text, '\n')) {
    const std::vector<std::string_view> fields = split(line, '\t');
    if (fields.size() != 4) continue;
    notes.has_run = true;
    const SourceLocation place{std::string(fields[3]), static_cast<std::uint32_t>(std::atol(fields[2].data()))};
    if (fields[1] == "overrides") notes.thrown.erase(std::string(fields[0]));
    notes.thrown.try_emplace(std::string(fields[0]), place);
  }
  return notes;
}

void Hook::observe(ProcessSpec& spec) const {
  add_to(spec);
  spec.environment["HOTWARP_FIRST_STEPS"] = "observe";
}

void Hook::await_memory_failure(ProcessSpec& spec) const {
  add_to(spec);
  spec.environment["HOTWARP_MEMORY"] = "1";
}

std::string Hook::memory_at_failure(std::int64_t pid) const {
  const std::string path = strf("{}/memory-{}", folder(), pid);
  return std::filesystem::exists(path) ? read_file(path) : "";
}

void Hook::note_triton(const std::string& notes, ProcessSpec& spec) const {
  add_to(spec);
  spec.environment["HOTWARP_TRITON"] = notes;
}

void Hook::rehearse(double nudge, ProcessSpec& spec) const {
  add_to(spec);
  spec.environment["HOTWARP_FIRST_STEPS"] = strf("{}", nudge);
  spec.environment["HOTWARP_SEED"] = "0";
}

// Of several processes, the one that recorded most.
std::optional<FirstSteps> Hook::first_steps() const {
  std::optional<FirstSteps> best;
  std::error_code gone;
  for (const auto& entry : std::filesystem::directory_iterator(folder(), gone)) {
    if (!entry.path().filename().string().starts_with("first-steps-")) continue;
    FirstSteps steps = read_first_steps(read_file(entry.path()));
    if (!best || steps.tensors.size() > best->tensors.size()) best = std::move(steps);
  }
  return best;
}

}  // namespace hotwarp::experiment
