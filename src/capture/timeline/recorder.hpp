// Has the tracer record launches of the hot kernels: in the first run, and in a second those that did not come again.
#pragma once

#include "capture/timeline/session.hpp"
#include "capture/tracer/hot_kernels.hpp"
#include "capture/tracer/window.hpp"
#include "store/recordings.hpp"

namespace hotwarp::capture {

struct TracedRun;

class Recorder {
 public:
  explicit Recorder(Session& session) : session_(session) {}
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();  // Deletes a recording that was not saved.

  // Where Triton is to note how it compiles its kernels.
  const std::string& triton_notes();

  // Asks for their next launches, and returns whether it did: only if one is new, and a tracer has said that it can.
  bool order(const Window& window, const std::vector<HotKernel>& kernels);
  bool may_order() const;
  bool is_under_way() const;  // Some launch is being copied.
  bool is_done() const;       // All that was asked for has been recorded, or has failed.
  void note_end(const Window& window);

  // Records what is still missing, and saves the recording.
  void finish(const TracedRun& first_run);

 private:
  struct Attempt {
    std::string symbol, folder;
    bool is_from_start = false;
  };

  bool has_private_view() const {
    return session_.options().job.empty() && session_.isolation() != experiment::Isolation::kNone;
  }
  void ask(const Window& window, const std::vector<HotKernel>& kernels, bool is_from_start);
  std::string path(const Attempt& attempt, const char* name) const;
  std::string failure_of(const Attempt& attempt) const;
  store::RecordedKernel gather(const HotKernel& kernel) const;
  bool is_missing(const HotKernel& kernel) const;  // It has no launch, and no reason for that.
  void run_again(const std::vector<HotKernel>& kernels, std::size_t missing, const TracedRun& first_run);
  void save(const std::vector<HotKernel>& kernels);

  Session& session_;
  std::optional<store::Recording> recording_;
  std::optional<Leftover> leftover_;
  std::optional<TemporaryFolder> triton_notes_;
  std::vector<Attempt> attempts_;
  std::size_t first_awaited_ = 0, orders_ = 0;
  bool is_able_ = false;
};

// What a result's recording holds and lacks, in a sentence or two. Empty if it has none.
std::string describe_recording(const std::string& id, const std::string& result);

}  // namespace hotwarp::capture
