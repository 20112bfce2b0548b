#include "experiment/run/printed_metrics.hpp"

#include <cmath>
#include <string_view>

#include "base/pattern.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"

namespace hotwarp::experiment {

namespace {

constexpr std::size_t kMostPrintedMetrics = 100;
constexpr std::size_t kLongestMetricLine = 4096;

void add_printed_metric(std::string_view line, const std::set<std::string>& wanted,
                        std::map<std::string, PrintedMetric>& metrics) {
  static const Pattern kLine(
      R"(^(\pL[^:=]{0,59}?)\s*[:=]\s*([-+]?(?:\d{1,3}(?:,\d{3})+|\d*)(?:\.\d*)?(?:[eE][-+]?\d+)?))"
      R"(\s*([\pL%][\pL\d/%^ -]{0,23})?$)");
  if (line.size() > kLongestMetricLine || !contains_any(line, {":", "="})) return;
  const auto match = kLine.search(trim(line));
  if (!match) return;
  const std::string name((*match)[1]), number = replace_all((*match)[2], ",", "");
  char* end = nullptr;
  const double value = std::strtod(number.c_str(), &end);
  const bool has_room = metrics.size() < kMostPrintedMetrics || metrics.contains(name) || wanted.contains(name);
  if (end != number.c_str() && std::isfinite(value) && has_room) metrics[name] = {std::string((*match)[3]), {value}};
}

}  // namespace

std::map<std::string, PrintedMetric> find_printed_metrics(const std::string& path,
                                                          const std::set<std::string>& wanted) {
  std::map<std::string, PrintedMetric> metrics;
  std::string line;
  read_in_pieces(path, [&](std::string_view piece) {
    for (std::size_t end = 0; (end = piece.find('\n')) != std::string_view::npos; piece.remove_prefix(end + 1)) {
      add_printed_metric(line.append(piece.substr(0, end)), wanted, metrics);
      line.clear();
    }
    if (line.size() <= kLongestMetricLine) line += piece;
  });
  add_printed_metric(line, wanted, metrics);
  return metrics;
}

}  // namespace hotwarp::experiment
