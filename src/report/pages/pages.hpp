// The HTML reports.
#pragma once

#include <string>

#include "result/analysis.hpp"
#include "result/comparison.hpp"

namespace hotwarp::report {

// One page that needs no other file and no network, under 5 MB whatever the input.
std::string render_html(const Analysis& analysis);
std::string render_html(const Comparison& comparison);
std::string render_html(const Trials& trials);

}  // namespace hotwarp::report
