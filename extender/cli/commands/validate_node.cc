
#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "extender/cli/commands/commands.h"
#include "extender/cli/commands/output.h"
#include "extender/cli/commands/source_flags.h"
#include "extender/cli/host/report.h"
#include "extender/cli/reports/table.h"
#include "extender/cli/reports/validation.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"

namespace nodefit::cli {
namespace {

class ValidateNodeCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return {
        {"--image", &question_.image, "REF", "The image or other OCI artifact whose spec to check"},
        {"--spec", &question_.spec_file, "FILE", "The spec to check"},
        {"--features", &question_.features_file, "FILE",
         "Exported features or a NodeFeature, in place of this machine's"},
        {"--root", &question_.root, "DIR",
         "Where the host's /proc, /sys, /etc, /boot and /lib are"},
        {"--tags", &question_.tags, "A,B", "Check only the sets with these tags"},
        {"--platform", &question_.platform, "OS[/ARCH]",
         "The image's platform; by default this machine's"},
        ConfigFlag(&question_.config_file),
        PlainHttpFlag(&question_.plain_http),
        CaFileFlag(&question_.ca_file),
        output_.AsFlag(),
        {"--output-json", &as_data_, "", "The same as -o json, which has the form that NFD prints"},
        {"--registry-username", &question_.username, "NAME", "Log in to the registry as this user"},
        {"--registry-password-stdin", &question_.password_on_stdin, "",
         "Read that user's password from standard input"},
        {"--registry-token-stdin", &question_.token_on_stdin, "",
         "Read a bearer token from standard input"},
    };
  }

  Result Run() override {
    as_data_ |= output_.is_data();
    NODEFIT_ASSIGN_OR_RETURN(const reports::Validation result, reports::ValidateNode(question_));
    if (!result.wrong_platform.empty()) {
      if (as_data_) output_.Print(doc::Value::List());
      (as_data_ ? std::cerr : std::cout) << "Not compatible: " << result.wrong_platform << ".\n";
      return Answer::kNo;
    }
    if (as_data_) {
      output_.Print(host::NfdReport(result.trace));
    } else {
      std::cout << Tables(*result.spec, result.trace);
    }
    if (result.fits == matcher::Truth::kUnknown) {
      return absl::UnknownError(absl::StrCat(
          "cannot tell, because the verdict depends on what is not known of this machine:\n  ",
          absl::StrJoin(host::MissingFacts(result.trace, result.inventory), "\n  ")));
    }
    const bool fits = result.fits == matcher::Truth::kYes;
    if (!as_data_)
      std::cout << TerminalPalette().Verdict(fits, fits ? "Compatible." : "Not compatible.")
                << "\n";
    return AnswerOf(fits);
  }

 private:
  static std::string Tables(const matcher::Program& program, const matcher::Trace& trace) {
    std::string text;
    for (const matcher::Trace::SetStep& step : trace.sets) {
      const matcher::CompatibilitySet& set = *step.set;
      absl::StrAppend(&text, "Set ", &set - program.spec().sets.data() + 1);
      if (!set.tag.empty()) absl::StrAppend(&text, ", tag ", Printable(set.tag));
      if (set.weight != 0) absl::StrAppend(&text, ", weight ", set.weight);
      if (!set.description.empty()) absl::StrAppend(&text, " (", Printable(set.description), ")");
      absl::StrAppend(&text, ": ", host::TruthName(step.truth), "\n",
                      reports::FormatTable(host::ReportRows(step), "  "), "\n");
    }
    return text;
  }

  reports::ValidationQuestion question_;
  Output output_;
  bool as_data_ = false;
};

}  // namespace

std::unique_ptr<Command> NewValidateNode() { return std::make_unique<ValidateNodeCommand>(); }

}  // namespace nodefit::cli
