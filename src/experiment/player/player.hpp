// hotwarp's side of the player, which inject/replay/protocol.hpp describes.
#pragma once

#include <atomic>
#include <condition_variable>
#include <future>
#include <mutex>
#include <string>

#include "base/system/process.hpp"

namespace hotwarp::experiment {

// The player has ended, and this is why, as the end of a sentence.
struct PlayerFailure {
  std::string why;
  bool is_hang = false;
};

// For those launches' folders. `work` is a folder that allows running code, in which it finds and leaves its files.
ProcessSpec player_process(const std::vector<std::string>& launches, const std::string& work);

// The driver refuses an address to about one process in fifty.
constexpr int kMostPlayerStarts = 5;

// What can fail throws PlayerFailure, and ends the process. `open` then starts another.
class Player {
 public:
  // It starts at once, and nothing waits for that yet.
  Player(std::vector<std::string> launches, std::string work);
  Player(const Player&) = delete;
  Player& operator=(const Player&) = delete;
  ~Player();

  const std::string& work() const { return work_; }
  // Returns whether it was not open, so that all its slots are empty.
  bool open(const std::string& launch);
  // Returns the numbers of its answer.
  std::vector<double> ask(const std::string& command, double patience_s);

 private:
  void start();
  void await_start();
  void listen(std::string_view output);
  std::vector<double> answer(double patience_s);
  void end();

  std::vector<std::string> launches_;
  std::string work_, open_;
  int commands_ = -1;
  std::mutex mutex_;
  std::condition_variable heard_;
  std::string unread_;
  bool has_ended_ = false;
  std::atomic<bool> is_dismissed_ = false;
  std::future<ProcessResult> process_;
};

}  // namespace hotwarp::experiment
