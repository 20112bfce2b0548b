#include "report/document/document.hpp"

namespace hotwarp::report {

void Facts::add(std::string label, std::string text, Fact::Tag tag) {
  add(Need::kAlways, std::move(label), std::move(text), tag);
}

void Facts::add(Need need, std::string label, std::string text, Fact::Tag tag) {
  if (!text.empty()) facts.push_back({std::move(label), std::move(text), tag, need});
}

Row Table::headings() const {
  Row row;
  row.reserve(columns.size());
  for (const Column& column : columns) row.emplace_back(column.heading);
  return row;
}

void Table::drop_last_column() {
  columns.pop_back();
  for (Row& row : rows) row.pop_back();
}

void Document::add(Block::Content content, Block::Tag tag) { add(Need::kAlways, std::move(content), tag); }

void Document::add(Need need, Block::Content content, Block::Tag tag) {
  sections_.back().blocks.push_back({std::move(content), tag, need});
}

}  // namespace hotwarp::report
