#include "experiment/player/player.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "base/format.hpp"
#include "base/system/files.hpp"
#include "base/text.hpp"
#include "experiment/player/embedded_player.hpp"
#include "inject/replay/image.hpp"
#include "inject/replay/protocol.hpp"
#include "inject/tracer/orders.hpp"
#include "nvidia/nvidia_tools.hpp"

namespace hotwarp::experiment {

ProcessSpec player_process(const std::vector<std::string>& launches, const std::string& work) {
  ProcessSpec spec{.command = {strf("{}/{}", work, recording::kPlayerName)}, .working_folder = work};
  if (!std::filesystem::exists(spec.command[0])) write_file_atomically(spec.command[0], embedded_player());
  chmod(spec.command[0].c_str(), 0700);
  spec.command.insert(spec.command.end(), launches.begin(), launches.end());
  spec.environment["CUDA_INJECTION64_PATH"] = std::nullopt;
  return spec;
}

Player::Player(std::vector<std::string> launches, std::string work)
    : launches_(std::move(launches)), work_(std::move(work)) {
  if (!launches_.empty()) start();
}

void Player::start() {
  ProcessSpec spec = player_process(launches_, work_);
  spec.input_file = work_ + "/commands";
  unlink(spec.input_file.c_str());
  mkfifo(spec.input_file.c_str(), 0600);
  // For reading too, so that neither end waits for the other.
  commands_ = ::open(spec.input_file.c_str(), O_RDWR | O_CLOEXEC);
  has_ended_ = is_dismissed_ = false;
  unread_.clear();
  spec.environment[trace::kFoundCuptiVariable] = join(nvidia::find_cupti_libraries(), ":");
  spec.on_output = [this](std::string_view output) { listen(output); };
  spec.is_enough = [this] { return is_dismissed_.load(); };
  process_ = std::async(std::launch::async, [this, spec] {
    ProcessResult result = run_process(spec);
    const std::lock_guard lock(mutex_);
    has_ended_ = true;
    heard_.notify_all();
    return result;
  });
}

void Player::await_start() {
  constexpr double kLongestStartS = 60;  // A driver that is not kept loaded takes seconds for each GPU.
  for (int starts = 1;; ++starts) {
    if (commands_ < 0) start();
    try {
      return void(answer(kLongestStartS));
    } catch (const PlayerFailure& failure) {
      end();
      if (starts == kMostPlayerStarts || failure.why != recording::kAddressesTaken) throw;
    }
  }
}

bool Player::open(const std::string& launch) {
  constexpr double kLongestOpeningS = 60;
  if (launch == open_) return false;
  if (open_.empty()) await_start();
  ask(strf("open {}", std::ranges::find(launches_, launch) - launches_.begin()), kLongestOpeningS);
  open_ = launch;
  return true;
}

Player::~Player() { end(); }

void Player::end() {
  is_dismissed_ = true;
  open_.clear();
  close(std::exchange(commands_, -1));
  if (process_.valid()) process_.wait();
}

void Player::listen(std::string_view output) {
  const std::lock_guard lock(mutex_);
  unread_ += output;
  heard_.notify_all();
}

std::vector<double> Player::answer(double patience_s) {
  std::unique_lock lock(mutex_);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(patience_s);
  while (heard_.wait_until(lock, deadline, [&] { return has_ended_ || contains(unread_, "\n"); })) {
    if (!contains(unread_, "\n")) throw PlayerFailure{strf("the player {}", process_.get().describe())};
    const std::string line = unread_.substr(0, unread_.find('\n'));
    unread_.erase(0, line.size() + 1);
    if (line.starts_with(recording::kFailed)) throw PlayerFailure{line.substr(recording::kFailed.size())};
    if (!line.starts_with(recording::kDone)) continue;  // The driver prints failed assertions.
    std::vector<double> numbers;
    for (const std::string_view word : split(std::string_view(line).substr(recording::kDone.size()), ' ')) {
      if (!word.empty()) numbers.push_back(std::stod(std::string(word)));
    }
    return numbers;
  }
  throw PlayerFailure{strf("it had not finished after {}", format_duration(1e9 * patience_s)), true};
}

std::vector<double> Player::ask(const std::string& command, double patience_s) try {
  recording::write_all(commands_, command + "\n");
  return answer(patience_s);
} catch (const PlayerFailure&) {
  end();
  throw;
}

}  // namespace hotwarp::experiment
