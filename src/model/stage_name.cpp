#include "model/stage_name.hpp"

#include <algorithm>

#include "base/pattern.hpp"
#include "base/text.hpp"

namespace hotwarp::inline model {
namespace {

// PyTorch appends these fields to an operator's name, and nothing but more fields follows them.
std::string_view without_operator_fields(std::string_view text) {
  for (std::size_t at = text.find(", "); at != std::string_view::npos; at = text.find(", ", at + 1)) {
    if (starts_with_any(text.substr(at + 2),
                        {"seq = ", "seq=", "op_id = ", "op_id=", "stashed seq", "sizes = ", "input_op_ids"})) {
      return text.substr(0, at);
    }
  }
  return text;
}

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool has_digit(std::string_view text) { return std::any_of(text.begin(), text.end(), is_digit); }

std::string with_numbers_zeroed(std::string_view text) {
  std::string zeroed;
  zeroed.reserve(text.size());
  for (const char letter : text) {
    if (!is_digit(letter) || !zeroed.ends_with('0')) zeroed += is_digit(letter) ? '0' : letter;
  }
  return zeroed;
}

}  // namespace

std::string path_text(const StagePath& path) { return join(path, "/"); }

std::string stage_name(std::string_view range_text) {
  const std::string_view text = trim(without_operator_fields(range_text));
  if (text.empty()) return "(unnamed)";
  if (!has_digit(text)) return std::string(text);
  if (std::all_of(text.begin(), text.end(), is_digit)) return "(numbered)";

  static const Pattern kIteration(
      R"((?i)(step|iter|iteration|frame|batch|epoch|tick|cycle|\bround|request|\btoken|trial|\brep|repeat|sample))"
      R"((?:[ _:=#-]*\d+(?:/\d+)?| ?\[\d+\]| ?\(\d+\))($|[^[:alnum:].]))");
  static const Pattern kSerial(R"( ?#\d+$)");
  const std::string name = kSerial.replace_all(kIteration.replace_all(text, R"(\1\2)"), "");
  return name.empty() ? "#" : name;  // It was only a serial number.
}

std::uint32_t StageNamer::intern(std::string_view range_text, StringPool& names) {
  constexpr std::size_t kMostSpellings = 1U << 14U;  // Past this, they are not repeating.
  const std::string_view text = without_operator_fields(range_text);
  if (const auto known = spellings_.find(text)) return name_of_spelling_[*known];
  // A name that loses all its numbers does so whatever they are.
  const std::string zeroed = with_numbers_zeroed(text);
  const auto alike = spellings_.find(zeroed);
  if (alike && !has_digit(names[name_of_spelling_[*alike]])) return name_of_spelling_[*alike];

  const std::uint32_t name = names.intern(stage_name(text));
  if (spellings_.size() == kMostSpellings) *this = {};
  spellings_.intern(has_digit(names[name]) ? text : zeroed);
  name_of_spelling_.resize(spellings_.size(), name);
  return name;
}

LibraryRange library_range(std::string_view range_name) {
  static const Pattern kTunes(R"(^(TSL:)?XlaAutotun)"), kCompiles(R"(^(TSL:)?Xla[A-Z]\w+(:|$))");
  static const Pattern kRuns(
      R"(^(TSL:)?(XlaModule|XlaOp|Thunk):|^(NCCL:)?nccl[A-Z]|^(CCCL:)?(cub|thrust)::|^(cuBLAS\w*:)?cublas(Lt)?[A-Z]|^(cuDNN\w*:)?cudnn[A-Z])");
  if (kRuns.found_in(range_name)) return LibraryRange::kOther;
  if (kTunes.found_in(range_name)) return LibraryRange::kAutotuning;
  return kCompiles.found_in(range_name) ? LibraryRange::kCompilation : LibraryRange::kNone;
}

}  // namespace hotwarp::inline model
