#pragma once

// How a command describes itself to the command line. Only main.cc sees CLI11, whose header is
// slow to compile.

#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"

namespace nodefit::cli {

// The exit status. An error is printed, and then counts as kCouldNotTell.
enum class Answer { kYes = 0, kNo = 1, kCouldNotTell = 2 };
using Result = absl::StatusOr<Answer>;

struct Flag {
  std::string names;  // "--config", "-o,--output", or "FILE" for a positional argument.
  std::variant<bool*, int*, double*, std::string*, std::vector<std::string>*> target;
  std::string value_name;  // For the help, such as "FILE".
  std::string help;
  bool required = false;
  std::vector<std::string> choices;
};

class Command {
 public:
  virtual ~Command() = default;

  // The targets are members of this object, and hold their defaults.
  virtual std::vector<Flag> Flags() = 0;
  // Results go to standard output, diagnostics to standard error.
  virtual Result Run() = 0;
};

inline Answer AnswerOf(bool yes) { return yes ? Answer::kYes : Answer::kNo; }

}  // namespace nodefit::cli
