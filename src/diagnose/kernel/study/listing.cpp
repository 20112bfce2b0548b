#include "diagnose/kernel/study/listing.hpp"

#include <algorithm>
#include <map>

#include "base/format.hpp"
#include "base/secrets.hpp"
#include "base/statistics.hpp"
#include "diagnose/kernel/counters.hpp"
#include "diagnose/kernel/rules.hpp"
#include "model/call_sites.hpp"

namespace hotwarp::diagnose {
namespace {

using FileLines = std::map<std::uint32_t, Listing::Line>;

// A toolkit's header is shown only where it ran.
void add_lines_around(const KernelCode& code, const std::string& file, FileLines& lines) {
  constexpr std::uint32_t kAround = 3;
  if (!code.sources || !code.sources->contains(file)) return;
  const std::vector<std::string>& texts = code.sources->at(file);
  const std::uint32_t around = is_library_source(file) ? 0 : kAround;
  for (const auto& [number, line] : FileLines(lines)) {
    for (auto near = std::max(number, around + 1) - around; near <= number + around && near <= texts.size(); ++near)
      lines[near].location = {file, near, source_without_secrets(texts[near - 1])};
  }
}

}  // namespace

Listing make_listing(const ProfiledLaunch& launch) {
  const KernelCode& code = launch.code;
  double samples = 0;
  for (const Instruction& one : code.instructions) samples += one.samples;
  std::map<std::string, std::pair<double, FileLines>> files;
  for (const SourceLine& line : launch.lines) {
    const std::vector<Share> stalls = sampled_stalls(line.metrics);
    const Listing::Counts counts{100 * ratio(on_line(line, metric::kSamples), samples),
                                 on_line(line, metric::kExecuted),
                                 on_line(line, metric::kSectors),
                                 on_line(line, metric::kIdealSectors),
                                 on_line(line, metric::kWavefronts),
                                 on_line(line, metric::kIdealWavefronts)};
    auto& [pct, lines] = files[line.location.file];
    pct += counts.samples_pct;
    lines[line.location.line] = {counts, line.location, stalls.empty() ? "" : stalls.front().name};
  }
  std::multimap<double, FileLines*, std::greater<>> hottest_first;
  for (auto& [file, one] : files) {
    add_lines_around(code, file, one.second);
    hottest_first.emplace(one.first, &one.second);
  }
  Listing listing{.architecture = code.architecture};
  std::map<std::pair<std::string_view, std::uint32_t>, std::int32_t> numbers;
  for (const auto& [pct, lines] : hottest_first) {
    for (const auto& [number, line] : *lines) {
      numbers[{line.location.file, number}] = static_cast<std::int32_t>(listing.lines.size());
      listing.lines.push_back(line);
    }
  }
  for (const Instruction& one : code.instructions) {
    if (!code.has_sass()) break;
    if (one.offset == Sass::kBytes * listing.code.size() && one.sass != Sass()) listing.code.push_back(one.sass);
    const std::optional<SourceLocation> place = code.location(one);
    const auto line = place ? numbers.find({place->file, place->line}) : numbers.end();
    const std::string width = one.memory.bytes > 0 && one.memory.bytes != 4 ? strf(".{}", 8 * one.memory.bytes) : "";
    listing.operations.push_back({{100 * ratio(one.samples, samples), one.executed, one.sectors, one.ideal_sectors,
                                   one.wavefronts, one.ideal_wavefronts},
                                  one.offset,
                                  one.sass.opcode().empty() ? "?" : std::string(one.sass.opcode()) + width,
                                  line == numbers.end() ? -1 : line->second});
  }
  return listing;
}

}  // namespace hotwarp::diagnose
