#include "import/ncu/module.hpp"

#include "base/secrets.hpp"
#include "base/text.hpp"
#include "import/cubin/source_path.hpp"

namespace hotwarp::import::ncu {
namespace {

enum SourceField { kCubin = 4, kFiles = 8, kRelocations = 9 };

}  // namespace

Module::Module(Message source)
    : code_(cubin::read_machine_code(source.text(kCubin))), table_(cubin::read_line_table(source.text(kCubin))) {
  for (const Message function : source.child(kRelocations).children(1)) {
    assume_address(function.text(1), function.integer(2).value_or(0));
  }
  StringPool paths;
  std::vector<std::string_view> contents;
  for (const Message file : source.child(kFiles).children(1)) {
    if (!file.text(2).empty() && paths.intern(cubin::normal_path(file.text(1))) == contents.size()) {
      contents.push_back(file.text(2));
    }
  }
  for (std::uint32_t file = 0; file < table_.files.size(); ++file) {
    const auto same = cubin::find_same_file(paths, table_.files[file]);
    if (!same) continue;
    const std::vector<std::string_view> lines = split(contents[*same], '\n');
    (*texts_)[table_.files[file]].assign(lines.begin(), lines.end());
  }
}

void Module::assume_address(std::string_view symbol, std::uint64_t address) {
  const bool is_known = table_.functions.contains(symbol) || code_.functions.contains(symbol);
  if (address != 0 && is_known && !line_at(address) && sass_at(address).low == 0) symbols_[address] = symbol;
}

std::optional<std::uint64_t> Module::address_of(std::string_view symbol) const {
  const auto found = std::ranges::find_if(symbols_, [&](const auto& one) { return one.second == symbol; });
  return found == symbols_.end() ? std::nullopt : std::optional(found->first);
}

Sass Module::sass_at(std::uint64_t address) const {
  auto symbol = symbols_.upper_bound(address);
  const auto function = symbol == symbols_.begin() ? code_.functions.end() : code_.functions.find((--symbol)->second);
  if (function == code_.functions.end()) return {};
  const std::uint64_t index = (address - symbol->first) / Sass::kBytes;
  return index < function->second.size() ? function->second[index] : Sass();
}

std::optional<Module::Line> Module::line_at(std::uint64_t address) const {
  auto symbol = symbols_.upper_bound(address);
  const auto rows = symbol == symbols_.begin() ? table_.functions.end() : table_.functions.find((--symbol)->second);
  const auto* row =
      rows == table_.functions.end() ? nullptr : cubin::LineTable::row_at(rows->second, address - symbol->first);
  return row == nullptr ? std::nullopt : std::optional(Line{row->file, row->line});
}

SourceLocation Module::locate(Line line) const {
  const auto [file, number] = line;
  const auto text = texts_->find(table_.files[file]);
  const bool has_text = text != texts_->end() && number - 1 < text->second.size();
  return {table_.files[file], number, has_text ? source_without_secrets(trim(text->second[number - 1])) : ""};
}

}  // namespace hotwarp::import::ncu
