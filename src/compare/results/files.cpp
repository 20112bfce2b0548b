#include "compare/results/files.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/format.hpp"
#include "compare/results/columns.hpp"

namespace hotwarp::compare {
namespace {

using Listing = RunOutputs::Listing;
using Files = std::vector<const WrittenFile*>;

struct Folder {
  Listing listing;
  std::map<std::string, const WrittenFile*> files = {};
};

// Names hold dates and process ids, so files pair by their order among those that differ only in digits. A view's
// listing is better than one by time, and the program found other files there.
std::vector<Folder> folders_of(const std::vector<RunOutputs>& runs, const Words& words) {
  static const Pattern kDigits(R"(\d+)");
  std::vector<Folder> folders;
  Listing best = Listing::kByTime;
  for (const RunOutputs& run : runs) best = std::max(best, run.ending ? run.listing : Listing::kNone);
  for (const RunOutputs& run : runs) {
    if (!run.ending || run.listing == Listing::kNone) continue;
    if (run.listing < best && runs.size() > 2) continue;
    Folder& folder = folders.emplace_back(Folder{run.listing});
    std::map<std::string, int> namesakes;
    for (const WrittenFile& file : run.files) {
      const std::string name = kDigits.replace_all(without_settings(file.path, words), "#");
      folder.files[strf("{} {}", name, namesakes[name]++)] = &file;
    }
  }
  std::ranges::stable_sort(folders, std::greater(), &Folder::listing);
  return folders;
}

// The largest gap between sums, as a share of their usual size.
double gap(const WrittenFile& a, const WrittenFile& b) {
  if (a.sha256 == b.sha256) return 0;
  if (a.sums.empty() || a.sums.size() != b.sums.size() || a.rest_sha256 != b.rest_sha256) return HUGE_VAL;
  double squares = 0, largest = 0;
  for (std::size_t i = 0; i < a.sums.size(); ++i) squares += is_mark(a.sums[i], b.sums[i]) ? 0 : a.sums[i] * a.sums[i];
  const double usual = std::sqrt(squares / static_cast<double>(a.sums.size()));
  for (std::size_t i = 0; i < a.sums.size(); ++i) {
    const double share =
        a.sums[i] == b.sums[i] ? 0 : std::abs(a.sums[i] - b.sums[i]) / std::max(usual, std::abs(a.sums[i]));
    largest = std::max(largest, std::isnan(share) ? HUGE_VAL : share);
  }
  return largest;
}

std::vector<Text> texts_in(const Files& files) {
  std::vector<Text> texts;
  for (const WrittenFile* file : files) {
    if (file->text) texts.push_back({*file->text});
  }
  return texts.size() == files.size() ? texts : std::vector<Text>();
}

void judge_content(const Files& before, const Files& after, const Words& words, const Leeway& leeway, Ledger& ledger) {
  constexpr std::uint64_t kFewestTellingBytes = 64;  // Less could be a header alone.
  const WrittenFile& first = *before.front();
  const std::string& path = first.path;
  if (first.sha256.empty()) return ledger.ignored(path, "too large, or unreadable");
  if (const auto a = texts_in(before), b = texts_in(after); !a.empty() && !b.empty())
    return judge_texts(a, b, path, words, leeway, ledger);
  const auto has_nan = [](const WrittenFile* file) {
    return std::ranges::any_of(file->sums, [](double sum) { return std::isnan(sum); });
  };
  if (!has_nan(&first) && std::ranges::any_of(after, has_nan)) return ledger.differs(path + " holds NaN", kIgnoreIt);
  if (has_nan(&first)) ledger.doubt(path + " holds NaN in the baseline", strf("Mend that first. {}", kIgnoreIt));
  double noise = 0, farthest = 0;
  for (const WrittenFile* file : before) noise = std::max(noise, gap(first, *file));
  for (const WrittenFile* file : after) farthest = std::max(farthest, gap(first, *file));
  const double allowed = std::max(leeway.share, spread_factor(first.sums.size() * (before.size() - 1)) * noise);
  if (std::isinf(noise) || (farthest <= allowed && noise > 0 && allowed > std::max(kWidestTelling, leeway.share)))
    return ledger.ignored(path, "varies from run to run");
  if (farthest <= allowed) return ledger.compared(path, farthest, first.bytes >= kFewestTellingBytes);
  if (leeway.drifts) return ledger.ignored(path, "the runs drift apart");
  if (std::isfinite(farthest))
    return ledger.differs(strf("the numbers in {} are off by {:.2g}%", path, 100 * farthest), kIgnoreIt);
  const char* remedy = "Its numbers cannot be read. Write them as text or .npy, give --check, or --ignore its path.";
  const bool is_sure = !first.sums.empty() || (before.size() > 1 && !leeway.gives_up_precision());
  is_sure ? ledger.differs(path + " has other content", first.sums.empty() ? remedy : kIgnoreIt)
          : ledger.doubt(path + " has other bytes", remedy);
}

}  // namespace

void judge_files(const std::vector<RunOutputs>& baseline, const std::vector<RunOutputs>& candidate, const Words& words,
                 const Leeway& leeway, Ledger& ledger) {
  const std::vector<Folder> before = folders_of(baseline, words), after = folders_of(candidate, words);
  if (before.empty() || after.empty()) return;
  for (const auto& [name, file] : before.front().files) {
    // A listing by time covers the working folder alone.
    const auto find_in = [&, &name = name, &file = file](const std::vector<Folder>& folders, Files& found) {
      return std::ranges::all_of(folders, [&](const Folder& folder) {
        if (folder.files.contains(name)) found.push_back(folder.files.at(name));
        return folder.files.contains(name) || (folder.listing == Listing::kByTime && file->path.starts_with('/'));
      });
    };
    Files a, b;
    if (leeway.ignores(file->path)) {
      ledger.ignored(file->path, "--ignore");
    } else if (!find_in(before, a)) {
      ledger.ignored(file->path, "not in every run");
    } else if (!find_in(after, b)) {
      const bool is_sure = before.size() > 1 && !leeway.drifts;
      if (is_sure) ledger.differs(file->path + " is not written", kIgnoreIt);
      if (!is_sure && !leeway.drifts) ledger.doubt(file->path + " is not written", kIgnoreIt);
    } else if (!b.empty()) {
      judge_content(a, b, words, leeway, ledger);
    }
  }
  for (const auto& [name, file] : after.front().files) {
    if (!before.front().files.contains(name)) ledger.ignored(file->path, "only the candidate writes it");
  }
}

}  // namespace hotwarp::compare
