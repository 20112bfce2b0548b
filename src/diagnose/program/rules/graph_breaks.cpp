// Where torch.compile cannot trace a line, it cuts the function in two and runs that line in Python.
#include "base/text.hpp"
#include "diagnose/program/rules.hpp"
#include "measure/sites/compiling.hpp"

namespace hotwarp::diagnose {
namespace {

constexpr Remedy kRemoveBreaks{
    Cause("graph_breaks"),
    "remove_graph_breaks",
    "Graph breaks cut the compiled model into pieces",
    "Move that line out of the compiled code, or write it without reading a tensor's value (`torch.where`, "
    "`torch._assert_async`). `fullgraph=True` then keeps breaks out, and `TORCH_LOGS=graph_breaks` gives the reasons.",
    nullptr,
    "Each piece checks its guards and is entered from Python, in the backward pass too, and nothing fuses across them.",
    "A check that is moved or made asynchronous reports its error later.",
    "One compiled piece, and no wait inside the model."};

std::vector<SiteShare> shares_of(const Program& program, const std::vector<CompilerCost>& breaks) {
  Nanos all_ns = 0;
  for (const CompilerCost& one : breaks) all_ns += one.host_ns;
  std::vector<SiteShare> shares;
  shares.reserve(breaks.size());
  for (const CompilerCost& one : breaks) {
    shares.push_back(
        {one.location, 100 * ratio(one.host_ns, all_ns),
         program.count_phrase(one.count, "time") + (one.reason.empty() ? "" : ": " + elide(one.reason, 60))});
  }
  return shares;
}

void find_graph_breaks(const Program& program, Opportunities& found) {
  const std::vector<CompilerCost>& breaks = program.report.code.graph_breaks;
  if (breaks.empty()) return;
  const std::vector<HostNode>& host = program.schedule.host;
  const measure::CompiledCode compiled(program.sites);
  enum class Fate : std::uint8_t { kStays, kJoins, kGoes };
  std::vector<Fate> fates(host.size());
  std::vector<double> usual_gaps;
  std::uint64_t count = 0;
  for (Index i = 1; i < host.size(); ++i) {
    const Index site = program.sites.of_call(host[i].call), before = program.sites.of_call(host[i - 1].call);
    if (!compiled.is_entered(site) || !compiled.is_entered(before) || host[i].thread != host[i - 1].thread) continue;
    if (compiled.piece(site).empty()) {
      fates[i] = host[i].role == ApiRole::kLaunch ? Fate::kJoins : Fate::kGoes;
    } else if (compiled.piece(site) != compiled.piece(before)) {
      fates[i] = Fate::kJoins;
    } else {
      usual_gaps.push_back(host[i].gap_ns);
    }
  }
  for (const CompilerCost& one : breaks) count += one.count;
  if (count < kFewestRepeats) return;

  const auto usual_ns = static_cast<float>(usual_gaps.empty() ? 0 : median(usual_gaps));
  double lost_ns = 0;
  for (Index i = 0; i < host.size(); ++i)
    lost_ns += fates[i] == Fate::kStays ? 0 : std::max(0.0F, host[i].gap_ns - usual_ns);
  Finding finding = program.advise(kRemoveBreaks);
  finding.sites = shares_of(program, breaks);
  finding.summary = strf("the graph breaks {}, and the host loses {} outside it", program.count_phrase(count, "time"),
                         program.time_phrase(lost_ns));
  finding.evidence = {{"graph breaks", static_cast<double>(count)}, {"their time", lost_ns, "ns"}};
  const auto on_host = [fates = std::move(fates), usual_ns](Index i, HostNode& node) {
    if (fates[i] == Fate::kJoins) node.gap_ns = std::min(node.gap_ns, usual_ns);
    if (fates[i] != Fate::kGoes) return;
    node.gap_ns = node.cost_ns = 0;
    node.wait = HostNode::Wait::kNone;
  };
  const auto idle_ns = static_cast<double>(program.report.time.idle_ns.value_or(0));
  found.push_back({finding, Estimate{1, 0.6, 1.2} * idle_ns, {on_host}});
  found.back().only_fills_idle_time = true;
}

const Listed<ProgramRule> kGraphBreakRule({15, find_graph_breaks});

}  // namespace
}  // namespace hotwarp::diagnose
