// What to change in a program that ran out of memory, or will.
#pragma once

#include "model/runs/timeline.hpp"
#include "result/analysis.hpp"

namespace hotwarp::diagnose {

// A failure takes the place of all other findings, since the program must change before its speed means anything.
void add_memory_findings(const Timeline& timeline, ProcessReport& report);

}  // namespace hotwarp::diagnose
