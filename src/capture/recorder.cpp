#include "capture/recorder.hpp"

#include <filesystem>

#include "base/console.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "capture/kernel_sources.hpp"
#include "capture/pass.hpp"
#include "capture/timeline_pass.hpp"
#include "inject/replay/image.hpp"
#include "model/kernel_library.hpp"
#include "model/kernel_name.hpp"

namespace hotwarp::capture {
namespace {

bool is_there(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
}

// Empty if nothing is in the way. A kernel in a graph is recorded by running part of that graph twice.
std::string obstacle_to(const HotKernel& kernel, bool may_alter_data) {
  if (may_communicate(kernel.name)) return "it communicates with other GPUs";
  if (contains_any(kernel.symbol, {" ", "\n"})) return "its symbol holds a space";
  if (may_alter_data || !std::ranges::all_of(kernel.shapes, &HotShape::is_in_graph)) return "";
  return "only a CUDA graph launches it, and recording that takes a private view";
}

// Two launches, so that an edit cannot suit one input only: of another shape if that takes a tenth of the time.
std::vector<HotShape> shapes_to_record(const HotKernel& kernel, bool may_alter_data) {
  std::vector<HotShape> chosen = kernel.shapes;
  std::erase_if(chosen, [&](const HotShape& one) { return one.is_in_graph && !may_alter_data; });
  chosen.resize(chosen.size() > 1 && 10 * chosen[1].judged.total_ns >= kernel.total_ns ? 2 : 1);
  if (chosen.size() == 1 && chosen[0].late != chosen[0].early) chosen.push_back(chosen[0]);
  // The second may be too large to record, so the first is the more telling one.
  chosen[0].early = chosen[0].late;
  return chosen;
}

// Copying takes a second or two for a gigabyte, so unasked, all launches together get at most nine of them.
std::uint64_t most_bytes(std::size_t rank, bool is_second, bool is_asked_for) {
  constexpr std::uint64_t kOfHottest = std::uint64_t{4} << 30U, kOfSecond = 128U << 20U, kAskedFor = 4 * kOfHottest;
  return is_second ? kOfSecond : is_asked_for ? kAskedFor : kOfHottest >> rank;
}

std::vector<HotKernel> hottest_process(const TracedRun& run, const pipeline::AnalyzeOptions& options) {
  std::vector<HotKernel> hottest;
  for (const Timeline& timeline : run.profile.timelines) {
    const measure::Screened screened = measure::screen(timeline, options.range);
    const measure::StageTree stages(screened.view.timeline);
    auto hot =
        hot_kernels(screened,
                    options.whole_run ? std::nullopt
                                      : measure::find_loops(screened, stages, {options.range, options.step_at}).steps,
                    options);
    if (!hot.empty() && (hottest.empty() || hot.front().total_ns > hottest.front().total_ns)) hottest = std::move(hot);
  }
  return hottest;
}

}  // namespace

void Recorder::enable(ProcessSpec& spec) { spec.environment[recording::kVariable] = "1"; }

std::string Recorder::path(const Attempt& attempt, const char* name) const {
  return strf("{}/{}/{}", recording_.value().folder(), attempt.folder, name);
}

std::string Recorder::failure_of(const Attempt& attempt) const {
  std::error_code absent;
  return std::filesystem::read_symlink(path(attempt, recording::kFailedFile), absent);
}

void Recorder::ask(const Window& window, const std::vector<HotKernel>& kernels, bool is_from_start) {
  constexpr std::uint64_t kRecurring = 3;  // A shape that has come this often will come again.
  if (!recording_) leftover_.emplace(recording_.emplace(store::new_recording()).folder());
  first_awaited_ = attempts_.size();
  const bool may_alter_data = is_from_start && has_private_view();
  std::string lines;
  for (std::size_t rank = 0; rank < kernels.size(); ++rank) {
    if (!obstacle_to(kernels[rank], may_alter_data).empty()) continue;
    const std::vector<HotShape> shapes = shapes_to_record(kernels[rank], may_alter_data);
    for (const HotShape& one : shapes) {
      const auto [grid, block] =
          is_from_start || one.count >= kRecurring ? one.shape : LaunchShape{{0, 0, 0}, {0, 0, 0}};
      attempts_.push_back({kernels[rank].symbol, std::to_string(attempts_.size())});
      lines += strf("{:d} {} {} {} {} {} {} {} {} {} {}\n", one.is_in_graph, is_from_start ? one.early : 0,
                    most_bytes(rank, &one != shapes.data(), !session_.options().analysis.kernel.empty()), grid.x,
                    grid.y, grid.z, block.x, block.y, block.z, kernels[rank].symbol, path(attempts_.back(), ""));
    }
  }
  write_file_atomically(window.path(recording::kWantedFile), lines);
}

void Recorder::order(const Window& window, const std::vector<HotKernel>& kernels) {
  note_end(window);
  if (has_ordered_ || !is_able_ || kernels.empty()) return;
  has_ordered_ = true;
  try {
    ask(window, kernels, false);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): `finish` meets it again, and says so.
  }
}

void Recorder::note_end(const Window& window) { is_able_ |= is_there(window.path(recording::kReadyFile)); }

bool Recorder::is_done() const {
  return std::all_of(
      attempts_.begin() + static_cast<std::ptrdiff_t>(first_awaited_), attempts_.end(), [&](const Attempt& one) {
        return is_there(path(one, recording::kLaunchFile)) || is_there(path(one, recording::kFailedFile));
      });
}

bool Recorder::is_under_way() const {
  return std::ranges::any_of(attempts_, [&](const Attempt& one) {
    return is_there(path(one, "")) && !is_there(path(one, recording::kLaunchFile)) && failure_of(one).empty();
  });
}

// With no launch and no reason, it is yet to be recorded.
store::RecordedKernel Recorder::gather(const HotKernel& kernel) const {
  store::RecordedKernel found{kernel.name, kernel.symbol};
  found.why_not = obstacle_to(kernel, has_private_view());
  std::vector<const HotShape*> shapes;
  for (const Attempt& attempt : attempts_) {
    if (attempt.symbol != kernel.symbol) continue;
    // Code that the first run had no room to keep is kept in a second.
    if (const std::string why = failure_of(attempt); found.why_not.empty() || found.why_not == recording::kNoCode)
      found.why_not = why.empty() ? found.why_not : why;
    recording::Launch launch;
    if (!from_bytes(recording::MappedFile(path(attempt, recording::kLaunchFile)).bytes(), launch)) continue;
    const auto& [gx, gy, gz, bx, by, bz] = launch.shape;
    const auto shape = std::ranges::find(kernel.shapes, LaunchShape{{gx, gy, gz}, {bx, by, bz}}, &HotShape::shape);
    if (shape == kernel.shapes.end()) continue;
    shapes.push_back(&*shape);
    found.launches.push_back({attempt.folder, 0, static_cast<double>(shape->median_ns)});
  }
  for (std::size_t i = 0; i < shapes.size(); ++i)
    found.launches[i].weight = ratio(shapes[i]->judged.count, std::ranges::count(shapes, shapes[i]));
  if (!found.launches.empty()) found.why_not.clear();
  return found;
}

void Recorder::run_again(const std::vector<HotKernel>& kernels, const TracedRun& first_run) {
  constexpr Allowance kRecording{30, 3};  // It is traced as the first run was, and then copies some gigabytes.
  if (!may_repeat(session_, NoticeKind::kMissingData, "not all its hot kernels were recorded")) return;
  Pass pass(session_, "the recording pass", kRecording, first_run.result);
  set_up_tracer(pass.folder());
  const Window window(pass.folder(), Holding::kAllowed);
  ask(window, kernels, true);
  session_.share(recording_.value().folder());
  window.order(trace::Mode::kTrace);
  ProcessSpec spec = session_.program_under({});
  inject(pass.folder(), spec);
  enable(spec);
  // A launch that has not come by twice the first run's time will not.
  const auto due = std::chrono::steady_clock::now() + std::chrono::nanoseconds(2 * first_run.result.wall_ns) +
                   std::chrono::seconds(10);
  if (!must_finish(session_, first_run))
    spec.is_enough = [&] { return is_done() || (std::chrono::steady_clock::now() > due && !is_under_way()); };
  pass.run("recording", strf("Recording {} for `hotwarp replay`", format_plural(kernels.size(), "kernel")), spec);
}

void Recorder::save(const std::vector<HotKernel>& kernels) {
  store::Recording& recording = recording_.value();
  std::set<std::string> used;
  for (const HotKernel& hot : kernels) {
    store::RecordedKernel& kernel = recording.kernels.emplace_back(gather(hot));
    for (const store::RecordedLaunch& launch : kernel.launches) used.insert(launch.folder);
    if (!kernel.launches.empty()) {
      const recording::MappedFile code(path({"", kernel.launches.front().folder}, recording::kCodeFile));
      keep_sources(code.bytes(), recording, kernel);
    } else if (kernel.why_not.empty()) {
      kernel.why_not = "its launch did not come while hotwarp was recording";
    }
  }
  for (const Attempt& attempt : attempts_) {
    if (!used.contains(attempt.folder)) remove_tree(path(attempt, ""));
  }
  recording.result = std::filesystem::path(session_.path("")).parent_path();
  recording.program = std::filesystem::absolute(find_on_path(session_.options().program.command.front()).value_or("."));
  store::save_recording(recording);
  leftover_.reset();
  session_.manifest().recording = recording.id;
  session_.save();
  store::prune_recordings();
}

void Recorder::finish(const TracedRun& first_run) try {
  const std::vector<HotKernel> hot =
      is_able_ ? hottest_process(first_run, session_.options().analysis) : std::vector<HotKernel>();
  if (hot.empty()) return;
  if (!recording_) leftover_.emplace(recording_.emplace(store::new_recording()).folder());
  std::vector<HotKernel> missing = hot;
  std::erase_if(missing, [&](const HotKernel& kernel) {
    const store::RecordedKernel found = gather(kernel);
    return !found.launches.empty() || (!found.why_not.empty() && found.why_not != recording::kNoCode);
  });
  // A job of many ranks is too dear to start again for this alone.
  if (!missing.empty() && !session_.was_cut_short() && !has_several_ranks(first_run.profile.timelines))
    run_again(missing, first_run);
  save(hot);
} catch (const Error& error) {
  print_message(strf("Nothing was recorded for `hotwarp replay`: {}. {}", error.what(), error.remedy()));
}

std::string describe_recording(const std::string& id, const std::string& result) {
  const std::optional<store::Recording> recording = id.empty() ? std::nullopt : store::read_recording(id);
  if (!recording) return "";
  const auto is_missing = [](const store::RecordedKernel& one) { return one.launches.empty(); };
  const auto missing = std::ranges::find_if(recording->kernels, is_missing);
  const std::size_t lacking = std::ranges::count_if(recording->kernels, is_missing),
                    held = recording->kernels.size() - lacking;
  std::vector<std::string> sentences;
  if (held > 0)
    sentences.push_back(
        strf("To try an edit of {} without a rebuild, run: hotwarp replay {}",
             held > 1 ? "a hot kernel" : short_name(std::ranges::find_if_not(recording->kernels, is_missing)->name),
             shell_word(result)));
  if (lacking > 0)
    sentences.insert(sentences.begin(),
                     strf("{} was not recorded, since {}{}.", short_name(missing->name), missing->why_not,
                          lacking > 1 ? strf(". `replay` lists {} more", lacking - 1) : ""));
  return join(sentences, "\n");
}

Recorder::~Recorder() {
  if (recording_ && leftover_) store::delete_recording(*recording_);
}

}  // namespace hotwarp::capture
