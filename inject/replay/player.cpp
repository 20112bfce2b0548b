// Launches a recorded kernel, and others in its place. protocol.hpp has its commands.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <utility>

#include "inject/replay/disturbance.hpp"
#include "inject/replay/launcher.hpp"
#include "inject/replay/memory.hpp"
#include "inject/replay/protocol.hpp"
#include "inject/replay/start_kernel.hpp"
#include "inject/replay/stopwatch.hpp"
#include "inject/replay/textures.hpp"

namespace hotwarp::recording {
namespace {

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
  bool has_its_inputs = false;
  CUgraphExec graph = nullptr;  // A launcher's work, in place of the function.
};

// The one that ran it, if that is at hand.
CUdevice find_device(const Launch& launch) {
  for (CUdevice ordinal = 0, device = 0; HOTWARP_DRIVER(cuDeviceGet)(&device, ordinal) == CUDA_SUCCESS; ++ordinal) {
    CUuuid id = {};
    HOTWARP_DRIVER(cuDeviceGetUuid)(&id, device);
    if (std::ranges::equal(id.bytes, launch.gpu)) return device;
  }
  return 0;
}

CUdevice enter_device_of(const Launch& launch) {
  const CUdevice device = find_device(launch);
  CUcontext context = nullptr;
  require(HOTWARP_DRIVER(cuDevicePrimaryCtxRetain)(&context, device), "CUDA did not start");
  HOTWARP_DRIVER(cuCtxSetCurrent)(context);
  return device;
}

// One recorded launch on the GPU, with the kernels that may take its place.
class OpenLaunch {
 public:
  OpenLaunch(const std::string& folder, Launch& launch, CUdevice device, Disturbance& disturbance)
      : launch_(launch), memory_(folder, launch, device), textures_(launch.textures), disturbance_(disturbance) {
    if (launch.stack_bytes > 0) HOTWARP_DRIVER(cuCtxSetLimit)(CU_LIMIT_STACK_SIZE, launch.stack_bytes);
    for (const Parameter& one : launch.parameters) arguments_.push_back(&launch.arguments[one.offset]);
  }

  std::string answer(const std::string& command, Words& words) {
    if (command == "probe") return probe(words.extent());
    Kernel& kernel = kernels_[words.number()];
    if (command == "load") return load(words, kernel), "";
    if (command == "launcher") return load_launcher(words, kernel), "";
    if (command == "run") return memory_.upload(kernel.places), start(kernel), finish(), "";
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
  CUdeviceptr place_of(std::size_t index, CUmodule module, const std::string& symbol, bool is_original) {
    const Region& region = launch_.regions[index];
    if (region.variable.empty()) return region.address;
    CUdeviceptr address = 0;
    std::size_t bytes = 0;
    HOTWARP_DRIVER(cuModuleGetGlobal)(&address, &bytes, module, symbol.c_str());
    if (is_original && bytes == region.bytes && memory_.holds_as_before(index, address) && !memory_.is_written(index))
      as_compiled_.insert(index);
    if (bytes == 0 || (!is_original && as_compiled_.contains(index))) return 0;
    return bytes == region.bytes ? address : throw Obstacle{"its variable " + region.variable + " has another size"};
  }

  void load(Words& words, Kernel& kernel) {
    for (std::uint32_t& size : kernel.shape) size = words.number();
    kernel.shared_bytes = words.number();
    const bool prefers = words.number() != 0;
    const std::string symbol = words.text();
    const std::string code(MappedFile(words.text()).bytes());
    CUmodule module = nullptr;
    require(HOTWARP_DRIVER(cuModuleLoadData)(&module, code.c_str()), "its code could not be loaded");
    require(HOTWARP_DRIVER(cuModuleGetFunction)(&kernel.function, module, symbol.c_str()), "its code lacks the kernel");
    check_parameters(kernel.function);
    const auto set = [&](std::uint32_t id, std::uint32_t value) {
      if (id == kCachePreference)
        return HOTWARP_DRIVER(cuFuncSetCacheConfig)(kernel.function, static_cast<CUfunc_cache>(value));
      return HOTWARP_DRIVER(cuFuncSetAttribute)(kernel.function, static_cast<CUfunction_attribute>(id),
                                                static_cast<int>(value));
    };
    set(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, kernel.shared_bytes);
    for (const Attribute& one : launch_.function_attributes) {
      if (prefers || !divides_cache(one)) set(one.id, one.values[0]);
    }
    place_regions(module, words, kernel);
  }

  void load_launcher(Words& words, Kernel& kernel) {
    const Launcher launcher(words.text());
    if (!std::ranges::equal(launcher.parameter_bytes(), launch_.parameters, {}, {}, &Parameter::bytes))
      throw Obstacle{"its launcher's parameters are not those of the recorded kernel"};
    place_regions(launcher.module(), words, kernel);
    kernel.graph = launcher.capture(arguments_.data());
  }

  void place_regions(CUmodule module, Words& words, Kernel& kernel) {
    std::map<std::string, std::string> renamed;
    while (words.has_more()) renamed.insert({words.text(), words.text()});
    const bool is_original = &kernel == &kernels_[0];
    for (std::size_t i = 0; i < launch_.regions.size(); ++i) {
      const std::string& recorded = launch_.regions[i].variable;
      kernel.places.push_back(
          place_of(i, module, renamed.contains(recorded) ? renamed[recorded] : recorded, is_original));
    }
  }

  void start(const Kernel& kernel) {
    if (kernel.graph != nullptr)
      return require(HOTWARP_DRIVER(cuGraphLaunch)(kernel.graph, nullptr), "it could not be launched");
    start_kernel({kernel.function, kernel.shape, kernel.shared_bytes, launch_.launch_attributes}, nullptr,
                 arguments_.data(), nullptr);
  }

  // For the whole context, so that nothing which the kernel started is left running.
  static void finish() { require(HOTWARP_DRIVER(cuCtxSynchronize)(), "it crashed"); }

  std::string check(Words& words, const Kernel& kernel) {
    const int file = open(words.text().c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    memory_.restore(kernel.places);
    while (words.has_more()) memory_.clear(kernel.places, words.extent());
    disturbance_.flush_cache(), disturbance_.spoil_shared_memory();
    start(kernel), finish();
    memory_.dump(kernel.places, file);
    close(file);
    if (const CUdeviceptr stray = memory_.first_stray_write()) return " " + std::to_string(stray);
    memory_.restore(kernel.places, Guard::kTiny);
    start(kernel), finish();
    return " " + std::to_string(memory_.first_stray_write());
  }

  std::string probe(Extent extent) {
    const Kernel& kernel = kernels_[0];
    memory_.restore(kernel.places);
    memory_.clear(kernel.places, extent);
    start(kernel), finish();
    return " " + std::to_string(static_cast<int>(memory_.refilling(kernel.places, extent)));
  }

  std::string time(Words& words, Kernel& kernel) {
    const auto lead_up = static_cast<LeadUp>(words.number());
    if (!std::exchange(kernel.has_its_inputs, true)) memory_.restore(kernel.places);
    start_stopwatch();
    for (std::uint64_t left = words.number(); left > 0; --left) {
      memory_.restore_written(kernel.places);
      if (lead_up == LeadUp::kFlush) disturbance_.flush_cache();
      for (std::size_t i = 0; lead_up == LeadUp::kReading && i < kernel.places.size(); ++i)
        disturbance_.read(kernel.places[i], kernel.places[i] != 0 ? launch_.regions[i].bytes : 0);
      start(kernel);
    }
    finish();
    std::string times;
    for (const std::uint64_t ns : stop_stopwatch()) times += " " + std::to_string(ns);
    return times.empty() ? throw Obstacle{"CUPTI did not time it"} : times;
  }

  Launch& launch_;
  DeviceMemory memory_;
  Textures textures_;
  Disturbance& disturbance_;
  std::vector<void*> arguments_;
  std::map<std::uint64_t, Kernel> kernels_;
  std::set<std::size_t> as_compiled_;
};

class Player {
 public:
  explicit Player(std::vector<std::string> folders) : folders_(std::move(folders)), launches_(folders_.size()) {
    for (std::size_t i = 0; i < folders_.size(); ++i) {
      if (!from_bytes(MappedFile(folders_[i] + "/" + kLaunchFile).bytes(), launches_[i])) launches_[i] = {};
    }
    require(HOTWARP_DRIVER(cuInit)(0), "CUDA did not start");
    reserve_addresses(launches_);
    enter_device_of(launches_.at(0));
  }

  std::string answer(Words words) {
    const std::string command = words.text();
    if (command != "open") return open_.value().answer(command, words);
    const std::size_t index = words.number();
    if (launches_.at(index).symbol.empty()) throw Obstacle{kDamaged};
    open_.reset();
    const CUdevice device = enter_device_of(launches_[index]);
    open_.emplace(folders_[index], launches_[index], device, disturbances_.try_emplace(device, device).first->second);
    return "";
  }

 private:
  std::vector<std::string> folders_;
  std::vector<Launch> launches_;
  std::map<CUdevice, Disturbance> disturbances_;
  std::optional<OpenLaunch> open_;
};

}  // namespace
}  // namespace hotwarp::recording

// After a failure the context may be dead, so the process ends. What kernels print is thrown away.
int main(int count, char** words) {  // NOLINT(bugprone-exception-escape)
  using namespace hotwarp::recording;
  const int replies = dup(STDOUT_FILENO);
  dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
  const auto reply = [&](std::string_view how, const std::string& text) {
    write_all(replies, std::string(how) + text + "\n");
  };
  try {
    Player& player = *new Player({words + 1, words + count});  // The driver frees it all at once, and sooner.
    reply(kDone, "");
    char* line = nullptr;
    for (std::size_t room = 0; getline(&line, &room, stdin) > 0;) reply(kDone, player.answer(Words(line)));
  } catch (const Obstacle& obstacle) {
    reply(kFailed, obstacle.why);
  }
  if (!is_stopwatch_welcome()) return 0;  // A tool may finish its work as the process exits.
  _exit(0);
}
