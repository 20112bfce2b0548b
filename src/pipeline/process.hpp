#pragma once

#include "diagnose/choosing/diagnose.hpp"
#include "diagnose/kernel/counter_index.hpp"
#include "pipeline/options.hpp"

namespace hotwarp::pipeline {

// All that one process contributes. It may run in any thread.
ProcessReport analyze_process(const Timeline& timeline, const AnalyzeOptions& options,
                              const diagnose::CounterIndex& counters, diagnose::Context context);

}  // namespace hotwarp::pipeline
