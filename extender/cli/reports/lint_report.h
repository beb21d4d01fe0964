#pragma once

#include <string>
#include <vector>

#include "matcher/spec/parse.h"

namespace nodefit::reports {

struct LintReport {
  struct Entry {
    std::string file;
    matcher::Finding finding;
  };

  size_t files = 0;  // How many were checked.
  std::vector<Entry> findings;
  std::vector<std::string> unreadable;  // Each names its file and the cause.
};

// Checks specs, ImageRequirements and configs. In a folder, files of other kinds are passed over.
LintReport Lint(const std::vector<std::string>& paths);

}  // namespace nodefit::reports
