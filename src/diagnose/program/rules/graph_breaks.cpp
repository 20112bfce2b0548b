// Where torch.compile cannot trace a line, it cuts the function in two and runs that line in Python.
#include <map>

#include "base/pattern.hpp"
#include "base/text.hpp"
#include "diagnose/program/rules.hpp"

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

// The rest of a function is compiled as another, whose name ends in the line of the break.
std::vector<SiteShare> lines_of_breaks(const Program& program) {
  static const Pattern kResumes(R"(torch_dynamo_resume_in_\w+_at_(\d{1,9})$)");
  const measure::SiteIndex& sites = program.sites;
  const auto resumes = sites.within(R"(torch_dynamo_resume_in_\w+_at_\d{1,9}$)");
  std::map<Index, double> calls;
  for (const HostStep& step : program.schedule.host) {
    Index site = sites.of_call(step.call);
    if (!resumes(site)) continue;
    while (!contains(sites.frame(site).function, "torch_dynamo_resume_in_")) site = sites.tree().caller_of(site);
    ++calls[site];
  }
  std::map<std::pair<std::string, std::uint32_t>, SiteShare> lines;
  double all = 0;
  for (const auto& [site, count] : calls) {
    const auto match = kResumes.search(sites.frame(site).function);
    if (!match) continue;
    const SourceLocation own = sites.location(site, std::stoul(std::string((*match)[1])));
    const bool is_library = !sites.is_users(site) && sites.facts(site).line != kNoIndex;
    const SiteShare share =
        is_library ? SiteShare{sites.location(sites.facts(site).line), 0, strf("at {}:{}", own.file, own.line)}
                   : SiteShare{own};
    lines.try_emplace({own.file, own.line}, share).first->second.pct += count;
    all += count;
  }
  std::vector<SiteShare> shares;
  for (auto& [key, share] : lines) shares.emplace_back(std::move(share)).pct *= 100 / all;
  std::ranges::stable_sort(shares, std::greater(), &SiteShare::pct);
  return shares;
}

// For each site, the generated file that it lies in, or nothing.
std::vector<std::string_view> pieces_of_sites(const measure::SiteIndex& sites) {
  std::vector<std::string_view> pieces(sites.tree().size() + 1);
  for (Index site = 0; site < sites.tree().size(); ++site) {
    const Frame& frame = sites.frame(site);
    const bool enters = frame.function.ends_with("call") && contains(frame.file, "torchinductor");
    pieces[site + 1] = enters                                 ? std::string_view(frame.file)
                       : frame.kind == Frame::Kind::kBackward ? std::string_view()
                                                              : pieces[sites.tree().caller_of(site) + 1];
  }
  return pieces;
}

void find_graph_breaks(const Program& program, Opportunities& found) {
  if (program.caller != Caller::kPyTorch || program.sites.empty()) return;
  std::vector<SiteShare> breaks = lines_of_breaks(program);
  if (breaks.empty()) return;
  const std::vector<HostStep>& host = program.schedule.host;
  const auto is_compiled = program.sites.within(R"(torch/_dynamo/eval_frame\.py:.*(compile_wrapper|_fn)$)");
  const std::vector<std::string_view> pieces = pieces_of_sites(program.sites);
  enum class Fate : std::uint8_t { kStays, kJoins, kGoes };
  std::vector<Fate> fates(host.size());
  std::vector<double> usual_gaps;
  std::uint64_t joins = 0;
  for (Index i = 1; i < host.size(); ++i) {
    const Index site = program.sites.of_call(host[i].call), before = program.sites.of_call(host[i - 1].call);
    if (!is_compiled(site) || !is_compiled(before) || host[i].thread != host[i - 1].thread) continue;
    if (pieces[site + 1].empty()) {
      fates[i] = host[i].role == ApiRole::kLaunch ? Fate::kJoins : Fate::kGoes;
    } else if (pieces[site + 1] != pieces[before + 1]) {
      fates[i] = Fate::kJoins;
      ++joins;
    } else {
      usual_gaps.push_back(host[i].gap_ns);
    }
  }
  if (joins < kFewestRepeats) return;

  const auto usual_ns = static_cast<float>(usual_gaps.empty() ? 0 : median(usual_gaps));
  double lost_ns = 0;
  for (Index i = 0; i < host.size(); ++i)
    lost_ns += fates[i] == Fate::kStays ? 0 : std::max(0.0F, host[i].gap_ns - usual_ns);
  Finding finding = program.advise(kRemoveBreaks);
  finding.sites = std::move(breaks);
  finding.summary = strf("the host makes {} from one compiled piece to the next, which take {}",
                         program.count_phrase(joins, "switch", false), program.time_phrase(lost_ns));
  finding.evidence = {{"switches between pieces", static_cast<double>(joins)}, {"their time", lost_ns, "ns"}};
  const auto on_host = [fates = std::move(fates), usual_ns](Index i, HostStep& step) {
    if (fates[i] == Fate::kJoins) step.gap_ns = std::min(step.gap_ns, usual_ns);
    if (fates[i] != Fate::kGoes) return;
    step.gap_ns = step.cost_ns = 0;
    step.wait = HostStep::Wait::kNone;
  };
  const auto idle_ns = static_cast<double>(program.report.time.idle_ns.value_or(0));
  found.push_back({finding, Estimate{1, 0.6, 1.2} * idle_ns, {on_host}});
  found.back().only_fills_idle_time = true;
}

const Listed<ProgramRule> kGraphBreakRule({15, find_graph_breaks});

}  // namespace
}  // namespace hotwarp::diagnose
