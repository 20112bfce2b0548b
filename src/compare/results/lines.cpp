#include "compare/results/lines.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"

namespace hotwarp::compare {
namespace {

using Sense = Column::Sense;

Value read_number(std::string_view printed) {
  const std::string text = replace_all(printed, ",", "");
  const std::size_t exponent = std::min(text.find_first_of("eE"), text.size()), point = text.find('.');
  const double scale = exponent < text.size() ? std::strtod(&text[exponent + 1], nullptr) : 0;
  const std::string_view digits = std::string_view(text).substr(0, exponent);
  const std::string_view significant = digits.substr(std::min(digits.find_first_of("123456789"), digits.size()));
  const bool is_whole = point > exponent && exponent == text.size();
  return {std::string(printed), true, std::strtod(text.c_str(), nullptr),
          is_whole ? 0 : std::pow(10, scale - static_cast<double>(point < exponent ? exponent - point - 1 : 0)),
          static_cast<int>(significant.size()) - (contains(significant, ".") ? 1 : 0)};
}

// A word stands by itself, also in snake_case and CamelCase.
Sense sense_of_name(std::string_view name) {
  static const Pattern kCamel("([a-z])([A-Z])");
  static const Pattern kUnit(
      R"((?i)(^|[^a-z])([kmgtp]?flops?|[mg]lups|[numµ]s|secs?|seconds|fps)($|[^a-z])|/s\b|per.s(ec\w*)?\b)");
  static const Pattern kClock(
      R"((?i)(^|[^a-z])((run|wall|cpu|gpu)?(tim(es?|ings?|ers?)|clock)|elapsed|took|duration|speed(up)?|throughput|)"
      R"(bandwidth|latency|perf(ormance)?|eta|mfu|dt|pid|wall[^a-z]*$)($|[^a-z]))");
  static const Pattern kError(R"((?i)(^|[^a-z])(err(or)?|diff(erence)?|resid(ual)?|delta|within)($|[^a-z]))");
  static const Pattern kMemory(
      R"((?i)(^|[^a-z])(max|peak|gpu)[ _]?mem(ory)?([ _](allocated|reserved|usage|used))?\s*(\([^()]*\))?[^a-z]*$)");
  const std::string words = kCamel.replace_all(name, R"(\1 \2)");
  if (kUnit.found_in(words)) return Sense::kClock;
  if (kMemory.found_in(words)) return Sense::kSize;
  return kClock.found_in(words) ? Sense::kNamedAsClock : kError.found_in(words) ? Sense::kError : Sense::kAny;
}

// Takes the unit off `rest`, since programs choose one to suit each value.
Sense take_unit(std::string_view& rest) {
  static const Pattern kUnit(
      R"(^\s*\(?(?:((?i:[nuµμm]?s|[nuµm]?secs?|(?:milli|micro|nano)?seconds?|min(?:ute)?s?|h(?:ou)?rs?|)"
      R"(fps|[kmgtp]?flops?|[kmgt](?:bps|ops|lups)|[kmg]hz)|)"
      R"([\w]+ ?(?:/|per ) ?(?i:s|sec|second))(?:/\w+)?|([kKMGT]i?[Bb]))($|[\s,;|)\]]|\.($|\s)))");
  static const Pattern kLabelsNext(R"(^\s*[=:])"), kOfPhysics(R"(^(?:[kcmnµ]?m|rad|k?g|mol)[\^\d]*/)");
  static const Pattern kMinimum(R"((?i)^\s*min\s+[-+]?\.?\d)"), kThenSeconds(R"((?i)^\s*min\s+[\d.]+\s*s(ec\w*)?\b)");
  if (kMinimum.found_in(rest) && !kThenSeconds.found_in(rest)) return Sense::kAny;
  const auto unit = kUnit.search(rest);
  if (!unit || kOfPhysics.found_in((*unit)[1])) return Sense::kAny;
  const std::size_t length = (*unit)[3].data() - rest.data();
  if (kLabelsNext.found_in(rest.substr(length))) return Sense::kAny;
  rest.remove_prefix(length);
  return (*unit)[2].empty() ? Sense::kClock : Sense::kSize;
}

// The words just before a value, if they lead up to it.
std::string_view label_in(std::string_view before) {
  static const Pattern kLabel(R"((\pL[\pL\d_ @./-]*?)(?:[\s:]*\([^()]*\))?['"]?[\s:=]*$)");
  const auto found = kLabel.search(before);
  return found ? (*found)[1] : std::string_view();
}

std::string last_words(std::string_view label) {
  static const Pattern kWords(R"((?:^|\s)(\S+(?: \S+){0,3})\s*$)");
  const auto found = kWords.search(label);
  return found ? std::string((*found)[1]) : "";
}

struct Token {
  std::string_view text;
  enum class Kind { kTimeOfDay, kWord, kNumber } kind;
};

std::optional<Token> next_value(std::string_view line) {
  static const Pattern kValue(
      R"((?:^|[^\w.])(?:(\d{4}-\d\d-\d\d(?:[T_]\d\S*)?|(?:\d+:\d\d|\d\d?):[0-5]\d(?:[.,]\d+)?\b|)"
      R"((?:\d+h ?)?\d+m ?\d+(?:\.\d+)?s\b|\d+h ?\d+m\b|)"
      R"(20\d\d/\d\d?/\d\d?\b|\d\d?/\d\d?/(?:20\d\d\b|\d\d \d\d:\d\d\S*)|)"
      R"((?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? [A-Z][a-z]{2} \d+|(?:\d\d? [A-Z][a-z]{2}|[A-Z][a-z]{2} \d\d?,?) 20\d\d\b)|)"
      R"((0x[[:xdigit:]]+\b|[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}|[\w./+-]+\.(?:py|cuh?|[ch](?:c|pp)?):\d+|/[\w.+-]+/[\w./+-]*|\b[[:xdigit:]]{8,}\b)|)"
      R"((\d{1,3}(?:,\d{3})+)(?:\s|$)|([-+]?(?:(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf)\b))))");
  static const Pattern kNumber(R"(^\d+(\.\d+)?([eE][-+]\d+|[eE]\d{1,2}\b)?)");
  const auto found = kValue.search(line);
  if (!found) return std::nullopt;
  const std::string_view time = (*found)[1], word = (*found)[2];
  if (!time.empty()) return Token{time, Token::Kind::kTimeOfDay};
  if (word.empty()) return Token{(*found)[3].empty() ? (*found)[4] : (*found)[3], Token::Kind::kNumber};
  // What is left of "0.91/0.88/0.89" after its first number is no path.
  static const Pattern kSlashed(R"(^/(-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)(?:/-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)+\.?$)");
  if (const auto first = kSlashed.search(word)) return Token{(*first)[1], Token::Kind::kNumber};
  const auto number = kNumber.search(line.substr(word.data() - line.data()));
  return number && number->front().size() >= word.size() ? Token{number->front(), Token::Kind::kNumber}
                                                         : Token{word, Token::Kind::kWord};
}

// Returns the line without its values. Each column's label is still all the text that leads up to it.
std::string take_values(std::string_view line, std::vector<Column>& columns) {
  constexpr std::size_t kAddressLength = 14;
  std::string shape;
  while (const std::optional<Token> token = next_value(line)) {
    const std::string_view before = line.substr(0, token->text.data() - line.data());
    line.remove_prefix(before.size() + token->text.size());
    shape += strf("{}#", trim(before));
    Column& column = columns.emplace_back(Column{std::string(before)});
    if (token->kind == Token::Kind::kNumber) {
      column.values = {read_number(token->text)};
      const bool is_speed_up = column.values[0].last_digit > 0 && line.starts_with('x');
      column.sense = is_speed_up ? Sense::kClock : take_unit(line);
    } else {
      column.values = {{std::string(token->text)}};
      const bool is_place = contains_any(token->text, {"/", ":"}) ||
                            (token->text.starts_with("0x") && token->text.size() == kAddressLength);
      column.sense = token->kind == Token::Kind::kTimeOfDay ? Sense::kClock : is_place ? Sense::kPlace : Sense::kAny;
    }
  }
  return shape += trim(line);
}

// A number that no words lead up to is of a kind with the one before it. If it is tiny beside that, it is the
// difference of two such.
void read_labels(std::vector<Column>& columns) {
  constexpr std::size_t kLongestLabel = 60;
  constexpr double kTiny = 1e-9;
  static const Pattern kPlusOrMinus(R"(^\s*(±|\+/?-?)\s*$)");
  Column* last = nullptr;
  for (Column& column : columns) {
    const std::string near = column.label.substr(column.label.size() - std::min(column.label.size(), kLongestLabel));
    const std::string_view label = label_in(near);
    column.label = last_words(label);
    Column* before = std::exchange(last, &column);
    // In "3.1 ± 0.2 ms", the unit is of both.
    if (before != nullptr && before->sense == Sense::kAny && column.sense == Sense::kClock &&
        kPlusOrMinus.found_in(near))
      before->sense = Sense::kClock;
    if (column.sense != Sense::kAny || !column.values[0].is_number) continue;
    if (!label.empty()) {
      column.sense = sense_of_name(
          std::string_view(near).substr(label.data() - near.data()));  // With what follows it in brackets.
      // In "1.4 of total time 9.8", the first is a time too.
      if (before != nullptr && before->sense == Sense::kAny && column.sense == Sense::kNamedAsClock &&
          trim(near).starts_with("of ") && label.starts_with("of "))
        before->sense = Sense::kNamedAsClock;
    } else if (before != nullptr && before->values[0].is_number) {
      const bool is_tiny = std::abs(column.values[0].number) < kTiny * std::abs(before->values[0].number);
      column.sense = before->sense == Sense::kAny && is_tiny ? Sense::kError : before->sense;
      if (column.sense == Sense::kClock) column.sense = Sense::kNamedAsClock;  // It has no unit of its own.
    }
  }
}

std::vector<std::string> cells_of(std::string_view heading) {
  static const Pattern kBetweenCells(R"(\s*[,|\t]\s*|\s\s+)");
  const std::string cells = kBetweenCells.replace_all(trim(heading), "\t");
  std::vector<std::string> names;
  for (const std::string_view cell : split(trim(cells), contains(cells, "\t") ? '\t' : ' ')) names.emplace_back(cell);
  const bool is_prose = contains_any(heading, {"=", ":", " of ", " the ", " for "});
  return is_prose ? std::vector<std::string>() : names;
}

// A table's row has a value for each cell of its heading, or a name in place of the first.
void name_columns(const std::vector<std::string>& heading, std::vector<Column>& columns) {
  static const Pattern kShare("(?i)percent|%");
  const bool is_row = columns.size() >= 2 &&
                      (heading.size() == columns.size() || heading.size() == columns.size() + 1) &&
                      std::all_of(columns.begin() + 1, columns.end(), [](auto& one) { return one.label.empty(); });
  for (std::size_t i = 0; i < columns.size(); ++i) {
    Column& column = columns[i];
    if (!is_row) {
      if (i > 0 && column.label.empty()) column.label = columns[i - 1].label;
      continue;
    }
    column.label = heading[heading.size() - columns.size() + i];
    // Only its size has made it an error so far, and a time in seconds is tiny beside a rate too.
    if (column.sense != Sense::kAny && column.sense != Sense::kError) continue;
    const Sense named = i > 0 && kShare.found_in(column.label) ? columns[i - 1].sense : sense_of_name(column.label);
    if (named != Sense::kAny) column.sense = named;
  }
}

// A bar is drawn again and again over its own line.
std::string as_shown(std::string_view line) {
  static const Pattern kCodes(R"(\x1b\[[\d;?]*[A-Za-z]|[\x{2500}-\x{259f}])"), kSpaces(R"(\s+)");
  const std::string plain = kCodes.replace_all(valid_utf8(line), "");
  const std::string_view last = trim(plain);
  return kSpaces.replace_all(trim(last.substr(last.rfind('\r') + 1)), " ");
}

}  // namespace

Lines read_lines(std::string_view text, std::size_t early_lines, const std::function<bool(const std::string&)>& keeps) {
  static const Pattern kLetter(R"(\pL)");
  Lines lines;
  std::vector<std::string> heading;
  std::size_t number = 0;
  for (const std::string_view printed : split(text, '\n')) {
    std::string line = as_shown(printed);
    ++number;
    if (line.empty() || !keeps(line)) continue;
    std::vector<Column> columns;
    const std::string shape = take_values(line, columns);
    if (columns.empty() && kLetter.found_in(line)) heading = cells_of(valid_utf8(printed));
    // The text may hold a # of its own.
    LineKind& kind = lines.try_emplace(strf("{}\n{}", shape, columns.size()), LineKind{line, number}).first->second;
    kind.early += number <= early_lines ? 1 : 0;
    if (++kind.count == 1) {
      read_labels(columns);
      name_columns(heading, columns);
      kind.columns = std::move(columns);
      continue;
    }
    for (std::size_t i = 0; i < columns.size(); ++i) kind.columns[i].values.push_back(std::move(columns[i].values[0]));
  }
  return lines;
}

}  // namespace hotwarp::compare
