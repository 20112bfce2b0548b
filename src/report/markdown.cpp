// A document as GitHub-flavoured Markdown.
#include <algorithm>

#include "base/format.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "report/document.hpp"

namespace hotwarp::report {
namespace {

std::string on_one_line(std::string_view text) {
  static const Pattern kControl(R"([\x00-\x1f])");
  return kControl.replace_all(text, " ");
}

std::string escaped(std::string_view text) {
  static const Pattern kMarkup(R"([\\`*\[\]|~$#!@]|\b_|_\b)");
  const std::string safe = kMarkup.replace_all(on_one_line(text), R"(\\\0)");
  return replace_all(replace_all(replace_all(safe, "&", "&amp;"), "<", "&lt;"), ">", "&gt;");
}

std::string keeping_indent(std::string_view text) {
  const std::size_t indent = std::min(text.find_first_not_of(' '), text.size());
  return replace_all(text.substr(0, indent), " ", "&ensp;") + escaped(text.substr(indent));
}

std::string code(std::string_view text) {
  std::string fence = "`";
  while (contains(text, fence)) fence += '`';
  return strf("{0}{1}{2}{1}{0}", fence, fence.size() > 1 ? " " : "", on_one_line(text));
}

// Text between a pair of backticks stays code; all else is escaped.
std::string prose(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '`');
  if (parts.size() % 2 == 0 || contains(text, "``")) return escaped(text);
  std::string out;
  for (std::size_t i = 0; i < parts.size(); ++i) out += i % 2 == 0 ? escaped(parts[i]) : code(parts[i]);
  return out;
}

std::string to_markdown(const Paragraph& paragraph) {
  const std::string text = prose(trim(paragraph.text));
  if (paragraph.tone == Tone::kWarning) return strf("> {}\n", text);
  const bool is_bold = paragraph.tone == Tone::kStrong || paragraph.tone == Tone::kGood || paragraph.tone == Tone::kBad;
  return strf("{0}{1}{0}\n", is_bold ? "**" : "", text);
}

std::string to_markdown(const Facts& block) {
  std::string out = block.title.empty() ? "" : strf("### {}\n\n", prose(block.title));
  for (const Fact& fact : block.facts) {
    const std::string label = fact.label.empty() ? "" : strf("**{}:** ", escaped(fact.label));
    if (fact.tag == Fact::Tag::kCode) {  // Indented, which unlike a fence no text can end.
      out += strf("- {}\n\n", trim(label));
      for (const std::string_view line : split(fact.text, '\n')) out += strf("      {}\n", on_one_line(line));
      out += '\n';
      continue;
    }
    out += strf("- {}{}\n", label, fact.tag == kVerbatim ? code(fact.text) : prose(fact.text));
  }
  return out;
}

std::string to_markdown(const Table& table) {
  std::string out = "|";
  for (const Table::Column& column : table.columns) out += strf(" {} |", escaped(column.heading));
  out += "\n|";
  for (const Table::Column& column : table.columns) out += column.align == kLeft ? "---|" : "--:|";
  for (const Row& row : table.rows) {
    out += "\n|";
    for (const Cell& cell : row) out += strf(" {} |", keeping_indent(display_text(cell)));
  }
  return out + "\n";
}

}  // namespace

std::string render_markdown(const Document& document) {
  std::vector<std::string> blocks;
  for (const Section& section : document.sections()) {
    if (!section.heading.empty()) blocks.push_back(strf("## {}\n", prose(section.heading)));
    for (const Block& block : section.blocks)
      blocks.push_back(std::visit([](const auto& one) { return to_markdown(one); }, block.content));
  }
  return join(blocks, "\n");
}

}  // namespace hotwarp::report
