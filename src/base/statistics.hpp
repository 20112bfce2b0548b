#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

namespace hotwarp::inline base {

// The values that sorting would put at `rank` and after it. In a long list, a sample first gives two values that almost
// surely enclose those, so that the rest is only counted.
template <class Number>
std::pair<Number, Number> neighbours_at(std::vector<Number>& values, std::size_t rank) {
  constexpr std::size_t kSample = 4096, kMargin = 128;  // Four standard deviations of a rank in the sample.
  if (values.size() > 16 * kSample) {
    std::vector<Number> sample, near;
    for (std::size_t i = 0; i < kSample; ++i) sample.push_back(values[i * 0x9E3779B97F4A7C15 % values.size()]);
    std::sort(sample.begin(), sample.end());
    const std::size_t place = rank * kSample / values.size();
    const Number low = sample[place - std::min(place, kMargin)], high = sample[std::min(place + kMargin, kSample - 1)];
    std::size_t below = 0, up_to_low = 0, up_to_high = 0;
    for (const Number value : values) {
      below += value < low, up_to_low += value <= low, up_to_high += value <= high;
      if ((value > low) & (value < high)) near.push_back(value);
    }
    if (below <= rank && rank + 1 < up_to_high) {
      const auto at = [&](std::size_t i) {
        return i < up_to_low ? low : i - up_to_low < near.size() ? neighbours_at(near, i - up_to_low).first : high;
      };
      return {at(rank), at(rank + 1)};
    }
  }
  const auto found = values.begin() + static_cast<std::ptrdiff_t>(rank);
  std::nth_element(values.begin(), found, values.end());
  return {*found, found + 1 == values.end() ? *found : *std::min_element(found + 1, values.end())};
}

// Interpolates between neighbours. Linear in time; may reorder `values`, which must not be empty.
template <class Number>
double quantile(std::vector<Number>& values, double fraction) {
  const double position = fraction * static_cast<double>(values.size() - 1);
  const auto rank = static_cast<std::size_t>(position);
  const auto [low, high] = neighbours_at(values, rank);
  const double beyond = position - static_cast<double>(rank);
  return beyond == 0 ? static_cast<double>(low) : static_cast<double>(low) + beyond * static_cast<double>(high - low);
}

template <class Number>
double median(std::vector<Number> values) {
  return quantile(values, 0.5);
}

// `part` as a share of `whole`, or 0 if there is no whole.
template <class Part, class Whole>
double ratio(Part part, Whole whole) {
  return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
}

}  // namespace hotwarp::inline base
