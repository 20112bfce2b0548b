#include <memory>

#include "base/json_writer.hpp"
#include "base/secrets.hpp"
#include "base/system/console.hpp"
#include "base/text.hpp"
#include "cli/analysis_options.hpp"
#include "cli/commands.hpp"
#include "experiment/run/catalog.hpp"

namespace hotwarp::cli {
namespace {

struct ListOptions {
  std::string tree;
  std::string format = "text";
};

struct Listed {
  const experiment::CatalogEntry* entry;
  std::vector<std::string> missing;
};

void write_fields(JsonWriter& json, const Listed& listed) {
  const experiment::CatalogEntry& entry = *listed.entry;
  json.field("name", entry.name).field("description", entry.description).field("entrypoint", entry.entrypoint);
  json.field("arguments", command_without_secrets(entry.arguments)).field("default_frames", entry.default_frames);
  json.field("quick_frames", entry.quick_frames).text_or_null("baseline", entry.baseline);
  json.field("ready", listed.missing.empty()).field("missing", listed.missing);
}

report::Table to_table(const std::vector<Listed>& benchmarks) {
  report::Table table{{{"Benchmark", report::kLeft},
                       {"Frames"},
                       {"Baseline", report::kLeft},
                       {"State", report::kLeft},
                       {"Description", report::kLeft}}};
  for (const auto& [entry, missing] : benchmarks) {
    table.rows.push_back({entry->name, entry->default_frames ? std::to_string(*entry->default_frames) : "",
                          entry->baseline, missing.empty() ? "ready" : "needs " + join(missing, ", "),
                          entry->description});
  }
  return table;
}

std::string render(const experiment::Catalog& catalog, const std::string& format) {
  std::vector<Listed> benchmarks;
  benchmarks.reserve(catalog.entries.size());
  for (const experiment::CatalogEntry& entry : catalog.entries)
    benchmarks.push_back({&entry, catalog.missing_paths(entry)});
  if (format == "csv") return report::render_csv(to_table(benchmarks));
  if (format != "json") return render_document(report::Document(to_table(benchmarks)), format);
  JsonWriter json;
  json.value(
      [&] { json.field("schema", "hotwarp.list/1").field("tree", catalog.tree).field("benchmarks", benchmarks); });
  return json.finish();
}

}  // namespace

void add_list_command(Command& root) {
  Command command = root.add_command("list", "List the benchmarks of benchmarks/manifest.json",
                                     "hotwarp list\nhotwarp list --tree ../main --format json");
  const auto options = std::make_shared<ListOptions>();
  command.option("--tree", "DIR", options->tree, "The working tree (default: the one around this folder)");
  command.option("--format", "FORMAT", options->format, "How to print the list").one_of({"text", "md", "json", "csv"});
  command.on_run([options] {
    print_result(render(experiment::read_catalog(options->tree), options->format));
    return ExitStatus::kDone;
  });
}

}  // namespace hotwarp::cli
