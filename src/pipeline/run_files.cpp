#include "pipeline/run_files.hpp"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <set>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"
#include "import/load.hpp"
#include "import/readers.hpp"
#include "pipeline/trace_reducer.hpp"
#include "store/manifest.hpp"
#include "store/own_files.hpp"
#include "store/trials_file.hpp"

namespace hotwarp::pipeline {
namespace {

namespace fs = std::filesystem;

RunFiles list_manifest(const fs::path& folder, store::Manifest manifest) {
  std::erase_if(manifest.files, [](const store::ManifestFile& file) { return !file.is_input(); });
  std::set<std::int64_t> repeats;
  for (const store::ManifestFile& file : manifest.files) {
    check_is_no_stream(folder / file.path);
    if (file.repeat) repeats.insert(*file.repeat);
  }
  RunFiles listing;
  for (const store::ManifestFile& file : manifest.files) {
    using enum store::ManifestFile::Role;
    if (file.role == kReplay) listing.tried = store::read_replay_file(folder / file.path).kernels;
    if (file.role == kTrials || file.role == kOutputs || file.role == kReplay) continue;
    // Repeats are separate runs, and the files of two runs must not be summed.
    if (!file.repeat || file.repeat == *repeats.begin()) listing.paths.push_back(folder / file.path);
  }
  if (listing.paths.empty() && manifest.wall.plain_ns.empty()) {
    throw Error(strf("{} holds no capture", folder.string()), manifest.notices.empty()
                                                                  ? "Run the command that made it again."
                                                                  : join(texts_of(manifest.notices), "\n"));
  }
  if (listing.paths.empty()) listing.facts.inputs.push_back({folder, {{"result-folder"}}, manifest.environment});
  listing.facts.environment = std::move(manifest.environment);
  listing.facts.wall = std::move(manifest.wall);
  listing.facts.notices = std::move(manifest.notices);
  return listing;
}

enum class Content { kOther, kCapture, kText };

// x.gz beside x is one capture twice. So is the copy for Perfetto that jax.profiler leaves beside HOST.trace.json.gz.
bool has_twin(const fs::path& path) {
  const auto is_original = [](const fs::directory_entry& one) {
    return one.path().string().ends_with(".trace.json.gz");
  };
  if (path.filename() == "perfetto_trace.json.gz")
    return std::any_of(fs::directory_iterator(path.parent_path()), fs::directory_iterator(), is_original);
  const bool is_compressed = path.extension() == ".gz" || path.extension() == ".zst";
  if (is_compressed) return fs::exists(fs::path(path).replace_extension());
  return path.extension() == ".ncu-repz" && fs::exists(fs::path(path).replace_extension(".ncu-rep"));
}

Content content_of(const fs::path& path) {
  if (has_twin(path)) return Content::kOther;
  try {
    import::ByteSource source = import::ByteSource::open(path);
    const std::string_view head = source.peek(import::kHeadBytes);
    const auto own = store::own_kind_of_head(head);
    const bool is_derived = own == store::OwnFile::kReport || own == store::OwnFile::kExport;
    if (is_derived || head.empty()) return Content::kOther;
    if (const import::Reader* reader = import::find_reader(head)) {
      const bool was_exported =
          !reader->export_extension.empty() && fs::exists(fs::path(path).replace_extension(reader->export_extension));
      return was_exported || reader->kind == import::FileKind::kUnusable ? Content::kOther : Content::kCapture;
    }
  } catch (const Error&) {
    return Content::kCapture;  // Its reader will name the damage.
  }
  const bool is_table = path.extension() == ".csv" || path.extension() == ".txt" || path.extension() == ".log";
  return is_table && path.stem() != "report" ? Content::kText : Content::kOther;
}

std::vector<fs::path> visible_files(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    if (entry.is_regular_file() && !entry.path().filename().string().starts_with('.')) paths.push_back(entry.path());
  }
  if (error) throw Error(strf("cannot list {}: {}", folder.string(), error.message()), "Check its permissions.");
  std::sort(paths.begin(), paths.end(), [](auto& a, auto& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return paths;
}

// Tables beside a capture are nearly always printed from it, so they count only where there is nothing else.
RunFiles list_plain_folder(const fs::path& folder) {
  std::vector<std::string> captures, texts;
  for (const fs::path& path : visible_files(folder)) {
    const Content content = content_of(path);
    if (content == Content::kOther) continue;
    (content == Content::kText ? texts : captures).push_back(path);
  }
  if (captures.empty() && texts.empty()) {
    throw Error(strf("{} holds no profile, trace or benchmark file", folder.string()),
                "Name a result folder, or a folder with the captures of one run. Folders inside it are not searched.");
  }
  return {captures.empty() ? texts : captures, {}};
}

// jax.profiler puts each run in plugins/profile/TIME, below the folder that it is given.
fs::path newest_run_in(const fs::path& folder) {
  std::error_code error;
  const fs::directory_iterator runs(folder / "plugins/profile", error);
  const std::set<fs::path> names(begin(runs), end(runs));
  return names.empty() ? folder : *names.rbegin();
}

RunFiles list_folder(const std::string& folder) {
  auto manifest = store::read_manifest(folder);
  return manifest ? list_manifest(folder, std::move(*manifest)) : list_plain_folder(newest_run_in(folder));
}

}  // namespace

RunFiles list_run(const std::vector<std::string>& paths) {
  RunFiles run;
  std::set<std::filesystem::path> seen;
  std::error_code ignored;  // The reader reports a path that cannot be opened.
  for (const std::string& path : paths) {
    RunFiles listing = std::filesystem::is_directory(path, ignored) ? list_folder(path) : RunFiles{{path}, {}};
    run.facts.absorb(std::move(listing.facts));
    run.tried.insert(run.tried.end(), listing.tried.begin(), listing.tried.end());
    for (const std::string& file : listing.paths) {
      const auto identity = std::filesystem::canonical(file, ignored);
      if (identity.empty() || seen.insert(identity).second) run.paths.push_back(file);
    }
  }
  return run;
}

Profile load_profile(const std::vector<std::string>& paths, const import::ImportOptions& options) {
  RunFiles run = list_run(paths);
  for (const std::string& path : run.paths) {
    Profile one = import::load_file(path, options);
    if (one.timelines.size() == 1 && !one.timelines[0].process.rank) one.timelines[0].process.rank = rank_in_path(path);
    run.facts.absorb(std::move(one));
  }
  return std::move(run.facts);
}

}  // namespace hotwarp::pipeline
