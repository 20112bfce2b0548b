#pragma once

#include <functional>

#include "diagnose/choosing/diagnose.hpp"
#include "diagnose/kernel/study/counter_index.hpp"
#include "pipeline/options.hpp"
#include "result/event.hpp"

namespace hotwarp::pipeline {

// All that one process contributes. It may run in any thread.
ProcessReport analyze_process(const Timeline& timeline, const AnalyzeOptions& options,
                              const diagnose::CounterIndex& counters, diagnose::Context context);

void list_events(const Timeline& timeline, const AnalyzeOptions& options,
                 const std::function<void(const Event&)>& take);

}  // namespace hotwarp::pipeline
