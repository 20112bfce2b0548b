#include "experiment/file_digest.hpp"

#include <sha2.h>

#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstring>

#include "base/text.hpp"

namespace hotwarp::experiment {
namespace {

// One wrong number in a million still moves its sum by a thirtieth. Random signs keep errors from cancelling, and
// numbers from changing places unseen.
class Sums {
 public:
  void add(double number) {
    constexpr std::size_t kSums = 1021;  // A prime, so that it does not follow an array's rows.
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    if (count_ < kSums) sums_.push_back(0);
    if (std::isfinite(number)) {
      sums_[count_ % kSums] += (state_ >> 63U) != 0 ? number : -number;
    } else {  // It would swallow its sum, so it must match exactly, in kind and place.
      others_ = 31 * others_ + state_ + (std::isnan(number) ? 1 : number > 0 ? 2 : 3);
    }
    ++count_;
  }

  // `rest` is what is no number.
  void put_into(WrittenFile& file, std::string rest) && {
    file.sums = std::move(sums_);
    if (others_ != 0) rest += std::to_string(others_);
    file.rest_sha256 = sha256_of(rest);
  }

 private:
  std::vector<double> sums_;
  std::uint64_t state_ = 0, count_ = 0, others_ = 0;
};

template <class Number>
Sums sum_array(std::string_view bytes) {
  Sums sums;
  for (Number number = 0; bytes.size() >= sizeof number; bytes.remove_prefix(sizeof number)) {
    std::memcpy(&number, bytes.data(), sizeof number);
    sums.add(number);
  }
  return sums;
}

// NumPy's header is one line. A complex number is two real ones.
void sum_npy(std::string_view content, WrittenFile& file) {
  constexpr std::size_t kBeforeText = 10;
  const std::string_view header = content.substr(0, content.find('\n', kBeforeText) + 1);
  const std::string_view array = content.substr(header.size());
  Sums sums;
  if (contains_any(header, {"'descr': '<f4'", "'descr': '<c8'"})) sums = sum_array<float>(array);
  if (contains_any(header, {"'descr': '<f8'", "'descr': '<c16'"})) sums = sum_array<double>(array);
  std::move(sums).put_into(file, std::string(header));
}

// Whole numbers stay with the text, where they must match exactly.
void sum_text(std::string_view text, WrittenFile& file) {
  Sums sums;
  std::string rest;
  for (const char *at = text.data(), *end = at + text.size(); at < end;) {
    double number = 0;
    const bool may_begin = at == text.data() || std::isalnum(static_cast<unsigned char>(at[-1])) == 0;
    const std::string_view read(at, may_begin ? std::from_chars(at, end, number).ptr : at);
    if (read.find_first_of(".eEnN") != std::string_view::npos &&
        (read.end() == end || std::isalpha(static_cast<unsigned char>(*read.end())) == 0)) {
      sums.add(number);
      rest += '#';
      at += read.size();
    } else if (const char letter = *at++; letter != ' ') {
      rest += letter;
    }
  }
  std::move(sums).put_into(file, std::move(rest));
}

}  // namespace

std::string sha256_of(std::string_view bytes) {
  std::array<char, SHA256_DIGEST_STRING_LENGTH> text{};
  return SHA256Data(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size(), text.data());
}

WrittenFile digest(std::string path, std::string_view content, bool may_keep_text) {
  WrittenFile file{std::move(path), content.size(), sha256_of(content)};
  if (content.starts_with("\x93NUMPY")) {
    sum_npy(content, file);
  } else if (content.find('\0') == std::string_view::npos) {
    sum_text(content, file);
    if (may_keep_text && valid_utf8(content) == content) file.text = content;
  }
  return file;
}

}  // namespace hotwarp::experiment
