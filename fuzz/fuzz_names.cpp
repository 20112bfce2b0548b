// Kernel, range and metric names, which any file can spell as it likes.
#include "fuzz/harness.hpp"
#include "model/kernels/kernel_class.hpp"
#include "model/kernels/kernel_name.hpp"
#include "model/kernels/metric_catalog.hpp"
#include "model/stage_name.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace hotwarp;
  const std::string text = fuzz_input(data, size);
  for (const std::string& name : {text, kernel_name({.full_name = text}), kernel_name({.mangled_name = text})}) {
    base_name(name);
    short_name(name);
    match_key(name);
    classify(KernelLaunch{name});
  }
  stage_name(text);
  metric_unit(text);
  metric_equivalents(text);
  return 0;
}
