#include "extender/images/entry_point/script.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/types/span.h"
#include "extender/images/entry_point/shell_syntax.h"

namespace nodefit::entry_point {
namespace {

using ShellWords = absl::Span<const ShellWord>;

// Bounds the time and memory of a script that keeps doubling a variable or its arguments.
constexpr size_t kMaxExpandedBytes = size_t{16} << 20;
constexpr size_t kMaxAlternatives = 64;

bool IsOneOf(const Word& word, std::initializer_list<absl::string_view> names) {
  return word && std::find(names.begin(), names.end(), *word) != names.end();
}

// The NAME of a word "NAME=value" or "NAME+=value", or empty.
std::string AssignedName(const ShellWord& word) {
  if (word[0].kind != ShellPiece::Kind::kText || word[0].quoted) return "";
  const std::string& text = word[0].text;
  const auto end = std::find_if(text.begin(), text.end(),
                                [](char c) { return !absl::ascii_isalnum(c) && c != '_'; });
  const absl::string_view rest = absl::string_view(text).substr(end - text.begin());
  const bool assigns = absl::StartsWith(rest, "=") || absl::StartsWith(rest, "+=");
  return assigns ? std::string(text.begin(), end) : "";
}

bool IsAllArguments(const ShellWord& word) {
  return word.size() == 1 && word[0].kind == ShellPiece::Kind::kVariable && word[0].text == "@";
}

// Goes through the commands once, from top to bottom. Whatever a command changes that may or may
// not run becomes unknown from there on.
class ScriptReader {
 public:
  explicit ScriptReader(const Invocation& shell) : state_(shell) {
    if (state_.argv.empty()) state_.argv.emplace_back("sh");
  }

  std::optional<Handover> Read(const std::vector<ShellCommand>& commands) && {
    for (const ShellCommand& command : commands) {
      Visit(command);
      if (spent_ > kMaxExpandedBytes || alternatives_.size() > kMaxAlternatives)
        return std::nullopt;
      if (certain_exec_ || ended_) break;
    }
    std::optional<Start>& main = certain_exec_     ? certain_exec_
                                 : arguments_exec_ ? arguments_exec_
                                                   : last_;
    if (!main || (&main == &last_ && last_->conditional)) return std::nullopt;
    // "if the first argument is an option, put the program before it" opens many entry points.
    if (main->runs_arguments && !main->argv.empty() &&
        absl::StartsWith(main->argv[0].value_or(""), "-") && default_programs_.size() == 1) {
      main->argv.insert(main->argv.begin(), *default_programs_.begin());
    }
    // In `if old; then other; else exec "$@"; fi`, the other command is as likely.
    if (main->is_in_branch && last_) alternatives_.push_back(last_->argv);
    const auto is_replaced = [this](const Word& word) {
      return word && replaced_.contains(std::string(BaseName(*word)));
    };
    if (std::any_of(main->argv.begin(), main->argv.end(), is_replaced)) return std::nullopt;
    std::erase(alternatives_, main->argv);
    state_.argv = std::move(main->argv);
    for (auto& [name, value] : main->variables) state_.environment[name] = std::move(value);
    return Handover{std::move(state_), std::move(alternatives_)};
  }

 private:
  struct Start {
    std::vector<Word> argv;
    std::vector<std::pair<std::string, Word>> variables;  // As in "NAME=value command".
    bool conditional = false;
    bool runs_arguments = false;  // It is "$@".
    bool is_in_branch = false;    // It is conditional, and in no function.
  };

  bool IsKnown(const std::string& variable) const {
    if (has_sourced_) return set_since_sourcing_.contains(variable);
    return !state_.has_hidden_variables || state_.HasVariable(variable);
  }

  Word ValueOf(const ShellPiece& piece) const {
    using enum ShellPiece::Kind;
    if (piece.kind == kText) return piece.text;
    if (piece.kind == kScriptFolder && state_.argv[0]) return FolderName(*state_.argv[0]);
    if (piece.kind != kVariable || piece.text == "@") return std::nullopt;
    Word value;
    if (uint32_t position = 0; absl::SimpleAtoi(piece.text, &position)) {
      if (position < state_.argv.size()) return state_.argv[position];
      value = state_.argv.back() ? Word("") : std::nullopt;
    } else if (piece.text == "PWD") {
      value = state_.working_folder;
    } else if (absl::EndsWith(piece.text, "PATH") || IsKnown(piece.text)) {
      value = state_.Variable(piece.text);
    }
    return value == "" ? piece.fallback : value;
  }

  Word Join(const ShellWord& word) {
    std::string joined;
    for (const ShellPiece& piece : word) {
      const Word value = ValueOf(piece);
      if (!value) return std::nullopt;
      spent_ += value->size();
      if (spent_ > kMaxExpandedBytes) return std::nullopt;
      joined += *value;
    }
    return joined;
  }

  std::vector<Word> Expand(ShellWords words) {
    std::vector<Word> argv;
    const auto add = [&](Word word) {
      spent_ += sizeof(Word) + (word ? word->size() : 0);
      if (spent_ <= kMaxExpandedBytes) argv.push_back(std::move(word));
    };
    for (const ShellWord& word : words) {
      if (spent_ > kMaxExpandedBytes) break;
      if (IsAllArguments(word)) {
        std::for_each(state_.argv.begin() + 1, state_.argv.end(), add);
        continue;
      }
      const Word joined = Join(word);
      if (!joined || std::any_of(word.begin(), word.end(),
                                 [](const ShellPiece& piece) { return piece.quoted; })) {
        add(joined);
        continue;
      }
      for (const absl::string_view field :
           absl::StrSplit(*joined, absl::ByAnyChar(" \t\n"), absl::SkipEmpty())) {
        add(std::string(field));
      }
    }
    return argv;
  }

  Word AssignedValue(const ShellWord& word, const std::string& name) {
    const Word whole = Join(word);
    if (!whole || (*whole)[name.size()] != '=') return std::nullopt;
    return whole->substr(name.size() + 1);
  }

  // A function may be called at any later point, so what it assigns stays unknown.
  void Set(const std::string& name, Word value) {
    if (in_function_) set_in_function_.insert(name);
    state_.environment[name] = set_in_function_.contains(name) ? std::nullopt : std::move(value);
    set_since_sourcing_.insert(name);
  }

  void Visit(const ShellCommand& command) {
    in_function_ = command.in_function;
    const bool always = !command.conditional && !command.after_and;
    chain_has_test_ &= command.after_and;
    Start start{.conditional = command.conditional || chain_has_test_,
                .is_in_branch = command.conditional && !command.in_function};
    ShellWords words = command.words;
    for (std::string name; !words.empty() && !(name = AssignedName(words[0])).empty();) {
      Word value = AssignedValue(words[0], name);
      start.variables.emplace_back(name, std::move(value));
      words.remove_prefix(1);
    }
    if (words.empty()) {
      for (auto& [name, value] : start.variables) Set(name, always ? value : std::nullopt);
      return;
    }
    const Word name = Join(words[0]);
    chain_has_test_ |= IsOneOf(name, {"[", "[[", "test", "grep"});
    if (IsOneOf(name, {"ln", "cp", "mv", "install"})) NoteReplaced(Expand(words));
    if (ApplyBuiltin(name, words.subspan(1), command, always)) return;
    if (name == "exit") return VisitExit(words.subspan(1), always);
    const bool is_exec = name == "exec";
    if (is_exec) words.remove_prefix(1);
    if (words.empty()) return;  // "exec >log" only redirects.
    start.runs_arguments = IsAllArguments(words[0]);
    start.argv = Expand(words);
    if (!is_exec) {
      latest_argv_ = start.argv;
      if (!command.in_function) last_ = std::move(start);
    } else if (always) {
      certain_exec_ = std::move(start);
    } else if (start.runs_arguments) {
      arguments_exec_ = std::move(start);
    } else {
      alternatives_.push_back(start.argv);
      // In "prepare && exec app", the container fails unless it gets as far as the app.
      if (!command.in_function) last_ = std::move(start);
    }
  }

  // A script may put the build that suits the CPU in the place of the program that it then starts.
  void NoteReplaced(const std::vector<Word>& argv) {
    if (!argv.empty() && argv.back()) replaced_.emplace(BaseName(*argv.back()));
  }

  // A command before a successful exit has done the container's work, as an exec would.
  void VisitExit(ShellWords arguments, bool always) {
    ended_ = always;
    const Word status = arguments.empty() ? std::nullopt : Join(arguments[0]);
    if (always || latest_argv_.empty() || (status && status != "0")) return;
    alternatives_.push_back(std::exchange(latest_argv_, {}));
  }

  // Returns false if `name` is not a command that stays within the shell.
  bool ApplyBuiltin(const Word& name, ShellWords arguments, const ShellCommand& command,
                    bool always) {
    if (IsOneOf(name, {"export", "readonly", "declare", "typeset", "local"})) {
      for (const ShellWord& word : arguments) {
        const std::string variable = AssignedName(word);
        if (!variable.empty()) Set(variable, always ? AssignedValue(word, variable) : std::nullopt);
      }
    } else if (IsOneOf(name, {"read", "unset", "for", "select", "getopts"})) {
      for (const ShellWord& word : arguments) Set(word[0].text, std::nullopt);
    } else if (IsOneOf(name, {".", "source", "eval"})) {
      has_sourced_ = true;
      set_since_sourcing_.clear();
      if (name == "eval" && !command.in_function) last_.reset();
    } else if (IsOneOf(name, {"cd", "pushd", "popd"})) {
      const bool plain = always && name == "cd" && arguments.size() == 1;
      state_.working_folder = plain ? state_.Absolute(Join(arguments[0])) : std::nullopt;
    } else if (IsOneOf(name, {"set", "shift"})) {
      ChangeArguments(name == "shift", arguments, command, always);
    } else {
      return IsOneOf(name, {":", "[", "[[", "test", "true", "false", "echo", "printf", "trap",
                            "umask", "ulimit", "shopt", "return", "wait", "case"});
    }
    return true;
  }

  void ChangeArguments(bool is_shift, ShellWords words, const ShellCommand& command, bool always) {
    std::vector<Word>& argv = state_.argv;
    if (!is_shift) {
      const Word first = words.empty() ? Word("-") : Join(words[0]);
      if (first == "--") {
        words.remove_prefix(1);
      } else if (first && first->find_first_of("-+") == 0) {
        return;  // As in "set -e".
      }
    }
    if (always && !is_shift) {
      std::vector<Word> arguments = Expand(words);
      argv.resize(1);
      argv.insert(argv.end(), arguments.begin(), arguments.end());
    } else if (always && words.empty() && argv.size() > 1 && argv[1]) {
      spent_ += argv.size();
      argv.erase(argv.begin() + 1);
    } else if (!is_shift && std::any_of(words.begin(), words.end(), IsAllArguments)) {
      // The arguments stay, with more around them.
      if (const Word program = Join(words[0])) default_programs_.insert(*program);
    } else if (!command.in_function) {  // A function has arguments of its own.
      argv = {argv[0], std::nullopt};
    }
  }

  Invocation state_;
  size_t spent_ = 0;
  // A sourced file or an eval may have set any variable. Search paths are taken to stay usable.
  bool has_sourced_ = false;
  std::set<std::string> set_since_sourcing_;
  std::set<std::string> default_programs_;  // What some `set -- PROGRAM "$@"` puts first.
  std::set<std::string> set_in_function_;
  std::set<std::string> replaced_;  // The names of the files that it copies, moves or links to.
  bool in_function_ = false;
  bool chain_has_test_ = false;  // Among the commands so far that && joins.
  bool ended_ = false;
  std::optional<Start> certain_exec_;
  std::optional<Start> arguments_exec_;
  std::optional<Start> last_;      // Outside any function.
  std::vector<Word> latest_argv_;  // Of the latest command that was no exec, wherever it stands.
  std::vector<std::vector<Word>> alternatives_;
};

}  // namespace

std::optional<Handover> HandoverOf(absl::string_view script, const Invocation& shell) {
  const std::optional<std::vector<ShellCommand>> commands = ParseShell(script);
  if (!commands) return std::nullopt;
  return ScriptReader(shell).Read(*commands);
}

}  // namespace nodefit::entry_point
