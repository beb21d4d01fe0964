#pragma once

#include <string>
#include <vector>

#include "extender/images/entry_point/invocation.h"
#include "extender/registry/layers/file_tree.h"

namespace nodefit::entry_point {

// How many programs and scripts may hand over to one another.
inline constexpr int kMaxHandovers = 16;

// An ELF file that a container runs.
struct Program {
  layers::FoundFile file;
  Invocation invocation;
  // False if a shell starts it. What a script does cannot be known for sure without running it.
  bool certain = true;
};

struct Startup {
  std::vector<Program> programs;  // In the order in which they start.
  std::string stopped_because;    // Empty if the last program was reached. Safe to print.
  // How many words at the end of the command could be any others, or more, and lead to the same
  // programs. Nothing if one more word might change them, as for a shell.
  std::optional<size_t> idle_words;
};

// Follows a command through PATH, "#!" lines, wrappers such as tini, and shell scripts.
Startup FollowEntryPoint(const layers::FileTree& tree, Invocation invocation);

}  // namespace nodefit::entry_point
