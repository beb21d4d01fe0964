#include <iostream>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "extender/cmd/commands.h"
#include "extender/cmd/source_flags.h"
#include "extender/reports/explain.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/json.h"

namespace nodefit::cmd {
namespace {

using doc::Value;

class ExplainCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return WithSourceFlags(
        options_,
        {{"--pod", &question_.pod_file, "FILE", "A Pod, Deployment, Job or other workload"},
         {"--image", &question_.image, "REF", "An image, whose spec is looked up"},
         {"--spec", &question_.spec_file, "FILE", "A compatibility spec"},
         {"--tags", &question_.tags, "A,B", "With --image or --spec: judge by these sets alone"},
         OutputFlag(&format_)});
  }

  Result Run() override {
    Value workloads = Value::List();
    bool all_placeable = true;
    bool first = true;
    const auto print = [&](const std::string& name, const reports::ExplainReport& report) {
      all_placeable &= report.some_node_fits();
      if (format_ == "json") {
        workloads.Append(Value::Map()
                             .SetText("name", name)
                             .Set("nodes", report.NodesAsValue())
                             .Set("needs", report.NeedsAsValue())
                             .Set("warnings", report.WarningsAsValue()));
      } else {
        std::cout << (std::exchange(first, false) ? "" : "\n")
                  << Printable(name.empty() ? question_.pod_file : name) << ": " << report.AsText();
      }
    };
    NODEFIT_RETURN_IF_ERROR(reports::Explain(options_, question_, print));
    if (format_ == "json") {
      const Value& first_workload = workloads.items()[0];
      Value output = Value::Map()
                         .Set("nodes", first_workload["nodes"])
                         .Set("needs", first_workload["needs"])
                         .Set("warnings", first_workload["warnings"]);
      if (workloads.items().size() > 1) output.Set("workloads", std::move(workloads));
      std::cout << doc::ToPrettyJson(output);
    }
    return AnswerOf(all_placeable);
  }

 private:
  runtime::Options options_;
  reports::ExplainQuestion question_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> NewExplain() { return std::make_unique<ExplainCommand>(); }

}  // namespace nodefit::cmd
