// Launches a recorded kernel, and others in its place. protocol.hpp has its commands.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>

#include "inject/replay/memory.hpp"
#include "inject/replay/protocol.hpp"
#include "inject/replay/start_kernel.hpp"
#include "inject/replay/stopwatch.hpp"
#include "inject/replay/textures.hpp"

namespace hotwarp::recording {
namespace {

// Fills its shared memory with a number that is large, but finite, since a kernel may multiply what it never set by 0.
constexpr const char* kSpoiler = R"(.version 7.0
.target sm_70
.address_size 64
.extern .shared .align 4 .b8 all[];
.entry spoil() {
  .reg .u32 at, end, start;
  .reg .pred more;
  mov.u32 start, all;
  mov.u32 end, %dynamic_smem_size;
  mov.u32 at, %tid.x;
  mad.lo.u32 at, at, 4, start;
  add.u32 end, end, start;
next:
  st.volatile.shared.u32 [at], 0x5A5A5A5A;
  add.u32 at, at, 1024;
  setp.lt.u32 more, at, end;
  @more bra next;
  ret;
})";

class Words {
 public:
  explicit Words(std::string_view line) : rest_(line.substr(0, line.find('\n'))) {}

  bool has_more() const { return !rest_.empty(); }
  std::string text() {
    std::string word(rest_.substr(0, rest_.find(' ')));
    rest_.remove_prefix(std::min(rest_.size(), word.size() + 1));
    return word;
  }
  std::uint64_t number() { return std::strtoul(text().c_str(), nullptr, 10); }
  Extent extent() { return {number(), number()}; }

 private:
  std::string_view rest_;
};

struct Kernel {
  CUfunction function = nullptr;
  std::array<std::uint32_t, 6> shape = {};
  std::uint32_t shared_bytes = 0;
  Places places;
};

Launch read_launch(const std::string& folder) {
  Launch launch;
  if (!from_bytes(MappedFile(folder + "/" + kLaunchFile).bytes(), launch)) throw Obstacle{kDamaged};
  require(HOTWARP_DRIVER(cuInit)(0), "CUDA did not start");
  return launch;
}

// The one that ran it, if that is at hand.
CUdevice find_device(const Launch& launch) {
  for (CUdevice ordinal = 0, device = 0; HOTWARP_DRIVER(cuDeviceGet)(&device, ordinal) == CUDA_SUCCESS; ++ordinal) {
    CUuuid id = {};
    HOTWARP_DRIVER(cuDeviceGetUuid)(&id, device);
    if (std::ranges::equal(id.bytes, launch.gpu)) return device;
  }
  return 0;
}

class Player {
 public:
  explicit Player(const std::string& folder) : launch_(read_launch(folder)), memory_(folder, launch_) {
    CUcontext context = nullptr;
    require(HOTWARP_DRIVER(cuDevicePrimaryCtxRetain)(&context, device_), "CUDA did not start");
    HOTWARP_DRIVER(cuCtxSetCurrent)(context);
    if (launch_.stack_bytes > 0) HOTWARP_DRIVER(cuCtxSetLimit)(CU_LIMIT_STACK_SIZE, launch_.stack_bytes);
    memory_.upload(device_);
    create_textures(launch_.textures);
  }

  std::string answer(Words words) {
    const std::string command = words.text();
    if (command == "probe") return probe(words.extent());
    Kernel& kernel = kernels_[words.number()];
    if (command == "load") return load(words, kernel), "";
    return command == "check" ? check(words, kernel) : time(words, kernel);
  }

 private:
  void check_parameters(CUfunction function) const {
    std::size_t count = 0;
    bool are_same = true;
    for (std::size_t at = 0, bytes = 0;
         HOTWARP_DRIVER(cuFuncGetParamInfo)(function, count, &at, &bytes) == CUDA_SUCCESS; ++count) {
      are_same = are_same && count < launch_.parameters.size() && launch_.parameters[count].offset == at &&
                 launch_.parameters[count].bytes == bytes;
    }
    if (!are_same || count != launch_.parameters.size())
      throw Obstacle{"its parameters are not those of the recorded launch"};
  }

  // A variable that still had its initial value gets the new module's, since the edit may be of just that.
  CUdeviceptr place_of(std::size_t index, CUmodule module, bool is_original) {
    const Region& region = launch_.regions[index];
    if (region.variable.empty()) return region.address;
    CUdeviceptr address = 0;
    std::size_t bytes = 0;
    HOTWARP_DRIVER(cuModuleGetGlobal)(&address, &bytes, module, region.variable.c_str());
    if (is_original && bytes == region.bytes && memory_.holds_as_before(index, address) && !memory_.is_written(index))
      as_compiled_.insert(index);
    if (bytes == 0 || (!is_original && as_compiled_.contains(index))) return 0;
    return bytes == region.bytes ? address : throw Obstacle{"its variable " + region.variable + " has another size"};
  }

  void load(Words& words, Kernel& kernel) {
    for (std::uint32_t& size : kernel.shape) size = words.number();
    kernel.shared_bytes = words.number();
    const std::string symbol = words.text();
    const std::string code(MappedFile(words.text()).bytes());
    CUmodule module = nullptr;
    require(HOTWARP_DRIVER(cuModuleLoadData)(&module, code.c_str()), "its code could not be loaded");
    require(HOTWARP_DRIVER(cuModuleGetFunction)(&kernel.function, module, symbol.c_str()), "its code lacks the kernel");
    check_parameters(kernel.function);
    const auto set = [&](std::uint32_t id, std::uint32_t value) {
      HOTWARP_DRIVER(cuFuncSetAttribute)
      (kernel.function, static_cast<CUfunction_attribute>(id), static_cast<int>(value));
    };
    set(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, kernel.shared_bytes);
    for (const Attribute& one : launch_.function_attributes) set(one.id, one.values[0]);
    kernel.places.clear();
    for (std::size_t i = 0; i < launch_.regions.size(); ++i)
      kernel.places.push_back(place_of(i, module, &kernel == &kernels_[0]));
  }

  void start(const Kernel& kernel) {
    std::vector<void*> arguments;
    for (const Parameter& one : launch_.parameters) arguments.push_back(&launch_.arguments[one.offset]);
    start_kernel({kernel.function, kernel.shape, kernel.shared_bytes, launch_.launch_attributes}, nullptr,
                 arguments.data(), nullptr);
  }

  // For the whole context, so that nothing which the kernel started is left running.
  static void finish() { require(HOTWARP_DRIVER(cuCtxSynchronize)(), "it crashed"); }

  std::string check(Words& words, const Kernel& kernel) {
    const int file = open(words.text().c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    memory_.restore(kernel.places);
    while (words.has_more()) memory_.clear(kernel.places, words.extent());
    flush_cache(), spoil_shared_memory();
    start(kernel), finish();
    memory_.dump(kernel.places, file);
    close(file);
    return " " + std::to_string(memory_.first_stray_write());
  }

  std::string probe(Extent extent) {
    const Kernel& kernel = kernels_[0];
    memory_.restore(kernel.places);
    memory_.clear(kernel.places, extent);
    start(kernel), finish();
    return memory_.is_refilled(kernel.places, extent) ? " 1" : " 0";
  }

  void flush_cache() {
    int bytes = 0;
    HOTWARP_DRIVER(cuDeviceGetAttribute)(&bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, device_);
    const std::size_t twice = 2 * static_cast<std::size_t>(bytes);
    if (scratch_ == 0) require(HOTWARP_DRIVER(cuMemAlloc)(&scratch_, twice), "the GPU has no room for it");
    HOTWARP_DRIVER(cuMemsetD8)(scratch_, 0, twice);
  }

  // The last launch left there just what a kernel that lacks a barrier would read too early.
  void spoil_shared_memory() {
    int bytes = 0, processors = 0;
    HOTWARP_DRIVER(cuDeviceGetAttribute)(&bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, device_);
    HOTWARP_DRIVER(cuDeviceGetAttribute)(&processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device_);
    if (CUmodule module = nullptr; spoiler_ == nullptr && processors > 0) {
      require(HOTWARP_DRIVER(cuModuleLoadData)(&module, kSpoiler), "the player's own kernel could not be loaded");
      HOTWARP_DRIVER(cuModuleGetFunction)(&spoiler_, module, "spoil");
      HOTWARP_DRIVER(cuFuncSetAttribute)(spoiler_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes);
    }
    const CUlaunchConfig config{4U * processors, 1, 1, 256, 1, 1, static_cast<unsigned>(bytes)};
    if (spoiler_ != nullptr) HOTWARP_DRIVER(cuLaunchKernelEx)(&config, spoiler_, nullptr, nullptr);
  }

  std::string time(Words& words, const Kernel& kernel) {
    const bool is_cold = words.number() != 0;
    start_stopwatch();
    for (std::uint64_t left = words.number(); left > 0; --left) {
      memory_.restore_written(kernel.places);
      if (is_cold) flush_cache();
      start(kernel);
    }
    finish();
    std::string times;
    for (const std::uint64_t ns : stop_stopwatch()) times += " " + std::to_string(ns);
    return times.empty() ? throw Obstacle{"CUPTI did not time it"} : times;
  }

  Launch launch_;
  DeviceMemory memory_;
  CUdevice device_ = find_device(launch_);
  std::map<std::uint64_t, Kernel> kernels_;
  std::set<std::size_t> as_compiled_;
  CUdeviceptr scratch_ = 0;
  CUfunction spoiler_ = nullptr;
};

}  // namespace
}  // namespace hotwarp::recording

// After a failure the context may be dead, so the process ends. What kernels print is thrown away.
int main(int /*count*/, char** words) {  // NOLINT(bugprone-exception-escape)
  using namespace hotwarp::recording;
  const int replies = dup(STDOUT_FILENO);
  dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
  const auto reply = [&](std::string_view how, const std::string& text) {
    write_all(replies, std::string(how) + text + "\n");
  };
  try {
    Player player(words[1]);
    reply(kDone, "");
    char* line = nullptr;
    for (std::size_t room = 0; getline(&line, &room, stdin) > 0;) reply(kDone, player.answer(Words(line)));
  } catch (const Obstacle& obstacle) {
    reply(kFailed, obstacle.why);
  }
  _exit(0);
}
