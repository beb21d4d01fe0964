#pragma once

#include <string>
#include <vector>

namespace nodefit::cli {

// The names of the commands in a group such as "rollout", or at the top level if it is empty.
std::vector<std::string> CommandsIn(const std::string& group);

// What the last of `words` may become. They are those after the program's name, and the last may
// be empty.
std::vector<std::string> Complete(std::vector<std::string> words);

}  // namespace nodefit::cli
