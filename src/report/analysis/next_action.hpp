// What the short reports share: the findings that they show, and the one thing to do next.
#pragma once

#include <vector>

#include "report/document/document.hpp"
#include "result/analysis.hpp"

namespace hotwarp::report {

// Hot kernels that all need the same capture are one entry, under the first of them.
struct ShownFinding {
  std::size_t index;
  std::string title;  // With its number and its saving.
};
std::vector<ShownFinding> folded_findings(const Analysis& analysis);

Facts next_action(const Analysis& analysis);

}  // namespace hotwarp::report
