#include "measure/sites/compiling.hpp"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "base/pattern.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"

namespace hotwarp::measure {
namespace {

class GraphBreaks {
 public:
  GraphBreaks(const View& timeline, const SiteIndex& sites) : timeline_(timeline), sites_(sites), compiled_(sites) {
    for (const CompilerNote& note : timeline.whole.compiler_notes) {
      if (!note.is_recompile) at(note.site, sites.frame(note.site).line).cost.reason = note.reason;
    }
    // The rest of a function is compiled as another, whose name ends in the line of the break.
    static const Pattern kResumes(R"(torch_dynamo_resume_in_\w+_at_(\d{1,9})$)");
    for (Index site = 0; site < sites.tree().size(); ++site) {
      const std::string& name = sites.frame(site).function;
      const auto match = contains(name, "dynamo_resume") ? kResumes.search(name) : std::nullopt;
      const Index caller = sites.tree().caller_of(site);
      resumed_.push_back(match ? Visit{&at(site, std::stoul(std::string((*match)[1]))), caller} : resumed_[caller + 1]);
    }
    // In a loop, Dynamo gives up the whole function instead. No graph holds a wait, so that is where it did.
    for_each_compiled_call([&](const ApiCall& call, Index site) {
      const Index line = sites.facts(site).line;
      if (is_sync(timeline.role(call)) && compiled_.piece(site).empty() && compiled_.is_entered(line))
        at(line, sites.frame(line).line);
    });
  }

  std::vector<CompilerCost> costs() && {
    if (breaks_.empty()) return {};
    add_calls();
    std::vector<CompilerCost> rows;
    for (auto& [place, one] : breaks_) {
      for (const auto& [context, by_site] : one.on_line.empty() ? one.after_it : one.on_line) {
        std::vector<std::uint64_t> counts;
        for (const auto& [site, count] : by_site) counts.push_back(count);
        one.cost.count += static_cast<std::uint64_t>(median(counts));
      }
      if (one.cost.count > 0) rows.push_back(std::move(one.cost));
    }
    std::ranges::stable_sort(rows, std::greater(), &CompilerCost::host_ns);
    return rows;
  }

 private:
  struct Break {
    CompilerCost cost;
    // Calls by the frame above, and then by their whole stack and function. Each time through makes most of them once.
    std::map<Index, std::map<std::pair<Index, Index>, std::uint64_t>> on_line = {}, after_it = {};
  };
  struct Visit {
    Break* what = nullptr;
    Index context = kNoIndex;
  };

  Break& at(Index site, std::uint32_t line) {
    Break& one = breaks_[{sites_.frame(site).file, line}];
    if (one.cost.location.function.empty()) one.cost.location = sites_.location(site, line);
    return one;
  }

  template <class Take>
  void for_each_compiled_call(Take take) const {
    for (Index i = 0; i < timeline_.calls.size(); ++i) {
      const Index site = sites_.of_call(i);
      if (compiled_.is_entered(site) && sites_.facts(site).phase != Phase::kBackward) take(timeline_.calls[i], site);
    }
  }

  // The innermost break on whose line a call outside the graphs is made.
  Visit on_line(Index site) {
    for (; compiled_.piece(site).empty() && compiled_.is_entered(site); site = sites_.tree().caller_of(site)) {
      const auto found = breaks_.find({sites_.frame(site).file, sites_.frame(site).line});
      if (found != breaks_.end()) return {&found->second, site};
    }
    return {};
  }

  // The host's time outside the graphs, waits aside, goes to the break that it leads to.
  void add_calls() {
    std::map<Index, Visit> lines;
    Break* last = nullptr;
    Nanos outside_ns = 0;
    for (Index i = 1; i < timeline_.calls.size(); ++i) {
      const Index site = sites_.of_call(i), before = sites_.of_call(i - 1);
      const ApiCall call = timeline_.calls[i];
      if (!compiled_.is_entered(site) || sites_.facts(site).phase == Phase::kBackward) {
        if (last != nullptr && site != kNoIndex) std::exchange(last, nullptr)->cost.host_ns += outside_ns;
        if (site != kNoIndex) outside_ns = 0;
        continue;
      }
      const std::string_view piece = compiled_.piece(site);
      const bool enters = !piece.empty() && piece != compiled_.piece(before);
      if (piece.empty() || (enters && compiled_.is_entered(before)))
        outside_ns += std::max<Nanos>(0, call.start - timeline_.calls[i - 1].end);
      if (piece.empty() && !is_sync(timeline_.role(call))) outside_ns += call.duration();
      const auto [entry, is_new] = lines.try_emplace(site);
      const Visit line = is_new ? entry->second = on_line(site) : entry->second, rest = resumed_[site + 1];
      if (line.what != nullptr) ++line.what->on_line[line.context][{site, call.function}];
      if (rest.what != nullptr) ++rest.what->after_it[rest.context][{site, call.function}];
      if (Break* reached = line.what != nullptr ? line.what : enters ? rest.what : nullptr)
        (last = reached)->cost.host_ns += std::exchange(outside_ns, 0);
    }
  }

  const View& timeline_;
  const SiteIndex& sites_;
  CompiledCode compiled_;
  std::map<std::pair<std::string_view, std::uint32_t>, Break> breaks_;
  std::vector<Visit> resumed_{{}};  // By site + 1: the innermost break that it comes after.
};

std::vector<CompilerCost> recompiles_of(const Timeline& timeline, const SiteIndex& sites) {
  std::map<Index, CompilerCost> functions;
  for (const CompilerNote& note : timeline.compiler_notes) {
    if (!note.is_recompile) continue;
    CompilerCost& one = functions[note.site];
    one = {sites.location(note.site), note.reason, one.count + 1, one.host_ns + note.ns};
  }
  std::vector<CompilerCost> rows;
  rows.reserve(functions.size());
  for (auto& [site, one] : functions) rows.push_back(std::move(one));
  std::ranges::stable_sort(rows, std::greater(), &CompilerCost::host_ns);
  return rows;
}

}  // namespace

CompiledCode::CompiledCode(const SiteIndex& sites)
    : is_entered_(sites.within(
          R"(torch/_dynamo/eval_frame\.py:.*(compile_wrapper|_TorchDynamoContext.*\._fn)$|torch/_dynamo/eval_frame\.py:_fn$)")),
      pieces_(sites.tree().size() + 1) {
  for (Index site = 0; site < sites.tree().size(); ++site) {
    const Frame& frame = sites.frame(site);
    const bool enters = frame.function.ends_with("call") && sites.tree().class_of(site).is_generated;
    pieces_[site + 1] = enters                                 ? std::string_view(frame.file)
                        : frame.kind == Frame::Kind::kBackward ? std::string_view()
                                                               : pieces_[sites.tree().caller_of(site) + 1];
  }
}

void add_compiling(const View& timeline, const SiteIndex& sites, Code& code) {
  if (std::ranges::any_of(sites.tree().classes(), &FrameClass::is_generated))
    code.graph_breaks = GraphBreaks(timeline, sites).costs();
  code.recompiles = recompiles_of(timeline.whole, sites);
}

}  // namespace hotwarp::measure
