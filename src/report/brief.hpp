// `--format brief`: the answer and the next command in about 2 kB, for a coding agent. Lines are never wrapped.
#pragma once

#include "result/analysis.hpp"
#include "result/comparison.hpp"

namespace hotwarp::report {

std::string render_brief(const Analysis& analysis);
std::string render_brief(const Comparison& comparison);

}  // namespace hotwarp::report
