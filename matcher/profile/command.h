#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "matcher/doc/selection.h"
#include "matcher/doc/value.h"

namespace nodefit::profile {

// An argument or a variable's value. It is nullopt if only the running container would know it.
using Word = std::optional<std::string>;
using Variables = std::map<std::string, Word>;

// The kubelet replaces $(NAME) by a variable of the Pod's, and $$ by $. It leaves any other name.
Word ExpandPodVariables(absl::string_view text, const Variables& variables);
// What a container's `env` sets.
Variables VariablesOf(const doc::Value& env);

// All that a Pod's container says about which of its image's programs it runs.
struct Command {
  // A larger one is not examined.
  static constexpr size_t kMaxBytes = size_t{128} << 10;

  // Leaves out the mounts of tokens and devices, which admission adds to what a template says.
  static Command Of(const doc::Value& container);
  // Adds all that Of() reads of the containers at `path`.
  static void Select(absl::string_view path, doc::Selection& fields);

  // As an entry of a Pod's `containers`.
  doc::Value ToValue() const;
  size_t bytes() const;
  // Drops the variables that can have no bearing unless `bears` holds for their name.
  void KeepVariables(absl::FunctionRef<bool(const std::string&)> bears);

  auto operator<=>(const Command& other) const = default;

  std::vector<std::string> command;
  std::vector<std::string> args;
  std::string working_folder;
  std::vector<std::string> mounts;
  std::string env;  // As JSON, since few scheduling calls need to look into it.
  bool has_hidden_variables = false;
};

// The parts of a Command that an examination depended on. Say `solver --shard=7` starts an ELF
// program. Then one word bears on it, and the findings hold for every other shard too.
struct Scope {
  // Stands for this many words and more, so that few hashes are ever worked out for one command.
  static constexpr size_t kAllWords = 8;

  bool operator==(const Scope& other) const = default;

  size_t words = kAllWords;            // Of `command` and then `args`.
  std::vector<std::string> variables;  // Sorted.
};

// Stands for all commands that agree within a scope, and does not reveal them.
struct CommandId {
  bool operator==(const CommandId& other) const = default;

  Scope scope;
  std::string hash;            // Of the words, working folder and mounts.
  std::string variables_hash;  // Empty if the Pod sets none of the scope's.
};

// Holds one Command against many ids, and does no work twice. Thread-compatible.
class CommandMatcher {
 public:
  explicit CommandMatcher(const Command& command) : command_(command) {}

  CommandId IdIn(Scope scope);
  bool Matches(const CommandId& id);

 private:
  const std::string& HashOfWords(size_t count);
  std::string HashOfVariables(const std::vector<std::string>& names);
  const Variables& variables();

  const Command& command_;
  std::map<size_t, std::string> hashes_;
  std::optional<Variables> variables_;
};

}  // namespace nodefit::profile
