#include "store/outputs_file.hpp"

#include <cstdlib>

#include "base/text.hpp"
#include "store/manifest.hpp"
#include "store/records.hpp"

namespace hotwarp::store {

// As text, since JSON has no NaN.
struct NumbersAsText {
  static std::string to(const std::vector<double>& numbers) {
    std::string text;
    for (const double number : numbers) text += strf("{}{:.12g}", text.empty() ? "" : " ", number);
    return text;
  }
  static std::vector<double> from(const std::string& text) {
    std::vector<double> numbers;
    for (const std::string_view number : split(text, ' ')) {
      if (!number.empty()) numbers.push_back(std::atof(number.data()));
    }
    return numbers;
  }
};

struct NumberAsText {
  static std::string to(double number) { return strf("{}", number); }
  static double from(const std::string& text) { return std::atof(text.c_str()); }
};

struct PublicContent {
  static std::optional<std::string> to(const std::optional<std::string>& text) {
    return text ? std::optional(without_secrets(*text)) : std::nullopt;
  }
  static std::optional<std::string> from(const std::optional<std::string>& stored) { return stored; }
};

template <>
struct Stored<RunOutputs::Listing> : StoredEnum<RunOutputs::Listing::kByView> {};

void visit_fields(Is<WrittenFile> auto& it, auto field) {
  field("path", it.path)("bytes", it.bytes)("sha256", it.sha256).as("text", it.text, PublicContent());
  field.as("sums", it.sums, NumbersAsText())("rest_sha256", it.rest_sha256);
}

void visit_fields(Is<RunOutputs> auto& it, auto field) {
  field("ending", it.ending).as("words", it.words, PublicCommand()).as("printed", it.printed, PublicText());
  field("early_lines", it.early_lines)("listing", it.listing)("files", it.files);
}

void visit_fields(Is<TensorSketch> auto& it, auto field) {
  field("kind", it.kind)("step", it.step)("name", it.name);
  field.as("norm", it.norm, NumberAsText()).as("sums", it.sums, NumbersAsText());
}

void visit_fields(Is<FirstSteps> auto& it, auto field) {
  field("is_rehearsal", it.is_rehearsal)
      .as("nudge", it.nudge, NumberAsText())
      .as("rounding", it.rounding, NumberAsText());
  field("has_dropout", it.has_dropout)("tensors", it.tensors);
}

void visit_fields(Is<KernelShape> auto& it, auto field) { field("kernel", it.kernel)("shape", it.shape); }

void visit_fields(Is<Outputs> auto& it, auto field) {
  field("runs", it.runs)("first_steps", it.first_steps)("shapes", it.shapes);
}

constexpr std::string_view kOutputsSchema = "hotwarp.outputs/1";

// Runs go from the middle until it fits what a reader takes, since the last are kept for being unlike the first.
std::string to_outputs_file(Outputs outputs) {
  constexpr std::size_t kMostBytes = 15U << 20U;
  while (true) {
    JsonWriter json;
    json.value([&] { visit_fields(outputs, FieldWriter{json.field("schema", kOutputsSchema)}); });
    std::string text = json.finish();
    if (text.size() <= kMostBytes || outputs.runs.empty()) return text;
    const auto kept = static_cast<std::ptrdiff_t>(outputs.runs.size() * kMostBytes / text.size());
    outputs.runs.erase(outputs.runs.begin() + kept / 2, outputs.runs.end() - (kept + 1) / 2);
  }
}

Outputs read_outputs_in(const std::string& path) {
  for (const ManifestFile& file : read_manifest(path).value_or(Manifest()).files) {
    if (file.role == ManifestFile::Role::kOutputs) {
      return read_versioned<Outputs>(path + "/" + file.path, kOutputsSchema, "a file of outputs",
                                     "Restore it, or name the folder's other files one by one.");
    }
  }
  return {};
}

}  // namespace hotwarp::store
