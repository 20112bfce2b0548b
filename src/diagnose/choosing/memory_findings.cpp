#include "diagnose/choosing/memory_findings.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/format.hpp"
#include "base/statistics.hpp"
#include "base/text.hpp"
#include "measure/site_index.hpp"

namespace hotwarp::diagnose {
namespace {

using enum MemoryRole;

std::string size_of(auto bytes) { return format_bytes(static_cast<double>(bytes)); }

void point_at(const std::vector<MemoryUse::Holder>& lines, std::int64_t whole_bytes, Finding& finding) {
  constexpr std::size_t kMostSites = 10;
  finding.sites.clear();
  for (const MemoryUse::Holder& line : lines) {
    if (finding.sites.size() < kMostSites && 100 * line.bytes >= whole_bytes)
      finding.sites.push_back(
          {line.location, std::min(100.0, 100 * ratio(line.bytes, whole_bytes)), size_of(line.bytes)});
  }
  if (!finding.sites.empty()) finding.source = finding.sites.front().location;
}

// `keeper` is the variable that holds it, if that is known.
void advise_on_growth(const MemoryUse::Growth& growth, const std::string& keeper, bool keeps_graph, Finding& finding) {
  const std::string subject = keeper.empty() ? "the program" : strf("`{}`", keeper);
  point_at(growth.lines, growth.bytes, finding);
  finding.fix = {keeps_graph ? "detach" : "keep_on_host"};
  finding.action =
      keeps_graph
          ? strf(
                "Call `.detach()` or `.item()` on what {} keeps from each step, since it holds that step's whole "
                "graph. Where no backward pass follows, run the model under `torch.no_grad()`.",
                subject)
          : strf("Move what {} keeps from each step to the host, with `.detach().cpu()`, or keep only a sum of it.",
                 subject);
  finding.why =
      "A tensor stays on the GPU for as long as anything refers to it, or to a result that autograd made from it.";
  finding.risks = keeps_graph ? "No gradient flows back through a detached tensor. If one backward pass follows the "
                                "whole loop, as in a recurrent network, cut the batch instead."
                              : "The host's memory then grows instead, and each copy waits for the GPU.";
  finding.expect = "The same memory after each step.";
}

class OutOfMemory {
 public:
  OutOfMemory(const MemoryHistory& history, const MemoryUse& use, const MemorySplit& split,
              const AllocationFailure& failure, Phase phase)
      : use_(use),
        split_(split),
        failure_(failure),
        phase_(phase),
        has_had_gradients_(
            std::ranges::any_of(history.allocations, [](const Allocation& one) { return one.role == kGradients; })),
        limit_(static_cast<double>(history.limit_bytes.value_or(failure.allowed_bytes))) {}

  Finding finding() && {
    finding_.cause = Cause("out_of_memory");
    point_at(use_.lines, use_.peak_bytes, finding_);
    if (!(blames_growth() || blames_others() || blames_autograd() || blames_reserve() || blames_optimiser() ||
          blames_model()))
      blame_activations();
    finding_.title = "Out of memory: " + finding_.title;
    const bool is_in_pieces = finding_.fix.name != "expandable_segments" && has_large_reserve();
    finding_.summary = strf("{} more were needed{}, when tensors held {} of {}{}; {}", size_of(failure_.bytes), place(),
                            size_of(use_.peak_bytes), size_of(limit_),
                            is_in_pieces ? " and the rest was in pieces" : "", finding_.summary);
    finding_.evidence = {{"needed", static_cast<double>(failure_.bytes), "byte"}, {"limit", limit_, "byte"}};
    for (const MemoryRole role : MemorySplit::kRoles)
      finding_.evidence.push_back({std::string(to_string(role)), static_cast<double>(split_[role]), "byte"});
    if (!finding_.source && use_.failure) finding_.source = use_.failure->source;
    if (finding_.expect.empty()) finding_.expect = "The program runs to its end.";
    return std::move(finding_);
  }

 private:
  // An allocator that is nearly full cannot find room for its largest blocks.
  static constexpr double kUsable = 0.9;

  std::string place() const {
    if (!use_.failure || !use_.failure->source) return phase_ == Phase::kBackward ? " in the backward pass" : "";
    return strf(" at line {} of `{}`", use_.failure->source->line, use_.failure->source->function);
  }

  bool trains() const { return failure_.optimisers > 0 || split_[kGradients] > 0 || phase_ == Phase::kBackward; }
  // A program that trains also evaluates.
  bool pass_trains() const { return trains() && (phase_ != Phase::kForward || failure_.infers == 0); }
  double model_bytes() const {
    return static_cast<double>(split_[kParameters] + split_[kGradients] + split_[kOptimiser] +
                               failure_.gradients_to_come + failure_.state_to_come);
  }
  bool has_large_reserve() const {
    return static_cast<double>(use_.reserve_bytes.value_or(0)) >= (1 - kUsable) * limit_;
  }
  double room() const { return kUsable * limit_ - model_bytes() - static_cast<double>(split_[kOther]); }

  // Of a whole pass. A forward pass that failed has met only a part of the model's parameters, and its end, with the
  // loss and the first gradients, takes up to half as much again.
  double activation_bytes() const {
    constexpr double kEndOfPass = 1.5;
    const double done = phase_ == Phase::kForward && failure_.parameters_reached > 0
                            ? std::min(1.0, ratio(failure_.parameters_reached, failure_.parameters_trained))
                            : 1;
    const double layers = static_cast<double>(split_[kActivations]) / done;
    // Scores over a vocabulary can outweigh all layers. They, their softmax and both gradients are there at once.
    const double scores = pass_trains() ? 4 * static_cast<double>(failure_.score_bytes) : 0;
    return std::max(kEndOfPass * (layers + static_cast<double>(failure_.bytes)), layers + scores);
  }

  bool say(const char* fix, std::string title, std::string seen, std::string action, const char* why,
           const char* risks) {
    finding_.fix.name = fix;
    finding_.title = std::move(title), finding_.summary = std::move(seen), finding_.action = std::move(action);
    finding_.why = why, finding_.risks = risks;
    return true;
  }

  // Steps have run, so the program would fit without it.
  bool blames_growth() {
    if (!use_.growth || use_.growth->is_replaced) return false;
    const MemoryUse::Growth& growth = *use_.growth;
    std::int64_t piled = 0;
    for (const MemoryUse::Holder& line : use_.lines) {
      const auto is_it = [&](const MemoryUse::Holder& one) {
        return one.location.file == line.location.file && one.location.line == line.location.line &&
               100 * one.bytes >= growth.bytes;
      };
      piled += std::ranges::any_of(growth.lines, is_it) ? line.bytes : 0;
    }
    // A list of losses grows too, beside a batch that is too large. It is to blame if it took the room that was needed.
    if (10 * piled < std::min(10 * failure_.bytes, use_.peak_bytes) || growth.bytes < piled / 1'000'000) return false;
    // Before the first backward pass, the graph of a stack of layers, a recurrent network or a solver grows on purpose.
    if (failure_.optimisers > 0 && !has_had_gradients_ && failure_.evaluates == 0 && failure_.longest_graph.size > 0) {
      is_unrolled_ = failure_.longest_graph.size > 2;  // Layers each have their own parameters, so their end is known.
      return false;
    }
    const bool is_list = 2 * failure_.longest_list.size > piled;
    const bool keeps_graph = !is_list && growth.holds_activations;
    const bool is_named = is_list || (keeps_graph && failure_.longest_graph.size > 2);
    advise_on_growth(growth, !is_named ? "" : (is_list ? failure_.longest_list : failure_.longest_graph).name,
                     keeps_graph, finding_);
    finding_.title = strf("each step leaves {} behind", size_of(growth.bytes));
    finding_.summary = strf("{} of that piled up in {}", size_of(piled), growth.loop);
    return true;
  }

  // A context with its libraries' code takes a gigabyte or two.
  bool blames_others() {
    constexpr double kOwnBytes = 3e9;
    const double taken = static_cast<double>(failure_.allowed_bytes) - limit_;
    if (taken < kOwnBytes || kUsable * (taken - kOwnBytes) + room() < activation_bytes()) return false;
    finding_.sites.clear(), finding_.source.reset();
    return say(
        "free_the_gpu", strf("{} of the GPU are taken outside PyTorch's allocator", size_of(taken)),
        "the rest belongs to other processes, or to another library in this one",
        "End the other processes that `nvidia-smi` lists, or choose a free GPU with `CUDA_VISIBLE_DEVICES`. If JAX "
        "or TensorFlow is loaded too, stop it from taking its memory in advance.",
        "PyTorch can only use what is free.", "Those processes may be someone else's.");
  }

  bool blames_autograd() {
    const bool is_inference = failure_.evaluates != 0 && phase_ == Phase::kForward && failure_.parameters_reached > 0 &&
                              failure_.inputs_reached == 0 && failure_.infers == 0;
    // With no more than a layer or two done, little is saved for a backward pass yet.
    if (!is_inference || split_[kActivations] < 2 * failure_.bytes) return false;
    if (trains()) finding_.basis = Basis::kHypothesis;  // Some programs train a model in evaluation mode.
    return say("no_grad", "autograd keeps the activations of a model that is only evaluated",
               strf("{} of that are activations, and the model is in evaluation mode with gradients on",
                    size_of(split_[kActivations])),
               "Call the model under `torch.no_grad()` or `torch.inference_mode()`.",
               "Each layer's input is saved for a backward pass, unless gradients are off.",
               "No backward pass can follow.");
  }

  bool blames_reserve() {
    const bool has_whole_pass = phase_ != Phase::kForward || failure_.parameters_reached == failure_.parameters_trained;
    if (!has_large_reserve() || !has_whole_pass || room() < static_cast<double>(split_[kActivations] + failure_.bytes))
      return false;
    finding_.sites.clear(), finding_.source.reset();
    finding_.basis = Basis::kHypothesis;  // The rest of the step may need more.
    return say("expandable_segments", "the free memory is in pieces",
               strf("the allocator had {} more, but not in one piece", size_of(use_.reserve_bytes.value_or(0))),
               "Set `PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True` in the environment.",
               "Tensors of changing sizes leave gaps in the allocator's segments, which it cannot give back.",
               "Tensors that are shared between processes need Linux 5.6.");
  }

  bool blames_optimiser() {
    if (phase_ != Phase::kOptimiser || failure_.state_to_come > 0) return false;
    // Its state is as large as its parameters, twice at most. What it holds beyond that is temporary.
    const std::int64_t temporary = split_[kOptimiser] - 2 * split_[kGradients];
    if (temporary + failure_.bytes <= 0 || static_cast<double>(use_.peak_bytes - temporary) > limit_) return false;
    return say("fused_optimiser", "the optimiser's temporary tensors do not fit",
               strf("the optimiser holds {}", size_of(split_[kOptimiser])),
               "Pass `fused=True` to the optimiser, or `foreach=False` if it has no such option.",
               "By default it works on all parameters at once, with one more copy of them.",
               "A fused optimiser rounds differently.");
  }

  bool blames_model() {
    const bool is_loading = phase_ == Phase::kOther && split_[kActivations] < use_.peak_bytes / 10;
    if (room() > 0 && !is_loading) return false;
    if (is_loading && failure_.bytes > use_.peak_bytes && static_cast<double>(failure_.bytes) > model_bytes() &&
        failure_.fp32_parameter_bytes <= split_[kParameters]) {
      finding_.sites.clear(), finding_.source.reset();
      return say("keep_on_host", strf("one tensor of {} does not fit", size_of(failure_.bytes)),
                 "it is larger than all the others together",
                 "Make it in pieces. If it is data, keep it on the host and copy one batch at a time.",
                 "A tensor needs all of its memory at once.", "Each piece needs launches or a copy of its own.");
    }
    if (static_cast<double>(split_[kOther] + (is_loading ? failure_.bytes : 0)) > model_bytes())
      return say("keep_on_host", "data that stays on the GPU leaves too little room",
                 strf("{} of that are neither the model nor its activations", size_of(split_[kOther])),
                 "Keep that data on the host, and copy one batch at a time; or make it in pieces.",
                 "It stays on the GPU for as long as anything refers to it.", "Each step then waits for a copy.");
    // Neither the layers that are still to be made nor what training adds can be seen yet.
    const char* at_least = is_loading && !trains() ? "at least " : "";
    if (*at_least != 0 && failure_.fp32_parameter_bytes <= split_[kParameters]) finding_.basis = Basis::kHypothesis;
    const std::string seen =
        trains() ? strf("parameters, gradients and the optimiser's state alone need {}", size_of(model_bytes()))
                 : strf("the parameters alone need {}{}", at_least,
                        size_of(std::max(split_[kParameters], failure_.fp32_parameter_bytes)));
    const double whole = std::max(model_bytes(), static_cast<double>(failure_.fp32_parameter_bytes));
    if (2 * failure_.fp32_parameter_bytes > split_[kParameters] && whole / 2 < kUsable * limit_)
      return say("bf16_weights", "the model does not fit in FP32", seen,
                 strf("Convert the model with `.to(torch.bfloat16)` before it moves to the GPU, and its floating-point "
                      "inputs too. It then needs {}{}.",
                      at_least, size_of(whole / 2)),
                 "Parameters, gradients and the optimiser's state all take half the room.",
                 trains() ? "Small updates are lost in BF16, so training may end worse. Sharding over GPUs avoids that."
                          : "Results change in the third digit.");
    const auto gpus = static_cast<int>(std::ceil(ratio(whole, kUsable * limit_ / 2)));  // Half is left for activations.
    return say("shard", "the model does not fit on this GPU", seen,
               trains() ? strf("Shard it over {} such GPUs with FSDP, or freeze most of it, as LoRA does.", gpus)
                        : strf("Spread its layers over {}{} such GPUs, or quantise its weights.", at_least, gpus),
               "No smaller batch can help.", "Either is a larger change, and only sharding keeps the results.");
  }

  // How many times its estimate a pass may need, where nothing shows how much was still to come. Too many parts cost a
  // few per cent of speed, and too few another crash.
  double margin() const {
    if (phase_ != Phase::kForward) return 1;
    // Without autograd's record, the widest layer may still lie ahead.
    if (failure_.parameters_reached == 0) return 4;
    // A GAN runs its models several times before a backward pass.
    return failure_.optimisers > 1 ? 2 : 1;
  }

  void blame_activations() {
    constexpr double kMostParts = 1 << 20;
    const std::uint64_t parts = std::bit_ceil(static_cast<std::uint64_t>(
        std::clamp(std::ceil(ratio(margin() * activation_bytes(), room())), 2.0, kMostParts)));
    // Nothing shows how many iterations, tokens or derivatives were still to come.
    const bool is_growing = is_unrolled_ || (use_.growth && use_.growth->is_replaced) || failure_.creates_graph != 0;
    finding_.fix.settings = {{"parts", parts}};
    say(pass_trains() ? "smaller_batch" : "run_in_parts", "the activations of one batch do not fit",
        strf("a whole pass needs {} {} of activations, and {} are left for them",
             is_growing || margin() > 1 ? "perhaps far more than" : "about", size_of(activation_bytes()),
             size_of(room())),
        pass_trains()
            ? strf("Cut each batch into {} micro-batches, and accumulate their gradients before the update, with each "
                   "loss weighted by its share of the batch. If it cannot be cut so far, as one picture or one graph "
                   "cannot, checkpoint "
                   "the model's layers.",
                   parts)
            : strf("Cut each batch into {0} parts, and run them one after another. If it is one picture or one "
                   "recording, cut that into {0} tiles that overlap.",
                   parts),
        "Activations grow with the batch, and the model's own state does not.",
        pass_trains()
            ? "Batch normalisation and losses that compare samples then see smaller batches. A loss with a mask "
              "needs each part weighted by what it counts."
            : "Small batches use the GPU less well, and a tile's results lack what lies outside it.");
    if (!is_growing && margin() == 1) return;
    finding_.basis = Basis::kHypothesis;
    finding_.action += is_growing ? " The pass was still growing, so double the number of parts until it fits."
                                  : " That leaves room for the rest of the pass, which was not seen, so fewer may do.";
    if (is_unrolled_)
      finding_.action +=
          strf(" If no backward pass follows {}, run it under `torch.no_grad()` instead.", use_.growth->loop);
  }

  const MemoryUse& use_;
  const MemorySplit& split_;
  const AllocationFailure& failure_;
  Phase phase_;
  bool has_had_gradients_;
  bool is_unrolled_ = false;  // The loop that piles up activations is taken for a part of one forward pass.
  double limit_;
  Finding finding_;
};

// A log of losses grows too, but would take longer to fill the GPU than nearly any run lasts.
std::optional<Finding> find_growth(const MemoryUse& use) {
  constexpr double kLongestRunSteps = 100'000;
  if (!use.growth || use.growth->is_replaced || !use.limit_bytes) return std::nullopt;
  const double steps_left = ratio(*use.limit_bytes - use.peak_bytes, use.growth->bytes);
  if (steps_left > kLongestRunSteps) return std::nullopt;
  Finding finding{{.cause = Cause("memory_growth"),
                   .title = strf("Each step leaves {} behind on the GPU", size_of(use.growth->bytes)),
                   .summary = strf("if {} goes on so, the GPU is full after about {} more", use.growth->loop,
                                   format_plural(static_cast<std::uint64_t>(std::max(0.0, steps_left)), "step")),
                   .evidence = {{"growth in a step", static_cast<double>(use.growth->bytes), "byte"}}}};
  advise_on_growth(*use.growth, "", false, finding);
  return finding;
}

}  // namespace

void add_memory_findings(const Timeline& timeline, ProcessReport& report) {
  const std::optional<MemoryUse>& use = report.code.memory;
  if (!use || !use->split) return;
  for (const MemoryHistory& history : timeline.memory) {
    if (!history.failure) continue;
    const Index site = history.failure->site;
    const Phase phase = site == kNoIndex ? Phase::kBackward : measure::SiteIndex(View{timeline}).facts(site).phase;
    report.diagnosis = {{OutOfMemory(history, *use, *use->split, *history.failure, phase).finding()}, {}, {}};
    return;
  }
  if (auto growth = find_growth(*use)) report.diagnosis.findings.push_back(std::move(*growth));
}

}  // namespace hotwarp::diagnose
