// Copies that move the same bytes each time, to or from memory that no kernel is given.
#include "diagnose/program/rewrite.hpp"

namespace hotwarp::diagnose {
namespace {

constexpr Remedy kDropCopies{
    Cause("needless_copies"),
    "drop_copies",
    "The same bytes cross the bus again and again, and no kernel is given them",
    "Make each of those copies once, before the loop, or skip it where nothing needs it.",
    "Move that tensor once, before the loop, or not at all.",
    "Each copy holds the bus, and mostly the host too, to bring what is already there.",
    "A kernel may still reach that memory through a pointer that is stored on the GPU, or with another input.",
    "Those copies are gone."};

void find_idle_copies(const Program& program, Opportunities& found) {
  Rewrite dropped(program);
  double bytes = 0, staging_ns = 0;
  std::uint64_t uploads = 0;
  for (Index i = 0; i < program.schedule.device.size(); ++i) {
    const DeviceNode& node = program.schedule.device[i];
    if (!program.is_needless_copy(node)) continue;
    dropped.remove(i);
    bytes += static_cast<double>(program.bus_copy(&node)->bytes);
    staging_ns += node.launch_lag_ns;
    uploads += node.engine == Engine::kUpload ? 1 : 0;
  }
  const std::uint64_t count = dropped.seen.count;
  if (count < kFewestRepeats) return;
  Finding finding = program.advise(kDropCopies);
  finding.summary = strf("{} of about {} always held the same bytes, and no launch had a pointer to their memory",
                         program.count_phrase(count, uploads == count ? "upload"
                                                     : uploads == 0   ? "download"
                                                                      : "copy"),
                         format_bytes(ratio(bytes, count)));
  finding.evidence = {{"their size", bytes, "byte"}, {"their time", dropped.seen.ns, "ns"}};
  constexpr Estimate kSpread{1, 0.7, 1.1};
  found.push_back(std::move(dropped).priced(finding, kSpread));
  found.back().removed_ns += kSpread * staging_ns;
}

const Listed<ProgramRule> kIdleCopiesRule({20, find_idle_copies});

}  // namespace
}  // namespace hotwarp::diagnose
