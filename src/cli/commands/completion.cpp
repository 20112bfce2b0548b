// Completion scripts, written from the commands' own declarations so that they cannot fall behind.
#include <memory>

#include "base/format.hpp"
#include "base/system/console.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"

namespace hotwarp::cli {
namespace {

using Commands = std::vector<Command::Description>;

constexpr std::string_view kName = "completion";  // The one command whose argument is not a file.
const std::vector<std::string> kShells{"bash", "zsh", "fish"};

// Where this offers nothing, bash offers files.
constexpr std::string_view kBash = R"bash(_hotwarp() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD-1]}} words= i
  COMPREPLY=()
  for ((i = 1; i < COMP_CWORD; i++)); do [[ ${{COMP_WORDS[i]}} == -- ]] && return; done
  # Bash splits --flag=value into three words.
  [[ $word == = ]] && word=
  [[ $previous == = ]] && previous=${{COMP_WORDS[COMP_CWORD-2]}}
  if ((COMP_CWORD == 1)); then
    words='{} --help --version'
  else
    case "${{COMP_WORDS[1]}} $previous $word" in
{}    esac
  fi
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}}
complete -o default -F _hotwarp hotwarp
)bash";

constexpr std::string_view kZsh = R"zsh(#compdef hotwarp
_hotwarp() {{
  if ((CURRENT == 2)); then
    local -a commands=(
{}    )
    _describe command commands
    return
  fi
  shift words
  ((CURRENT--))
  case $words[1] in
{}  esac
}}
# The script works both from a folder in fpath and when sourced.
if [[ $funcstack[1] == _hotwarp ]]; then _hotwarp "$@"; else compdef _hotwarp hotwarp; fi
)zsh";

std::string bash_script(const Commands& commands) {
  std::vector<std::string> names;
  std::string cases;
  const auto offer = [&](const std::string& start, const char* rest, const std::vector<std::string>& words) {
    cases += strf("      {}{}) words={} ;;\n", shell_word(start), rest, shell_word(join(words, " ")));
  };
  for (const auto& [name, summary, flags] : commands) {
    names.push_back(name);
    std::vector<std::string> flag_names;
    for (const auto& flag : flags) {
      flag_names.push_back(flag.name);
      if (!flag.choices.empty()) offer(strf("{} {} ", name, flag.name), "*", flag.choices);
    }
    offer(name + " ", "*' -'*", flag_names);
    if (name == kName) offer(name + " ", "*", kShells);
  }
  return strf(kBash, join(names, " "), cases);
}

std::string zsh_script(const Commands& commands) {
  std::string names, cases;
  for (const auto& [name, summary, flags] : commands) {
    names += strf("      {}\n", shell_word(strf("{}:{}", name, summary)));
    cases += strf("    {}) _arguments -S \\\n", name);
    for (const auto& flag : flags) {
      const std::string help = replace_all(replace_all(flag.help, "\\", "\\\\"), "]", "\\]");
      const std::string values = flag.choices.empty() ? "_files" : strf("({})", join(flag.choices, " "));
      cases += strf("      {} \\\n", shell_word(flag.takes_value ? strf("*{}=[{}]:value:{}", flag.name, help, values)
                                                                 : strf("{}[{}]", flag.name, help)));
    }
    cases += name == kName ? strf("      ':shell:({})' ;;\n", join(kShells, " ")) : "      '*:file:_files' ;;\n";
  }
  return strf(kZsh, names, cases);
}

std::string fish_script(const Commands& commands) {
  const auto quote = [](std::string_view text) {
    return strf("'{}'", replace_all(replace_all(text, "\\", "\\\\"), "'", "\\'"));
  };
  std::string script =
      "function __hotwarp_in\n"
      "  set -l words (commandline -opc)\n"
      "  test \"$words[2]\" = \"$argv[1]\"; and not contains -- -- $words\n"
      "end\n";
  for (const auto& [name, summary, flags] : commands) {
    script += strf("complete -c hotwarp -n __hotwarp_in -f -a {} -d {}\n", name, quote(summary));
    const std::string start = strf("complete -c hotwarp -n '__hotwarp_in {}'", name);
    for (const auto& flag : flags) {
      const std::string values = flag.choices.empty() ? " -r" : " -x -a " + quote(join(flag.choices, " "));
      script +=
          strf("{} -l {}{} -d {}\n", start, flag.name.substr(2), flag.takes_value ? values : "", quote(flag.help));
    }
    if (name == kName) script += strf("{} -f -a {}\n", start, quote(join(kShells, " ")));
  }
  return script;
}

}  // namespace

void add_completion_command(Command& root) {
  Command command = root.add_command(std::string(kName), "Print a script that completes hotwarp's commands in a shell",
                                     "source <(hotwarp completion bash)    # in ~/.bashrc\n"
                                     "source <(hotwarp completion zsh)     # in ~/.zshrc, after compinit\n"
                                     "hotwarp completion fish > ~/.config/fish/completions/hotwarp.fish");
  const auto shell = std::make_shared<std::string>();
  command.option("shell", "SHELL", *shell, "The shell to write it for").required().one_of(kShells);
  command.on_run([root, shell] {
    const auto script = *shell == "bash" ? bash_script : *shell == "zsh" ? zsh_script : fish_script;
    print_result(script(root.describe_commands()));
    return ExitStatus::kDone;
  });
}

}  // namespace hotwarp::cli
