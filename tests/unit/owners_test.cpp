#include <gtest/gtest.h>

#include "diagnose/kernel/study/counter_index.hpp"
#include "import/load.hpp"
#include "measure/site_index.hpp"
#include "model/kernels/kernel_class.hpp"
#include "model/kernels/kernel_name.hpp"
#include "model/runs/launchers.hpp"
#include "model/runs/timeline_builder.hpp"

namespace hotwarp {
namespace {

std::string library_of(const std::string& name) { return classify(KernelLaunch{name}).library; }

std::string kokkos(const std::string& driver) {
  return "Kokkos::Impl::cuda_parallel_launch_local_memory<Kokkos::Impl::" + driver + " >";
}

std::string thrust_for_each(const std::string& functor) {
  return "cub::CUB_V::detail::for_each::static_kernel<cub::CUB_V::detail::for_each::policy_hub_t::policy_500_t, "
         "unsigned long, " +
         functor + " >";
}

TEST(Owner, IsGuessedFromTheStartOfANameOrFromPrivateTypes) {
  EXPECT_EQ(library_of("ampere_sgemm_128x64_tn"), "cuBLAS");
  EXPECT_EQ(library_of("internal::kernel<int, cublasGemvParamsEx<int> >"), "cuBLAS");
  EXPECT_EQ(library_of("void solve_left<float, 4>(cublasTrsmParams<float>, int)"), "cuBLAS");
  EXPECT_EQ(library_of("ncclDevKernel_AllReduce_Sum_f32_RING_LL"), "NCCL");
  EXPECT_EQ(library_of("my_sgemm<cutlass::half_t, at::Half>"), "");
  EXPECT_EQ(library_of("gemvx_naive(float const*, float*)"), "");
  EXPECT_EQ(library_of("transpose(cublasOperation_t, float*)"), "");
}

TEST(Owner, AConvolutionOfHalvesIsNoneOfFloatsWhateverItSumsIn) {
  for (const char* name : {"implicit_convolve_sgemm<__half, __half, 1024, 5, 5, 3, 3, 3, 1, false, false, true>",
                           "precomputed_convolve_sgemm<__nv_bfloat16, 512, 6, 8, 3, 3, 5, 1, false>",
                           "volta_fp16_scudnn_fp16_128x64_relu_interior_nn_v1"}) {
    const KernelClass kernel = classify(KernelLaunch{name});
    EXPECT_TRUE(kernel.kind == OperatorKind::kConvolution && kernel.type == MathType::kHalf) << name;
    EXPECT_FALSE(kernel.has(Trait::kOffTensorCores)) << name;
  }
  EXPECT_EQ(classify(KernelLaunch{"implicit_convolve_sgemm<float, float, 1024>"}).type, MathType::kFp32);
}

TEST(Owner, OnlyALibraryIsTakenAtItsWord) {
  EXPECT_EQ(classify(KernelLaunch{"halo_copy_kernel"}).kind, OperatorKind::kOther);
  const KernelClass theirs = classify(KernelLaunch{"hopper_sgemm_tiled"});
  EXPECT_TRUE(theirs.type == MathType::kFp32 && theirs.has(Trait::kOffTensorCores));
  const KernelClass own = classify(KernelLaunch{.full_name = "hopper_sgemm_tiled", .owner = ""});
  EXPECT_TRUE(own.library.empty() && own.kind == OperatorKind::kOther && own.traits.none());
  const KernelClass packs = classify(KernelLaunch{.full_name = "nccl_pack", .owner = ""});
  EXPECT_TRUE(!packs.communicates() && packs.has(Trait::kMayCommunicate));
}

TEST(Owner, IsTheUserWhereTheCountersHaveTheirSourceLines) {
  Profile profile = import::load_file(TEST_DATA "/heat-slow.ncu-repz", {});
  KernelStats kernel;
  kernel.name = profile.launches.front().kernel.full_name = profile.launches.front().kernel.mangled_name =
      "hopper_gemm";
  kernel.shapes = {{{kernel.name}}};
  kernel.classify();
  EXPECT_EQ(kernel.library, "cuBLAS");
  diagnose::CounterIndex(profile.launches, {}, profile.environment).attach(kernel);
  EXPECT_EQ(kernel.library, "");
}

TEST(Owner, OfAFrameworksLoopIsWhoeverWroteItsBody) {
  const std::vector<std::pair<std::string, std::string>> shown{
      {kokkos("ParallelFor<Solver::step(int, Kokkos::View<double*>&)::{lambda(int const&)#2}, Kokkos::RangePolicy<>, "
              "Kokkos::Cuda>"),
       "Solver::step::lambda<int&>#2"},
      {kokkos("ParallelFor<norm<float>(float*)::[lambda(int, double &) (instance 1)], Kokkos::RangePolicy<> >"),
       "norm<float>::lambda<int,double&>#1"},
      {kokkos("ParallelFor<md::Pair<Kokkos::Cuda>, Kokkos::RangePolicy<Kokkos::Cuda, md::TagForce>, Kokkos::Cuda>"),
       "Pair<Kokkos::Cuda>:TagForce"},
      {"RAJA::policy::cuda::impl::forallp_cuda_kernel<RAJA::policy::cuda::cuda_exec_explicit<256ul, false>, "
       "RAJA::Iterators::numeric_iterator<long, long, long*>, main::{lambda(int)#3}, long>",
       "main::lambda<int>#3"},
      {thrust_for_each("cub::CUB_V::detail::for_each::op_wrapper_t<long, Saxpy, thrust::NS::device_ptr<Particle> >"),
       "Saxpy"},
      {"thrust::cuda_cub::core::_kernel_agent<thrust::cuda_cub::__parallel_for::ParallelForAgent<thrust::cuda_cub::"
       "__transform::unary_transform_f<Particle*, float4*, thrust::cuda_cub::__transform::no_stencil_tag, Kick>, long> "
       ">",
       "Kick"},
      {"launch_global<256, ParallelFor<advect(Grid&)::{lambda(int)#1}>(int, advect(Grid&)::{lambda(int)#1})::{lambda()#"
       "1}>",
       "advect::lambda<int>#1 in launch_global"}};
  for (const auto& [name, brief] : shown) {
    EXPECT_EQ(library_of(name), "") << name;
    EXPECT_EQ(short_name(name), brief);
    EXPECT_TRUE(is_meant_by(Pattern(brief), name)) << brief;
  }
  EXPECT_EQ(library_of("Kokkos::Impl::cuda_parallel_launch_local_memory<Kokkos::Impl::ParallelFo…"), "");
  EXPECT_EQ(library_of(kokkos("ParallelFor<Kokkos::Impl::ViewFill<Kokkos::View<Cell*>, 1>, Kokkos::RangePolicy<> >")),
            "Kokkos");
  EXPECT_EQ(library_of(thrust_for_each("thrust::NS::cuda_cub::__uninitialized_fill::functor<Particle*, Particle>")),
            "CUB");
  EXPECT_EQ(library_of("cub::CUB_V::DeviceMergeSortMergeKernel<float*, main::{lambda(float, float)#1}>"), "CUB");
}

// Launches kernels from native stacks, each outermost first.
class Launches : public testing::Test {
 protected:
  static Frame at(const std::string& function, const std::string& file = "", std::uint32_t line = 0) {
    return {Frame::Kind::kNative, function, file, line, "/home/ada/sim"};
  }
  static Frame in(const std::string& module) { return {.kind = Frame::Kind::kNative, .module = module}; }

  void call(const char* function, const std::vector<Frame>& stack) {
    Index site = kNoIndex;
    for (const Frame& frame : stack) site = sites_.site(site, frame);
    const auto number = static_cast<std::uint32_t>(calls_.size() + 1);
    calls_.emplace_back(number, site);
    builder_.add_call({Nanos{10} * number, Nanos{10} * number + 1}, builder_.function(function), builder_.thread(1),
                      number);
  }

  void launch(const std::string& name, const std::vector<Frame>& stack, const char* function = "cudaLaunchKernel") {
    call(function, stack);
    const auto number = static_cast<std::uint32_t>(calls_.size());
    builder_.add_kernel({Nanos{10} * number + 2, Nanos{10} * number + 3}, builder_.kernel({name}),
                        builder_.stream(0, 7), number);
  }

  Timeline finish() {
    Notices notices;
    Timeline timeline = std::move(builder_).finish(notices);
    timeline.sites = sites_, timeline.site_by_correlation = calls_;
    name_launchers(timeline);
    return timeline;
  }

  std::vector<std::string> owners() {
    std::vector<std::string> libraries;
    for (const KernelClass& kernel : finish().classes) libraries.push_back(kernel.library);
    return libraries;
  }

  // For each call.
  std::vector<std::uint32_t> lines() {
    const Timeline timeline = finish();
    const measure::SiteIndex sites(View{timeline});
    std::vector<std::uint32_t> numbers(calls_.size());
    for (Index i = 0; i < numbers.size(); ++i) numbers[i] = sites.frame(sites.facts(sites.of_call(i)).line).line;
    return numbers;
  }

 private:
  TimelineBuilder builder_{{}};
  CallSites sites_;
  std::vector<std::pair<std::uint32_t, Index>> calls_;
};

TEST_F(Launches, BelongToTheModuleThatMakesThem) {
  const Frame main = at("main", "sim.cu", 9), runtime = in("/opt/cuda/lib64/libcudart.so.13");
  launch("transpose", {main, in("/opt/x/libcusolver.so.12"), in("/opt/x/libcublas.so.13")});
  launch("cub::DeviceScanKernel<int>", {main, in("/opt/x/libcusparse.so.12")});
  launch("hopper_gemm", {main, runtime});
  launch("hopper_gemv", {at("main"), at("cudaLaunchKernel"), at("")});
  launch("linked_in", {main, at("cublasSger_v2"), at("launch_ger"), at("cudaLaunchKernel")});
  launch("ampere_sgemm_linked_in", {main, at("")});
  launch("cutlass::Kernel<Gemm>", {main, runtime});
  launch("pytorch_flash::flash_fwd_kernel<4>", {in("/x/site-packages/torch/lib/libtorch_cuda.so"), runtime});
  launch("unknown_to_us", {in("/x/site-packages/torch/lib/libtorch_cuda.so"), runtime});
  launch("flash_fwd_kernel", {in("/home/ada/.triton/cache/A/__triton_launcher.so")});
  launch("in_a_graph", {in("/x/site-packages/torch/lib/libtorch_cuda.so"), runtime}, "cudaGraphLaunch");
  EXPECT_EQ(owners(), (std::vector<std::string>{"cuBLAS", "cuSPARSE", "", "", "cuBLAS", "cuBLAS", "CUTLASS",
                                                "FlashAttention", "PyTorch", "", ""}));
}

TEST_F(Launches, AreNotPlacedInACopyOfAFramework) {
  const Frame user = at("solve", "/sim/cg.cpp", 40);
  call("cudaDeviceSynchronize", {user, at("execute", "/sim/kokkos/core/src/Cuda/Kokkos_Cuda_Parallel_Range.hpp", 7)});
  call("cudaMemcpy", {user, at("get", "/sim/tpl/raja/include/RAJA/policy/cuda/reduce.hpp", 8)});
  call("cudaMemcpy", {user, at("Kokkos::Impl::DeepCopyCuda")});
  call("cudaMemcpy", {user, at("cudaUpload", "/sim/kokkos/KokkosStream.cpp", 50)});
  EXPECT_EQ(lines(), (std::vector<std::uint32_t>{40, 40, 40, 50}));
}

TEST_F(Launches, AreNotPlacedInTheProjectsOwnParallelFor) {
  const Frame main = at("main", "sim.cu", 9);
  launch("each<Solver::step()::{lambda(int)#1}>", {main, at("step", "sim.cu", 20), at("forall", "loop.h", 3)});
  call("cudaDeviceSynchronize", {main, at("step", "sim.cu", 20), at("forall", "loop.h", 4), at("wait", "loop.h", 1)});
  launch("apply<Kick>(Kick)", {main, at("kick", "sim.cu", 30), at("apply_all", "loop.h", 13)});
  launch("apply<Drift>(Drift)", {main, at("drift", "sim.cu", 35), at("apply_all", "loop.h", 13)});
  EXPECT_EQ(lines(), (std::vector<std::uint32_t>{20, 20, 30, 35}));
}

TEST_F(Launches, StayInAFunctionThatDoesMoreThanPassThemOn) {
  const Frame main = at("main", "sim.cu", 9);
  launch("each<main::{lambda(int)#1}>", {main, at("cg", "cg.h", 5)});
  launch("dot", {main, at("cg", "cg.h", 6)});
  launch("each<main::{lambda(int)#2}>", {main, at("gmres", "cg.h", 15)});
  launch("each<main::{lambda(int)#3}>", {main, at("gmres", "cg.h", 15)});
  launch("dot", {main, at("gmres", "cg.h", 16)});
  launch("gemm<Small>(float*)", {main, at("bench", "sim.cu", 70)});
  launch("gemm<Large>(float*)", {main, at("bench", "sim.cu", 70)});
  EXPECT_EQ(lines(), (std::vector<std::uint32_t>{5, 6, 9, 9, 16, 70, 70}));
}

}  // namespace
}  // namespace hotwarp
