// What has been read of one text so far, divided into the runs that it holds.
#pragma once

#include <cstdint>
#include <list>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "import/text/launches/ncu_errors.hpp"
#include "import/text/launches/ncu_launch.hpp"
#include "import/text/sanitizer.hpp"
#include "import/text/totals.hpp"

namespace hotwarp::import {

constexpr Format kNcuCsv{"ncu-csv", Tool::kNsightCompute}, kNcuText{"ncu-text", Tool::kNsightCompute};
constexpr Format kNsysStats{"nsys-stats", Tool::kNsightSystems}, kNvprofText{"nvprof", Tool::kNvprof};

// Statistics tables make the runs: a new one starts where a profiler starts again or a kind of table repeats, unless
// it only quotes an earlier run. Profiled launches and sanitizer logs join the run they stand beside, and each cell of
// a notebook is a run of ncu. A launch stays where it is until `finish`, and a table until the next is added.
class Paste {
 public:
  explicit Paste(NumberReader& numbers) : launch_context_{numbers, memory_} {}
  Paste(const Paste&) = delete;
  Paste& operator=(const Paste&) = delete;

  NumberReader& numbers() const { return launch_context_.numbers; }
  MemoryBudget& memory() { return memory_; }
  // What the text says about the results that follow.
  Environment& upcoming() { return upcoming_; }

  LaunchDraft& add_launch(Format format);
  // `continues` says that the table is one more part of an earlier one.
  Totals& add_table(TableKind kind, Format format, bool continues = false);
  // A device that a row of the latest table names.
  void add_device(const Device& device) { runs_.back().profile.environment.absorb({.devices = {device}}); }
  void end_run() { has_run_ended_ = true; }

  // Prose, a code fence or the start of a profiler's output ends a passage.
  void end_passage() { ++passage_; }
  std::uint64_t passage() const { return passage_; }
  // A notebook's cells count from 1. 0 in other text.
  void begin_cell(std::uint64_t number);
  std::uint64_t cell() const { return cell_; }
  // ncu prints its errors before its results, so they wait until it starts again.
  void begin_ncu_session();
  NcuErrors& ncu_errors() { return ncu_errors_; }

  RunTables& tables() { return runs_.back().tables; }
  SanitizerReader& sanitizer() { return runs_.back().sanitizer; }

  void skip_value(std::string_view metric);
  void skip_row(std::uint64_t line);

  // Empty if the text held nothing.
  std::vector<Profile> finish();
  std::string describe_skipped_rows() const { return runs_.back().describe_skipped_rows(); }

 private:
  struct Run {
    Profile profile;
    std::set<Format> formats;
    std::list<LaunchDraft> launches;
    RunTables tables;
    SanitizerReader sanitizer;
    bool starts_with_launches = false;
    bool starts_a_cell = false;
    std::uint64_t skipped_rows = 0, launch_cell = 0, table_passage = 0;
    std::string first_skipped_line;

    void absorb(Run later);

    std::string describe_skipped_rows() const;
    Profile finish() &&;
  };

  Run& run_for(Format format, bool is_new);
  void fold_quoted_run();

  MemoryBudget memory_;
  LaunchContext launch_context_;
  std::list<Run> runs_ = std::list<Run>(1);
  Environment upcoming_;
  NcuErrors ncu_errors_;
  std::uint64_t passage_ = 0, table_passage_ = 0, cell_ = 0, cell_line_ = 0;
  bool has_run_ended_ = false, session_has_launches_ = false;
};

}  // namespace hotwarp::import
