// hotwarp's side of the player, which inject/replay/protocol.hpp describes.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <string>

#include "base/process.hpp"

namespace hotwarp::experiment {

// The player has ended, and this is why, as the end of a sentence.
struct PlayerFailure {
  std::string why;
  bool is_hang = false;
};

// Both the constructor and `ask` throw PlayerFailure.
class Player {
 public:
  // `work` is a folder that allows running code, in which it finds and leaves its files.
  Player(const std::string& launch, const std::string& work);
  Player(const Player&) = delete;
  Player& operator=(const Player&) = delete;
  ~Player();

  // Returns the numbers of its answer.
  std::vector<double> ask(const std::string& command, double patience_s);

 private:
  void listen(std::string_view output);
  std::vector<double> answer(double patience_s);
  void end();

  int commands_ = -1;
  std::mutex mutex_;
  std::condition_variable heard_;
  std::string unread_;
  bool has_ended_ = false;
  std::atomic<bool> is_dismissed_ = false;
  std::future<ProcessResult> process_;
};

}  // namespace hotwarp::experiment
