// What the charts share: a drawing surface, colours and scales.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hotwarp::report {

// Half of a wide page, and still legible on a phone.
constexpr double kChartWidth = 480;
// The mean width of a character at the charts' type size, to judge what fits.
constexpr double kCharacterWidth = 6.8;

struct Point {
  double x = 0, y = 0;
};

// Maps values to pixels.
struct Scale {
  double low, high, from, to;

  double operator()(double value) const {
    return high > low ? from + (value - low) / (high - low) * (to - from) : from;
  }
  // About five round values between `low` and `high`.
  std::vector<double> ticks() const;
};

// Where the bars of `Chart::bar_row` must end, to leave room for their figures.
constexpr double kBarRowRight = kChartWidth - 70;

// A chart is drawn once, and is then put in the page or in a file of its own.
struct Chart {
  std::string name;  // The name of its file, without the extension.
  std::string title, note;
  double width = kChartWidth, height = 0;
  std::string body = {};  // SVG elements.

  // `classes` are those of html/assets/chart.css. Text is cut to `room` pixels.
  void text(Point at, std::string_view content, std::string_view classes = "", double room = kChartWidth);
  void line(Point from, Point to, std::string_view classes);
  // `attributes` is markup. The tip, which is text, shows under the pointer.
  void shape(std::string_view element, std::string_view attributes, std::string_view tip = "");
  void box(Point corner, Point size, std::string_view colour, std::string_view tip = "");
  // An entry of the legend: a swatch and its name.
  void key(Point at, std::string_view colour, std::string_view content, double room);
  // Adds a row at the bottom: a label, a bar between two values of `x`, and a figure. Without `to` there is no bar.
  void bar_row(std::string_view label, const Scale& x, double from, std::optional<double> to, std::string_view colour,
               std::string_view figure);

  std::string as_figure() const;
  std::string as_file() const;
  std::string file_name() const { return name + ".svg"; }
};

// Gives a name the same colour wherever it appears. The colours suit both light and dark pages.
class Palette {
 public:
  static constexpr std::string_view kNeutral = "#9aa3b2", kFaster = "#3cb179", kSlower = "#e5646a",
                                    kDoubtful = "#e8a23c";

  std::string_view colour(std::string_view name);

 private:
  std::map<std::string, std::string_view, std::less<>> colours_;
};

}  // namespace hotwarp::report
