#include <array>
#include <memory>

#include "base/embedded_file.hpp"
#include "base/format.hpp"
#include "base/system/console.hpp"
#include "base/system/draft.hpp"
#include "base/system/files.hpp"
#include "cli/commands.hpp"

HOTWARP_EMBED_TEXT(hotwarp_skill_text, "skills/hotwarp/SKILL.md");

namespace hotwarp::cli {
namespace {

struct SkillArguments {
  bool is_for_user = false, overwrites = false;
};

ExitStatus install_skill(const SkillArguments& arguments) {
  const std::optional<std::string> root = arguments.is_for_user ? environment_variable("HOME") : ".";
  if (!root) throw Error("HOME is not set", "Set it, or leave out --user to install the skill in this folder.");
  // The first is Claude Code's. Codex, Copilot, Cursor and Gemini CLI share the second.
  const std::array paths{*root + "/.claude/skills/hotwarp/SKILL.md", *root + "/.agents/skills/hotwarp/SKILL.md"};
  for (const std::string& path : paths) {
    if (!arguments.overwrites && holds_content(path) && read_file(path) != hotwarp_skill_text)
      throw Error(strf("{} differs from this version's skill", path),
                  "Add --overwrite, unless it holds edits of yours.");
  }
  for (const std::string& path : paths) {
    write_file_atomically(path, hotwarp_skill_text);
    print_result(strf("Installed {}\n", path));
  }
  return ExitStatus::kDone;
}

}  // namespace

void add_skill_command(Command& root) {
  Command command = root.add_command("skill", "Install the instructions that teach a coding agent to use hotwarp",
                                     "hotwarp skill\nhotwarp skill --user");
  const auto arguments = std::make_shared<SkillArguments>();
  command.flag("--user", arguments->is_for_user, "Install them in your home folder, and not for this project");
  command.flag("--overwrite", arguments->overwrites, "Replace a copy that differs, as an earlier version's does");
  command.on_run([arguments] { return install_skill(*arguments); });
}

}  // namespace hotwarp::cli
