// One profiled kernel, range or graph of a report.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "import/ncu/module.hpp"
#include "import/ncu/wire.hpp"
#include "model/kernels/counters.hpp"

namespace hotwarp::import::ncu {

enum class ResultKind { kKernel, kRange, kCommandList, kGraph };

class ResultDecoder {
 public:
  void add_metric_name(std::string_view name);
  void add_module(Message source);

  // A result can use names and modules that only a later block defines.
  bool knows_all_of(ResultKind kind, Message result) const;
  // Metrics whose names never came are left out.
  ProfiledLaunch decode(ResultKind kind, Message result);

 private:
  enum class Instances { kIgnored, kByAddress, kByOpcode };
  struct Name {
    std::uint32_t id;
    Instances instances;
  };

  void add_current_names(Metrics& metrics) const;

  std::shared_ptr<StringPool> pool_ = std::make_shared<StringPool>();
  std::vector<Name> names_;                         // By the report's own id.
  std::map<std::uint32_t, std::uint32_t> renames_;  // From an older name to today's.
  std::map<std::uint64_t, Module> modules_;
};

}  // namespace hotwarp::import::ncu
