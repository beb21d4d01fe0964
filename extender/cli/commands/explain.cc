#include "extender/cli/reports/explain.h"

#include <iostream>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "extender/cli/commands/commands.h"
#include "extender/cli/commands/output.h"
#include "extender/cli/commands/progress.h"
#include "extender/cli/commands/source_flags.h"
#include "extender/io/system/log.h"
#include "matcher/base/status_macros.h"

namespace nodefit::cli {
namespace {

using doc::Value;

// The JSON or YAML of `explain`: one workload's report, or a list of them under `workloads`.
class ExplainDocument {
 public:
  ExplainDocument(std::unique_ptr<doc::Writer> writer, bool has_several)
      : writer_(std::move(writer)), has_several_(has_several) {
    writer_->BeginMap();
    if (!has_several_) return;
    writer_->Key("workloads");
    writer_->BeginList();
  }

  void Add(const reports::ExplainReport& report) {
    if (has_several_) writer_->BeginMap();
    report.Write(*writer_);
    if (has_several_) writer_->EndMap();
  }

  void Finish(bool all_placeable, const std::vector<reports::Unjudged>& unjudged) {
    Value rest = Value::Map();
    if (has_several_) {
      writer_->EndList();
      rest.Set("placeable", Value::Bool(all_placeable && unjudged.empty()));
    } else if (!unjudged.empty()) {
      for (const char* key : {"nodes", "needs", "warnings"}) rest.Set(key, Value::List());
    }
    Value list = Value::List();
    for (const auto& [title, cause] : unjudged)
      list.Append(Value::Map().SetText("object", title).SetText("cause", cause));
    writer_->WriteMembers(rest.Set("unjudged", std::move(list)));
    writer_->EndMap();
  }

 private:
  const std::unique_ptr<doc::Writer> writer_;
  const bool has_several_;
};

class ExplainCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return WithReportFlags(
        options_,
        {{"WORKLOAD", &question_.resources, "TYPE/NAME",
          "Workloads in the cluster, such as deploy/web"},
         FilenameFlag(&question_.files, "Pods and workloads of any kind"),
         NamespaceFlag(&options_.ns, "The workloads' namespace; given alone, all workloads in it"),
         AllNamespacesFlag(&question_.all_namespaces, "The workloads of every namespace"),
         SelectorFlag(&question_.selector),
         {"--image", &question_.images, "REF", "An image; repeat it for a Pod with several"},
         {"--spec", &question_.spec_file, "FILE", "A compatibility spec"},
         {"--tags", &question_.tags, "A,B", "With --image or --spec: judge by these sets alone"},
         output_.AsFlag({"table", "wide", "json", "yaml"})});
  }

  Result Run() override {
    NODEFIT_ASSIGN_OR_RETURN(const reports::Subjects subjects,
                             reports::Subjects::Gather(Progress().ShownFor(options_), question_));
    const std::vector<reports::Unjudged> unjudged =
        output_.is_data() ? PrintData(subjects) : PrintText(subjects);
    FlushLog();
    for (const auto& [title, cause] : unjudged)
      std::cerr << "nodefit: cannot judge " << title << ": " << cause << "\n";
    if (!all_placeable_) return Answer::kNo;
    return unjudged.empty() ? Answer::kYes : Answer::kCouldNotTell;
  }

 private:
  std::vector<reports::Unjudged> PrintData(const reports::Subjects& subjects) {
    ExplainDocument document(output_.NewWriter(),
                             subjects.subjects.size() + subjects.unjudged.size() > 1);
    std::vector<reports::Unjudged> unjudged =
        reports::Explain(subjects, question_, [&](const reports::ExplainReport& report) {
          all_placeable_ &= report.placeable();
          document.Add(report);
        });
    document.Finish(all_placeable_, unjudged);
    return unjudged;
  }

  std::vector<reports::Unjudged> PrintText(const reports::Subjects& subjects) {
    bool printed = false;
    std::vector<reports::Unjudged> unjudged =
        reports::Explain(subjects, question_, [&](const reports::ExplainReport& report) {
          all_placeable_ &= report.placeable();
          std::cout << (std::exchange(printed, true) ? "\n" : "")
                    << report.AsText(output_.format() == "wide", TerminalPalette());
        });
    if (printed && question_.about_workloads())
      std::cout << "\nFree room on the nodes, volumes, and rules between Pods are not modelled.\n";
    return unjudged;
  }

  serve::Options options_;
  reports::ExplainQuestion question_;
  Output output_;
  bool all_placeable_ = true;
};

}  // namespace

std::unique_ptr<Command> NewExplain() { return std::make_unique<ExplainCommand>(); }

}  // namespace nodefit::cli
