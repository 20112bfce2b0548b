// Whether two runs were measured alike.
#pragma once

#include <string>
#include <vector>

#include "result/comparison.hpp"

namespace hotwarp::compare {

// Whether its kernels' times come from Nsight Compute, which runs each alone, rather than from the program as it ran.
bool is_replayed(const Analysis& run);

// `basis` and `candidate_basis` say what each side's end-to-end time is.
std::vector<ParityFact> check_parity(const Analysis& baseline, const Analysis& candidate, TimeBasis basis,
                                     TimeBasis candidate_basis);

// Adds the facts that only show once kernels and stages are paired: launch shapes and iteration counts.
void add_shape_parity(RunComparison& comparison);

}  // namespace hotwarp::compare
