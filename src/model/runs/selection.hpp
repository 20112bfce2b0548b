// Some of a constant list of events, as a view shows them.
#pragma once

#include <cstddef>
#include <iterator>
#include <utility>
#include <vector>

#include "model/basics.hpp"
#include "model/call_sites.hpp"

namespace hotwarp::inline model {

// It copies no event, since a trace holds tens of millions. It keeps the runs of neighbours that it shows, with how far
// each run has moved in time and how many calls before it are hidden, and so gives its events by value. That is free
// only if it is inlined, which GCC gives up in a large file.
template <class Event>
class Selection {
 public:
  class Iterator;

  Selection() = default;
  explicit Selection(const std::vector<Event>& all)
      : runs_{{all.data(), {}, static_cast<Index>(all.size())}}, first_(runs_.front()), size_(all.size()) {}

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  Iterator begin() const { return {this, 0, first_}; }
  Iterator end() const { return {this, size_}; }
  Event front() const { return (*this)[0]; }
  Event back() const { return (*this)[size_ - 1]; }
  [[gnu::always_inline]] Event operator[](std::size_t index) const {
    return index < first_.end ? first_.at(index) : run_of(index).at(index);
  }

  // Those for which `shows(event, index)` holds. It may change an event's times and the number of its call.
  template <class Shows>
  Selection where(Shows shows) const {
    Selection part;
    for (const Run run : runs_) {
      Run open{nullptr, {}, 0, 0};
      for (Index i = run.index; i < run.end; ++i) {
        Event shown = run.at(i);
        if (!shows(shown, i)) continue;
        const Event* stored = run.first + (i - run.index);
        if (const Shift shift = Shift::between(*stored, shown); open.first + open.end != stored || open.shift != shift)
          part.append(std::exchange(open, {stored, shift, 0}));
        ++open.end;
      }
      part.append(open);
    }
    return part;
  }

 private:
  static constexpr std::size_t kBlock = 16;  // Events for each shortcut to a run.

  struct Shift {
    Nanos start = 0, end = 0;
    Index call = 0;

    static Shift between(const Event& from, const Event& to) {
      Shift shift;
      if constexpr (requires { from.end; }) shift = {to.start - from.start, to.end - from.end};
      if constexpr (requires { from.time; }) shift.start = to.time - from.time;
      if constexpr (requires { from.call; }) shift.call = to.call - from.call;
      return shift;
    }
    bool operator==(const Shift&) const = default;
  };
  struct Run {
    const Event* first;
    Shift shift;
    Index end, index = 0;  // Among those that are shown.

    [[gnu::always_inline]] Event at(std::size_t place) const {
      Event event = first[place - index];
      if constexpr (requires { event.end; }) event.start += shift.start, event.end += shift.end;
      if constexpr (requires { event.time; }) event.time += shift.start;
      if constexpr (requires { event.call; }) event.call += shift.call;
      return event;
    }
  };

  [[gnu::always_inline]] const Run& run_of(std::size_t index) const {
    const Run* run = runs_.data() + run_of_block_[index / kBlock];
    while (run->end <= index) ++run;
    return *run;
  }

  void append(Run run) {
    if (run.end == 0) return;
    run.index = static_cast<Index>(size_);
    size_ = run.end += run.index;
    run_of_block_.resize((size_ + kBlock - 1) / kBlock, static_cast<Index>(runs_.size()));
    runs_.push_back(run);
    first_ = runs_.front();
  }

  std::vector<Run> runs_;
  Run first_ = {};  // Mostly the only one, and then no event takes a look-up.
  std::vector<Index> run_of_block_;
  std::size_t size_ = 0;
};

template <class Event>
class Selection<Event>::Iterator {
 public:
  // NOLINTBEGIN(readability-identifier-naming): the standard library's names
  using iterator_category = std::random_access_iterator_tag;
  using value_type = Event;
  using reference = Event;
  using difference_type = std::ptrdiff_t;
  struct pointer {
    Event event;
    const Event* operator->() const { return &event; }
  };
  // NOLINTEND(readability-identifier-naming)

  [[gnu::always_inline]] Event operator*() const { return run.at(index); }
  [[gnu::always_inline]] pointer operator->() const { return {**this}; }
  Event operator[](difference_type by) const { return *(*this + by); }
  Iterator& operator+=(difference_type by) {
    index += by;
    if (index < list->size_) run = index < list->first_.end ? list->first_ : list->run_of(index);
    return *this;
  }
  Iterator& operator-=(difference_type by) { return *this += -by; }
  [[gnu::always_inline]] Iterator& operator++() {
    if (++index == run.end && index < list->size_) [[unlikely]]
      run = list->run_of(index);
    return *this;
  }
  Iterator& operator--() { return *this -= 1; }
  Iterator operator++(int) { return ++*this - 1; }
  Iterator operator--(int) { return --*this + 1; }
  friend Iterator operator+(Iterator at, difference_type by) { return at += by; }
  friend Iterator operator+(difference_type by, Iterator at) { return at += by; }
  friend Iterator operator-(Iterator at, difference_type by) { return at -= by; }
  friend difference_type operator-(Iterator a, Iterator b) { return a.index - b.index; }
  auto operator<=>(const Iterator& other) const { return index <=> other.index; }
  bool operator==(const Iterator& other) const { return index == other.index; }

  const Selection* list = nullptr;
  std::size_t index = 0;
  Run run = {};
};

}  // namespace hotwarp::inline model
