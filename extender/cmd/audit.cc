#include <iostream>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "extender/cmd/commands.h"
#include "extender/cmd/progress.h"
#include "extender/cmd/source_flags.h"
#include "extender/reports/audit.h"
#include "extender/reports/table.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/json.h"

namespace nodefit::cmd {
namespace {

using doc::Value;

using reports::AuditFinding;
using reports::AuditFindings;

Value FindingsAsValue(const AuditFindings& findings) {
  Value workloads = Value::List();
  for (const auto& [owner, pods] : findings) {
    Value list = Value::List();
    for (const AuditFinding& each : pods) {
      list.Append(Value::Map()
                      .SetText("name", each.pod)
                      .SetText("node", each.node)
                      .SetText("reason", each.reason));
    }
    workloads.Append(Value::Map()
                         .SetText("namespace", owner.first)
                         .SetText("workload", owner.second)
                         .Set("pods", std::move(list)));
  }
  return workloads;
}

std::string FindingsAsText(absl::string_view heading, const AuditFindings& findings) {
  if (findings.empty()) return "";
  std::vector<std::vector<std::string>> rows = {
      {"NAMESPACE", "WORKLOAD", "PODS", "NODES", "REASON"}};
  for (const auto& [owner, pods] : findings) {
    std::map<std::string, std::pair<size_t, std::set<std::string>>> by_reason;
    for (const AuditFinding& each : pods) {
      ++by_reason[each.reason].first;
      by_reason[each.reason].second.insert(each.node);
    }
    for (const auto& [reason, found] : by_reason) {
      const auto& [count, nodes] = found;
      rows.push_back({owner.first, owner.second, absl::StrCat(count),
                      nodes.size() <= 2 ? absl::StrJoin(nodes, ",")
                                        : absl::StrCat(*nodes.begin(), " +", nodes.size() - 1),
                      reason});
    }
  }
  return absl::StrCat(heading, "\n", reports::FormatTable(rows), "\n");
}

size_t CountPods(const AuditFindings& findings) {
  size_t count = 0;
  for (const auto& [owner, pods] : findings) count += pods.size();
  return count;
}

class AuditCommand : public Command {
 public:
  std::vector<Flag> Flags() override { return WithSourceFlags(options_, {OutputFlag(&format_)}); }

  Result Run() override {
    NODEFIT_ASSIGN_OR_RETURN(const reports::AuditReport report, AuditWithProgress());
    const auto& [total, unfit, unknown] = report;
    if (format_ == "json") {
      std::cout << doc::ToPrettyJson(Value::Map()
                                         .Set("pods", Value::Integer(static_cast<int64_t>(total)))
                                         .Set("unfit", FindingsAsValue(unfit))
                                         .Set("unknown", FindingsAsValue(unknown)));
    } else {
      std::cout << FindingsAsText("On a node that does not fit:", unfit)
                << FindingsAsText("Could not be checked:", unknown) << total
                << " running Pods: " << CountPods(unfit) << " do not fit their node, "
                << CountPods(unknown) << " could not be checked\n";
    }
    if (!unfit.empty() || unknown.empty()) return AnswerOf(unfit.empty());
    return absl::UnavailableError("some Pods could not be checked");
  }

 private:
  absl::StatusOr<reports::AuditReport> AuditWithProgress() const {
    const Progress progress;
    return reports::Audit(options_, [&](absl::string_view text) { progress.Show(text); });
  }

  runtime::Options options_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> NewAudit() { return std::make_unique<AuditCommand>(); }

}  // namespace nodefit::cmd
