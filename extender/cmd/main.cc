#include <algorithm>
#include <csignal>
#include <iostream>
#include <map>

#include "CLI/CLI.hpp"
#include "extender/base/log.h"
#include "extender/cmd/commands.h"

namespace nodefit::cmd {
namespace {

constexpr int kCouldNotTell = 2;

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

int Main(int argc, char** argv) {
  CLI::App app("Keeps Pods off the nodes that cannot run them, and says why.", "nodefit");
  app.set_version_flag("--version", "nodefit " NODEFIT_VERSION);
  app.footer("Exit status: 0 yes, 1 no, 2 could not tell.");
  app.require_subcommand(0, 1);

  std::map<CLI::App*, std::unique_ptr<Command>> commands;
  for (const CommandEntry& entry : kCommands) {
    const std::string name = entry.name;
    const size_t space = name.find(' ');
    CLI::App* parent =
        space == std::string::npos ? &app : app.get_subcommand(name.substr(0, space));
    CLI::App* child = parent->add_subcommand(name.substr(space + 1), entry.summary);
    if (entry.create == nullptr) continue;
    const std::unique_ptr<Command>& command = commands[child] = entry.create();
    for (const Flag& flag : command->Flags()) AddFlag(*child, flag);
  }

  try {
    app.parse(argc, argv);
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
}  // namespace nodefit::cmd

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  try {
    return nodefit::cmd::Main(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "nodefit: " << error.what() << "\n";
    return nodefit::cmd::kCouldNotTell;
  }
}
