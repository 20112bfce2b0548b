// Jupyter and Colab notebooks, which are read as the text that a console would have shown.
#include "base/error.hpp"
#include "base/format.hpp"
#include "base/json_tree.hpp"
#include "base/pattern.hpp"
#include "base/text.hpp"
#include "import/limits.hpp"
#include "import/readers.hpp"
#include "import/utf8_stream.hpp"

namespace hotwarp::import {

namespace {

// The format allows a string or a list of them wherever it has text.
std::string joined_text(const JsonTree& value) {
  std::string text = value.text().value_or("");
  for (const JsonTree& piece : value.items()) text += piece.text().value_or("");
  return text;
}

// A stream comes in pieces that may end in mid-line, with the other stream's between them.
std::string output_of(const JsonTree& cell) {
  std::string out, errors, shown;
  for (const JsonTree& output : cell["outputs"].items()) {
    (output["name"].text() == "stderr" ? errors : out) += joined_text(output["text"]);
    // pandas adds an index to a table, and cuts rows and columns out of it.
    const bool is_data_frame = contains(joined_text(output["data"]["text/html"]), "dataframe");
    if (const std::string plain = joined_text(output["data"]["text/plain"]); !plain.empty() && !is_data_frame) {
      shown.append(plain).append("\n");
    }
  }
  std::string all;
  for (const std::string* part : {&out, &errors, &shown}) {
    all.append(*part).append(part->empty() || part->ends_with('\n') ? "" : "\n");
  }
  // Some cell may have printed a binary file.
  std::erase_if(all, [](char byte) { return byte >= 0 && byte < ' ' && !contains("\t\n\r\x1b", {&byte, 1}); });
  return all;
}

// The last line of a cell's source that runs a profiler, as a shell escape.
std::string command_of(const JsonTree& cell) {
  static const Pattern kCommand(
      R"(^\s*!?\s*((?:sudo )?(?:\S*/)?(?:ncu|nv-nsight-cu-cli|nvprof|nsys profile) [^=\s].*))");
  const std::string source = joined_text(cell["source"]);
  std::string command;
  for (const std::string_view line : split(source, '\n')) {
    if (const auto found = kCommand.search(line)) command = strf("!{}", trim((*found)[1]));
  }
  return command;
}

// Of a Markdown cell only the headings count, since they name the runs. Output pasted there is of some other run.
std::string headings_of(const JsonTree& cell) {
  const std::string source = joined_text(cell["source"]);
  std::string headings;
  for (const std::string_view line : split(source, '\n')) {
    if (line.starts_with('#')) headings.append(line).append("\n");
  }
  return headings;
}

}  // namespace

bool is_notebook(std::string_view head) {
  static const Pattern kNotebook(
      R"re((?s)^\s*\{(\s*"cells"\s*:|.*"(cell_type|nbformat|nbformat_minor|kernelspec|colab)"\s*:))re");
  const std::string ascii = ascii_only(head);
  return kNotebook.found_in(ascii) && !contains_any(ascii, {R"("traceEvents")", R"("wall_time")", R"("hotwarp.)"});
}

std::vector<Profile> read_notebook(ByteSource& source, const ImportOptions& options) {
  const std::optional<std::string> bytes = source.take_rest(kLargestNotebookBytes);
  if (!bytes) {
    throw Error(strf("this notebook is larger than {}", format_bytes(kLargestNotebookBytes)),
                "Save the profiler's output to a file of its own, and pass that.");
  }
  std::string transcript = "In [1]:\n";
  std::size_t number = 0;
  for (const JsonTree& cell : JsonTree(*bytes)["cells"].items()) {
    ++number;
    transcript += cell["cell_type"].text() == "code"
                      ? strf("In [{}]: {}\n{}", number, command_of(cell), output_of(cell))
                      : headings_of(cell);
  }
  ByteSource text = ByteSource::from_memory(std::move(transcript));
  return read_text(text, options);
}

}  // namespace hotwarp::import
