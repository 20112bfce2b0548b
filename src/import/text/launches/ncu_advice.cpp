#include "import/text/launches/ncu_advice.hpp"

#include <array>
#include <cstdlib>

#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "import/text/launches/ncu_labels.hpp"

namespace hotwarp::import {
namespace {

using Figures = std::vector<std::pair<std::string, double>>;

// Rules are Python scripts, whose numbers ignore the locale.
double figure(std::string_view text) { return std::strtod(replace_all(text, ",", "").c_str(), nullptr); }

std::string_view operation(std::string_view access) { return access == "load" ? "ld" : "st"; }

void add_excess(std::string_view advice, Figures& figures) {
  static const Pattern kExcess(R"(total of ([\d,]+) excessive (sectors|wavefronts) \(\d+% of the total ([\d,]+) )");
  const auto found = kExcess.search(advice);
  if (!found) return;
  const double excess = figure((*found)[1]), total = figure((*found)[3]);
  const std::string metric =
      (*found)[2] == "sectors" ? "memory_l2_theoretical_sectors_global" : "memory_l1_wavefronts_shared";
  figures.emplace_back(metric, total);
  figures.emplace_back(metric + "_ideal", total - excess);
  figures.emplace_back("derived__" + metric + "_excessive", excess);
}

void add_bank_conflicts(std::string_view advice, Figures& figures) {
  static const Pattern kConflicts(
      R"(across all (\d+) shared (load|store) requests\. ?This results in (\d+) bank conflicts,.* overall (\d+) wave)");
  const auto found = kConflicts.search(advice);
  if (!found) return;
  const std::string_view op = operation((*found)[2]);
  figures.emplace_back(strf("smsp__sass_inst_executed_op_shared_{}.sum", op), figure((*found)[1]));
  figures.emplace_back(strf("l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_{}.sum", op), figure((*found)[3]));
  figures.emplace_back(strf("l1tex__data_pipe_lsu_wavefronts_mem_shared_op_{}.sum", op), figure((*found)[4]));
}

void add_sector_use(std::string_view advice, Figures& figures) {
  static const Pattern kUse(R"(pattern for (global|local) (load|store)s .* only ([\d.]+) of the 32 bytes transmitted)");
  if (const auto found = kUse.search(advice)) {
    figures.emplace_back(
        strf("smsp__sass_average_data_bytes_per_sector_mem_{}_op_{}.ratio", (*found)[1], operation((*found)[2])),
        figure((*found)[3]));
  }
}

void add_stall(std::string_view advice, Figures& figures) {
  static const Pattern kStall(R"(each warp of this \w+ spends ([\d.]+) cycles being stalled ([^.]*))");
  // The advice describes a reason without naming it. The first phrase found decides.
  constexpr std::array kReasons = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"dependency on a L1TEX", "long_scoreboard"},
      {"dependency on a MIO", "short_scoreboard"},
      {"dependency on an MIO", "short_scoreboard"},
      {"MIO", "mio_throttle"},
      {"local and global", "lg_throttle"},
      {"local/global", "lg_throttle"},
      {"queue for texture", "tex_throttle"},
      {"TEX instruction queue", "tex_throttle"},
      {"CTA barrier", "barrier"},
      {"memory barrier", "membar"},
      {"pipe to be available", "math_pipe_throttle"},
      {"pipeline to be available", "math_pipe_throttle"},
      {"fixed latency", "wait"},
      {"branch target", "branch_resolving"},
      {"dispatch stall", "dispatch_stall"},
      {"EXIT", "drain"},
      {"constant cache", "imc_miss"},
      {"fetch", "no_instruction"},
      {"micro scheduler", "not_selected"},
      {"not being selected", "not_selected"},
      {"sleep", "sleeping"},
      {"miscellaneous", "misc"},
      {"GMMA", "gmma"},
  });
  const auto found = kStall.search(advice);
  if (!found) return;
  for (const auto& [phrase, reason] : kReasons) {
    if (!contains((*found)[2], phrase)) continue;
    figures.emplace_back(stall_metric(reason), figure((*found)[1]));
    return;
  }
}

void add_pipes(std::string_view advice, Figures& figures) {
  static const Pattern kByCycles(R"((\w+) is the highest-utilized pipeline \(([\d.]+)%\) based on (active|elapsed))");
  static const Pattern kByInstructions(R"(the highest utilized pipeline \(([\d.]+)%\) is (\w+)\.)");
  const auto cycles = kByCycles.search(advice);
  if (!cycles) return;
  const std::string_view basis = (*cycles)[3];
  if (const auto metric = pipe_metric((*cycles)[1], true, basis)) figures.emplace_back(*metric, figure((*cycles)[2]));
  const auto instructions = kByInstructions.search(advice);
  if (const auto metric = instructions ? pipe_metric((*instructions)[2], false, basis) : std::nullopt) {
    figures.emplace_back(*metric, figure((*instructions)[1]));
  }
}

void add_sm_count(std::string_view advice, Figures& figures) {
  static const Pattern kSmCount(R"(less than the (?:GPU's )?(\d+) multiprocessors)");
  if (const auto found = kSmCount.search(advice)) figures.emplace_back("launch__sm_count", figure((*found)[1]));
}

}  // namespace

Figures metrics_in_advice(std::string_view advice) {
  Figures figures;
  for (const auto add : {add_excess, add_bank_conflicts, add_sector_use, add_stall, add_pipes, add_sm_count}) {
    add(advice, figures);
  }
  return figures;
}

}  // namespace hotwarp::import
