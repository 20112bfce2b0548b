#include "report/charts/svg.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/format.hpp"
#include "base/text.hpp"
#include "report/html/assets.hpp"
#include "report/html/markup.hpp"

namespace hotwarp::report {
namespace {

// Long names often differ only at their ends.
std::string elide_middle(std::string_view text, std::size_t width) {
  if (text_width(text) <= width) return std::string(text);
  std::size_t tail = text.size();
  while (text_width(text.substr(tail)) < width / 2) --tail;
  return elide(text, width - width / 2) + std::string(text.substr(tail));
}

std::vector<std::string> wrap_note(std::string_view note, std::size_t width) {
  std::vector<std::string> lines;
  for (const std::string_view word : split(note, ' ')) {
    if (lines.empty() || text_width(lines.back()) + 1 + text_width(word) > width) {
      lines.emplace_back(word);
    } else {
      lines.back().append(" ").append(word);
    }
  }
  return lines;
}

}  // namespace

void Chart::text(Point at, std::string_view content, std::string_view classes, double room) {
  body += strf(R"(<text x="{:.1f}" y="{:.1f}" class="{}">{}</text>)", at.x, at.y, classes,
               markup_text(content, static_cast<std::size_t>(std::max(room, 0.0) / kCharacterWidth)));
}

void Chart::line(Point from, Point to, std::string_view classes) {
  shape("path", strf(R"(d="M{:.1f} {:.1f}L{:.1f} {:.1f}" class="{}")", from.x, from.y, to.x, to.y, classes));
}

void Chart::shape(std::string_view element, std::string_view attributes, std::string_view tip) {
  constexpr std::size_t kLongestTip = 240;
  body += tip.empty() ? strf("<{} {}/>", element, attributes)
                      : strf("<{0} {1}><title>{2}</title></{0}>", element, attributes, markup_text(tip, kLongestTip));
}

void Chart::box(Point corner, Point size, std::string_view colour, std::string_view tip) {
  shape("rect",
        strf(R"(x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{}")", corner.x, corner.y, size.x, size.y,
             colour),
        tip);
}

void Chart::key(Point at, std::string_view colour, std::string_view content, double room) {
  constexpr double kSwatch = 10, kIndent = 15;
  box({at.x, at.y - 9}, {kSwatch, kSwatch}, colour);
  text({at.x + kIndent, at.y}, elide_middle(content, static_cast<std::size_t>((room - kIndent) / kCharacterWidth)));
  shape("rect", strf(R"(x="{:.0f}" y="{:.0f}" width="{:.0f}" height="16" opacity="0")", at.x, at.y - 12, room),
        content);
}

void Chart::bar_row(std::string_view label, const Scale& x, double from, std::optional<double> to,
                    std::string_view colour, std::string_view figure) {
  constexpr double kRowHeight = 25, kBarHeight = 17, kThinnest = 1.5;
  const double y = height + (kRowHeight - kBarHeight) / 2;
  text({0, y + 13}, label, "", x.from - 6);
  if (to) {
    box({x(std::min(from, *to)), y}, {std::max(kThinnest, std::abs(x(*to) - x(from))), kBarHeight}, colour,
        strf("{}: {}", label, figure));
  }
  text({kChartWidth, y + 13}, figure, "end");
  height += kRowHeight;
}

std::string Chart::as_figure() const {
  return strf(R"(<figure id="chart-{}"><figcaption><b>{}</b> {}</figcaption>)"
              R"(<svg class="chart" viewBox="0 0 {:.0f} {:.0f}" role="group" aria-label="{}">{}</svg></figure>)",
              name, markup_text(title), markup_text(note), width, height, markup_text(title), body);
}

std::string Chart::as_file() const {
  constexpr double kMargin = 12, kTitleHeight = 32, kLineHeight = 14;
  const double note_room = 1.15 * width;  // Small type fits more than `kCharacterWidth` says.
  const std::vector<std::string> lines = wrap_note(note, static_cast<std::size_t>(note_room / kCharacterWidth));
  const double top = -kTitleHeight - kLineHeight * static_cast<double>(lines.size());
  Chart heading;
  heading.text({0, top + 16}, title, "strong", width);
  for (std::size_t i = 0; i < lines.size(); ++i)
    heading.text({0, top + 33 + kLineHeight * static_cast<double>(i)}, lines[i], "faint small", note_room);
  return strf(R"(<svg xmlns="http://www.w3.org/2000/svg" class="chart chart-file" width="{0:.0f}" height="{1:.0f}" )"
              R"(viewBox="{2} {3} {0:.0f} {1:.0f}"><title>{4}</title><style>{5}</style>)"
              R"(<rect x="{2}" y="{3}" width="100%" height="100%" class="paper"/>{6}{7}</svg>)"
              "\n",
              width + 2 * kMargin, height - top + 2 * kMargin, -kMargin, top - kMargin, markup_text(title),
              kChartFileStyle, heading.body, body);
}

std::string_view Palette::colour(std::string_view name) {
  // Light enough to carry dark text. Red is kept for idle time and regressions.
  constexpr std::array kColours{"#6aa5f0", "#f2a65a", "#5fc4a4", "#b795ea", "#e3c64f",
                                "#ec8fba", "#63c3de", "#a3c963", "#cfa285", "#9aa2f2"};
  return colours_.try_emplace(std::string(name), kColours.at(colours_.size() % kColours.size())).first->second;
}

std::vector<double> Scale::ticks() const {
  if (high <= low) return {};
  const double rough = (high - low) / 5, power = std::pow(10, std::floor(std::log10(rough)));
  const double spacing = power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : rough > power ? 2 : 1);
  std::vector<double> values;
  for (int i = 0; (std::ceil(low / spacing) + i) * spacing <= high; ++i)
    values.push_back((std::ceil(low / spacing) + i) * spacing);
  return values;
}

}  // namespace hotwarp::report
