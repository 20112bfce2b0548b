// A text as kinds of line, each with the values that stand in it.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace hotwarp::compare {

// A number, or a word such as a hash, a path or a time of day.
struct Value {
  std::string text;
  bool is_number = false;
  double number = 0;
  double last_digit = 0;  // What it is worth. Nothing for a whole number.
  int digits = 0;         // Significant ones.
};

// One place in a kind of line, and what stood there each time.
struct Column {
  // By its unit, its label or its table's heading. A clock has a unit, and a name alone only suggests one.
  enum class Sense { kAny, kClock, kNamedAsClock, kSize, kPlace, kError };

  std::string label;
  Sense sense = Sense::kAny;
  std::vector<Value> values = {};
};

struct LineKind {
  std::string example;
  std::size_t first = 0;  // The number of the line where it first comes.
  std::size_t count = 0, early = 0;
  std::vector<Column> columns = {};
};

// By the line with its values taken out.
using Lines = std::map<std::string, LineKind>;

// Reads what a terminal would show. `keeps` is asked of each line.
Lines read_lines(std::string_view text, std::size_t early_lines, const std::function<bool(const std::string&)>& keeps);

}  // namespace hotwarp::compare
