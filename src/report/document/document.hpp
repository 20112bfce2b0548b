// A report as structure. Every string is plain text, which each renderer escapes; `backticks` mark code in prose.
// A renderer that treats some part specially knows it by its tag, never by its words.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/system/console.hpp"
#include "report/document/cell.hpp"

namespace hotwarp::report {

enum class Tone { kPlain, kStrong, kGood, kWarning, kBad, kFaint };

// What has to go first when a report must fit a screen.
enum class Need { kAlways, kHigh, kMiddling, kLow, kLeast };

struct Paragraph {
  std::string text;
  Tone tone = Tone::kPlain;
};

struct Fact {
  enum class Tag {
    kPlain,
    kVerbatim,   // A command or a line of source: never wrapped, shown as code.
    kCode,       // The same in several lines.
    kReasoning,  // What a finding rests on.
    kBreakdown,  // A kernel's units, stalls or lines, by share.
    kMissingCounters,
  };

  std::string label;  // May be empty.
  std::string text;
  Tag tag = Tag::kPlain;
  Need need = Need::kAlways;
};

constexpr Fact::Tag kVerbatim = Fact::Tag::kVerbatim;

// Labelled lines, under a title if there is one.
struct Facts {
  std::string title = {};
  std::vector<Fact> facts = {};

  // Adds nothing if `text` is empty.
  void add(std::string label, std::string text, Fact::Tag tag = Fact::Tag::kPlain);
  void add(Need need, std::string label, std::string text, Fact::Tag tag = Fact::Tag::kPlain);
};

using Row = std::vector<Cell>;

struct Table {
  enum class Align { kLeft, kRight };
  struct Column {
    std::string heading;
    Align align = Align::kRight;
    bool is_share = false;  // Percentages of one whole, which can be drawn as bars.
  };

  // On a narrow terminal the left-aligned columns shrink, then the last columns go.
  std::vector<Column> columns;
  std::vector<Row> rows = {};
  std::optional<int> sound_digits = {};  // For CSV, where arithmetic has left the later digits meaningless.
  std::vector<std::string> keys = {};    // If given, what each row is elsewhere on a page.

  Row headings() const;
  void drop_last_column();
};

constexpr Table::Align kLeft = Table::Align::kLeft;

struct Block {
  enum class Tag {
    kPlain,
    kHeadline,
    kFinding,  // These come in the order of the diagnosis.
    kKernels,  // A table of kernels, or the details of one.
    kLines,    // The lines that changed between two runs.
  };
  using Content = std::variant<Paragraph, Facts, Table>;

  Content content;
  Tag tag = Tag::kPlain;
  Need need = Need::kAlways;
};

struct Section {
  enum class Tag { kPlain, kOpening, kTime, kLines, kMemory, kStages, kKernels, kNotices, kCandidate };

  std::string heading = {};  // Without one, it reads on from the section before.
  Tag tag = Tag::kPlain;
  std::string short_heading = {};  // For a link, if the heading is too long for one.
  std::vector<Block> blocks = {};
};

class Document {
 public:
  Document() = default;
  explicit Document(Block::Content only) { add(std::move(only)); }

  void begin(Section section) { sections_.push_back(std::move(section)); }
  // To the section that began last.
  void add(Block::Content content, Block::Tag tag = Block::Tag::kPlain);
  void add(Need need, Block::Content content, Block::Tag tag = Block::Tag::kPlain);
  // Leaves out what is needed least, until it fits or only what is always needed is left.
  void shorten(const std::function<bool(const Document&)>& fits);

  // The first is the opening, which may be empty.
  const std::vector<Section>& sections() const { return sections_; }

 private:
  std::vector<Section> sections_{Section{.tag = Section::Tag::kOpening}};
};

std::string render_text(const Document& document, const TextStyle& style);
// A command is never broken, so the terminal wraps it.
std::size_t lines_on_screen(const Document& document, std::size_t columns);
std::string render_markdown(const Document& document);

// RFC 4180. A cell that a spreadsheet would run as a formula gets a leading apostrophe.
std::string render_csv(const Table& table);

}  // namespace hotwarp::report
