// Some of a constant list of events, as a view shows them.
#pragma once

#include <cstddef>
#include <iterator>
#include <vector>

#include "model/basics.hpp"
#include "model/call_sites.hpp"

namespace hotwarp::inline model {

// It copies no event, since a trace holds tens of millions. It keeps the runs of neighbours that it shows, with how far
// each run has moved in time and how many calls before it are hidden, and so gives its events by value.
template <class Event>
class Selection {
 public:
  class Iterator;

  Selection() = default;
  explicit Selection(const std::vector<Event>& all)
      : runs_{{all.data(), {}, static_cast<Index>(all.size())}}, size_(all.size()) {}

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  Iterator begin() const { return {this, 0}; }
  Iterator end() const { return {this, size_}; }
  Event front() const { return (*this)[0]; }
  Event back() const { return (*this)[size_ - 1]; }
  Event operator[](std::size_t index) const {
    const Run& run = run_of(index);
    return run.shift.of(run.first[index - run.index]);
  }

  // Those for which `shows(event, index)` holds. It may change an event's times and the number of its call.
  template <class Shows>
  Selection where(Shows shows) const {
    Selection part;
    for (const Run& run : runs_) {
      for (Index i = run.index; i < run.end; ++i) {
        const Event* stored = run.first + (i - run.index);
        if (Event shown = run.shift.of(*stored); shows(shown, i)) part.append(stored, Shift::between(*stored, shown));
      }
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
    Event of(Event event) const {
      if constexpr (requires { event.end; }) event.start += start, event.end += end;
      if constexpr (requires { event.time; }) event.time += start;
      if constexpr (requires { event.call; }) event.call += call;
      return event;
    }
    bool operator==(const Shift&) const = default;
  };
  struct Run {
    const Event* first;
    Shift shift;
    Index end, index = 0;  // Among those that are shown.
  };

  const Run& run_of(std::size_t index) const {
    const Run* run = runs_.data() + (runs_.size() == 1 ? 0 : run_of_block_[index / kBlock]);
    while (run->end <= index) ++run;
    return *run;
  }

  void append(const Event* stored, Shift shift) {
    const auto index = static_cast<Index>(size_++);
    if (runs_.empty() || runs_.back().first + (index - runs_.back().index) != stored || runs_.back().shift != shift)
      runs_.push_back({stored, shift, index, index});
    ++runs_.back().end;
    if (index % kBlock == 0) run_of_block_.push_back(static_cast<Index>(runs_.size() - 1));
  }

  std::vector<Run> runs_;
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

  Event operator*() const { return (*list)[index]; }
  pointer operator->() const { return {**this}; }
  Event operator[](difference_type by) const { return *(*this + by); }
  Iterator& operator+=(difference_type by) { return index += by, *this; }
  Iterator& operator-=(difference_type by) { return *this += -by; }
  Iterator& operator++() { return *this += 1; }
  Iterator& operator--() { return *this -= 1; }
  Iterator operator++(int) { return ++*this - 1; }
  Iterator operator--(int) { return --*this + 1; }
  friend Iterator operator+(Iterator at, difference_type by) { return at += by; }
  friend Iterator operator+(difference_type by, Iterator at) { return at += by; }
  friend Iterator operator-(Iterator at, difference_type by) { return at -= by; }
  friend difference_type operator-(Iterator a, Iterator b) { return a.index - b.index; }
  auto operator<=>(const Iterator&) const = default;

  const Selection* list = nullptr;
  std::size_t index = 0;
};

}  // namespace hotwarp::inline model
