#include "experiment/try/variant.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"

namespace hotwarp::experiment {
namespace {

using diagnose::Switch;

std::string placeholder(const std::string& name) { return "{" + name + "}"; }
bool is_in_program(const TryOptions& options, const std::string& name) {
  return std::ranges::any_of(options.program, [&](auto& word) { return contains(word, placeholder(name)); });
}
bool is_in_a_command(const TryOptions& options, const std::string& name) {
  return is_in_program(options, name) || contains(options.build, placeholder(name));
}

std::map<std::string, std::string> knobs_with_baseline(const TryOptions& options,
                                                       std::map<std::string, std::string> knobs) {
  knobs.merge(baseline_variant(options).knobs);
  return knobs;
}

std::vector<Variant> knob_variants(const TryOptions& options) {
  std::vector<Variant> points(options.knobs.empty() ? 0 : 1);
  for (const Knob& knob : options.knobs) {
    std::vector<Variant> wider;
    for (const Variant& point : points) {
      for (const std::string& value : knob.values) wider.emplace_back(point).knobs[knob.name] = value;
    }
    points = std::move(wider);
  }
  std::erase_if(points, [&](const Variant& point) { return point.knobs == baseline_variant(options).knobs; });
  return points;
}

Knob parse_knob(const std::string& text, bool has_build) {
  const auto parts = Pattern(R"(^([A-Za-z_]\w*)=(.+)$)").search(text);
  if (!parts)
    throw Error(strf("--set {} is not NAME=VALUES", shell_word(text)), "Write it as --set BLOCK=128,256,512.");
  Knob knob{std::string((*parts)[1]), {}};
  for (const std::string_view value : split((*parts)[2], ',')) {
    // nvcc splits its flags at spaces, and hands them to a shell.
    if (has_build && !Pattern(R"(^[\w.+-]+$)").found_in(trim(value)))
      throw Error(strf("{} cannot be passed to nvcc as a macro", shell_word(value)), "Use a number or a plain word.");
    if (std::ranges::count(knob.values, trim(value)) == 0) knob.values.emplace_back(trim(value));
  }
  return knob;
}

}  // namespace

std::vector<Knob> parse_knobs(const std::vector<std::string>& texts, bool has_build) {
  constexpr std::size_t kMostPoints = 64;  // Each is run at least three times.
  std::vector<Knob> knobs;
  std::size_t points = 1;
  for (const std::string& text : texts) {
    const Knob knob = parse_knob(text, has_build);
    if (std::ranges::count(knobs, knob.name, &Knob::name) > 0)
      throw Error(strf("--set names {} twice", knob.name), "Give all its values at once, with commas between them.");
    if ((points *= knob.values.size()) > kMostPoints)
      throw Error(strf("--set gives over {} combinations", kMostPoints), "Give fewer values.");
    knobs.push_back(knob);
  }
  return knobs;
}

std::vector<const Switch*> parse_fixes(const std::vector<std::string>& lists, bool has_build) {
  std::vector<const Switch*> fixes;
  std::vector<std::string> names;
  for (const Switch& one : diagnose::switches()) names.emplace_back(one.name);
  const std::string all = join(lists, ",");
  for (const std::string_view name : lists.empty() ? std::vector<std::string_view>() : split(all, ',')) {
    const Switch* found = diagnose::find_switch(trim(name));
    if (found == nullptr)
      throw Error(strf("there is no switch named {}", shell_word(name)), strf("Choose from {}.", join(names, ", ")));
    if (found->needs_build() && !has_build)
      throw Error(strf("{} needs the program to be built again", found->name),
                  "Give the command, as in --build 'make -B'.");
    if (std::ranges::count(fixes, found) == 0) fixes.push_back(found);
  }
  return fixes;
}

Trial Variant::describe(const TryOptions& options) const {
  Trial trial{.knobs = knobs};
  std::vector<std::string> names, titles;
  for (const Switch* one : switches) {
    trial.switches.emplace_back(one->name);
    names.emplace_back(one->name);
    titles.emplace_back(one->title);
    trial.edits.push_back({std::string(one->edit)});
  }
  for (const auto& [name, value] : knobs) {
    const std::string setting = strf("{}={}", name, value);
    names.push_back(setting);
    titles.push_back(setting);
    trial.edits.push_back({options.build.empty() || is_in_a_command(options, name) ? setting : "-D" + setting});
  }
  trial.name = join(names, "+");
  trial.title = join(titles, " + ");
  return trial;
}

std::vector<std::string> Variant::hook_switches() const {
  std::vector<std::string> names;
  for (const Switch* one : switches) {
    if (!one->needs_build()) names.emplace_back(one->name);
  }
  return names;
}

double Variant::tolerance_pct() const {
  double sum = 0;
  for (const Switch* one : switches) sum += one->tolerance_pct;
  return sum;
}

bool Variant::needs_own_build(const TryOptions& options) const {
  const auto reaches_build = [&](const auto& knob) {
    return contains(options.build, placeholder(knob.first)) || !is_in_program(options, knob.first);
  };
  return !options.build.empty() &&
         (std::ranges::any_of(switches, &Switch::needs_build) || std::ranges::any_of(knobs, reaches_build));
}

void Variant::apply_to_program(const TryOptions& options, ProcessSpec& spec) const {
  spec.command = options.program;
  for (const auto& [name, value] : knobs_with_baseline(options, knobs)) {
    for (std::string& word : spec.command) word = replace_all(word, placeholder(name), value);
    if (!is_in_a_command(options, name)) spec.environment[name] = value;
  }
}

ProcessSpec Variant::build_command(const TryOptions& options) const {
  ProcessSpec spec{{"sh", "-c", options.build}};
  std::string flags = environment_variable("NVCC_APPEND_FLAGS").value_or("");
  for (const Switch* one : switches) flags += strf(" {}", one->nvcc_flags);
  for (const auto& [name, value] : knobs_with_baseline(options, knobs)) {
    spec.command.back() = replace_all(spec.command.back(), placeholder(name), value);
    if (is_in_a_command(options, name)) continue;
    flags += strf(" -D{}={}", name, value);
    spec.environment[name] = value;
  }
  spec.environment["NVCC_APPEND_FLAGS"] = trim(flags);
  spec.environment["CCACHE_DISABLE"] = "1";  // It does not see NVCC_APPEND_FLAGS, and would mix up the variants.
  return spec;
}

Variant baseline_variant(const TryOptions& options) {
  Variant variant;
  for (const Knob& knob : options.knobs) {
    if (is_in_a_command(options, knob.name)) variant.knobs[knob.name] = knob.values.front();
  }
  return variant;
}

std::optional<double> predicted_saving_pct(const Variant& variant, const Analysis& baseline) {
  std::optional<double> sum;  // Findings of one switch are about different kernels.
  for (const Finding& finding : baseline.diagnosis.findings) {
    if (variant.switches == std::vector{diagnose::switch_for(baseline, finding)} && variant.knobs.empty() &&
        finding.saving_pct)
      sum = sum.value_or(0) + *finding.saving_pct;
  }
  return sum;
}

std::vector<Variant> choose_variants(const TryOptions& options, const Analysis& baseline) {
  std::vector<Variant> variants;
  for (const Switch* one : options.fixes) variants.push_back({{one}});
  for (Variant& point : knob_variants(options)) variants.push_back(std::move(point));
  if (!options.fixes.empty() || !options.knobs.empty()) return variants;
  for (const Switch& one : diagnose::switches()) {
    if ((!one.needs_build() || !options.build.empty()) && one.applies(baseline)) variants.push_back({{&one}});
  }
  std::ranges::stable_sort(variants, std::greater(),
                           [&](const Variant& one) { return predicted_saving_pct(one, baseline); });
  return variants;
}

Variant combine(const std::vector<Variant>& winners) {
  Variant all;
  for (const Variant& winner : winners) {
    if (all.knobs.empty()) all.knobs = winner.knobs;
    for (const Switch* one : winner.switches) {
      if (std::ranges::count(all.switches, one->group, &Switch::group) == 0) all.switches.push_back(one);
    }
  }
  return all;
}

}  // namespace hotwarp::experiment
