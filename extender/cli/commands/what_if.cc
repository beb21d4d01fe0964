#include "extender/cli/reports/what_if.h"

#include <iostream>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "extender/cli/commands/commands.h"
#include "extender/cli/commands/fleet_command.h"
#include "extender/cli/reports/changed_fleet.h"
#include "extender/cli/reports/table.h"
#include "extender/io/system/log.h"
#include "matcher/base/status_macros.h"

namespace nodefit::cli {
namespace {

using doc::Value;

Value WorkloadsAsValue(const reports::WhatIfFindings& findings) {
  Value list = Value::List();
  for (const auto& [name, finding] : findings) {
    list.Append(Value::Map()
                    .SetText("namespace", name.first)
                    .SetText("workload", name.second)
                    .Set("pods", Value::Integer(finding.pods))
                    .SetText("reason", absl::StrJoin(finding.reasons, "; ")));
  }
  return list;
}

std::string WorkloadsAsText(const std::string& heading, const reports::WhatIfFindings& findings) {
  if (findings.empty()) return "";
  std::vector<std::vector<std::string>> rows = {{"NAMESPACE", "WORKLOAD", "PODS", "REASON"}};
  for (const auto& [name, finding] : findings)
    rows.push_back({name.first, name.second, absl::StrCat(finding.pods),
                    absl::StrJoin(finding.reasons, "; ")});
  return absl::StrCat(heading, "\n", reports::FormatTable(rows), "\n");
}

class WhatIfCommand : public FleetCommand {
 public:
  std::vector<Flag> Flags() override {
    return WithFleetFlags({{"--remove-pool", &change_.removed_pools, "POOL",
                            "A pool whose nodes go away; repeatable"},
                           {"--replace-pool", &change_.replaced_pools, "POOL=NODE|FILE",
                            "A pool whose nodes become like that node, or like a file of exported "
                            "features; repeatable"}});
  }

  Result Run() override {
    if (change_.removed_pools.empty() && change_.replaced_pools.empty())
      return absl::InvalidArgumentError("give --remove-pool or --replace-pool");
    NODEFIT_ASSIGN_OR_RETURN(const reports::WhatIfReport report, AskWithProgress());
    if (output().is_data()) {
      output().Print(Value::Map()
                         .Set("stranded", WorkloadsAsValue(report.stranded))
                         .Set("unknown", WorkloadsAsValue(report.unknown))
                         .Set("alreadyUnplaceable", WorkloadsAsValue(report.homeless)));
    } else {
      const reports::Palette palette = TerminalPalette();
      std::cout << WorkloadsAsText(palette.Bad("Would lose their last fitting node:"),
                                   report.stranded)
                << WorkloadsAsText(palette.Doubtful("Could not be checked:"), report.unknown)
                << WorkloadsAsText("Have no fitting node even now:", report.homeless)
                << palette.Verdict(
                       report.stranded.empty(),
                       absl::StrCat(report.stranded.size(), " of ", report.workloads.size(),
                                    " workloads would be stranded."))
                << " Free room on the remaining nodes is not modelled.\n";
    }
    if (!report.stranded.empty() || report.unknown.empty())
      return AnswerOf(report.stranded.empty());
    return absl::UnavailableError("some workloads could not be checked");
  }

 private:
  absl::StatusOr<reports::WhatIfReport> AskWithProgress() const {
    const Progress progress;
    NODEFIT_ASSIGN_OR_RETURN(reports::Census census, TakeCensus(progress));
    NODEFIT_ASSIGN_OR_RETURN(const reports::ChangedFleet changed,
                             reports::ChangeFleet(census.view(), change_));
    if (const absl::Status added = census.AddDormantWorkloads(); !added.ok()) {
      if (!absl::IsPermissionDenied(added)) return added;
      Log(LogLevel::kWarning, "workloads that have no Pod at the moment are left out",
          {{"error", added.message()}});
    }
    NODEFIT_RETURN_IF_ERROR(census.CheckSelection());
    return reports::AskWhatIf(census, changed);
  }

  reports::FleetChange change_;
};

}  // namespace

std::unique_ptr<Command> NewWhatIf() { return std::make_unique<WhatIfCommand>(); }

}  // namespace nodefit::cli
