// Holds the files that two programs wrote against each other.
#pragma once

#include "compare/results/texts.hpp"
#include "model/runs/outputs.hpp"

namespace hotwarp::compare {

void judge_files(const std::vector<RunOutputs>& baseline, const std::vector<RunOutputs>& candidate, const Words& words,
                 const Leeway& leeway, Ledger& ledger);

}  // namespace hotwarp::compare
