#include "base/system/console.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/secrets.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"

namespace hotwarp::inline base {
namespace {

bool is_terminal(int descriptor) { return isatty(descriptor) != 0 && environment_variable("TERM") != "dumb"; }

std::size_t width_of(int descriptor) {
  constexpr std::size_t kNarrowest = 40;  // Below this no table can be read, so let the terminal wrap.
  std::size_t width = std::strtoul(environment_variable("COLUMNS").value_or("").c_str(), nullptr, 10);
  if (winsize size{}; width == 0 && ioctl(descriptor, TIOCGWINSZ, &size) == 0) width = size.ws_col;
  return width == 0 ? TextStyle{}.width : std::max(width, kNarrowest);
}

bool put(std::string_view text, std::FILE* stream) {
  return std::fwrite(text.data(), 1, text.size(), stream) == text.size() && std::fflush(stream) == 0;
}

}  // namespace

std::string without_control_codes(std::string_view text) {
  std::string plain;
  int to_follow = 0;  // The bytes that the current UTF-8 character still lacks.
  for (const unsigned char byte : text) {
    const bool continues = to_follow > 0 && (byte & 0xC0U) == 0x80U;
    to_follow = continues ? to_follow - 1 : std::max(std::countl_one(byte) - 1, 0);
    // U+0080 to U+009F are control codes too, in UTF-8 or as bare bytes.
    const bool is_c1 = byte >= 0x80 && byte < 0xA0 && (!continues || plain.back() == '\xc2');
    if (is_c1 && continues) plain.pop_back();
    plain += is_c1 || byte == 0x7F || (byte < ' ' && byte != '\n') ? ' ' : static_cast<char>(byte);
  }
  return plain;
}

void print_result(std::string_view text) {
  show_progress("");
  if (!put(text, stdout)) throw Error(strf("cannot write the result: {}", std::strerror(errno)), "");
}

void print_message(std::string_view line) {
  show_progress("");
  put(without_control_codes(without_secrets(line)) + "\n", stderr);
}

void show_progress(std::string_view line) {
  if (!is_terminal(STDERR_FILENO)) return;
  const std::string plain = replace_all(without_control_codes(without_secrets(line)), "\n", " ");
  put(strf("\r\033[K{}", elide(plain, width_of(STDERR_FILENO) - 1)), stderr);
}

void show_wait(std::string_view line, unsigned seconds) {
  constexpr unsigned kFirstLineS = 10;
  if (is_terminal(STDERR_FILENO)) return show_progress(line);
  if (seconds % kFirstLineS == 0 && std::has_single_bit(seconds / kFirstLineS)) print_message(line);
}

TextStyle stdout_style() {
  return {.width = width_of(STDOUT_FILENO),
          .colour = is_terminal(STDOUT_FILENO) && environment_variable("NO_COLOR").value_or("").empty()};
}

}  // namespace hotwarp::inline base
