#include "extender/reports/audit.h"

#include <functional>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "extender/policy/workload.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"

namespace nodefit::reports {
namespace {

void AddVerdict(const policy::Pod& pod, const std::string& workload,
                const policy::Decision& decision, matcher::Slot slot, AuditReport& report) {
  const auto note = [&](AuditFindings& findings, std::string reason) {
    findings[{pod.ns, workload}].push_back({pod.name, pod.node_name, std::move(reason)});
  };
  if (const auto mismatch = decision.KnownMismatch(slot)) {
    return note(report.unfit, decision.Describe(*mismatch));
  }
  if (!decision.Fits(slot)) {
    const policy::Decision::Cause cause = decision.CauseOf(slot);
    return note(NeedsAPerson(cause.reason) ? report.unfit : report.unknown,
                decision.Describe(cause));
  }
  for (const policy::PodImage& image : decision.needs().images) {
    if (!image.unchecked()) continue;
    return note(report.unknown, absl::StrCat("cannot look up ", Printable(image.name), ": ",
                                             image.state.failure.message()));
  }
}

}  // namespace

absl::StatusOr<AuditReport> Audit(const runtime::Options& options,
                                  absl::FunctionRef<void(absl::string_view)> progress) {
  progress("Reading nodes");
  NODEFIT_ASSIGN_OR_RETURN(const auto runtime, runtime::Runtime::ReadOnce(options));
  const cluster::ViewPtr view = runtime->source().views().Latest();
  std::vector<policy::Pod> pods;
  std::vector<std::string> workloads;
  NODEFIT_RETURN_IF_ERROR(runtime->ForEachPod("", [&](const doc::Value& object) {
    if (object["spec"]["nodeName"].text().empty() || policy::HasEnded(object)) return;
    pods.push_back(policy::Pod::From(object, *view));
    workloads.push_back(policy::WorkloadOf(object));
    if (pods.size() % 100 == 0) progress(absl::StrCat("Reading Pods: ", pods.size()));
  }));

  AuditReport report{pods.size()};
  policy::Decider decider;
  runtime->VisitWithLookAhead(pods, *view, [&](size_t i) {
    if (i % 10 == 0) progress(absl::StrCat("Checking Pods: ", i, " of ", pods.size()));
    AddVerdict(pods[i], workloads[i], runtime->DecideAndWait(decider, pods[i], *view),
               view->index->Find(pods[i].node_name), report);
  });
  return report;
}

}  // namespace nodefit::reports
