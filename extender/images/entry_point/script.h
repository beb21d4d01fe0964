#pragma once

#include <optional>
#include <vector>

#include "absl/strings/string_view.h"
#include "extender/images/entry_point/invocation.h"

namespace nodefit::entry_point {

// What a shell script ends by starting.
struct Handover {
  Invocation main;
  // What it starts in place of `main` under some condition.
  std::vector<std::vector<Word>> alternatives;
};

// Reads a script without running it. The main command is the first `exec` that always runs; else an
// `exec "$@"` anywhere; else the last command, unless a condition guards it. Gives nothing if there
// is none, or if the script cannot be parsed. The argv of `shell` is $0 and the script's arguments.
std::optional<Handover> HandoverOf(absl::string_view script, const Invocation& shell);

}  // namespace nodefit::entry_point
