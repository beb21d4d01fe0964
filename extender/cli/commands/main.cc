#include <algorithm>
#include <csignal>
#include <filesystem>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "CLI/CLI.hpp"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "extender/cli/commands/commands.h"
#include "extender/cli/commands/completion.h"
#include "extender/examiner/layers/child.h"
#include "extender/io/system/log.h"
#include "matcher/base/text.h"

namespace nodefit::cli {
namespace {

constexpr int kCouldNotTell = static_cast<int>(Answer::kCouldNotTell);
constexpr const char* kExitStatuses = "Exit status: 0 yes, 1 no, 2 could not tell.";

CLI::Option* AddOption(CLI::App& app, const Flag& flag, bool* target) {
  return app.add_flag(flag.names, *target, flag.help);
}

CLI::Option* AddOption(CLI::App& app, const Flag& flag, std::vector<std::string>* target) {
  return app.add_option(flag.names, *target, flag.help)->allow_extra_args(flag.names[0] != '-');
}

template <typename T>
CLI::Option* AddOption(CLI::App& app, const Flag& flag, T* target) {
  return app.add_option(flag.names, *target, flag.help)->capture_default_str();
}

void AddFlag(CLI::App& app, const Flag& flag) {
  CLI::Option* option =
      std::visit([&](auto* target) { return AddOption(app, flag, target); }, flag.target);
  option->type_name(flag.value_name)->required(flag.required);
  if (!flag.choices.empty()) option->check(CLI::IsMember(flag.choices));
}

int RunCommand(Command& command) {
  const Result result = command.Run();
  FlushLog();
  if (!result.ok()) {
    std::cerr << "nodefit: " << result.status().message() << "\n";
    return kCouldNotTell;
  }
  if (!std::cout.flush()) {
    std::cerr << "nodefit: cannot write to standard output\n";
    return kCouldNotTell;
  }
  return static_cast<int>(*result);
}

std::string FooterOf(const CommandEntry& entry, const std::string& program) {
  std::string footer = "Examples:\n";
  for (const absl::string_view line : absl::StrSplit(entry.examples, '\n', absl::SkipEmpty()))
    absl::StrAppend(&footer, "  ", line[0] == '#' ? "" : program + " ", line, "\n");
  return absl::StrCat(footer, "\n", kExitStatuses);
}

// Fails, with a suggestion, if a word stands where a command should and is none.
absl::Status CheckCommandWords(const std::vector<std::string>& words) {
  std::string group;
  for (const std::string& word : words) {
    const std::vector<std::string> known = CommandsIn(group);
    if (known.empty() || absl::StartsWith(word, "-")) break;
    if (std::count(known.begin(), known.end(), word) == 0) {
      return absl::InvalidArgumentError(absl::StrCat("unknown command ", Quoted(word), "; ",
                                                     Suggest(word, {known.begin(), known.end()})));
    }
    absl::StrAppend(&group, group.empty() ? "" : " ", word);
  }
  return absl::OkStatus();
}

// kubectl reads -n=shop as -n shop. CLI11 would take the equals sign as a part of the value.
std::vector<std::string> SplitShortFlags(const std::vector<std::string>& words) {
  std::vector<std::string> split;
  for (const std::string& word : words) {
    if (word.size() > 2 && word[0] == '-' && absl::ascii_isalpha(word[1]) && word[2] == '=') {
      split.insert(split.end(), {word.substr(0, 2), word.substr(3)});
    } else {
      split.push_back(word);
    }
  }
  return split;
}

// The last line is the directive of Cobra's protocol, which kubectl reads. It says whether the
// shell should fall back on file names.
int PrintCompletions(const std::vector<std::string>& words) {
  const std::vector<std::string> offers = Complete(words);
  for (const std::string& offer : offers) std::cout << offer << "\n";
  std::cout << (offers.empty() ? ":0\n" : ":4\n");
  return 0;
}

// kubectl runs the program as kubectl-nodefit for `kubectl nodefit`, and as
// kubectl_complete-nodefit to complete that.
int Main(const std::string& called_as, std::vector<std::string> words) {
  if (called_as == "kubectl_complete-nodefit") return PrintCompletions(words);
  const std::string first = words.empty() ? "" : words[0];
  if (first == examiner::kChildArgument) examiner::BeChild();
  if (first == "__complete" || first == "help") words.erase(words.begin());
  if (first == "__complete") return PrintCompletions(words);
  if (first == "help") words.emplace_back("--help");
  if (const absl::Status status = CheckCommandWords(words); !status.ok()) {
    std::cerr << "nodefit: " << status.message() << "\n";
    return kCouldNotTell;
  }

  const std::string program = called_as == "kubectl-nodefit" ? "kubectl nodefit" : "nodefit";
  CLI::App app("Keeps Pods off the nodes that cannot run them, and says why.", program);
  app.set_version_flag("--version", "nodefit " NODEFIT_VERSION);
  app.footer(absl::StrCat("`", program, " help COMMAND` lists a command's flags, with examples.\n",
                          kExitStatuses));
  app.require_subcommand(0, 1);

  std::map<CLI::App*, std::unique_ptr<Command>> commands;
  for (const CommandEntry& entry : kCommands) {
    const std::string name = entry.name;
    const size_t space = name.find(' ');
    CLI::App* parent =
        space == std::string::npos ? &app : app.get_subcommand(name.substr(0, space));
    CLI::App* child = parent->add_subcommand(name.substr(space + 1), entry.summary);
    if (entry.create == nullptr) continue;
    child->footer(FooterOf(entry, program));
    const std::unique_ptr<Command>& command = commands[child] = entry.create();
    for (const Flag& flag : command->Flags()) AddFlag(*child, flag);
  }

  words = SplitShortFlags(words);
  try {
    // CLI11 takes the words from the back.
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kCouldNotTell;
  }
  for (const auto& [child, command] : commands) {
    if (child->parsed()) return RunCommand(*command);
  }
  std::cerr << app.help();
  return kCouldNotTell;
}

}  // namespace
}  // namespace nodefit::cli

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  // Under a limit on the size of files, a write must fail as on a full disk, and not end the
  // process.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    if (argc < 1) return nodefit::cli::kCouldNotTell;
    return nodefit::cli::Main(std::filesystem::path(argv[0]).filename(), {argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << "nodefit: " << error.what() << "\n";
    return nodefit::cli::kCouldNotTell;
  }
}
