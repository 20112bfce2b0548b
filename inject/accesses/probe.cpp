// Runs inside the user's program: patches the wanted launches, writes what they touched, and then ends the program.
// It is compiled on each use, so it keeps to the C library, whose headers are quick to read.
//
// Inside a launch the driver holds the stream's lock, and loading or patching code would wait for it for ever. So that
// is done as the program's call enters the driver, and undone as it returns.
// NOLINTBEGIN(modernize-deprecated-headers,modernize-avoid-c-arrays)
#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <sanitizer.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "recording.hpp"

namespace hotwarp::probe {
namespace {

template <class Item>
struct List {
  Item* items = nullptr;
  size_t size = 0, room = 0;

  Item* begin() const { return items; }
  Item* end() const { return items + size; }
  void add(const Item& item) {
    if (size == room) {
      void* more = realloc(items, (2 * room + 64) * sizeof(Item));
      if (more == nullptr) return;
      items = static_cast<Item*>(more), room = 2 * room + 64;
    }
    items[size++] = item;
  }
  template <class Test>
  Item* find(Test test) const {
    for (Item& item : *this) {
      if (test(item)) return &item;
    }
    return nullptr;
  }
  void remove(Item* item) {
    if (item != nullptr) *item = items[--size];
  }
};

struct Wanted {
  char* name;
  unsigned long number, seen;
  uint32_t shape[6];
  bool is_done;
  List<Footprint> allocations;
};

struct Module {
  CUcontext context;
  CUmodule handle;
  char* cubin;  // Never freed, so a copy of this stays good.
  size_t bytes;

  bool holds(const Wanted& launch) const { return memmem(cubin, bytes, launch.name, strlen(launch.name)) != nullptr; }
};

// The buffers belong to the context in which they were made, as does the patch.
struct Buffers {
  CUcontext context;
  Recording *device, *host;
};

// The call to launch that a thread is in.
struct Call {
  Wanted* candidate;  // What it may turn out to be, going by the kernel's name.
  List<Module> patched;
  Wanted* running;
  Sanitizer_LaunchData launch;
};

const char* folder;
List<Wanted> wanted;
List<Module> modules;
List<Footprint> allocations;
Buffers buffers;
thread_local Call call;
int open_captures;
const Wanted* volatile on_gpu;

// Each launch shares this, but for one that is patched. It is taken only outside the driver's own locks.
pthread_rwlock_t turn = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

// For the lists. It is never held during a call to the driver.
pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
struct Lock {
  Lock() { pthread_mutex_lock(&mutex); }
  ~Lock() { pthread_mutex_unlock(&mutex); }
};

struct Path {
  explicit Path(const char* name) { snprintf(text, sizeof text, "%s/%s", folder, name); }
  Path(const Wanted& launch, const char* ending) {
    snprintf(text, sizeof text, "%s/launch-%td%s", folder, &launch - wanted.begin(), ending);
  }
  char text[PATH_MAX] = {};
};

template <class... Words>
void give_up(const Wanted& launch, const char* format, Words... words) {
  if (FILE* file = fopen(Path(launch, ".failed").text, "w")) {
    fprintf(file, format, words...);
    fclose(file);
  }
}

bool succeeds(SanitizerResult result, const Wanted& launch, const char* doing) {
  if (result == SANITIZER_SUCCESS) return true;
  const char* reason = "";
  sanitizerGetResultString(result, &reason);
  give_up(launch, "%s failed with %s", doing, reason);
  return false;
}

// Nothing may act on the results of a kernel that was ended early.
void finish(Wanted& launch, bool was_ended) {
  const Lock lock;
  launch.is_done = true;
  const bool is_last = wanted.find([](const Wanted& one) { return !one.is_done; }) == nullptr;
  if (was_ended || (is_last && getenv(kToEndVariable) == nullptr)) raise(SIGKILL);
}

bool prepare_context(CUcontext context, const Wanted& launch) {
  if (buffers.context == context) return true;
  constexpr size_t kOffset =
      128;  // So that the low half of its address is never 0, which the patch takes for a verdict.
  void *device = nullptr, *host = nullptr;
  const bool is_ready =
      succeeds(sanitizerAddPatchesFromFile(Path(kPatchFile).text, context), launch, "loading the patch") &&
      succeeds(sanitizerAlloc(context, &device, kOffset + sizeof(Recording)), launch, "allocating GPU memory") &&
      succeeds(sanitizerAllocHost(context, &host, sizeof(Recording)), launch, "allocating pinned memory");
  if (is_ready)
    buffers = {context, reinterpret_cast<Recording*>(static_cast<char*>(device) + kOffset),
               static_cast<Recording*>(host)};
  return is_ready;
}

SanitizerResult patch(CUmodule module) {
  constexpr struct {
    Sanitizer_InstructionId instruction;
    const char* function;
  } kPatches[] = {{SANITIZER_INSTRUCTION_GLOBAL_MEMORY_ACCESS, "on_global"},
                  {SANITIZER_INSTRUCTION_SHARED_MEMORY_ACCESS, "on_shared"},
                  {SANITIZER_INSTRUCTION_LOCAL_MEMORY_ACCESS, "on_local"},
                  {SANITIZER_INSTRUCTION_MATRIX_MEMORY_ACCESS, "on_matrix"},
                  {SANITIZER_INSTRUCTION_MEMCPY_ASYNC, "on_copy"},
                  {SANITIZER_INSTRUCTION_BARRIER, "on_barrier"}};
  for (const auto& [instruction, function] : kPatches) {
    const SanitizerResult result = sanitizerPatchInstructions(instruction, module, function);
    if (result != SANITIZER_SUCCESS) return result;
  }
  return sanitizerPatchModule(module);
}

void patch_for_candidate(const Module& module) {
  Wanted& launch = *call.candidate;
  if (module.context != buffers.context || !module.holds(launch)) return;
  if (succeeds(patch(module.handle), launch, "patching it")) return call.patched.add(module);
  finish(launch, false);
}

// A module may be loaded by its first launch.
void keep_module(const Sanitizer_ResourceModuleData& data) {
  Module module = {data.context, data.module, const_cast<char*>(data.pCubin), data.cubinSize};
  if (data.pCubin == nullptr || wanted.find([&](const Wanted& one) { return module.holds(one); }) == nullptr) return;
  if ((module.cubin = static_cast<char*>(malloc(module.bytes))) == nullptr) return;
  memcpy(module.cubin, data.pCubin, module.bytes);
  Lock(), modules.add(module);
  if (call.candidate != nullptr) patch_for_candidate(module);
}

void on_resource(Sanitizer_CallbackId id, const void* data) {
  const auto* memory = static_cast<const Sanitizer_ResourceMemoryData*>(data);
  const auto* module = static_cast<const Sanitizer_ResourceModuleData*>(data);
  if (id == SANITIZER_CBID_RESOURCE_MODULE_LOADED) return keep_module(*module);
  const Lock lock;
  switch (id) {
    case SANITIZER_CBID_RESOURCE_MODULE_UNLOAD_STARTING:
      return modules.remove(modules.find([&](const Module& one) { return one.handle == module->module; }));
    case SANITIZER_CBID_RESOURCE_DEVICE_MEMORY_ALLOC:
    case SANITIZER_CBID_RESOURCE_HOST_MEMORY_ALLOC:
    case SANITIZER_CBID_RESOURCE_MEMORY_ALLOC_ASYNC:
      return allocations.add({memory->address, memory->size});
    case SANITIZER_CBID_RESOURCE_DEVICE_MEMORY_FREE:
    case SANITIZER_CBID_RESOURCE_HOST_MEMORY_FREE:
    case SANITIZER_CBID_RESOURCE_MEMORY_FREE_ASYNC:
      return allocations.remove(allocations.find([&](const Footprint& one) { return one.address == memory->address; }));
    case SANITIZER_CBID_RESOURCE_CONTEXT_DESTROY_STARTING:
      buffers = {};
      return;
    default:
      return;
  }
}

// A launch is wanted from its number on, in case the program does not launch quite the same each time.
Wanted* find_candidate(const char* name) {
  const Lock lock;
  if (name == nullptr || open_captures > 0) return nullptr;  // Patching waits for the GPU, which would ruin a capture.
  return wanted.find(
      [&](const Wanted& one) { return !one.is_done && one.seen + 1 >= one.number && strcmp(one.name, name) == 0; });
}

// At cuLaunchKernelEx the Sanitizer API's name is garbage. Its second parameter is a function or a kernel.
const char* name_of_kernel(const Sanitizer_CallbackData& entry) {
  if (strncmp(entry.functionName, "cuLaunchKernelEx", 16) != 0) return entry.symbolName;
  static void* const kDriver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  static const auto kFunctionOf = reinterpret_cast<CUresult (*)(void**, void*)>(dlsym(kDriver, "cuKernelGetFunction"));
  static const auto kNameOf = reinterpret_cast<CUresult (*)(const char**, void*)>(dlsym(kDriver, "cuFuncGetName"));
  if (kFunctionOf == nullptr || kNameOf == nullptr) return nullptr;
  void *handle = static_cast<void*const*>(entry.functionParams)[1], *function = nullptr;
  const char* name = nullptr;
  kNameOf(&name, kFunctionOf(&function, handle) == CUDA_SUCCESS ? function : handle);
  return name;
}

void enter_launch_call(const Sanitizer_CallbackData& entry) {
  const char* name = name_of_kernel(entry);
  if (find_candidate(name) == nullptr) return void(pthread_rwlock_rdlock(&turn));
  pthread_rwlock_wrlock(&turn);
  Wanted* candidate = find_candidate(name);  // Another thread may have had its turn meanwhile.
  if (candidate == nullptr) return;
  if (!prepare_context(entry.context, *candidate)) return finish(*candidate, false);
  call.candidate = candidate;
  List<Module> loaded;
  {
    const Lock lock;
    for (const Module& module : modules) loaded.add(module);
  }
  for (const Module& module : loaded) patch_for_candidate(module);
  free(loaded.items);
}

Wanted* count(const Sanitizer_LaunchData& launch) {
  const uint32_t shape[] = {launch.gridDim_x,  launch.gridDim_y,  launch.gridDim_z,
                            launch.blockDim_x, launch.blockDim_y, launch.blockDim_z};
  const Lock lock;
  Wanted* due = nullptr;
  for (Wanted& one : wanted) {
    if (launch.functionName == nullptr || strcmp(one.name, launch.functionName) != 0) continue;
    if (++one.seen >= one.number && !one.is_done && memcmp(one.shape, shape, sizeof shape) == 0 && due == nullptr)
      due = &one;
  }
  return due;
}

const Module* patched_module(const Sanitizer_LaunchData& launch) {
  return call.patched.find([&](const Module& one) { return one.handle == launch.module; });
}

// The patch ends a kernel only where it touches memory, so one that waits anywhere else needs this.
void* watch(void* launch) {
  const Wanted& watched = *static_cast<const Wanted*>(launch);
  sleep(2 * kLongestNs / 1'000'000'000);
  if (on_gpu != &watched) return nullptr;
  give_up(watched, "%s", "once patched, it did not end in time");
  raise(SIGKILL);
  return nullptr;
}

void begin_launch(const Sanitizer_LaunchData& launch) {
  Wanted* due = count(launch);
  if (due == nullptr || patched_module(launch) == nullptr) return;
  const bool is_ready =
      succeeds(sanitizerMemset(buffers.device, 0, sizeof(Recording), launch.hStream), *due, "clearing a buffer") &&
      succeeds(sanitizerSetLaunchCallbackData(launch.hLaunch, launch.function, launch.hStream, buffers.device), *due,
               "passing it a buffer") &&
      succeeds(sanitizerStreamSynchronize(launch.hStream), *due, "waiting for earlier work");
  if (!is_ready) return finish(*due, false);
  on_gpu = call.running = due;
  call.launch = launch;
  if (pthread_t watcher = {}; pthread_create(&watcher, nullptr, watch, due) == 0) pthread_detach(watcher);
}

// A pool's allocations lie inside the pool's own, and the smallest is the one to name.
Footprint& allocation_at(uint64_t address, const List<Footprint>& known, List<Footprint>& footprints) {
  Footprint owner = {address >> kPageShift << kPageShift, 0};
  for (const Footprint& one : known) {
    if (address - one.address < one.bytes && (owner.bytes == 0 || one.bytes < owner.bytes)) owner = one;
  }
  if (owner.bytes == 0) owner.bytes = uint64_t{1} << kPageShift;  // A `__device__` variable, or the GPU's heap.
  const auto is_owner = [&](const Footprint& one) { return one.address == owner.address && one.bytes == owner.bytes; };
  if (footprints.find(is_owner) == nullptr) footprints.add(owner);
  return *footprints.find(is_owner);
}

// Allocations start at multiples of 256 bytes, so a byte of the bitmap belongs to one.
void add_page(uint64_t start, const Page& page, const List<Footprint>& known, List<Footprint>& footprints) {
  const auto *read = reinterpret_cast<const uint8_t*>(page.read),
             *written = reinterpret_cast<const uint8_t*>(page.written);
  Footprint* owner = nullptr;
  for (size_t at = 0; at < sizeof page.read; ++at) {
    const unsigned touched = read[at] | written[at];
    if (touched == 0) continue;
    const uint64_t group = start + at * 8 * kSectorBytes;
    const uint64_t first = group + uint64_t{kSectorBytes} * __builtin_ctz(touched),
                   end = group + uint64_t{kSectorBytes} * (32 - __builtin_clz(touched));
    if (owner == nullptr || first - owner->address >= owner->bytes) owner = &allocation_at(first, known, footprints);
    if (owner->touched == 0 || first < owner->first) owner->first = first;
    if (end > owner->end) owner->end = end;
    owner->read += __builtin_popcount(read[at]);
    owner->written += __builtin_popcount(written[at]);
    owner->touched += __builtin_popcount(touched);
  }
}

void write_recording(const Sanitizer_LaunchData& launch, const Wanted* running, const Recording& recording) {
  FileHead head = {recording.header, static_cast<uint64_t>(getpid()), running->seen};
  sanitizerGetFunctionPcAndSize(launch.module, running->name, &head.kernel_pc, &head.kernel_bytes);
  const Lock lock;
  const List<Footprint>& known = running->allocations.size > 0 ? running->allocations : allocations;
  List<Footprint> footprints;
  for (uint32_t slot = 0; slot < kMostPages; ++slot) {
    if (recording.page_keys[slot] != 0)
      add_page((recording.page_keys[slot] - 1) << kPageShift, recording.pages[slot], known, footprints);
  }
  head.footprints = footprints.size;
  for (const Site& site : recording.sites) head.sites += site.pc != 0 ? 1 : 0;

  const Path draft(*running, ".draft");
  if (FILE* file = fopen(draft.text, "w")) {
    fwrite(&head, sizeof head, 1, file);
    for (const Site& site : recording.sites) fwrite(&site, sizeof site, site.pc != 0 ? 1 : 0, file);
    for (const Footprint& footprint : footprints) fwrite(&footprint, sizeof footprint, 1, file);
    fwrite(patched_module(launch)->cubin, 1, patched_module(launch)->bytes, file);
    const bool is_whole = ferror(file) == 0;
    if (fclose(file) == 0 && is_whole) rename(draft.text, Path(*running, "").text);
  }
  free(footprints.items);
}

void end_launch(const Sanitizer_LaunchData& launch, Wanted* running) {
  const bool has_run = sanitizerStreamSynchronize(launch.hStream) == SANITIZER_SUCCESS;
  if (!has_run) give_up(*running, "%s", "hotwarp's instrumentation made it crash");
  on_gpu = nullptr;
  const bool is_read =
      has_run && succeeds(sanitizerMemcpyDeviceToHost(buffers.host, buffers.device, sizeof(Recording), launch.hStream),
                          *running, "reading the buffer");
  if (is_read) write_recording(launch, running, *buffers.host);
  finish(*running, !is_read || buffers.host->header.was_ended != 0);
}

void leave_launch_call() {
  if (call.running != nullptr) end_launch(call.launch, call.running);
  for (const Module& module : call.patched) sanitizerUnpatchModule(module.handle);
  free(call.patched.items);
  call = {};
  pthread_rwlock_unlock(&turn);
}

void on_driver_call(const Sanitizer_CallbackData& data) {
  const auto is = [&](const char* start) { return strncmp(data.functionName, start, strlen(start)) == 0; };
  const bool is_entering = data.callbackSite == SANITIZER_API_ENTER;
  if (is("cuLaunchKernel") || is("cuLaunchCooperativeKernel"))
    is_entering ? enter_launch_call(data) : leave_launch_call();
  if (is("cuStreamBeginCapture") && is_entering) Lock(), ++open_captures;
  if (is("cuStreamEndCapture") && !is_entering) Lock(), --open_captures;
}

void on_event(void* /*user*/, Sanitizer_CallbackDomain domain, Sanitizer_CallbackId id, const void* data) {
  if (domain == SANITIZER_CB_DOMAIN_RESOURCE) on_resource(id, data);
  if (domain == SANITIZER_CB_DOMAIN_DRIVER_API) on_driver_call(*static_cast<const Sanitizer_CallbackData*>(data));
  if (domain == SANITIZER_CB_DOMAIN_LAUNCH && id == SANITIZER_CBID_LAUNCH_BEGIN)
    begin_launch(*static_cast<const Sanitizer_LaunchData*>(data));
}

void read_wanted() {
  FILE* file = fopen(Path(kWantedFile).text, "r");
  if (file == nullptr) return;
  Wanted one = {};
  uint32_t* shape = one.shape;
  // NOLINTNEXTLINE(cert-err34-c): hotwarp wrote it.
  while (fscanf(file, "%lu %u %u %u %u %u %u %ms", &one.number, shape, shape + 1, shape + 2, shape + 3, shape + 4,
                shape + 5, &one.name) == 8) {
    one.allocations = {};
    // NOLINTNEXTLINE(cert-err34-c)
    for (Footprint array = {}; fscanf(file, "%*[ ]%lu:%lu", &array.address, &array.bytes) == 2;)
      one.allocations.add(array);
    wanted.add(one);
  }
  fclose(file);
  for (Wanted& launch : wanted)  // By an earlier process.
    launch.is_done = access(Path(launch, "").text, F_OK) == 0 || access(Path(launch, ".failed").text, F_OK) == 0;
}

}  // namespace

// The driver calls this while CUDA starts.
extern "C" int InitializeInjection() {
  if (folder != nullptr || (folder = getenv(kFolderVariable)) == nullptr) return 1;
  folder = strdup(folder);
  read_wanted();
  Sanitizer_SubscriberHandle subscriber = nullptr;
  if (wanted.size == 0 ||
      !succeeds(sanitizerSubscribe(&subscriber, on_event, nullptr), *wanted.begin(), "starting the Sanitizer API"))
    return 1;
  sanitizerEnableDomain(1, subscriber, SANITIZER_CB_DOMAIN_RESOURCE);
  sanitizerEnableDomain(1, subscriber, SANITIZER_CB_DOMAIN_LAUNCH);
  sanitizerEnableDomain(1, subscriber, SANITIZER_CB_DOMAIN_DRIVER_API);
  return 1;
}

}  // namespace hotwarp::probe
// NOLINTEND(modernize-deprecated-headers,modernize-avoid-c-arrays)
