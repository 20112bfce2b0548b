// hotwarp's side of the folder that steers the tracers; inject/tracer/orders.hpp describes it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/system/janitor.hpp"
#include "base/system/process.hpp"
#include "inject/tracer/orders.hpp"

namespace hotwarp::capture {

// Makes the folder, for its owner alone, and writes the tracer's library there.
void set_up_tracer(const std::string& folder);

// Has the program load that tracer: for its NVTX ranges, or for CUDA as well.
void inject_for_ranges(const std::string& folder, ProcessSpec& spec);
void inject(const std::string& folder, ProcessSpec& spec);

// Whether detaching may stop the program for two seconds. Otherwise the work of that time goes unseen.
enum class Holding { kNever, kAllowed };

// One capture by all the tracers that follow a folder. They go to sleep when it is destroyed, or when we are killed.
class Window {
 public:
  // Throws Error if another is open.
  Window(const std::string& folder, Holding holding);
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window();

  bool may_hold() const { return holding_ == Holding::kAllowed; }
  void order(trace::Mode mode, std::uint32_t detailed_launches = 0) const;
  // With kSleep or kFinish. It waits until the tracers have written all they have.
  void close(trace::Mode mode) const;

  std::string path(const char* name) const { return path_ + "/" + name; }
  // Whole or still growing.
  std::vector<std::string> traces() const;
  // Whether some tracer has touched its trace in the last few seconds.
  bool is_being_traced() const;

 private:
  Holding holding_;
  int order_file_;
  std::uint32_t number_ = 0;
  std::string path_;
  std::optional<Leftover> leftover_;
};

}  // namespace hotwarp::capture
