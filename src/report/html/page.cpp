#include "report/html/page.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "report/html/assets.hpp"
#include "report/html/blocks.hpp"
#include "report/html/markup.hpp"

namespace hotwarp::report {
namespace {

// 5 MB, less the assets, the navigation and the notes of what was left out.
constexpr std::size_t kMostContentBytes = 4'700'000, kMostSections = 60, kLongestTitle = 120;

// The policy makes the browser itself refuse any request.
constexpr std::string_view kPage = R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:">
<meta name="generator" content="hotwarp {version}">
<link rel="icon" href="data:,">
<title>{title} · hotwarp</title>
<style>
{style}</style>
</head>
<body>
<header><a class="brand" href="#top">hotwarp</a><nav aria-label="Sections">{links}</nav>
<button id="theme" type="button" aria-pressed="false">Dark</button></header>
<main>
{content}</main>
<aside id="selection" aria-label="Selection" hidden><b></b><span></span><button type="button">Clear</button></aside>
<footer>Made by hotwarp {version}</footer>
<script type="module">
{script}</script>
</body>
</html>
)";

}  // namespace

std::string render_page(const std::string& title, const std::vector<PageSection>& sections) {
  std::string links, content;
  for (std::size_t i = 0; i < std::min(sections.size(), kMostSections); ++i) {
    const auto& [heading, html, short_heading] = sections[i];
    const bool fits = content.size() + html.size() <= kMostContentBytes;
    content += strf("<section id=\"section-{}\">{}{}</section>\n", i,
                    heading.empty() ? "" : strf("<h2>{}</h2>", markup_text(heading, kLongestTitle)),
                    fits ? html : left_out_html("this section"));
    if (heading.empty()) continue;
    links +=
        strf(R"(<a href="#section-{}">{}</a>)", i, markup_text(short_heading.empty() ? heading : short_heading, 32));
  }
  if (sections.size() > kMostSections)
    content += left_out_html(format_plural(sections.size() - kMostSections, "section"));
  return strf(fmt::runtime(kPage), fmt::arg("version", HOTWARP_VERSION),
              fmt::arg("title", markup_text(title, kLongestTitle)), fmt::arg("style", kPageStyle),
              fmt::arg("links", links), fmt::arg("content", content), fmt::arg("script", kPageScript));
}

}  // namespace hotwarp::report
