#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_join.h"
#include "extender/cli/commands/commands.h"
#include "extender/cli/commands/output.h"
#include "extender/cli/commands/source_flags.h"
#include "extender/cli/reports/lint_report.h"
#include "matcher/doc/documents.h"

namespace nodefit::cli {
namespace {

class LintCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return {{"PATH", &paths_, "",
             "Specs, ImageRequirements, configs, or folders of them; - is standard input"},
            FilenameFlag(&flagged_paths_, "The same"),
            {"--strict", &strict_, "", "Exit with 1 on a warning too"},
            output_.AsFlag()};
  }

  Result Run() override {
    using doc::Value;
    paths_.insert(paths_.end(), flagged_paths_.begin(), flagged_paths_.end());
    if (paths_.empty()) return absl::InvalidArgumentError("give a file or a folder to check");
    const reports::LintReport report = reports::Lint(paths_);
    const reports::Palette palette = TerminalPalette();
    bool passed = true;
    Value findings = Value::List();
    for (const auto& [file, finding] : report.findings) {
      const bool error = finding.severity == matcher::Finding::Severity::kError;
      passed &= !error && !strict_;
      findings.Append(Value::Map()
                          .SetText("file", file)
                          .Set("line", Value::Integer(finding.place.line))
                          .Set("column", Value::Integer(finding.place.column))
                          .SetText("severity", error ? "error" : "warning")
                          .SetText("message", finding.message));
      if (output_.is_data()) continue;
      std::cout << doc::Locate(file, finding.place) << ": "
                << (error ? palette.Bad("error") : palette.Doubtful("warning")) << ": "
                << finding.message << "\n";
    }
    if (output_.is_data()) {
      output_.Print(Value::Map()
                        .Set("files", Value::Integer(report.files))
                        .Set("findings", std::move(findings)));
    }
    if (report.unreadable.empty()) return AnswerOf(passed);
    return absl::UnavailableError(absl::StrJoin(report.unreadable, "; "));
  }

 private:
  std::vector<std::string> paths_;
  std::vector<std::string> flagged_paths_;
  bool strict_ = false;
  Output output_;
};

}  // namespace

std::unique_ptr<Command> NewLint() { return std::make_unique<LintCommand>(); }

}  // namespace nodefit::cli
