#include "import/text/remarks.hpp"

#include <utility>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "import/text/parsing/words.hpp"

namespace hotwarp::import {
namespace {

constexpr std::size_t kLongestRemark = 4096, kLongestQuote = 200;

std::vector<std::string> words_of(std::string_view command) {
  const std::vector<std::string_view> words = split_at_gaps(command);
  return {words.begin(), words.end()};
}

// Every option of `nsys profile` takes a value, so the program starts at the first word that is neither.
std::vector<std::string> program_under_nsys(std::string_view command) {
  const std::vector<std::string> words = words_of(command.substr(0, command.find_first_of("|><;&")));
  auto word = words.begin() + 2;
  while (word < words.end() && word->starts_with('-')) {
    const bool holds_value = contains(*word, "=") || *word == "--" || (word->size() > 2 && (*word)[1] != '-');
    word += holds_value || word + 1 == words.end() ? 1 : 2;
  }
  return contains_any(command, {"\"", "'", "\\", "$"}) ? std::vector<std::string>() : std::vector(word, words.end());
}

// A code fence, a heading or a sentence. ncu indents its own sentences, but a paste may have lost the spaces.
bool is_by_the_author(std::string_view line) {
  static const Pattern kAuthors(R"(^\s*(```|~~~|#{1,6} |</?(pre|code|details)\b)|^[^\s"=\[].*[\pL)`*][.:!?][*_]* *$)");
  return kAuthors.found_in(line.substr(0, kLongestRemark)) && !contains(line, " Stack") &&
         !starts_with_any(line, {"OPT ", "INF ", "WRN ", "Warning: "});
}

std::string remedy_for(std::string_view complaint) {
  if (contains(complaint, "ERR_NVGPUCTRPERM")) {
    return "Run ncu as root, or have the driver's option NVreg_RestrictProfilingToAdminUsers set to 0. A timeline "
           "needs no such permission: try `hotwarp profile`, and `hotwarp doctor` for details.";
  }
  if (contains(complaint, "No kernels were profiled")) {
    return "Check ncu's kernel filter, and add `--target-processes all` if a script starts the program.";
  }
  return "Check that the program runs without the profiler, then profile it again.";
}

}  // namespace

bool RemarkReader::take_command(std::string_view text) {
  static const Pattern kCommand(
      R"((?:^|[$#%>❯] |^!)((?:(?:sudo|srun|time) )?(?:\S*/)?)"
      R"(((?:ncu|nv-nsight-cu-cli|nvprof|nsys profile)(?:\.exe|\.bat)? +(?:-|\.?[/\\]|\$|python)\S.*))$)");
  const auto found =
      contains_any(text, {"ncu", "nv-nsight", "nvprof", "nsys profile"}) ? kCommand.search(text) : std::nullopt;
  if (!found) return false;
  const std::string_view command = (*found)[2];
  paste_.upcoming().capture_commands = {std::string((*found)[1])};
  if (command.starts_with("nsys profile ")) paste_.upcoming().program = program_under_nsys(command);
  starts_with_any(command, {"nsys", "nvprof"}) ? paste_.end_run() : paste_.begin_ncu_session();
  return true;
}

bool RemarkReader::take_ncu_remark(std::string_view text) {
  if (contains_any(text, {"with unmodified GPU clocks", "without fixed GPU frequencies"})) {
    paste_.upcoming().provenance.clock_control = "none";
    return false;
  }
  if (contains(text, "==PROF== Connected to process")) paste_.begin_ncu_session();
  const std::size_t error = text.find("==ERROR== ");
  if (error == std::string_view::npos && !contains(text, "==WARNING== No kernels were profiled")) return false;
  const std::string said =
      elide(trim(text.substr(text.find("== ", error == std::string_view::npos ? 0 : error) + 3)), kLongestQuote);
  paste_.ncu_errors().add(said);
  if (!complaint_ || contains(said, "ERR_NVGPUCTRPERM")) {
    complaint_ = Error(strf("it holds no results, because ncu reported: {}", said), remedy_for(said));
  }
  return true;
}

bool RemarkReader::take_nsys_remark(std::string_view text) {
  static const Pattern kProgram(R"(^WARNING: (.+) and any of its children processes)");
  static const Pattern kStart(
      R"(^(Collecting data\.\.\.|Generating '.*\.qdstrm'|Saving temporary "|Processing events))");
  static const Pattern kExport(R"(^Processing \[(.*)\] with \[)");
  static const Pattern kTitle(
      R"(^(?:\[\d+/\d+\] )?Executing '(\w+)|^(?:Processing|Running|Exporting) \[.*reports[/\\](\w+)|^\*\* .* \((\w+)\):|)"
      R"(^(?:Generating )?((?:CUDA|cuda|NVTX|Operating System|OS Runtime|MPI|Open(?:MP|ACC|GL)|Vulkan|DX1\d)[\w /-]* Statistics(?: \(.*\))?)[:.]*$)");
  if (const auto program = kProgram.search(text)) {
    if (paste_.upcoming().program.empty()) paste_.upcoming().program = {std::string((*program)[1])};
    paste_.end_run();
  } else if (kStart.found_in(text)) {
    paste_.end_run();
  } else if (const auto title = kTitle.search(text)) {
    title_ = {to_lower(join({title->begin() + 1, title->end()}, ""))};
    if (const auto source = kExport.search(text); source && (*source)[1] != export_name_) {
      if (!export_name_.empty()) paste_.end_run();
      export_name_ = (*source)[1];
    }
  } else if (text.starts_with("SKIPPED: ")) {
    title_ = {};
  } else {
    return false;
  }
  if (!near_miss_) {
    near_miss_ = Error("it is output of nsys, but has no table of CUDA calls, kernels or copies",
                       "Trace with `nsys profile --trace cuda,nvtx --stats=true`, or pass the .nsys-rep file.");
  }
  return true;
}

bool RemarkReader::take_nvprof_remark(std::string_view text) {
  static const Pattern kRemark(
      R"(==(?:\d+|====)== (Profiling application: (.*)|Profiling result|API calls|NVTX result|Unified Memory))");
  static const Pattern kDevice(R"re(^(?:==\d+== )?Device "(.*) \((\d{1,2})\)")re");
  static const Pattern kCpuFaults(R"(^Total CPU Page faults: (\d{1,15}))");
  if (const auto remark = kRemark.search(text)) {
    const bool is_start = (*remark)[1].starts_with("Profiling");
    if (is_start) paste_.end_run();
    if (!(*remark)[2].empty()) paste_.upcoming().program = words_of((*remark)[2]);
    title_ = {.continues = !is_start, .is_under_range = (*remark)[1] == "NVTX result"};
  } else if (const auto device = kDevice.search(text)) {
    const auto id = static_cast<std::uint32_t>(parse_id((*device)[2]).value_or(0));
    paste_.upcoming().absorb({.devices = {{id, std::string((*device)[1])}}});
    title_.continues = true;
  } else if (const auto faults = kCpuFaults.search(text);
             faults && paste_.tables().totals.contains(TableKind::kNvprof)) {
    paste_.add_table(TableKind::kNvprof, kNvprofText, true).add_page_faults(0, parse_id((*faults)[1]).value_or(0));
  } else {
    return false;
  }
  return true;
}

void RemarkReader::note_near_miss(std::string_view text) {
  if (text.starts_with(R"("Address","Source")") || (text.starts_with("Address ") && contains(text, " Source "))) {
    near_miss_ = Error("it is Nsight Compute's source page, which has no counters for whole kernels",
                       "Pass the .ncu-rep file, or export `--page raw` or `--page details`.");
  } else if (contains(text, "Metric Description") || text.ends_with("== Metric result:")) {
    near_miss_ = Error("it holds nvprof's metrics, which hotwarp does not read",
                       "Collect counters with ncu, or pass nvprof's summary of times.");
  } else if (!near_miss_ && contains_any(text, {"Metric Name", "Kernel Name", "Total Time", "Duration (ns)"})) {
    near_miss_ = Error("its table has no rows about CUDA, or lacks a column of names, counts or values",
                       "Pass the profiler's output as it was printed, with every column.");
  } else if (!near_miss_ && paste_.cell() == 0 && starts_with_any(text, {"{", "[{"})) {
    near_miss_ = Error("it is JSON, but not a PyTorch trace, notebook or benchmark file",
                       "From `nsys stats`, pass the text or `--format csv`.");
  }
}

// The Markdown heading over a run is its name when runs are compared.
void RemarkReader::note_heading(std::string_view text) {
  static const Pattern kHeading(R"(^#{2,6} +(.{1,80})$)");
  if (const auto heading = kHeading.search(text)) paste_.upcoming().provenance.run_title = (*heading)[1];
}

// "In [3]: !ncu ./app"
bool RemarkReader::take_cell_prompt(std::string_view text) {
  static const Pattern kPrompt(R"(^In \[([1-9]\d{0,8})\]: ?(.*))");
  const auto prompt = text.starts_with("In [") ? kPrompt.search(text) : std::nullopt;
  if (!prompt) return false;
  paste_.begin_cell(parse_id((*prompt)[1]).value_or(1));
  title_ = {};
  take_command((*prompt)[2]);
  return true;
}

bool RemarkReader::take(std::string_view line) {
  const std::string_view text = trim(line).substr(0, kLongestRemark);
  constexpr std::size_t kShortestRemark = 12;
  note_near_miss(text);
  if (text.starts_with('#')) note_heading(text);
  const bool is_remark =
      take_cell_prompt(text) || (text.size() >= kShortestRemark && (take_ncu_remark(text) || take_nsys_remark(text) ||
                                                                    take_nvprof_remark(text) || take_command(text)));
  if (!is_remark && is_by_the_author(line)) paste_.end_passage();
  return is_remark;
}

std::optional<TableTitle> RemarkReader::take_title() {
  TableTitle title = title_;
  title_ = {.continues = title.is_under_range, .is_under_range = title.is_under_range};
  const bool is_foreign = starts_with_any(
      title.text, {"os", "operating", "syscall", "mpi", "open", "khr", "vulkan", "dx1", "wddm", "nvvideo", "network"});
  return is_foreign ? std::nullopt : std::optional(std::move(title));
}

Error RemarkReader::explain_emptiness() const {
  if (complaint_) return *complaint_;
  if (const std::string skipped = paste_.describe_skipped_rows(); !skipped.empty()) {
    return {strf("its table has only {}", skipped), "Export it again, and keep each row whole on one line."};
  }
  if (near_miss_) return *near_miss_;
  if (paste_.cell() > 0) {
    return {"no cell of this notebook has the output of ncu, nsys, nvprof or compute-sanitizer",
            "Run the cells that profile, and save the notebook with its outputs. Or pass the profiler's own file."};
  }
  return {"found no profile in it: it has no ncu results, nsys or nvprof tables, or compute-sanitizer log",
          "Pass a .ncu-rep, .nsys-rep or .sqlite file, a PyTorch trace, or a profiler's text or CSV with its header."};
}

}  // namespace hotwarp::import
