// Unwinds a copy of another thread's stack, by the tables in `.eh_frame`. libgcc's unwinder cannot serve: it works only
// on the calling thread, and in a signal handler it may wait for a lock that the interrupted code holds.
#pragma once

#include <ucontext.h>

#include <array>
#include <cstdint>
#include <vector>

namespace hotwarp::trace {

struct Registers {
  std::uintptr_t pc, stack, frame, link;
};

class StackCopy {
 public:
  // Safe in a signal handler.
  void take(const ucontext_t& context);

  // Innermost first. The interrupted instruction is made to look like a return address too.
  std::vector<std::uintptr_t> return_addresses() const;

  // Zero for an address outside the copy.
  std::uintptr_t word_at(std::uintptr_t address) const;

 private:
  Registers registers_{};
  std::size_t size_ = 0;
  std::array<char, 128U << 10U> bytes_{};  // Enough for all but frames that hold large arrays; it copies in 20 us.
};

}  // namespace hotwarp::trace
