#include "inject/tracer/recording/recorder.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <deque>

#include "inject/replay/image.hpp"
#include "inject/tracer/calls.hpp"
#include "inject/tracer/cupti/drain.hpp"
#include "inject/tracer/orders.hpp"
#include "inject/tracer/recording/graph_nodes.hpp"
#include "inject/tracer/recording/idle_copies.hpp"
#include "inject/tracer/recording/modules.hpp"
#include "inject/tracer/recording/textures.hpp"
#include "inject/tracer/trace_file.hpp"
#include "inject/tracer/trace_format.hpp"

namespace hotwarp::trace {
namespace {

using recording::Obstacle;

struct Wanted {
  bool is_in_graph = false, waits = false;
  std::uint64_t skip = 0;
  Snapshot::Limits limits;
  std::array<std::uint32_t, 6> shape = {};
  std::string symbol, folder;
  std::atomic<std::uint64_t> seen = 0;
  std::atomic<bool> is_taken = false;
};

struct UnderWay {
  const Wanted& wanted;
  Snapshot snapshot{wanted.folder, wanted.limits};
  recording::Launch launch = {};
};

std::atomic<std::deque<Wanted>*> all_wanted = nullptr;
std::atomic<std::uint64_t> busy_since_ns = 0;  // One thread records at a time.
std::atomic<bool> has_given_up = false;
std::array<std::atomic<std::uint32_t>, 256> own_streams_plus_one;
std::atomic<std::size_t> streams_made = 0;
thread_local UnderWay* under_way = nullptr;
thread_local CUmodule unknown_module = nullptr;  // Of the launch that this thread is making.

std::string_view code_of(const CUpti_ModuleResourceData& module) {
  return {module.pCubin, module.pCubin != nullptr ? module.cubinSize : 0};
}

void parse_wanted(std::string line, Wanted& wanted) {
  char* rest = line.data();
  wanted.is_in_graph = std::strtol(rest, &rest, 10) != 0;
  wanted.waits = std::strtol(rest, &rest, 10) != 0;
  for (std::uint64_t* number : {&wanted.skip, &wanted.limits.most_bytes, &wanted.limits.part_bytes})
    *number = std::strtoul(rest, &rest, 10);
  for (std::uint32_t& size : wanted.shape) size = std::strtoul(rest, &rest, 10);
  const std::string_view names = rest + (*rest == ' ' ? 1 : 0);
  wanted.symbol = names.substr(0, names.find(' '));
  wanted.folder = names.substr(names.find(' ') + 1);
}

// A kernel may be waiting for a later call of the program, so there is a limit, and it is tried only once.
CUcontext wait_for_gpu() {
  constexpr std::uint64_t kPatienceNs = 10'000'000'000;  // A full queue of long kernels.
  CUcontext context = nullptr;
  recording::require(HOTWARP_DRIVER(cuCtxGetCurrent)(&context), "it has no context");
  if (!has_given_up && drain(context, now_ns() + kPatienceNs)) return context;
  has_given_up = true;
  throw Obstacle{"the GPU did not come to rest, as when a kernel waits for the host or has failed"};
}

void note_failure(const Wanted& wanted, const std::string& why) {
  const auto path = [&](const char* name) { return wanted.folder + "/" + name; };
  for (const char* name : {recording::kBeforeFile, recording::kAfterFile, recording::kCodeFile})
    unlink(path(name).c_str());
  // A link's target takes no block of a full disk, and counts towards no limit on files.
  std::ignore = symlink(why.c_str(), path(recording::kFailedFile).c_str());
}

// Runs `copy(stream)` once the GPU is idle, as a pause that is left out of the trace. Returns whether it succeeded.
template <class Copy>
bool pause_for(const Wanted& wanted, Copy copy) {
  CUstream stream = nullptr;
  std::uint64_t start_ns = now_ns();
  bool has_worked = false;
  is_inside_recorder = true;
  try {
    CUcontext context = wait_for_gpu();
    start_ns = now_ns();
    recording::require(HOTWARP_DRIVER(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING), "no stream could be made");
    if (std::uint32_t id = 0; cupti.get_stream_id(context, stream, 0, &id) == CUPTI_SUCCESS)
      own_streams_plus_one.at(streams_made++ % own_streams_plus_one.size()) = id + 1;
    copy(stream);
    has_worked = true;
  } catch (const Obstacle& obstacle) {
    guarded([&] { note_failure(wanted, obstacle.why); });
  } catch (const std::bad_alloc&) {
    guarded([&] { note_failure(wanted, "the host is short of memory"); });
  }
  if (stream != nullptr) guarded([&] { HOTWARP_DRIVER(cuStreamDestroy)(stream); });
  is_inside_recorder = false;
  record([&](Encoder& out) {
    out.write(Tag::kPush, Time{start_ns}, thread_id(), 0, out.text(kRecordingRange));
    out.write(Tag::kPop, Time{now_ns()}, thread_id(), 0);
  });
  return has_worked;
}

void copy_before(const Wanted& wanted, const LaunchCall& call, CUstream stream) {
  auto& [ours, snapshot, launch] = *(under_way = new UnderWay{wanted});
  describe_launch(call, launch);
  launch.symbol = wanted.symbol, launch.process = getpid(), launch.number = wanted.seen;
  CUmodule module = module_of(call);
  const Cubin cubin = find_cubin(module, launch.symbol);
  if (!cubin) throw Obstacle{"its code was not seen"};
  snapshot.write_file(recording::kCodeFile, *cubin);
  for (std::string& name : variables_of(*cubin)) {
    CUdeviceptr address = 0;
    std::size_t bytes = 0;
    if (HOTWARP_DRIVER(cuModuleGetGlobal)(&address, &bytes, module, name.c_str()) == CUDA_SUCCESS && bytes > 0)
      snapshot.add_variable(std::move(name), address, bytes);
  }
  snapshot.follow_arguments(launch.arguments);
  snapshot.copy_before(stream);
  launch.textures = describe_textures(snapshot.small_numbers(), snapshot, stream);
  snapshot.copy_before(stream);
}

void copy_after(CUstream stream) {
  under_way->snapshot.copy_after(stream);
  under_way->launch.regions = under_way->snapshot.regions(), under_way->launch.parts = under_way->snapshot.parts();
  under_way->snapshot.write_file(recording::kLaunchFile, to_bytes(std::move(under_way->launch)));
}

// Returns whether this thread is to record it.
bool take_turn(Wanted& wanted) {
  if (std::uint64_t idle = 0; !busy_since_ns.compare_exchange_strong(idle, now_ns())) return false;
  // Another thread may have begun a capture since we looked, but from here on it waits for us.
  if (!is_capturing_graph() && !wanted.is_taken.exchange(true) && mkdir(wanted.folder.c_str(), 0700) == 0) return true;
  busy_since_ns = 0;
  return false;
}

void end_turn() {
  delete std::exchange(under_way, nullptr);
  busy_since_ns = 0;
}

// If not, this launch will show it, and the next can be recorded.
bool knows_code(const LaunchCall& launch, const std::string& symbol) {
  CUmodule module = nullptr;
  unseen([&] { module = module_of(launch); });
  unknown_module = find_cubin(module, symbol) ? nullptr : module;
  return unknown_module == nullptr;
}

void begin_recording(const ApiFunction& function, const CUpti_CallbackData& call, std::deque<Wanted>& list) {
  constexpr std::array<std::uint32_t, 6> kAnyShape{};
  for (Wanted& wanted : list) {
    if (wanted.is_taken || wanted.is_in_graph || wanted.symbol != call.symbolName) continue;
    const std::optional<LaunchCall> launch = read_launch_call(function.name, call.functionParams);
    if (!launch || (wanted.shape != kAnyShape && wanted.shape != launch->shape) || ++wanted.seen <= wanted.skip)
      continue;
    if (!knows_code(*launch, wanted.symbol) || (wanted.waits && !list.front().is_taken) || !take_turn(wanted)) continue;
    if (!pause_for(wanted, [&](CUstream stream) { copy_before(wanted, *launch, stream); })) end_turn();
    restart_call();
  }
}

void finish_recording(bool was_launched) {
  end_call();
  pause_for(under_way->wanted,
            [&](CUstream stream) { was_launched ? copy_after(stream) : throw Obstacle{"its launch failed"}; });
  end_turn();
}

void record_nodes(CUgraphExec executable, std::deque<Wanted>& list) {
  for (Wanted& wanted : list) {
    std::optional<GraphNode> node;
    if (wanted.is_in_graph && !wanted.is_taken)
      unseen([&] { node = find_node(executable, wanted.symbol, wanted.shape); });
    if (!node || ++wanted.seen <= wanted.skip || !take_turn(wanted)) continue;
    pause_for(wanted, [&](CUstream stream) {
      launch_ancestors(*node, stream), wait_for_gpu();
      copy_before(wanted, node->call, stream);
      launch_alone(*node, stream), wait_for_gpu();
      copy_after(stream);
    });
    end_turn();
  }
}

// Once a call of the driver has succeeded.
void note_handle(Effect effect, const CUpti_CallbackData& call, const std::deque<Wanted>* list) {
  const void* parameters = call.functionParams;
  if (effect == Effect::kLoadsModule) note_module(*field<const CUmodule*>(parameters, 0));
  if (effect == Effect::kPrefersCache)
    note_cache_preference(field<const void*>(parameters, 0), field<CUfunc_cache>(parameters, sizeof(void*)));
  if (effect == Effect::kMakesTexture) note_texture(call.context, *field<const CUtexObject*>(parameters, 0), true);
  if (effect == Effect::kEndsTexture) note_texture(call.context, field<CUtexObject>(parameters, 0), false);
  if (effect != Effect::kMakesGraph && effect != Effect::kUpdatesGraph) return;
  if (list == nullptr || std::ranges::none_of(*list, &Wanted::is_in_graph)) return;
  CUgraphExec executable =
      effect == Effect::kMakesGraph ? *field<const CUgraphExec*>(parameters, 0) : field<CUgraphExec>(parameters, 0);
  unseen([&] { keep_graph(executable, field<CUgraph>(parameters, sizeof(void*))); });
}

}  // namespace

bool may_record() {
  static const bool kMay = cupti.can_detach && dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) != nullptr;
  return kMay;
}

void read_wanted_launches(std::uint32_t window) {
  static std::uint32_t last_window = 0, told_window = 0;
  static std::size_t lists_read = 0;
  // A list is never freed, since another thread may be using it.
  if (std::exchange(last_window, window) != window)
    all_wanted = nullptr, lists_read = 0, has_given_up = false, forget_modules();
  if (window == 0 || cupti.version == 0 || !may_record()) return;
  const std::string folder = window_folder(window) + "/";
  if (std::exchange(told_window, window) != window) mkdir((folder + recording::kReadyFile).c_str(), 0700);
  const recording::MappedFile file(folder + recording::wanted_file(lists_read));
  if (file.bytes().empty()) return;
  auto* list = new std::deque<Wanted>;
  for (std::string_view rest = file.bytes(); rest.find('\n') != std::string_view::npos;) {
    parse_wanted(std::string(rest.substr(0, rest.find('\n'))), list->emplace_back());
    rest.remove_prefix(rest.find('\n') + 1);
  }
  all_wanted = list, ++lists_read;
}

bool awaits_launches() {
  const std::deque<Wanted>* list = all_wanted;
  return list != nullptr && !std::ranges::all_of(*list, [](const Wanted& one) { return one.is_taken.load(); });
}

void on_module_loaded(const CUpti_ModuleResourceData& module) {
  const std::deque<Wanted>* list = all_wanted;
  const auto is_in_it = [&](const Wanted& one) {
    return (!one.is_taken || under_way != nullptr) && defines(code_of(module), one.symbol);
  };
  if (list != nullptr && std::ranges::any_of(*list, is_in_it)) keep_cubin(code_of(module), nullptr);
}

void on_module_launched(const CUpti_ModuleResourceData& module) {
  if (unknown_module != nullptr) keep_cubin(code_of(module), std::exchange(unknown_module, nullptr));
}

void on_driver_call(const ApiFunction& function, const CUpti_CallbackData& call) {
  const bool is_entering = call.callbackSite == CUPTI_API_ENTER;
  const auto has_worked = [&] { return field<CUresult>(call.functionReturnValue, 0) == CUDA_SUCCESS; };
  std::deque<Wanted>* list = all_wanted.load(std::memory_order_acquire);
  if (function.effect != Effect::kNone && !is_entering && has_worked()) note_handle(function.effect, call, list);
  if (!is_entering && has_worked()) watch_copies(function, call);
  if (under_way != nullptr)
    return function.purpose == Purpose::kLaunch ? finish_recording(!is_entering && has_worked()) : void();
  if (list == nullptr) return;
  if (!is_entering) return void(unknown_module = nullptr);
  // Our waiting for the GPU would ruin another thread's capture, and its freeing would pull memory from under our copy.
  while ((function.purpose == Purpose::kBeginCapture || function.effect == Effect::kReleases) && is_recorder_busy())
    sleep_ms(1);
  if (is_capturing_graph()) return;
  if (function.purpose == Purpose::kLaunch && call.symbolName != nullptr) begin_recording(function, call, *list);
  if (function.purpose == Purpose::kGraphLaunch && call.functionParams != nullptr)
    record_nodes(field<CUgraphExec>(call.functionParams, 0), *list);
}

bool is_recorder_busy() {
  constexpr std::uint64_t kLongestNs = 60'000'000'000;
  const std::uint64_t since_ns = busy_since_ns;
  return since_ns != 0 && now_ns() - since_ns < kLongestNs;
}

bool is_recorders_stream(std::uint32_t stream) {
  return streams_made > 0 && std::ranges::any_of(own_streams_plus_one, [&](auto& one) { return one == stream + 1; });
}

}  // namespace hotwarp::trace
