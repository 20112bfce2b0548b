// Holds texts against each other line by line: what programs printed, or a file that they wrote.
#pragma once

#include <set>

#include "compare/results/ledger.hpp"

namespace hotwarp::compare {

struct Text {
  std::string_view content;
  bool is_whole = true;  // Otherwise its program was stopped.
  std::size_t early_lines = 0;
};

// The words of each side's command and knobs.
struct Words {
  std::set<std::string> baseline, candidate;
  bool has_other_arguments;
  // The sizes of each side's blocks and grids, if the blocks have changed.
  std::set<std::string> baseline_shapes = {}, candidate_shapes = {};
};

// `file` is empty for what was printed.
void judge_texts(const std::vector<Text>& baseline, const std::vector<Text>& candidate, const std::string& file,
                 const Words& words, const Leeway& leeway, Ledger& ledger);

// With each word that only one side was given, and that a program may well repeat, put as "SETTING".
std::string without_settings(std::string text, const Words& words);

}  // namespace hotwarp::compare
