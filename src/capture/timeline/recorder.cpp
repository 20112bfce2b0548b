#include "capture/timeline/recorder.hpp"

#include <filesystem>
#include <map>
#include <set>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "base/system/console.hpp"
#include "base/text.hpp"
#include "capture/timeline/pass.hpp"
#include "capture/timeline/timeline_pass.hpp"
#include "capture/tracer/kernel_sources.hpp"
#include "experiment/player/kernel_variant.hpp"
#include "inject/replay/image.hpp"
#include "model/kernels/kernel_name.hpp"

namespace hotwarp::capture {
namespace {

bool is_there(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
}

// Empty if nothing is in the way. A kernel in a graph is recorded by running part of that graph twice.
std::string obstacle_to(const HotKernel& kernel, bool may_alter_data) {
  if (kernel.may_communicate) return "it communicates with other GPUs";
  if (contains_any(kernel.symbol, {" ", "\n"})) return "its symbol holds a space";
  if (may_alter_data || !std::ranges::all_of(kernel.shapes, &HotShape::is_in_graph)) return "";
  return "only a CUDA graph launches it, and recording that takes a private view";
}

// Each shape that takes a tenth of the time. A lone one comes twice, so that an edit cannot suit one input only.
std::vector<HotShape> shapes_to_record(const HotKernel& kernel, bool may_alter_data) {
  constexpr std::size_t kMostShapes = 4;
  std::vector<HotShape> chosen;
  for (const HotShape& one : kernel.shapes) {
    const bool matters = chosen.empty() || (10 * one.judged.total_ns >= kernel.total_ns && chosen.size() < kMostShapes);
    if (matters && (may_alter_data || !one.is_in_graph)) chosen.push_back(one);
  }
  HotShape again = chosen.front();
  // The second may be too large to record, so the first is the more telling one.
  if (needs_its_next_launch(again.shape) && again.late > 0) chosen.front().late = again.late - 1;
  if (!needs_its_next_launch(again.shape)) again.late = again.early;
  if (again.late != chosen.front().late && (chosen.size() == 1 || needs_its_next_launch(again.shape)))
    chosen.push_back(again);
  return chosen;
}

// Copying takes over half a second for a gigabyte. Under a gigabyte, that is less than to run the program again.
std::uint64_t most_bytes(std::size_t rank, std::size_t shape, bool is_repeat, bool is_asked_for) {
  constexpr std::uint64_t kGiB = 1U << 30U, kOfRepeat = kGiB / 8;
  return is_repeat ? kOfRepeat : is_asked_for ? 16 * kGiB : std::max(4 * kGiB >> rank, kGiB) >> shape;
}

// A launch cannot touch more than the fastest memory moves in its time.
std::uint64_t part_bytes(const HotShape& shape, std::uint64_t most_bytes) {
  constexpr std::uint64_t kBytesPerNs = 8000, kLeast = 16U << 20U;
  return std::clamp(kBytesPerNs * shape.median_ns, kLeast, most_bytes / 4);
}

// That launch's own time in the first run. A pause cools the caches, so after one it counts only if it shows other work
// than the median's.
Nanos time_in_program(const HotShape& shape, const recording::Launch& launch, std::size_t earlier, bool is_from_start) {
  if (is_from_start)
    return launch.number - 1 < shape.times_ns.size() ? shape.times_ns[launch.number - 1] : shape.median_ns;
  const Nanos ns = earlier < shape.paused_ns.size() ? shape.paused_ns[earlier] : shape.median_ns;
  constexpr Nanos kColdStartNs = 20'000;  // About the time to fill a large L2 cache.
  return std::abs(ns - shape.median_ns) > shape.median_ns / 4 + (ns > shape.median_ns ? kColdStartNs : 0)
             ? ns
             : shape.median_ns;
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

const std::string& Recorder::triton_notes() { return triton_notes_.emplace(session_.path(".")).path(); }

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
  // Under way, they are taken in the order of a step, since the access pass asks what one hands to the next.
  std::multimap<Nanos, std::size_t> ranks;
  for (std::size_t rank = 0; rank < kernels.size(); ++rank) ranks.emplace(kernels[rank].first_start, rank);
  std::string lines;
  for (const auto& [start, rank] : ranks) {
    if (!is_missing(kernels[rank]) || !obstacle_to(kernels[rank], may_alter_data).empty()) continue;
    const std::vector<HotShape> shapes = shapes_to_record(kernels[rank], may_alter_data);
    for (std::size_t i = 0; i < shapes.size(); ++i) {
      const HotShape& one = shapes[i];
      const auto [grid, block] =
          is_from_start || one.times_ns.size() >= kRecurring ? one.shape : LaunchShape{{0, 0, 0}, {0, 0, 0}};
      const std::uint64_t most =
          most_bytes(rank, i, i > 0 && one.shape == shapes[0].shape, !session_.options().analysis.kernel.empty());
      attempts_.push_back({kernels[rank].symbol, std::to_string(attempts_.size()), is_from_start});
      lines += strf("{:d} {:d} {} {} {} {} {} {} {} {} {} {} {}\n", one.is_in_graph, !is_from_start && !lines.empty(),
                    is_from_start ? one.late : 0, most, part_bytes(one, most), grid.x, grid.y, grid.z, block.x, block.y,
                    block.z, kernels[rank].symbol, path(attempts_.back(), ""));
    }
  }
  write_file_atomically(window.path(recording::wanted_file(is_from_start ? 0 : orders_).c_str()), lines);
}

// The first loop to show may be one that only sets up.
bool Recorder::may_order() const {
  constexpr std::size_t kMostOrders = 3;
  return orders_ < kMostOrders;
}

bool Recorder::order(const Window& window, const std::vector<HotKernel>& kernels) {
  note_end(window);
  const auto is_new = [&](const HotKernel& kernel) {
    return obstacle_to(kernel, false).empty() && std::ranges::count(attempts_, kernel.symbol, &Attempt::symbol) == 0;
  };
  if (!may_order() || !is_able_ || std::ranges::none_of(kernels, is_new) || is_under_way()) return false;
  try {
    ask(window, kernels, false);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): `finish` meets it again, and says so.
  }
  return ++orders_, true;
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

store::RecordedKernel Recorder::gather(const HotKernel& kernel) const {
  store::RecordedKernel found{kernel.name, kernel.symbol};
  found.why_not = obstacle_to(kernel, has_private_view());
  std::vector<const HotShape*> shapes;
  for (const Attempt& attempt : attempts_) {
    if (attempt.symbol != kernel.symbol) continue;
    if (found.why_not.empty()) found.why_not = failure_of(attempt);
    recording::Launch launch;
    if (!from_bytes(recording::MappedFile(path(attempt, recording::kLaunchFile)).bytes(), launch)) continue;
    const auto shape = std::ranges::find(kernel.shapes, experiment::recorded_shape(launch), &HotShape::shape);
    if (shape == kernel.shapes.end()) continue;
    const Nanos ns = time_in_program(*shape, launch, std::ranges::count(shapes, &*shape), attempt.is_from_start);
    shapes.push_back(&*shape);
    found.launches.push_back({attempt.folder, 0, static_cast<double>(ns)});
  }
  for (std::size_t i = 0; i < shapes.size(); ++i)
    found.launches[i].weight = ratio(shapes[i]->judged.count, std::ranges::count(shapes, shapes[i]));
  if (!found.launches.empty()) found.why_not.clear();
  return found;
}

bool Recorder::is_missing(const HotKernel& kernel) const {
  const store::RecordedKernel found = gather(kernel);
  return found.launches.empty() && found.why_not.empty();
}

void Recorder::run_again(const std::vector<HotKernel>& kernels, std::size_t missing, const TracedRun& first_run) {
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
  // A launch that has not come by twice the first run's time will not.
  const auto due = std::chrono::steady_clock::now() + std::chrono::nanoseconds(2 * first_run.result.wall_ns) +
                   std::chrono::seconds(10);
  if (!must_finish(session_, first_run))
    spec.is_enough = [&] { return is_done() || (std::chrono::steady_clock::now() > due && !is_under_way()); };
  pass.run("recording", strf("Recording {} for `hotwarp replay`", format_plural(missing, "kernel")), spec);
}

void Recorder::save(const std::vector<HotKernel>& kernels) {
  store::Recording& recording = recording_.value();
  recording.program = std::filesystem::absolute(find_on_path(session_.options().program.command.front()).value_or("."));
  std::set<std::string> used;
  for (const HotKernel& hot : kernels) {
    store::RecordedKernel& kernel = recording.kernels.emplace_back(gather(hot));
    for (const store::RecordedLaunch& launch : kernel.launches) used.insert(launch.folder);
    if (!kernel.launches.empty()) {
      const recording::MappedFile code(path({"", kernel.launches.front().folder}, recording::kCodeFile));
      keep_sources(code.bytes(), triton_notes_ ? triton_notes_->path() : "", recording, kernel);
    } else if (kernel.why_not.empty()) {
      kernel.why_not = "its launch did not come while hotwarp was recording";
    }
  }
  for (const Attempt& attempt : attempts_) {
    if (!used.contains(attempt.folder)) remove_tree(path(attempt, ""));
  }
  recording.result = std::filesystem::path(session_.path("")).parent_path();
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
  const std::size_t missing = std::ranges::count_if(hot, [&](const HotKernel& one) { return is_missing(one); });
  // A job of many ranks is too dear to start again for this alone.
  if (missing > 0 && !session_.was_cut_short() && session_.options().job.empty() &&
      !has_several_ranks(first_run.profile.timelines))
    run_again(hot, missing, first_run);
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
