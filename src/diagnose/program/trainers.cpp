#include "diagnose/program/trainers.hpp"

#include <algorithm>
#include <array>

#include "base/format.hpp"
#include "base/text.hpp"

namespace hotwarp::diagnose {
namespace {

struct TrainerSetting {
  std::string_view fix;
  const char *hugging_face, *lightning;  // Null if the usual advice holds.
  bool replaces = false;                 // The usual advice would not work there.
};

constexpr auto kTrainerSettings = std::to_array<TrainerSetting>({
    {"allow_tf32", "`tf32=True`", nullptr, true},
    {"half_precision", "`bf16=True`", "`precision=\"bf16-mixed\"`", true},
    {"float16", "`fp16=True`", "`precision=\"16-mixed\"`", true},
    {"fused_optimiser", "`optim=\"adamw_torch_fused\"`", nullptr, true},
    {"fuse_kernels", "`torch_compile=True`", nullptr, true},
    {"cuda_graph", "`torch_compile_mode=\"reduce-overhead\"`", nullptr, true},
    {"pin_memory", "`dataloader_pin_memory=True`", nullptr, true},
    {"load_ahead_in_workers", "`dataloader_num_workers=8`, or as many as there are free cores,", nullptr, true},
    {"speed_up_workers", "`dataloader_num_workers`", nullptr},
    {"no_checkpointing", "`gradient_checkpointing`, or its newer name `activation_checkpointing`, to `False`", nullptr},
    {"larger_micro_batches", "`per_device_train_batch_size` and `gradient_accumulation_steps`",
     "`accumulate_grad_batches`"},
    {"smaller_batch", "`per_device_train_batch_size` and `gradient_accumulation_steps`", "`accumulate_grad_batches`"},
    {"run_in_parts", "`per_device_eval_batch_size`", nullptr},
    {"keep_on_host", "`eval_accumulation_steps=1` if it is an evaluation that keeps them,", nullptr},
});

}  // namespace

void name_trainer_settings(const measure::SiteIndex& sites, std::vector<Finding>& findings) {
  const auto passes = [&](std::string_view file) {
    return std::ranges::any_of(sites.tree().frames(), [&](const Frame& frame) { return frame.file.ends_with(file); });
  };
  const bool is_hugging_face = passes("transformers/trainer.py");
  if (!is_hugging_face && !passes("lightning/trainer/trainer.py") && !passes("pytorch/trainer/trainer.py")) return;
  const char* place = is_hugging_face ? "`TrainingArguments`" : "Lightning's `Trainer`";
  const bool has_adam = passes("torch/optim/adam.py") || passes("torch/optim/adamw.py");
  for (Finding& finding : findings) {
    if (finding.fix.name == "fused_optimiser" && !has_adam) continue;  // The setting would put AdamW in its place.
    const auto* row = std::ranges::find(kTrainerSettings, finding.fix.name, &TrainerSetting::fix);
    const char* setting = row == kTrainerSettings.end() ? nullptr
                          : is_hugging_face             ? row->hugging_face
                                                        : row->lightning;
    if (setting != nullptr)
      finding.action = strf("{}Set {} in {}.", row->replaces ? "" : finding.action + " ", setting, place);
    // The trainer's own waits are for its logs.
    const std::string waiter =
        finding.fix.name == "drop_waits" && !finding.sites.empty() ? finding.sites.front().what : "";
    if (is_hugging_face && contains(waiter, "in `Trainer."))
      finding.action = strf("Set `logging_nan_inf_filter=False` and a larger `logging_steps` in {}.", place);
    if (!is_hugging_face && contains_any(waiter, {"metrics", "Metric", "Result", "convert_tensors_to_scalars"}))
      finding.action = strf("Log without `prog_bar=True`, and set a larger `log_every_n_steps` in {}.", place);
  }
}

std::vector<std::string> modules_below_line(const measure::SiteIndex& sites, Index site) {
  std::vector<std::string> path;
  if (sites.facts(sites.facts(site).line).module != kNoIndex) return path;
  for (Index at = sites.facts(site).module; at != kNoIndex; at = sites.facts(sites.tree().caller_of(at)).module) {
    // PyTorch's own layers are everywhere, and so say little of the place.
    if (!contains(sites.frame(at).file, "torch/nn/") && sites.frame(at).kind == Frame::Kind::kPython)
      path.emplace(path.begin(), sites.module_name(at));
  }
  return path;
}

}  // namespace hotwarp::diagnose
