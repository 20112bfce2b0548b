// One thing that a process did, with its place in the program.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <variant>

#include "model/basics.hpp"

namespace hotwarp::inline result {

// Empty text is unknown. The views last only while the event is being handed over.
struct Event {
  std::optional<std::int64_t> rank = {}, pid = {};
  std::string_view kind = {}, name = {};
  std::optional<std::int64_t> start_ns = {}, duration_ns = {}, device = {}, stream = {}, thread = {}, bytes = {};
  std::optional<std::int64_t> correlation = {}, step = {}, is_steady = {};
  std::string_view loop = {}, stage = {}, file = {};
  std::optional<std::int64_t> line = {};
  std::string_view function = {}, op = {}, phase = {};
};

struct EventColumn {
  std::string_view name;
  std::variant<std::optional<std::int64_t> Event::*, std::string_view Event::*> member;
  std::string_view description;
};

constexpr auto kEventColumns = std::to_array<EventColumn>({
    {"rank", &Event::rank, "Its process's rank."},
    {"pid", &Event::pid, "Its process."},
    {"kind", &Event::kind, "kernel, copy, graph, call or range."},
    {"name", &Event::name, "A kernel's is its `name` in the table kernels."},
    {"start_ns", &Event::start_ns, "On its host's clock, as traced."},
    {"duration_ns", &Event::duration_ns, "As traced."},
    {"device", &Event::device, "Of work on a GPU."},
    {"stream", &Event::stream, "Of work on a GPU."},
    {"thread", &Event::thread, "Of the call or the range, or of the call that launched the work."},
    {"bytes", &Event::bytes, "Of a copy."},
    {"correlation", &Event::correlation, "Equal for a call and the work that it launched, within one process."},
    {"step", &Event::step, "The step in which the host began it, from 0. Warm-up steps count."},
    {"is_steady", &Event::is_steady, "1 if that step is among those that are judged, else 0."},
    {"loop", &Event::loop, "The innermost loop that the host was in."},
    {"stage", &Event::stage, "The path of the ranges around its call."},
    {"file", &Event::file, "Of the innermost line of yours that led to it."},
    {"line", &Event::line, "That line."},
    {"function", &Event::function, "That line's function."},
    {"operator", &Event::op, "The framework's innermost operator."},
    {"phase", &Event::phase, "forward, backward, optimiser or data."},
});

}  // namespace hotwarp::inline result
