#include "experiment/replay/player.hpp"

#include <sys/stat.h>

#include <filesystem>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/format.hpp"
#include "base/text.hpp"
#include "capture/embedded_tracer.hpp"
#include "inject/replay/image.hpp"
#include "inject/replay/protocol.hpp"
#include "inject/tracer/orders.hpp"
#include "nvidia/nvidia_tools.hpp"

namespace hotwarp::experiment {

Player::Player(const std::string& launch, const std::string& work) {
  constexpr double kLongestStartS = 120;  // It reads up to 16 GB from the disk.
  const std::string program = work + "/player", pipe = work + "/commands";
  if (!std::filesystem::exists(program)) write_file_atomically(program, capture::embedded_player());
  chmod(program.c_str(), 0700);
  unlink(pipe.c_str());
  mkfifo(pipe.c_str(), 0600);
  commands_ = open(pipe.c_str(), O_RDWR | O_CLOEXEC);  // For reading too, so that neither end waits for the other.
  ProcessSpec spec{.command = {program, launch}, .working_folder = work, .input_file = pipe};
  spec.environment = {{trace::kFoundCuptiVariable, join(nvidia::find_cupti_libraries(), ":")},
                      {"CUDA_INJECTION64_PATH", std::nullopt}};
  spec.on_output = [this](std::string_view output) { listen(output); };
  spec.is_enough = [this] { return is_dismissed_.load(); };
  process_ = std::async(std::launch::async, [this, spec] {
    ProcessResult result = run_process(spec);
    const std::lock_guard lock(mutex_);
    has_ended_ = true;
    heard_.notify_all();
    return result;
  });
  try {
    answer(kLongestStartS);
  } catch (const PlayerFailure&) {
    end();
    throw;
  }
}

Player::~Player() { end(); }

void Player::end() {
  is_dismissed_ = true;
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

std::vector<double> Player::ask(const std::string& command, double patience_s) {
  recording::write_all(commands_, command + "\n");
  return answer(patience_s);
}

}  // namespace hotwarp::experiment
