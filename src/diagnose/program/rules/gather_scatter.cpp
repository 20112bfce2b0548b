// Rows that are gathered only to be summed by another index, as in message passing, are a sparse product.
#include <set>

#include "diagnose/calibration.hpp"
#include "diagnose/program/rewrite.hpp"

namespace hotwarp::diagnose {
namespace {

constexpr Remedy kSparseProduct{
    Cause("use_library"),
    "sparse_product",
    "Rows are gathered into a copy, and then added up by index",
    "Multiply by a sparse matrix in CSR form, built once.",
    "Build the adjacency once with `.to_sparse_csr()`, and write `adjacency @ x`.",
    "A sparse product sums the rows as it reads them, with no copy for each edge and no atomics.",
    "It fits only if each row is at most scaled on its way, and the pattern seldom changes. Sums change their order.",
    "A cuSPARSE kernel in place of the indexing ones."};

void find_gather_and_scatter(const Program& program, Opportunities& found) {
  if (!program.has_kind(OperatorKind::kIndexing)) return;
  constexpr Index kMostBetween = 2;  // A weight for each row, and the zeros to add to.
  const auto gathers = program.having(Trait::kGathers), adds = program.having(Trait::kScatterAdds);
  const std::vector<DeviceNode>& steps = program.schedule.device;
  const auto line_of = [&](Index i) { return program.sites.facts(program.site(steps[i])).line; };
  std::set<Index> lines;
  std::uint64_t pairs = 0;
  for (Index i = 0; i < steps.size(); ++i) {
    if (!gathers(steps[i])) continue;
    Index next = i + 1;
    while (next < steps.size() && next <= i + kMostBetween && !adds(steps[next]) &&
           program.role(steps[next]).kind == OperatorKind::kElementwise)
      ++next;
    if (next == steps.size() || !adds(steps[next])) continue;
    ++pairs;
    lines.insert({line_of(i), line_of(next)});
  }
  if (pairs < kFewestRepeats) return;

  // Their backward pass lies on the same lines.
  Rewrite product(program);
  for (Index i = 0; i < steps.size(); ++i) {
    const measure::OperatorUse* use = program.operators.of_op(program.op(steps[i]));
    const OperatorKind kind = use != nullptr ? use->role.kind : program.role(steps[i]).kind;
    if (kind == OperatorKind::kIndexing && lines.contains(line_of(i)))
      product.shorten(i, calibration::kLeftBySparseProduct);
  }
  Finding finding = program.advise(kSparseProduct);
  finding.basis = Basis::kHypothesis;
  finding.summary = strf("{} straight into a sum by index; indexing takes {}",
                         program.count_phrase(pairs, "gather", false), program.time_phrase(product.seen.ns));
  finding.evidence = {{"time in indexing", product.seen.ns, "ns"}};
  found.push_back(std::move(product).priced(finding, {1, 0.5, 1.15}));
}

const Listed<ProgramRule> kGatherRule({116, find_gather_and_scatter});

}  // namespace
}  // namespace hotwarp::diagnose
