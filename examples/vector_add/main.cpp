// Vector addition on the GPU, from one thread to the whole device.
#include "../common/device.hpp"
#include "../common/example.hpp"
#include "add.hpp"

namespace {

void add_repeatedly(const Arguments& arguments, const DeviceArray& a, const DeviceArray& b, const DeviceArray& sum) {
  const auto add = arguments.variant == "one-thread"  ? add_with_one_thread
                   : arguments.variant == "one-block" ? add_with_one_block
                                                      : add_with_many_blocks;
  const Stage stage("add");
  if (arguments.variant == "prefetch") {
    for (const DeviceArray* array : {&a, &b, &sum}) array->prefetch_to_device();
  }
  for (int i = 0; i < arguments.repeat; ++i) add(a.data(), b.data(), sum.data(), arguments.size);
  wait_for_device();
}

}  // namespace

int main(int argc, char** argv) {
  const Arguments arguments = parse_arguments(argc, argv, {"one-thread", "one-block", "many-blocks", "prefetch"},
                                              "one-thread|one-block|many-blocks|prefetch [--managed]");
  const int size = arguments.size;
  const std::vector<float> a = sawtooth(size, 1021), b = sawtooth(size, 509);
  std::vector<float> sum(size), reference(size);
  add_on_cpu(a.data(), b.data(), reference.data(), size);

  const bool managed = arguments.managed || arguments.variant == "prefetch";
  DeviceArray device_a(size, managed), device_b(size, managed), device_sum(size, managed);
  if (managed) {
    std::copy(a.begin(), a.end(), device_a.data());
    std::copy(b.begin(), b.end(), device_b.data());
    add_repeatedly(arguments, device_a, device_b, device_sum);
    return verify(device_sum.data(), reference);
  }
  {
    const Stage stage("upload");
    device_a.upload(a.data());
    device_b.upload(b.data());
  }
  add_repeatedly(arguments, device_a, device_b, device_sum);
  {
    const Stage stage("download");
    device_sum.download(sum.data());
  }
  return verify(sum.data(), reference);
}
