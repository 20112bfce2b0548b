#include "inject/tracer/pytorch_detail.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <string>

#include "inject/tracer/nvtx.hpp"
#include "inject/tracer/orders.hpp"
#include "inject/tracer/trace_file.hpp"

asm(".section .rodata\n"
    "hotwarp_detail_script: .incbin \"" HOTWARP_MEMORY_SCRIPT
    "\"\n"
    ".incbin \"" HOTWARP_DETAIL_SCRIPT
    "\"\n"
    ".byte 0\n"
    ".previous");
extern "C" [[gnu::visibility("hidden")]] const char hotwarp_detail_script[];

namespace hotwarp::trace {
namespace {

struct {
  int (*is_running)();
  int (*call_soon)(int (*)(void*), void*);  // It needs no GIL.
  void* (*new_dict)();
  void* (*builtins)();
  int (*set_item)(void* dict, const char* key, void* value);
  void* (*run)(const char* source, int start, void* globals, void* locals, void* flags);
  void (*release)(void* object);
  void (*clear_error)();
  int (*is_error)(void* type);
  void** ordinary_error;
  void* (*interpreter)();
  void* (*evaluator_of)(void* interpreter);
  void* usual_evaluator;
} api;

std::atomic<bool> is_on = false, is_ending = false, is_call_pending = false;
std::atomic<std::int64_t> launches_left = 0;

bool is_wanted() { return launches_left > 0; }

// The script calls this. A notice before the start means that there will be none.
void report(const char* event, const char* text) {
  const std::string_view what = event;
  const bool was_on = is_on;
  if (what == "start" || what == "end") is_on = what == "start";
  // An end that we asked for can take a while, and a new order may have come meanwhile.
  if (!is_on && !is_ending) launches_left = 0;
  record([&](Encoder& out) {
    if (is_on != was_on) out.write(was_on ? Tag::kDetailEnd : Tag::kDetailStart, now_ns());
    if (what == "notice") out.write_text(Tag::kNoSites, text);
    if (what == "compiler") out.write_text(Tag::kCompiler, text);
    for (std::string_view rest = what == "memory" ? text : ""; !rest.empty();) {
      out.write_text(Tag::kMemory, rest.substr(0, kLongestText));
      rest.remove_prefix(std::min(rest.size(), kLongestText));
    }
    if (what == "generated lines") out.write_text(Tag::kGeneratedLines, text);
  });
}

bool run(const char* source, void* globals) {
  constexpr int kFileInput = 257;
  void* result = api.run(source, kFileInput, globals, globals, nullptr);
  api.release(result);
  return result != nullptr;
}

// Null, with Python's error set, if it did not run.
void* load_script() {
  void* globals = api.new_dict();
  const std::string address = "REPORT_ADDRESS = " + std::to_string(reinterpret_cast<std::uintptr_t>(report));
  if (globals != nullptr && api.set_item(globals, "__builtins__", api.builtins()) == 0 &&
      run(address.c_str(), globals) && run(hotwarp_detail_script, globals))
    return globals;
  api.release(globals);
  return nullptr;
}

// The script keeps its own errors to itself, so any that comes out of it, as Ctrl-C does, is the program's.
bool follow_in_python() {
  static void* globals = nullptr;
  if (globals == nullptr) globals = load_script();
  if (globals != nullptr) {
    is_ending = is_on.load();
    const bool has_run = run(read_order().may_hold ? "MAY_HOLD = True" : "MAY_HOLD = False", globals) &&
                         run(is_ending ? "follow(False)" : "follow(True)", globals);
    is_ending = false;
    return has_run;
  }
  if (api.is_error(*api.ordinary_error) == 0) return false;
  api.clear_error();
  report("notice", "This Python could not run hotwarp's script, so shapes, FLOPs and memory use are missing.");
  return true;
}

// The main thread may be anywhere. PyTorch's profiler must not end inside an operator, and torch.compile, while it
// has the interpreter's frames, would compile ours. A later call will find a better moment.
int follow_wish(void* /*nothing*/) {
  is_call_pending = false;
  bool has_error = false;
  if (is_wanted() != is_on && api.is_running() != 0 && !is_inside_operator() &&
      api.evaluator_of(api.interpreter()) == api.usual_evaluator)
    guarded([&] { has_error = !follow_in_python(); });
  return has_error ? -1 : 0;
}

bool find_interpreter() {
  return find(nullptr, "Py_IsInitialized", api.is_running) && find(nullptr, "Py_AddPendingCall", api.call_soon) &&
         find(nullptr, "PyDict_New", api.new_dict) && find(nullptr, "PyEval_GetBuiltins", api.builtins) &&
         find(nullptr, "PyDict_SetItemString", api.set_item) && find(nullptr, "PyRun_StringFlags", api.run) &&
         find(nullptr, "Py_DecRef", api.release) && find(nullptr, "PyErr_Clear", api.clear_error) &&
         find(nullptr, "PyErr_ExceptionMatches", api.is_error) &&
         find(nullptr, "PyExc_Exception", api.ordinary_error) &&
         find(nullptr, "PyInterpreterState_Get", api.interpreter) &&
         find(nullptr, "_PyInterpreterState_GetEvalFrameFunc", api.evaluator_of) &&
         find(nullptr, "_PyEval_EvalFrameDefault", api.usual_evaluator);
}

void forget_in_child() { launches_left = 0, is_on = false; }

}  // namespace

void remind_of_detail() {
  if (is_wanted() != is_on && api.is_running() != 0 && !is_call_pending.exchange(true)) {
    if (api.call_soon(follow_wish, nullptr) != 0) is_call_pending = false;
  }
}

// The order reaches every process, also a launcher that only waits. So it is the next launch that begins.
void begin_detail(std::uint32_t launches) {
  if (dlopen("libtorch_python.so", RTLD_LAZY | RTLD_NOLOAD) == nullptr) return;
  static const bool kIsReady = find_interpreter() && pthread_atfork(nullptr, nullptr, forget_in_child) == 0;
  if (kIsReady) launches_left = launches;
}

// It lasts a little longer, since the graph of the backward pass follows on a thread where it cannot begin.
void begin_detail_of_graph() {
  constexpr std::int64_t kLaunchesAfter = 32;
  static const bool kIsWanted = std::getenv(kDescribeGraphsVariable) != nullptr;
  if (!kIsWanted) return;
  if (launches_left < kLaunchesAfter) begin_detail(kLaunchesAfter);
  remind_of_detail();
}

void count_launch_for_detail() {
  if (is_on) --launches_left;
  remind_of_detail();
}

void end_detail() {
  launches_left = 0;
  remind_of_detail();
}

}  // namespace hotwarp::trace
