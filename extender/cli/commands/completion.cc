#include "extender/cli/commands/completion.h"

#include <iostream>
#include <memory>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "extender/cli/commands/commands.h"

namespace nodefit::cli {
namespace {

// Each script asks `nodefit __complete` and, if that offers nothing, offers file names.
constexpr const char* kBashScript = R"(_nodefit() {
  mapfile -t COMPREPLY < <("${COMP_WORDS[0]}" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" | grep -v '^:')
}
complete -o default -F _nodefit nodefit
)";
constexpr const char* kZshScript = R"zsh(#compdef nodefit
_nodefit() {
  local -a offers
  offers=(${(f)"$("${words[1]}" __complete "${(@)words[2,CURRENT]}" | grep -v '^:')"})
  if (( $#offers )); then compadd -a offers; else _files; fi
}
compdef _nodefit nodefit
)zsh";
constexpr const char* kFishScript = R"(function __nodefit_offers
  set -l words (commandline -opc)
  set -l last (commandline -ct)
  $words[1] __complete $words[2..] "$last" | string match -v -r '^:'
end
complete -c nodefit -f -n '__nodefit_offers >/dev/null' -a '(__nodefit_offers)'
)";

class CompletionCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return {{"SHELL", &shell_, "", "The shell to complete in", true, {"bash", "zsh", "fish"}}};
  }

  Result Run() override {
    std::cout << (shell_ == "bash" ? kBashScript : shell_ == "zsh" ? kZshScript : kFishScript);
    return Answer::kYes;
  }

 private:
  std::string shell_;
};

std::vector<std::string> OffersAmongFlags(const std::vector<Flag>& flags,
                                          const std::string& previous, const std::string& typed) {
  std::vector<std::string> options = {"--help"};
  std::vector<std::string> arguments;
  for (const Flag& flag : flags) {
    for (const absl::string_view name : absl::StrSplit(flag.names, ',')) {
      if (name == previous && !std::holds_alternative<bool*>(flag.target)) return flag.choices;
      if (absl::StartsWith(name, "--")) options.emplace_back(name);
      if (!absl::StartsWith(name, "-")) arguments = flag.choices;
    }
  }
  return absl::StartsWith(typed, "-") ? options : arguments;
}

}  // namespace

std::vector<std::string> CommandsIn(const std::string& group) {
  std::vector<std::string> names;
  for (const CommandEntry& entry : kCommands) {
    absl::string_view name = entry.name;
    if (!group.empty() && !absl::ConsumePrefix(&name, group + " ")) continue;
    if (!absl::StrContains(name, ' ')) names.emplace_back(name);
  }
  if (group.empty()) names.emplace_back("help");
  return names;
}

std::vector<std::string> Complete(std::vector<std::string> words) {
  if (words.empty()) words.emplace_back();
  const std::string typed = words.back();
  words.pop_back();
  if (!words.empty() && words[0] == "help") words.erase(words.begin());
  const std::string line = absl::StrJoin(words, " ");
  std::vector<std::string> offers = CommandsIn(line);
  for (const CommandEntry& entry : kCommands) {
    if (entry.create == nullptr || !absl::StartsWith(line + " ", std::string(entry.name) + " "))
      continue;
    offers = OffersAmongFlags(entry.create()->Flags(), words.back(), typed);
  }
  std::erase_if(offers, [&](const std::string& offer) { return !absl::StartsWith(offer, typed); });
  return offers;
}

std::unique_ptr<Command> NewCompletion() { return std::make_unique<CompletionCommand>(); }

}  // namespace nodefit::cli
