#include "matcher/lint/lint.h"

#include <iostream>

#include "absl/strings/str_join.h"
#include "extender/base/files.h"
#include "extender/cmd/commands.h"
#include "matcher/doc/documents.h"

namespace nodefit::cmd {
namespace {

class LintCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return {{"FILE", &files_, "", "Specs or ImageRequirements to check; - is standard input", true},
            {"--strict", &strict_, "", "Exit with 1 on a warning too"}};
  }

  Result Run() override {
    bool passed = true;
    std::vector<std::string> unreadable;
    for (const std::string& file : files_) {
      absl::StatusOr<std::string> bytes = ReadFile(file);
      if (!bytes.ok()) {
        unreadable.emplace_back(bytes.status().message());
        continue;
      }
      for (const matcher::Finding& finding : matcher::LintSpec(*std::move(bytes))) {
        const bool error = finding.severity == matcher::Finding::Severity::kError;
        std::cout << doc::Locate(file, finding.place) << (error ? ": error: " : ": warning: ")
                  << finding.message << "\n";
        passed &= !error && !strict_;
      }
    }
    if (!unreadable.empty()) return absl::UnavailableError(absl::StrJoin(unreadable, "; "));
    return AnswerOf(passed);
  }

 private:
  std::vector<std::string> files_;
  bool strict_ = false;
};

}  // namespace

std::unique_ptr<Command> NewLint() { return std::make_unique<LintCommand>(); }

}  // namespace nodefit::cmd
