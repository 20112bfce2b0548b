#include "nvidia/ncu_command.hpp"

#include <cctype>

#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/system/process.hpp"
#include "base/text.hpp"

namespace hotwarp::nvidia {

namespace {

using Words = std::vector<std::string>;

void add(Words& words, const Words& more) { words.insert(words.end(), more.begin(), more.end()); }

// ncu's filters give punctuation meanings of their own, on top of the regular expression's. Hex escapes pass both.
std::string ncu_literal(std::string_view text) {
  std::string literal;
  for (const unsigned char byte : text) {
    const bool is_plain = std::isalnum(byte) != 0 || byte == '_' || byte >= 0x80;
    literal += is_plain ? std::string(1, static_cast<char>(byte)) : strf("\\x{:02x}", byte);
  }
  return literal;
}

// hotwarp's name for a range may lack per-call ids that ncu sees: "step" for "step 7" or "step, seq = 7".
std::string range_expression(const std::string& range) {
  if (Pattern(R"(\d)").found_in(range)) return ncu_literal(range) + R"((\x2c\x20.*)?)";
  Words words;
  for (const std::string_view word : split(range, ' ')) words.push_back(ncu_literal(word) + R"(((\W|_)*\d(\d|\W)*)?)");
  return join(words, R"(\x20)") + R"((\x2c\x20.*)?)";
}

void add_counters(Words& words, const Provenance& how) {
  if (how.ncu_sections.empty()) return add(words, {"--set", how.metric_set});
  for (const std::string_view section : split(how.ncu_sections, ',')) add(words, {"--section", std::string(section)});
  if (!how.ncu_metrics.empty()) add(words, {"--metrics", how.ncu_metrics});
}

}  // namespace

NcuCommand::NcuCommand(std::string ncu, std::string range, bool from_profiler_start)
    : ncu_(std::move(ncu)), range_(std::move(range)), from_profiler_start_(from_profiler_start) {}

bool NcuCommand::has_option(std::string_view option) const {
  if (!help_) help_ = run_process({.command = {ncu_, "--help"}, .timeout_s = 20}).output;
  return contains(*help_, option);
}

bool NcuCommand::numbers_within_range() const { return range_.empty() || has_option("--nvtx-push-pop-scope"); }

Words NcuCommand::for_all_launches(const Provenance& how, const std::string& report) const {
  Words words{ncu_, "--target-processes", "all", "--replay-mode", "kernel", "--import-source", "on"};
  add(words, {"--clock-control", how.clock_control, "--cache-control", how.cache_control});
  add(words, {"--apply-rules", "no"});  // They take half a second for each launch, and hotwarp has its own.
  if (has_option("--config-file ")) add(words, {"--config-file", "off"});
  add_counters(words, how);
  add(words, {"--export", report, "--force-overwrite"});
  return words;
}

Words NcuCommand::for_chosen_launches(const Provenance& how, const Words& kernels,
                                      const std::set<std::uint64_t>& launch_numbers, std::size_t launches,
                                      const std::string& report, bool to_end) const {
  Words words = for_all_launches(how, report);
  add(words, {"--nvtx"});
  if (from_profiler_start_) add(words, {"--profile-from-start", "off"});
  if (!range_.empty() && numbers_within_range()) {
    const std::string filter = strf("regex:.*@^{}$", range_expression(range_));  // In any domain.
    add(words, {"--nvtx-include", filter + "/", "--nvtx-include", filter});      // Pushed ranges, and started ones.
    add(words, {"--nvtx-push-pop-scope", "process"});
  }
  Words names, numbers;
  for (const std::string& kernel : kernels) names.push_back(ncu_literal(kernel));
  for (const std::uint64_t number : launch_numbers) numbers.push_back(std::to_string(number));
  add(words, {"--kernel-name-base", "mangled"});
  add(words, {"--kernel-id", strf("::regex:^({})$:^({})$", join(names, "|"), join(numbers, "|"))});
  add(words, {"--launch-count", std::to_string(launches), "--kill", to_end ? "no" : "yes"});
  return words;
}

std::string suggested_ncu_command(const Words& functions, std::uint64_t launch_number) {
  Words names;
  for (const std::string& function : functions) {  // A table may have cut the name, and ncu's filter splits at colons.
    names.push_back(replace_all(replace_all(Pattern::escape(function), "…", ".*"), ":", "."));
  }
  return strf("ncu --set full --import-source on --clock-control none --kernel-id {} -o counters",
              shell_word(strf("::regex:^({})$:{}", join(names, "|"), launch_number)));
}

}  // namespace hotwarp::nvidia
