#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "import/text/parsing/table.hpp"
#include "import/text/paste.hpp"

namespace hotwarp::import {

// Picks what Nsight Compute prints on a terminal out of a text: its details and raw pages and its summaries.
class NcuConsoleReader {
 public:
  explicit NcuConsoleReader(Paste& paste) : paste_(paste) {}

  // Takes every line that no other table claims. `is_unfinished` marks a last line that has no line break.
  TableReader::Fit take(std::string_view line, bool is_unfinished);
  void finish() { end_advice(); }

 private:
  bool take_structure(std::string_view line, std::string_view text);
  bool take_context(std::string_view text);
  bool take_launch(std::string_view text);
  bool take_nvtx(std::string_view text);
  void take_section(std::string_view title);
  TableReader::Fit take_table_line(std::string_view line, std::string_view text, bool is_unfinished);
  TableReader::Fit take_row(std::string_view text);
  void open_launch(std::string_view name);
  void end_advice();
  void forget_output();

  Paste& paste_;
  LaunchDraft* launch_ = nullptr;
  std::set<std::string> sections_;  // Those of the open launch.
  bool is_summary_ = false;

  enum class Place : std::uint8_t { kOutside, kInTable, kInAdvice, kInGuidance };
  Place place_ = Place::kOutside;
  std::size_t ruler_width_ = 0;
  bool is_flush_ = false;  // The latest row was as wide as the ruler.
  std::string chart_, advice_, wrapped_name_;

  enum class Nvtx : std::uint8_t { kNone, kOfLaunch, kInGroup, kAfterGroup };
  Nvtx nvtx_ = Nvtx::kNone;
  // A summary names these once for a group of kernels.
  std::vector<std::string> group_stack_;
  std::string group_device_, group_capability_;

  std::string process_, pid_;
  std::uint64_t processes_ = 0, pid_passage_ = 0, cell_ = 0;
  std::string profiled_name_;  // The kernel that the progress lines name, if they all name the same.
  bool has_profiled_several_ = false;
};

}  // namespace hotwarp::import
