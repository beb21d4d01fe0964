#include "extender/cli/reports/audit.h"

#include <algorithm>
#include <iostream>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "extender/cli/commands/commands.h"
#include "extender/cli/commands/fleet_command.h"
#include "extender/cli/reports/table.h"
#include "matcher/base/status_macros.h"

namespace nodefit::cli {
namespace {

using doc::Value;
using reports::AuditFinding;
using reports::AuditFindings;
using reports::AuditReport;

bool AllCanMove(const std::vector<AuditFinding>& pods) {
  return std::all_of(pods.begin(), pods.end(),
                     [](const auto& each) { return each.other_node_fits; });
}

void WriteFindings(const AuditFindings& findings, bool with_prospects, doc::Writer& writer) {
  writer.BeginList();
  for (const auto& [owner, pods] : findings) {
    Value list = Value::List();
    for (const AuditFinding& each : pods) {
      list.Append(Value::Map()
                      .SetText("name", each.pod)
                      .SetText("node", each.node)
                      .SetText("reason", each.reason));
    }
    Value workload =
        Value::Map().SetText("namespace", owner.first).SetText("workload", owner.second);
    if (with_prospects) workload.Set("otherNodeFits", Value::Bool(AllCanMove(pods)));
    writer.Write(workload.Set("pods", std::move(list)));
  }
  writer.EndList();
}

void WriteAudit(const AuditReport& report, doc::Writer& writer) {
  writer.BeginMap();
  writer.WriteMembers(Value::Map()
                          .Set("pods", Value::Integer(report.running_pods))
                          .Set("pendingPods", Value::Integer(report.pending_pods))
                          .Set("exemptPods", Value::Integer(report.exempt_pods)));
  for (const auto& [key, findings] :
       {std::pair("unfit", &report.unfit), std::pair("pending", &report.stuck),
        std::pair("unknown", &report.unknown)}) {
    writer.Key(key);
    WriteFindings(*findings, findings == &report.unfit, writer);
  }
  writer.Key("images");
  writer.BeginList();
  for (const auto& [image, entry] : report.images) {
    writer.Write(
        Value::Map()
            .SetText("image", image)
            .SetText("coverage", NameOf(entry.coverage))
            .Set("pods", Value::Integer(entry.pods))
            .Set("namespaces", Value::Strings({entry.namespaces.begin(), entry.namespaces.end()})));
  }
  writer.EndList();
  writer.EndMap();
}

std::string FirstAndCount(const std::set<std::string>& names) {
  return reports::OrDash(names.size() <= 2 ? absl::StrJoin(names, ",")
                                           : absl::StrCat(*names.begin(), " +", names.size() - 1));
}

std::string FindingsAsText(const std::string& heading, const AuditFindings& findings,
                           bool with_prospects) {
  if (findings.empty()) return "";
  std::vector<std::vector<std::string>> rows = {
      {"NAMESPACE", "WORKLOAD", "PODS", "NODES", "REASON"}};
  if (with_prospects) rows[0].insert(rows[0].end() - 1, "ANOTHER NODE FITS");
  for (const auto& [owner, pods] : findings) {
    std::map<std::pair<std::string, bool>, std::pair<size_t, std::set<std::string>>> alike;
    for (const AuditFinding& each : pods) {
      auto& [count, nodes] = alike[{each.reason, each.other_node_fits}];
      ++count;
      if (!each.node.empty()) nodes.insert(each.node);
    }
    for (const auto& [verdict, found] : alike) {
      std::vector<std::string>& row = rows.emplace_back(
          std::vector<std::string>{owner.first, owner.second, absl::StrCat(found.first),
                                   FirstAndCount(found.second), verdict.first});
      if (with_prospects) row.insert(row.end() - 1, verdict.second ? "yes" : "no");
    }
  }
  return absl::StrCat(heading, "\n", reports::FormatTable(rows), "\n");
}

size_t CountPods(const AuditFindings& findings) {
  size_t count = 0;
  for (const auto& [owner, pods] : findings) count += pods.size();
  return count;
}

std::string SummaryOf(const AuditReport& report) {
  std::string text = absl::StrCat(report.running_pods, " running Pods: ", CountPods(report.unfit),
                                  " do not fit their node, ", CountPods(report.unknown),
                                  " could not be checked\n");
  if (report.pending_pods != 0)
    absl::StrAppend(&text, report.pending_pods, " pending Pods: ", CountPods(report.stuck),
                    " fit no node\n");
  if (report.exempt_pods != 0) absl::StrAppend(&text, report.exempt_pods, " Pods are exempt\n");
  const auto stranded = std::count_if(
      report.unfit.begin(), report.unfit.end(),
      [](const auto& each) { return std::ranges::any_of(each.second, &AuditFinding::strands); });
  if (stranded != 0)
    absl::StrAppend(&text, "Enforcing would strand ", stranded,
                    " workload(s) when their Pods are replaced\n");
  return text;
}

// The least covered come first. Unless `all`, a long list ends early.
std::string CoverageAsText(const AuditReport& report, bool all) {
  if (report.images.empty()) return "";
  constexpr size_t kMostRows = 30;
  std::vector<std::vector<std::string>> rows = {{"IMAGE", "COVERAGE", "PODS", "NAMESPACES"}};
  std::vector<std::string> counts;
  for (const char* name : workloads::kCoverageNames) {
    size_t count = 0;
    for (const auto& [image, entry] : report.images) {
      if (NameOf(entry.coverage) != absl::string_view(name)) continue;
      ++count;
      if (all || rows.size() <= kMostRows)
        rows.push_back({image, name, absl::StrCat(entry.pods), FirstAndCount(entry.namespaces)});
    }
    if (count != 0) counts.insert(counts.begin(), absl::StrCat(count, " ", name));
  }
  const size_t left_out = report.images.size() + 1 - rows.size();
  return absl::StrCat(
      "\nCoverage of ", report.images.size(), " images: ", absl::StrJoin(counts, ", "), "\n",
      reports::FormatTable(rows),
      left_out == 0 ? "" : absl::StrCat("and ", left_out, " more; -o wide lists them\n"));
}

class AuditCommand : public FleetCommand {
 public:
  std::vector<Flag> Flags() override {
    return WithFleetFlags({{"--require-coverage", &requires_coverage_, "",
                            "Exit with 1 if an image has no spec, inferred need or profile"}});
  }

  Result Run() override {
    NODEFIT_ASSIGN_OR_RETURN(const AuditReport report, AuditWithProgress());
    const auto uncovered =
        std::count_if(report.images.begin(), report.images.end(),
                      [](const auto& each) { return each.second.falls_short(); });
    if (output().is_data()) {
      WriteAudit(report, *output().NewWriter());
    } else {
      const reports::Palette palette = TerminalPalette();
      std::cout << FindingsAsText(palette.Bad("On a node that does not fit:"), report.unfit, true)
                << FindingsAsText(palette.Bad("Pending, and no node fits:"), report.stuck, false)
                << FindingsAsText(palette.Doubtful("Could not be checked:"), report.unknown, false)
                << SummaryOf(report)
                << CoverageAsText(report, requires_coverage_ || output().format() == "wide");
      if (uncovered != 0) {
        const std::string text = absl::StrCat(
            uncovered, " image(s) have neither a spec nor an inferred need, and are not examined");
        std::cout << (requires_coverage_ ? palette.Bad(text) : palette.Doubtful(text))
                  << (report.is_fleet_mixed
                          ? "; `nodefit explain --image` says why.\n"
                          : "; the nodes are all alike, so only images that crash are read.\n");
      }
    }
    if (!report.unfit.empty() || !report.stuck.empty() || (requires_coverage_ && uncovered != 0))
      return Answer::kNo;
    if (report.unknown.empty()) return Answer::kYes;
    return absl::UnavailableError("some Pods could not be checked");
  }

 private:
  absl::StatusOr<AuditReport> AuditWithProgress() const {
    const Progress progress;
    NODEFIT_ASSIGN_OR_RETURN(const reports::Census census, TakeCensus(progress));
    NODEFIT_RETURN_IF_ERROR(census.CheckSelection());
    return reports::Audit(census);
  }

  bool requires_coverage_ = false;
};

}  // namespace

std::unique_ptr<Command> NewAudit() { return std::make_unique<AuditCommand>(); }

}  // namespace nodefit::cli
