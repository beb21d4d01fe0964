#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace nodefit::entry_point {

// A part of a word in a shell script, before expansion.
struct ShellPiece {
  enum class Kind {
    kText,
    kVariable,      // $NAME, ${NAME} or ${NAME:-fallback}; also $0, $1 and $@.
    kScriptFolder,  // $(dirname "$0").
    kUnknown,       // Any other expansion, or a wildcard.
  };

  Kind kind = Kind::kText;
  std::string text;  // For a variable, its name.
  bool quoted = false;
  std::string fallback;
};

using ShellWord = std::vector<ShellPiece>;

// A simple command, without its redirections.
struct ShellCommand {
  std::vector<ShellWord> words;
  // It may not run, or not in this shell: it is in a branch, loop, function, group or pipeline, in
  // the background, or after ||.
  bool conditional = false;
  bool after_and = false;  // It follows &&.
  bool in_function = false;
};

// Lists a script's simple commands in the order of its text. It knows enough of sh and bash to tell
// which ones always run, and gives nothing if quotes or blocks do not balance.
std::optional<std::vector<ShellCommand>> ParseShell(absl::string_view script);

}  // namespace nodefit::entry_point
