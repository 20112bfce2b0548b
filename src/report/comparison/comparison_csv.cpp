#include "report/comparison/comparison.hpp"

namespace hotwarp::report {

Table comparison_data_table(const Comparison& comparison) {
  Table table;
  for (const char* name : {"run", "kind", "name", "figure", "unit", "baseline", "candidate", "delta", "delta_pct"}) {
    table.columns.push_back({name});
  }
  table.sound_digits = 12;  // Subtracting two close values leaves rounding noise in the later digits.
  for (const RunComparison& run : comparison.candidates) {
    const auto add = [&](const char* kind, const std::string& name, const MetricChange& figure) {
      const Change& value = figure.value;
      table.rows.push_back({run.label, kind, name, figure.name, figure.unit, Quantity{value.baseline, figure.unit},
                            Quantity{value.candidate, figure.unit}, Delta{value.delta(), figure.unit},
                            RelativeChange{value.delta_pct()}});
    };
    if (run.end_to_end) add("run", std::string(to_string(run.basis)), {"time", "ns", run.end_to_end->value});
    for (const MetricChange& metric : run.metrics) add("printed", metric.name, metric);
    for (const StageChange& stage : run.stages)
      add("stage", path_text(stage.path_names), {"time", "ns", stage.time_ns});
    for (const KernelChange& kernel : run.kernels) {
      add("kernel", kernel.name, {"time", "ns", kernel.time_ns});
      for (const MetricChange& metric : kernel.metrics) add("kernel", kernel.name, metric);
    }
  }
  return table;
}

}  // namespace hotwarp::report
