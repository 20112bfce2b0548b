#include "cli/command.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "base/format.hpp"
#include "base/system/console.hpp"
#include "base/text.hpp"
#include "cli/licences.hpp"

namespace hotwarp::cli {

Option& Option::required() {
  option_->required();
  return *this;
}

Option& Option::repeatable() {
  option_->expected(1)->allow_extra_args(false);
  return *this;
}

Option& Option::one_of(const std::vector<std::string>& choices) {
  const auto check = [choices](const std::string& word) {
    const bool is_known = std::find(choices.begin(), choices.end(), word) != choices.end();
    return is_known ? "" : strf("'{}' is not one of {}", word, join(choices, ", "));
  };
  option_->check(check)->type_name(join(choices, "|"));
  return *this;
}

Option& Option::between(double lowest, double highest) {
  option_->check([=](const std::string& word) {
    const double value = std::strtod(word.c_str(), nullptr);
    return value >= lowest && value <= highest ? "" : strf("'{}' is not between {} and {}", word, lowest, highest);
  });
  return *this;
}

Command Command::add_command(const std::string& name, const std::string& summary, const std::string& examples) {
  CLI::App* command = app_->add_subcommand(name, summary);
  command->footer("Examples:\n  " + replace_all(examples, "\n", "\n  "));
  return {command, status_};
}

void Command::on_run(std::function<ExitStatus()> action) {
  app_->callback([status = status_, action = std::move(action)] { *status = action(); });
}

Option Command::flag(const std::string& name, bool& value, const std::string& help) {
  return Option(app_->add_flag(name, value, help));
}

template <class Value>
Option Command::option(const std::string& name, const std::string& placeholder, Value& value, const std::string& help) {
  if constexpr (std::is_same_v<Value, std::vector<std::string>>) {
    // CLI11 would split a word like "[a,b]" into a list if it filled the vector itself.
    const auto keep = [&value](const CLI::results_t& words) {
      value = words;
      return true;
    };
    CLI::Option* list = app_->add_option(name, keep, help)->type_name(placeholder)->take_all();
    return Option(list->expected(1, -1)->allow_extra_args());
  } else {
    return Option(app_->add_option(name, value, help)->type_name(placeholder));
  }
}

using Text = const std::string&;
template Option Command::option(Text, Text, std::string&, Text);
template Option Command::option(Text, Text, double&, Text);
template Option Command::option(Text, Text, std::size_t&, Text);
template Option Command::option(Text, Text, std::optional<std::string>&, Text);
template Option Command::option(Text, Text, std::optional<double>&, Text);
template Option Command::option(Text, Text, std::optional<std::size_t>&, Text);
template Option Command::option(Text, Text, std::vector<std::string>&, Text);

std::vector<Command::Description> Command::describe_commands() const {
  std::vector<Description> commands;
  for (const CLI::App* command : std::as_const(*app_).get_subcommands({})) {
    Description& description = commands.emplace_back(Description{command->get_name(), command->get_description(), {}});
    for (const CLI::Option* option : command->get_options()) {
      if (option->get_lnames().empty()) continue;
      auto& flag = description.flags.emplace_back(Description::Flag{
          "--" + option->get_lnames().front(), option->get_description(), option->get_expected_min() > 0, {}});
      const std::string placeholder = option->get_type_name();
      if (!contains(placeholder, "|")) continue;
      for (const std::string_view choice : split(placeholder, '|')) flag.choices.emplace_back(choice);
    }
  }
  return commands;
}

ExitStatus run_command_line(int argc, char** argv, const std::function<void(Command&)>& declare) {
  CLI::App app("Where a CUDA program's time goes, which change is worth making, and whether it worked.", "hotwarp");
  app.set_version_flag("--version", "hotwarp " HOTWARP_VERSION);
  bool wants_licences = false;
  app.add_flag("--licences,--licenses", wants_licences, "Print the licences of the libraries in this program");
  app.footer(
      "Examples:\n  hotwarp profile -- ./solver\n  hotwarp analyze trace.sqlite report.ncu-rep\n"
      "  hotwarp compare before after --gate 5");
  app.require_subcommand(0, 1);
  ExitStatus status = ExitStatus::kDone;
  Command root(&app, &status);
  declare(root);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return ExitStatus::kDone;
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    throw Error(error.what(), strf("See `hotwarp {}--help`.", chosen.empty() ? "" : chosen.front()->get_name() + " "));
  }
  if (wants_licences) {
    print_result(library_licences());
  } else if (app.get_subcommands().empty()) {
    throw Error("no command was given", app.help());
  }
  return status;
}

}  // namespace hotwarp::cli
