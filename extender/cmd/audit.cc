#include <unistd.h>

#include <iostream>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "extender/cmd/source_flags.h"
#include "extender/cmd/table.h"
#include "extender/policy/workload.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/json.h"
#include "matcher/doc/status_macros.h"
#include "matcher/doc/text.h"

namespace nodefit::cmd {
namespace {

using doc::Value;

// A line on standard error that rewrites itself, if that is a terminal.
class Progress {
 public:
  ~Progress() { Show(""); }

  void Show(absl::string_view text) const {
    if (terminal_) std::cerr << "\r\x1b[K" << text << std::flush;
  }

 private:
  bool terminal_ = isatty(STDERR_FILENO) != 0;
};

struct RunningPod {
  policy::Pod pod;
  std::string workload;
};

struct AuditFinding {
  std::string pod;
  std::string node;
  std::string reason;
};

// By namespace and workload.
using AuditFindings = std::map<std::pair<std::string, std::string>, std::vector<AuditFinding>>;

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
  return absl::StrCat(heading, "\n", FormatTable(rows), "\n");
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
    NODEFIT_ASSIGN_OR_RETURN(const size_t total, CheckAll());
    if (format_ == "json") {
      std::cout << doc::ToPrettyJson(Value::Map()
                                         .Set("pods", Value::Integer(static_cast<int64_t>(total)))
                                         .Set("unfit", FindingsAsValue(unfit_))
                                         .Set("unknown", FindingsAsValue(unknown_)));
    } else {
      std::cout << FindingsAsText("On a node that does not fit:", unfit_)
                << FindingsAsText("Could not be checked:", unknown_) << total
                << " running Pods: " << CountPods(unfit_) << " do not fit their node, "
                << CountPods(unknown_) << " could not be checked\n";
    }
    if (!unfit_.empty() || unknown_.empty()) return AnswerOf(unfit_.empty());
    return absl::UnavailableError("some Pods could not be checked");
  }

 private:
  // Returns how many Pods there were.
  absl::StatusOr<size_t> CheckAll() {
    const Progress progress;
    progress.Show("Reading nodes");
    NODEFIT_ASSIGN_OR_RETURN(const std::unique_ptr<service::Core> core, ReadSourceOnce(options_));
    const cluster::ViewPtr view = core->source().views().Latest();
    std::vector<RunningPod> pods;
    const auto add = [&](const Value& object) {
      if (object["spec"]["nodeName"].text().empty() || policy::HasEnded(object)) return;
      pods.push_back({policy::Pod::From(object, *view), policy::WorkloadOf(object)});
      if (pods.size() % 100 == 0) progress.Show(absl::StrCat("Reading Pods: ", pods.size()));
    };
    if (core->api() == nullptr && core->file_pods().empty()) {
      return absl::NotFoundError(
          "the --cluster files hold no Pod; add the output of \"kubectl get pods -A -o json\"");
    }
    // As with Nodes, the last copy of a Pod counts.
    std::map<std::pair<std::string, std::string>, const Value*> file_pods;
    for (const Value& object : core->file_pods()) {
      const Value& metadata = object["metadata"];
      const std::string& name = metadata["name"].text();
      if (name.empty()) {
        add(object);
      } else {
        file_pods[{metadata["namespace"].text(), name}] = &object;
      }
    }
    for (const auto& [key, object] : file_pods) add(*object);
    if (core->api() != nullptr) {
      NODEFIT_RETURN_IF_ERROR(
          doc::WithContext("cannot list Pods", core->api()->List("/api/v1/pods", add)));
    }

    // Look-ups run a little ahead. Started all at once, they would pass their deadline in the
    // queue.
    constexpr size_t kAhead = 16;
    policy::Decider decider(core->images());
    for (size_t i = 0, fetched = 0; i < pods.size(); ++i) {
      for (; fetched < std::min(i + kAhead, pods.size()); ++fetched) {
        policy::Prefetch(pods[fetched].pod, *view->config, core->images());
      }
      if (i % 10 == 0) progress.Show(absl::StrCat("Checking Pods: ", i, " of ", pods.size()));
      Judge(pods[i], core->DecideAndWait(decider, pods[i].pod, *view), *view);
    }
    return pods.size();
  }

  void Judge(const RunningPod& running, const policy::Decision& decision,
             const cluster::View& view) {
    const policy::Pod& pod = running.pod;
    const auto note = [&](AuditFindings& findings, std::string reason) {
      findings[{pod.ns, running.workload}].push_back({pod.name, pod.node_name, std::move(reason)});
    };
    const matcher::Slot slot = view.index->Find(pod.node_name);
    if (const auto mismatch = decision.KnownMismatch(slot)) {
      return note(unfit_, decision.Describe(*mismatch));
    }
    if (!decision.Fits(slot)) {
      // Enforcement would hold this Pod's replacement until someone acts.
      const policy::Decision::Cause cause = decision.CauseOf(slot);
      return note(cause.reason >= policy::Reason::kSpecRequired ? unfit_ : unknown_,
                  decision.Describe(cause));
    }
    for (const policy::Decision::Image& image : decision.images()) {
      if (image.checked) continue;
      return note(unknown_, absl::StrCat("cannot look up ", doc::Printable(image.name), ": ",
                                         image.state.failure.message()));
    }
  }

  service::CoreOptions options_;
  std::string format_;
  AuditFindings unfit_;
  AuditFindings unknown_;
};

const bool kAuditRegistered =
    RegisterCommand<AuditCommand>("audit", "List the running Pods whose node does not fit them");

}  // namespace
}  // namespace nodefit::cmd
