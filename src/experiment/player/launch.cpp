#include "experiment/player/launch.hpp"

#include <algorithm>
#include <cmath>

#include "base/format.hpp"
#include "base/statistics.hpp"

namespace hotwarp::experiment {
namespace {

using compare::Buffer;
using recording::Image;
using recording::Refilling;

Image undamaged(std::optional<Image> image) {
  return image ? *std::move(image) : throw PlayerFailure{recording::kDamaged};
}

}  // namespace

ReplayedLaunch::ReplayedLaunch(Player& player, std::string folder, store::RecordedLaunch& facts,
                               const KernelSource& source)
    : player_(player),
      folder_(std::move(folder)),
      facts_(facts),
      launch_(read_launch(folder_)),
      before_(undamaged(Image::before(folder_, launch_))),
      after_(undamaged(before_.patched(strf("{}/{}", folder_, recording::kAfterFile)))),
      inputs_{{find_buffers(launch_, source)}} {
  add(original_of(folder_, launch_));
}

std::size_t ReplayedLaunch::add(const KernelVariant& variant) {
  loads_.push_back(load_command(loads_.size(), variant, launch_, player_.work()));
  return loads_.size() - 1;
}

std::vector<double> ReplayedLaunch::ask(std::size_t slot, const std::string& command, double launches) {
  if (player_.open(folder_)) is_loaded_.clear();
  constexpr double kLoadingS = 60, kLeastS = 3, kBytesPerS = 1e8;  // Memory is compared faster than that.
  // A variant may be a hundred times slower and still tell its author something. The original is slow only if it hangs.
  const double slowdown = slot == kOriginal ? 5 : 100;
  is_loaded_.resize(loads_.size());
  for (const std::size_t one : {kOriginal, slot}) {
    if (!is_loaded_[one]) player_.ask(loads_[one], kLoadingS), is_loaded_[one] = true;
  }
  return player_.ask(
      command, kLeastS + launches * slowdown * facts_.program_ns / 1e9 + ratio(launch_.image_bytes(), kBytesPerS));
}

Image ReplayedLaunch::run(std::size_t slot, const std::vector<Buffer>& buffers, std::uint64_t& stray) {
  const std::string file = new_file_name(), path = strf("{}/{}", player_.work(), file);
  std::string command = strf("check {} {}", slot, file);
  for (const Buffer& one : buffers) command += one.was_zeroed ? strf(" {} {}", one.offset, one.bytes) : "";
  stray = static_cast<std::uint64_t>(ask(slot, command, 2).at(0));
  Image image = undamaged(after_.patched(path));
  unlink(path.c_str());
  return image;
}

// An output may hold its values before the launch, as in a benchmark or a solver that has nearly converged, and an edit
// that leaves them out would pass. An output is a buffer that the original fills with the same values if it is zeroed,
// or one that it writes to then, though it left it as it was in the program.
std::vector<std::uint64_t> ReplayedLaunch::find_outputs() {
  constexpr int kMostFailures = 3;  // A zeroed input may crash the kernel or hang it, which costs seconds.
  constexpr std::size_t kMostProbes = 64;
  std::vector<std::uint64_t> outputs;
  std::size_t probes = 0;
  int failures = 0;
  for (const Buffer& one : inputs_.front().buffers) {
    if (one.is_read_only || failures >= kMostFailures || ++probes > kMostProbes) continue;
    try {
      const auto how = static_cast<Refilling>(ask(kOriginal, strf("probe {} {}", one.offset, one.bytes), 1).at(0));
      if (how == Refilling::kAsRecorded || (how == Refilling::kOther && is_unchanged(one, before_, after_)))
        outputs.push_back(one.offset);
    } catch (const PlayerFailure&) {
      ++failures;
    }
  }
  return outputs;
}

// One that gives the recorded bytes at once is taken to repeat itself. A third run costs little beside a false alarm.
void ReplayedLaunch::run_original(Input& input) {
  for (int runs = 0; runs < 3; ++runs) {
    input.originals.push_back(run(kOriginal, input.buffers, input.stray));
    const auto is_as_recorded = [&](const Buffer& one) { return is_unchanged(one, after_, input.originals.back()); };
    if (runs == 0 && std::ranges::all_of(input.buffers, is_as_recorded)) return;
  }
}

void ReplayedLaunch::prove() try {
  run_original(inputs_.front());
  compare::Ledger ledger;
  for (const Buffer& one : inputs_.front().buffers)
    judge_buffer(one, {before_, inputs_.front().originals, after_}, std::nullopt, ledger);
  if (ledger.has_difference())
    throw PlayerFailure{
        strf("its replay gives other outputs, as when a kernel uses a surface or another stream writes meanwhile: in "
             "the program, {}",
             std::move(ledger).results().summary)};
} catch (PlayerFailure& failure) {
  if (launch_.parts > 0) failure.why = kReachesFurther;
  throw;
}

std::string ReplayedLaunch::stray_write() const {
  const Input& input = inputs_.front();
  return input.stray == 0 ? "" : place_of_stray(input.stray, launch_, input.buffers);
}

void ReplayedLaunch::prepare_checks() {
  if (!facts_.outputs) facts_.outputs = find_outputs();
  if (!facts_.outputs->empty() && inputs_.size() == 1) {
    Input zeroed{inputs_.front().buffers};
    for (Buffer& one : zeroed.buffers) one.was_zeroed = std::ranges::count(*facts_.outputs, one.offset) > 0;
    run_original(zeroed);
    for (std::size_t i = 0; i < zeroed.buffers.size(); ++i)
      inputs_.front().buffers[i].was_rewritten =
          zeroed.buffers[i].was_zeroed && is_unchanged(zeroed.buffers[i], before_, after_);
    inputs_.push_back(std::move(zeroed));
  }
}

// What it found in the L2 cache in the program is not known, but its time there tells.
void ReplayedLaunch::choose_lead_up() {
  using enum recording::LeadUp;
  constexpr double kNear = 0.02;  // As near as a launch comes to the next.
  const auto error_with = [&](recording::LeadUp lead_up) {
    return lead_up_ = lead_up, time_ns(kOriginal) / facts_.program_ns - 1;
  };
  error_with(kRestoring);  // An idle GPU takes a moment to raise its clocks.
  const double error = error_with(kRestoring);
  if (std::abs(error) > kNear && std::abs(error_with(error < 0 ? kFlush : kReading)) >= std::abs(error))
    lead_up_ = kRestoring;
}

Results ReplayedLaunch::check(std::size_t slot, std::optional<double> tolerance) {
  compare::Ledger ledger;
  for (const Input& input : inputs_) {
    std::uint64_t stray = 0;
    const Image image = run(slot, input.buffers, stray);
    if (stray != 0 && stray != input.stray)
      ledger.differs("it writes " + place_of_stray(stray, launch_, input.buffers));
    for (const Buffer& one : input.buffers) judge_buffer(one, {before_, input.originals, image}, tolerance, ledger);
  }
  if (!ledger.has_evidence())
    ledger.doubt("the recorded launch writes nothing but zeros and NaNs",
                 "Profile the program on an input that gives this kernel work.");
  return std::move(ledger).results("bit for bit");
}

double ReplayedLaunch::time_ns(std::size_t slot) {
  // About two milliseconds of launches. The median leaves out a first one that only warms the caches.
  const double count = std::clamp(std::round(2e6 / std::max(facts_.program_ns, 1.0)), 1.0, 9.0);
  return median(ask(slot, strf("time {} {} {:.0f}", slot, static_cast<int>(lead_up_), count), count));
}

}  // namespace hotwarp::experiment
