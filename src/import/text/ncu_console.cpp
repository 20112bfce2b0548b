#include "import/text/ncu_console.hpp"

#include <cctype>
#include <utility>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "import/text/launches/ncu_row.hpp"
#include "import/text/parsing/words.hpp"

namespace hotwarp::import {
namespace {

using Fit = TableReader::Fit;

constexpr std::size_t kLongestTitle = 200, kLongestAdvice = 4000;
constexpr std::string_view kDeviceNameMetric = "device__attribute_display_name";

}  // namespace

void NcuConsoleReader::open_launch(std::string_view name) {
  launch_ = &paste_.add_launch(kNcuText);
  launch_->origin.process_heading = processes_;
  if (paste_.passage() == pid_passage_) launch_->origin.process = pid_;
  launch_->set_fact("kernelname", name);
  launch_->set_fact("processname", process_);
  launch_->set_fact("device", group_device_);
  launch_->set_fact("cc", group_capability_);
  for (const std::string& range : group_stack_) launch_->push_range(range);
}

bool NcuConsoleReader::take_context(std::string_view text) {
  static const Pattern kProcess(R"(^\[(\d+)\] ([^@]{1,256})@[\w.:-]*$)");
  static const Pattern kDevice(R"(^Device (\d{1,3})(?:, CC ([\d.,]{1,5}))?$)");
  static const Pattern kProgress(R"re(==PROF== (?:Profiling "([^"]*)"| *\d+: (.*)))re");
  if (const auto process = text.starts_with('[') ? kProcess.search(text) : std::nullopt) {
    paste_.end_passage();
    pid_passage_ = paste_.passage();
    pid_ = (*process)[1];
    process_ = (*process)[2];
    ++processes_;
    group_stack_.clear();
    group_device_ = group_capability_ = "";
    launch_ = nullptr;
  } else if (const auto device = text.starts_with("Device ") ? kDevice.search(text) : std::nullopt) {
    group_device_ = (*device)[1];
    group_capability_ = (*device)[2];
  } else if (const auto progress = contains(text, "==PROF==") ? kProgress.search(text) : std::nullopt) {
    const bool is_announcement = (*progress)[1].empty();  // The first versions' only line about a launch.
    const std::string_view name = (*progress)[is_announcement ? 2 : 1];
    has_profiled_several_ =
        !is_announcement && (has_profiled_several_ || (!profiled_name_.empty() && name != profiled_name_));
    profiled_name_ = name;
    launch_ = nullptr;
  } else {
    return false;
  }
  place_ = Place::kOutside;
  return true;
}

bool NcuConsoleReader::take_launch(std::string_view text) {
  static const Pattern kHeading(R"(^(.+?)(?: ?(\([\d,.' ]+\)) ?x ?(\([\d,.' ]+\)))?(?:, \d{4}-[^,]+:\d\d)?)"
                                R"((, +(?:(?:Green )?Context|Stream|Device|Invocations|Block Size) [\w.,']*\w)"
                                R"((?:, +(?:[A-Z][\w ]* [\w.,']*\w|\d+ invocations?))*)$)");
  static const Pattern kFact(R"(^(Device|CC|Invocations|Block Size|Grid Size) (.*)|^(\d+) invocation)");
  constexpr std::size_t kLongestHeading = 200'000;  // The longest real names have a tenth of that.
  if (text.size() > kLongestHeading || !contains_any(text, {"Context ", "nvocation", ")x("})) return false;
  const auto heading = kHeading.search(text);
  if (!heading || (*heading)[1].starts_with("Device ")) return false;
  open_launch((*heading)[1]);
  sections_.clear();
  chart_.clear();
  place_ = Place::kOutside;
  is_summary_ = false;
  nvtx_ = nvtx_ == Nvtx::kInGroup || nvtx_ == Nvtx::kAfterGroup ? Nvtx::kAfterGroup : Nvtx::kNone;
  launch_->set_fact("gridsize", (*heading)[2]);
  launch_->set_fact("blocksize", (*heading)[3]);
  const std::string facts = replace_all((*heading)[4], ", ", "\n");
  for (const std::string_view part : split(facts, '\n')) {
    const auto fact = kFact.search(trim(part));
    if (!fact) continue;
    const std::string key = (*fact)[1].empty() ? "invocations" : Column((*fact)[1]).key;
    launch_->set_fact(key, (*fact)[1].empty() ? (*fact)[3] : (*fact)[2]);
    is_summary_ |= key == "invocations";
  }
  return true;
}

bool NcuConsoleReader::take_nvtx(std::string_view text) {
  constexpr std::size_t kDeepestStack = 256;
  if (text == "== NVTX State ==") {
    nvtx_ = Nvtx::kAfterGroup;
  } else if (text.starts_with("NVTX ")) {
    nvtx_ = text.starts_with("NVTX Push/Pop") ? Nvtx::kOfLaunch : Nvtx::kNone;
  } else if (nvtx_ == Nvtx::kNone || text.size() <= 2 || !text.starts_with('<') || !text.ends_with('>')) {
    return false;
  } else if (const std::string_view range = text.substr(1, text.size() - 2); nvtx_ != Nvtx::kOfLaunch) {
    if (std::exchange(nvtx_, Nvtx::kInGroup) == Nvtx::kAfterGroup) group_stack_.clear();
    if (range != "default domain" && group_stack_.size() < kDeepestStack) group_stack_.emplace_back(range);
  } else if (launch_ != nullptr && starts_with_digit(range)) {
    launch_->push_range(range.substr(range.find(',') + 1));  // "<0,frame>"
  }
  return true;
}

// A section that comes without its kernel's heading, or for the second time, belongs to a launch of its own.
void NcuConsoleReader::take_section(std::string_view title) {
  constexpr std::size_t kMostSections = 100;
  if (sections_.contains(std::string(title))) launch_ = nullptr;
  if (launch_ == nullptr) sections_.clear();
  if (sections_.size() < kMostSections) sections_.emplace(title);
  place_ = Place::kInTable;
  chart_.clear();
}

Fit NcuConsoleReader::take_row(std::string_view text) {
  const bool is_in_table = place_ == Place::kInTable;
  // A summary by device starts with a table that belongs to no launch.
  if (launch_ == nullptr && (!is_in_table || !group_device_.empty())) return Fit::kForeign;
  const auto row = parse_metric_row(text, chart_);
  if (!row) return Fit::kForeign;
  Measure measure(row->label, row->unit, chart_);
  // Away from a table, as after grep, only a row that prose would never resemble counts.
  const bool is_labelled = measure.is_known && measure.has_unit && std::isupper(text.front() & 0x7F) != 0;
  const bool is_plain_row = (measure.is_named || is_labelled) && starts_with_digit(row->value);
  if (!is_plain_row && (!is_in_table || launch_ == nullptr)) return Fit::kForeign;
  if (launch_ == nullptr) {
    open_launch(has_profiled_several_ ? "" : profiled_name_);
    launch_->origin.has_heading = false;
  }
  if (!is_in_table && launch_->has(measure)) return Fit::kForeign;
  // A row that is quoted later may be of any launch.
  if (launch_->origin.passage != paste_.passage() && launch_->has(measure)) return Fit::kRow;
  // No spreadsheet has touched this text, and ncu gives no average of cycles or instructions three decimals.
  if (row->unit == "cycle" || row->unit == "inst") measure.kind = NumberReader::Kind::kWhole;
  if (is_summary_) measure.kind = NumberReader::Kind::kMetric;
  const bool is_device_name = measure.metric == kDeviceNameMetric;
  if (is_device_name) wrapped_name_ = row->value;
  const std::string_view value = is_summary_ && !is_device_name ? average_of(row->value) : row->value;
  if (!measure.is_known && value.find_first_not_of("0123456789.,' ") != std::string_view::npos) return Fit::kRow;
  if (launch_->set(measure, value)) return Fit::kRow;
  return is_in_table ? Fit::kDamaged : Fit::kForeign;
}

Fit NcuConsoleReader::take_table_line(std::string_view line, std::string_view text, bool is_unfinished) {
  // The raw page wraps a device's name in its column, far to the right.
  constexpr std::size_t kValueIndent = 40;
  const std::string name = std::exchange(wrapped_name_, {});
  if (!name.empty() && launch_ != nullptr && line.find_first_not_of(' ') > kValueIndent) {
    return take_row(strf("{} {} {}", kDeviceNameMetric, name, text));
  }
  // Values end flush with the ruler, so a last line that stops short of it has lost digits.
  const bool was_flush = std::exchange(is_flush_, line.size() == ruler_width_);
  if (place_ == Place::kInTable && is_unfinished && was_flush && line.size() < ruler_width_ && !text.starts_with('`')) {
    return Fit::kDamaged;
  }
  const Fit fit = take_row(text);
  if (fit == Fit::kForeign) {
    place_ = Place::kOutside;
    chart_ = text.substr(text.starts_with("Table Name : ") ? text.find(':') + 2 : 0, kLongestTitle);
  }
  return fit;
}

void NcuConsoleReader::forget_output() {
  end_advice();
  launch_ = nullptr;
  place_ = Place::kOutside;
  process_ = profiled_name_ = group_device_ = group_capability_ = "";
  has_profiled_several_ = false;
  group_stack_.clear();
}

void NcuConsoleReader::end_advice() {
  if (launch_ != nullptr && !advice_.empty()) launch_->add_advice(advice_);
  advice_.clear();
  if (place_ == Place::kInAdvice) place_ = Place::kOutside;
}

// Sections, headers, rulers and the start of a rule's advice.
bool NcuConsoleReader::take_structure(std::string_view line, std::string_view text) {
  const bool is_advice = starts_with_any(text, {"OPT ", "INF ", "WRN ", "ERR "});
  const bool is_section = text.starts_with("Section: "), is_header = text.starts_with("Metric Name");
  if (!is_advice && !is_section && !is_header && !is_ruler(text)) return false;
  end_advice();
  if (is_advice) {
    advice_ = text.substr(0, kLongestAdvice);
    place_ = Place::kInAdvice;
    chart_.clear();
  } else if (is_section) {
    take_section(text.substr(0, kLongestTitle));
  } else if (is_header) {
    // A rule's own table of metrics has its names and values cut up.
    place_ = contains(text, "Guidance") ? Place::kInGuidance : Place::kInTable;
    is_summary_ = contains(text, "Average");
  } else {
    const bool opens_table = place_ == Place::kOutside && launch_ != nullptr && contains(line, "- -");
    if (opens_table) place_ = Place::kInTable;
    ruler_width_ = line.size();
    is_flush_ = false;
  }
  return true;
}

Fit NcuConsoleReader::take(std::string_view line, bool is_unfinished) {
  if (std::exchange(cell_, paste_.cell()) != paste_.cell()) forget_output();
  const bool is_framed = trim(line).starts_with('|');  // As a Markdown table, which may as well be someone's own.
  const std::string unframed = is_framed ? replace_all(line, "|", " ") : "";
  const std::string_view text = trim(is_framed ? unframed : line);
  if (text.empty() || is_ellipsis(text)) return Fit::kForeign;
  if (take_structure(line, text)) return Fit::kRow;
  if (is_framed && place_ != Place::kInTable) return Fit::kForeign;

  const bool may_be_heading = contains_any(text, {"Context ", "nvocation"}) && contains(text, ", ");
  if (may_be_heading || starts_with_any(text, {"```", "==", "["})) end_advice();
  if (take_context(text) || take_nvtx(text) || take_launch(text) || place_ == Place::kInGuidance) return Fit::kRow;
  if (place_ != Place::kInAdvice) return take_table_line(line, text, is_unfinished);
  if (take_row(text) == Fit::kRow) end_advice();
  if (place_ == Place::kInAdvice && advice_.size() < kLongestAdvice) advice_.append(" ").append(text);
  return Fit::kRow;
}

}  // namespace hotwarp::import
