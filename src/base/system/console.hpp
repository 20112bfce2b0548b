// Results go to stdout; messages and progress go to stderr.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace hotwarp::inline base {

void print_result(std::string_view text);  // Throws Error if stdout is full or closed.
void print_message(std::string_view line);

// As messages are printed: names come from files, so a space stands for each control code but the line feed.
std::string without_control_codes(std::string_view text);

// Replaces the previous progress line, or erases it if empty. Silent unless stderr is a terminal.
void show_progress(std::string_view line);
// The same, for each second of a long wait. A log gets a line after ten seconds, and each time that they have doubled.
void show_wait(std::string_view line, unsigned seconds);

struct TextStyle {
  std::size_t width = 120;
  bool colour = false;
  bool keeps_names = false;  // A first cell that is too long for its column gets a line of its own, uncut.
};

// The width of stdout (COLUMNS, else the terminal's) and whether it takes colour (a terminal, without NO_COLOR).
TextStyle stdout_style();

}  // namespace hotwarp::inline base
