// Cuts a document down by leaving out what is needed least.
#include <algorithm>

#include "base/text.hpp"
#include "report/document/document.hpp"

namespace hotwarp::report {
namespace {

// The last thing with that need: a fact, a row of a table, or a whole block.
bool drop_one(std::vector<Block>& blocks, Need need) {
  constexpr std::size_t kFewestRows = 2;
  for (auto block = blocks.end(); block != blocks.begin();) {
    --block;
    auto* facts = std::get_if<Facts>(&block->content);
    auto* table = std::get_if<Table>(&block->content);
    if (facts != nullptr) {
      const auto last = std::ranges::find(facts->facts.rbegin(), facts->facts.rend(), need, &Fact::need);
      if (last != facts->facts.rend()) {
        facts->facts.erase(last.base() - 1);
        if (facts->facts.empty() && facts->title.empty()) blocks.erase(block);
        return true;
      }
    }
    if (block->need != need) continue;
    table != nullptr && table->rows.size() > kFewestRows ? table->rows.pop_back() : void(blocks.erase(block));
    return true;
  }
  return false;
}

}  // namespace

std::size_t lines_on_screen(const Document& document, std::size_t columns) {
  const std::string text = render_text(document, {.width = columns});
  std::size_t count = 0;
  for (const std::string_view line : split(trim(text), '\n'))
    count += 1 + (std::max<std::size_t>(text_width(line), 1) - 1) / columns;
  return count;
}

void Document::shorten(const std::function<bool(const Document&)>& fits) {
  for (const Need need : {Need::kLeast, Need::kLow, Need::kMiddling, Need::kHigh}) {
    for (std::size_t i = sections_.size(); i-- > 0;) {
      while (!fits(*this) && drop_one(sections_[i].blocks, need)) continue;
    }
  }
}

}  // namespace hotwarp::report
