// Finds the profilers' tables and logs in any text, line by line.
#include "base/text.hpp"

#include "import/readers.hpp"
#include "import/text/ncu_console.hpp"
#include "import/text/ncu_csv.hpp"
#include "import/text/parsing/lines.hpp"
#include "import/text/parsing/words.hpp"
#include "import/text/remarks.hpp"
#include "import/text/stats_tables.hpp"

namespace hotwarp::import {
namespace {

using Fit = TableReader::Fit;

// How much of a text is searched for evidence on its decimal mark before any value is kept. The rest must agree.
constexpr std::size_t kSurveyBytes = 4'000'000;
constexpr std::size_t kMostStatsColumns = 64;  // nsys's widest table has 27.

bool is_blank(std::string_view line) { return line.find_first_not_of(" \t,;\"") == std::string_view::npos; }

bool may_be_header(std::string_view line) {
  const std::string lower = to_lower(trim(line));
  return contains_any(lower, {"name", "range", "operation", "faults"}) || starts_with_any(lower, {"id", "\"id\""});
}

class TextScanner {
 public:
  TextScanner(ByteSource& source, NumberReader& numbers) : lines_(source), paste_(numbers) {}

  void scan() {
    while (const std::optional<std::string_view> line = lines_.next()) {
      paste_.numbers().set_line(lines_.number());
      if (!is_blank(*line)) take(*line);
      follows_blank_ = is_blank(*line);
    }
    end_table();
    console_.finish();
  }

  std::vector<Profile> finish() {
    std::vector<Profile> runs = paste_.finish();
    if (runs.empty()) throw remarks_.explain_emptiness();
    return runs;
  }

 private:
  void take(std::string_view line) {
    if (table_ && !table_->outlasts_other_text() && (is_ruler(line) || is_ellipsis(line))) {
      return table_->layout().take_ruler(line);
    }
    const Fit fit = table_ ? table_->take(line) : Fit::kForeign;
    if (fit == Fit::kRow || (may_be_header(line) && take_header(line))) return;
    if (fit == Fit::kDamaged) return paste_.skip_row(lines_.number());

    const bool is_remark = paste_.sanitizer().take(line) || remarks_.take(line);
    const Fit console_fit = is_remark ? Fit::kForeign : console_.take(line, lines_.is_unfinished());
    if (console_fit == Fit::kDamaged) paste_.skip_row(lines_.number());
    // Text right under a row may be a wrapped name or the program's own output, and more rows may follow it.
    const bool is_break =
        is_remark || follows_blank_ || console_fit == Fit::kRow || contains_any(line, {"```", "Time", "(ns)"});
    if (table_ && is_break && !table_->outlasts_other_text()) end_table();
  }

  bool take_header(std::string_view line) {
    const TableLayout header(line);
    std::unique_ptr<TableReader> table = open_ncu_csv(header, paste_);
    if (!table && header.columns().size() > kMostStatsColumns) return false;
    if (!table) table = open_trace_table(header, paste_);
    if (!table && !open_summary_table(header, {}, paste_)) return false;
    end_table();
    remarks_.note_near_miss(line);
    const std::optional<TableTitle> title = remarks_.take_title();
    if (table) {
      table_ = std::move(table);
    } else if (title) {
      table_ = open_summary_table(header, *title, paste_);
    }
    return true;
  }

  void end_table() {
    if (table_) table_->finish();
    table_.reset();
  }

  LineReader lines_;
  Paste paste_;
  RemarkReader remarks_{paste_};
  NcuConsoleReader console_{paste_};
  std::unique_ptr<TableReader> table_;
  bool follows_blank_ = false;
};

}  // namespace

std::vector<Profile> read_text(ByteSource& source, const ImportOptions& options) {
  NumberReader numbers(options.decimal);
  ByteSource head = ByteSource::from_memory(std::string(source.peek(kSurveyBytes)));
  TextScanner(head, numbers).scan();
  numbers.forget_doubts();

  TextScanner scanner(source, numbers);
  scanner.scan();
  numbers.check_doubts();
  std::vector<Profile> runs = scanner.finish();
  if (source.was_cut_short())
    runs.back().notices.push_back(
        {NoticeKind::kCutShort,
         "It is cut short, so its last results are missing. Copy all of it, or pass the report itself."});
  return runs;
}

}  // namespace hotwarp::import
