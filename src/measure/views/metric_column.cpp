#include "measure/views/metric_column.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "import/text/launches/ncu_labels.hpp"

namespace hotwarp::measure {
namespace {

constexpr std::string_view kPatternPrefix = "regex:";

std::string formula(const MetricEquivalent& way) {
  return way.percent_of.empty() ? way.name : strf("100 * {} / {}", way.name, way.percent_of);
}

// The metric itself first.
std::vector<MetricEquivalent> ways_to(const std::string& name) {
  std::vector<MetricEquivalent> ways = metric_equivalents(name);
  if (const auto labelled = import::metric_for_label(name)) ways.insert(ways.begin(), {*labelled});
  ways.insert(ways.begin(), {name});
  return ways;
}

std::string advice_for(const std::string& name, const NameSet& available) {
  constexpr std::size_t kSuggestions = 3;
  const std::vector<std::string> similar = nearest(name, {available.begin(), available.end()}, kSuggestions);
  std::string advice = similar.empty() ? "" : strf("The closest names in the input are {}.  ", join(similar, ", "));
  // A hit rate under the name of a count never existed, so asking ncu for it would not help.
  const bool never_existed = contains(name, "__t_sectors") && contains(name, "_hit_rate");
  if (never_existed) advice += "No version of ncu has this name; `--set full` collects an equivalent.  ";
  if (!never_existed && import::is_metric_name(name))
    advice += strf("If ncu has it, `--metrics {}` collects it. ", name);
  return advice + "`hotwarp metrics --list` lists every metric in the input.";
}

}  // namespace

void MetricMean::add(double value, double weight) {
  weight_ += weight;
  mean_ += (value - mean_) * (weight / weight_);  // In this form the mean of equal values is exact.
}

void MetricMean::add(const std::string& text) {
  has_text_changed_ |= text_ && *text_ != text;
  text_ = text;
}

MetricTable::Value MetricMean::value() const {
  if (weight_ > 0) return mean_;
  return text_ && !has_text_changed_ ? MetricTable::Value(*text_) : std::monostate();
}

MetricColumn::MetricColumn(std::string name, const NameSet& available) : name_(std::move(name)) {
  for (MetricEquivalent& way : ways_to(name_)) {
    const bool is_there =
        available.contains(way.name) && (way.percent_of.empty() || available.contains(way.percent_of));
    if (is_there) ways_.push_back({std::move(way)});
  }
  if (is_missing()) advice_ = advice_for(name_, available);
  const MetricEquivalent best = is_missing() ? MetricEquivalent{name_} : ways_.front().metric;
  unit_ = best.percent_of.empty() ? metric_unit(best.name) : "%";
  is_rate_ = unit_ == "%" || contains_any(best.name, {".per_", ".ratio"});
}

void MetricColumn::add(const ProfiledLaunch& launch, MetricMean& mean) {
  const auto launches = static_cast<double>(launch.invocations);
  for (auto& [metric, was_used] : ways_) {
    const std::optional<double> value = launch.metrics.get(metric.name);
    const auto text = value ? launch.text_metrics.end() : launch.text_metrics.find(metric.name);
    if (!metric.percent_of.empty()) {
      const std::optional<double> whole = launch.metrics.get(metric.percent_of);
      if (!value || !whole) continue;
      if (*whole > 0) mean.add(100 * *value / *whole, launches * *whole);
    } else if (value) {
      mean.add(*value, launches * (is_rate_ ? std::max(launch.duration_ns().value_or(1), 1.0) : 1));
    } else if (text != launch.text_metrics.end()) {
      mean.add(text->second);
    } else {
      continue;
    }
    was_used = true;
    return;
  }
}

MetricTable::Column MetricColumn::describe() const {
  MetricTable::Column column{name_, unit_};
  for (const auto& [metric, was_used] : ways_) {
    if (was_used) column.sources.push_back(formula(metric));
  }
  return column;
}

std::string MetricColumn::note() const {
  if (is_missing()) return strf("{} is not in the input. {}", name_, advice_);
  std::vector<std::string> stand_ins;
  for (const auto& [metric, was_used] : ways_) {
    if (!was_used || metric.name == name_) continue;
    stand_ins.push_back(formula(metric) + (metric.caveat.empty() ? "" : strf(" ({})", metric.caveat)));
  }
  if (stand_ins.empty()) return "";
  if (import::metric_for_label(name_)) return strf("{} is ncu's label for {}.", name_, stand_ins.front());
  return strf("Where the input lacks {}, the table shows {}.", name_, join(stand_ins, ", or else "));
}

std::vector<MetricColumn> choose_columns(const std::vector<std::string>& wanted, const NameSet& available) {
  std::vector<MetricColumn> columns;
  NameSet chosen;
  const auto choose = [&](const std::string& name) {
    if (chosen.insert(name).second) columns.emplace_back(name, available);
  };
  if (wanted.empty()) std::for_each(available.begin(), available.end(), choose);
  for (const std::string& word : wanted) {
    if (!word.starts_with(kPatternPrefix)) {
      for (const std::string_view name : split(word, ',')) {
        if (!trim(name).empty()) choose(std::string(trim(name)));
      }
      continue;
    }
    const Pattern pattern(word.substr(kPatternPrefix.size()));
    const auto matches = [&](const std::string& name) { return pattern.found_in(name); };
    if (std::none_of(available.begin(), available.end(), matches)) choose(word);
    for (const std::string& name : available) {
      if (matches(name)) choose(name);
    }
  }
  if (columns.empty())
    throw Error("the input holds no values of any metric", "Check that ncu finished without errors.");
  if (std::all_of(columns.begin(), columns.end(), std::mem_fn(&MetricColumn::is_missing))) {
    throw Error(strf("the input has no {}", join({chosen.begin(), chosen.end()}, " and no ")),
                columns.front().advice());
  }
  return columns;
}

}  // namespace hotwarp::measure
