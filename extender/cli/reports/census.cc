#include "extender/cli/reports/census.h"

#include "absl/strings/str_cat.h"
#include "extender/cli/reports/crash_review.h"
#include "extender/cli/reports/live_objects.h"
#include "extender/decision/pods/workload.h"
#include "extender/decision/workloads/templates.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"

namespace nodefit::reports {

absl::StatusOr<Census> Census::Take(const serve::Options& options, const std::string& selector) {
  Census census;
  census.options_ = options;
  census.selector_text_ = selector;
  NODEFIT_ASSIGN_OR_RETURN(census.selector_, workloads::LabelSelector::Parse(selector));
  options.ShowProgress("Reading nodes");
  NODEFIT_ASSIGN_OR_RETURN(census.runtime_, serve::Runtime::ReadOnce(options));
  census.view_ = census.runtime_->source().views().Latest();
  size_t count = 0;
  CrashReview crashes;
  NODEFIT_RETURN_IF_ERROR(census.runtime_->ForEachPod(options.ns, [&](const doc::Value& pod) {
    if (++count % 500 == 0) options.ShowProgress(absl::StrCat("Reading Pods: ", count));
    crashes.Add(pod, *census.view_);
    if (decision::HasEnded(pod) || !census.selector_.Selects(pod)) return;
    census.Add(pod, {pod["metadata"]["name"].text(), decision::WorkloadOf(pod),
                     pod["spec"]["nodeName"].text(), workloads::IsTiedToItsNode(pod)});
  }));
  cluster::View taught = *census.view_;
  crashes.Teach(*census.runtime_, taught);
  census.view_ = std::make_shared<const cluster::View>(std::move(taught));
  return census;
}

absl::Status Census::CheckSelection() const {
  const std::string selection = DescribeSelection(options_.ns, selector_text_);
  if (selection.empty() || !members_.empty()) return absl::OkStatus();
  return absl::NotFoundError("found no running or pending Pod" + selection);
}

void Census::Add(const doc::Value& pod, Member member) {
  const size_t shape = shapes_.Add(pod, *view_, /*is_template=*/member.name.empty());
  members_.resize(shapes_.size());
  members_[shape].push_back(std::move(member));
}

absl::Status Census::AddDormantWorkloads() {
  if (runtime_->api() == nullptr) return absl::OkStatus();
  return ForEachBuiltInWorkload(*runtime_->api(), options_.ns, [this](const doc::Value& object) {
    const std::string& kind = object["kind"].text();
    const doc::Value& spec = object["spec"];
    if (kind != "CronJob" && spec["replicas"].AsInteger() != 0 && spec["suspend"].AsBool() != true)
      return;
    for (const workloads::Template& each : workloads::FindTemplates(object).found) {
      if (selector_.Selects(each.pod))
        Add(each.pod, {.workload = absl::StrCat(kind, "/", object["metadata"]["name"].text())});
    }
  });
}

void Census::ForEachShape(Visitor visit) const {
  size_t total = 0;
  for (const std::vector<Member>& members : members_) total += members.size();
  size_t done = 0;
  decision::Decider decider;
  runtime_->VisitWithLookAhead(shapes_.pods(), *view_, [&](size_t shape) {
    if (shape % 10 == 0)
      options_.ShowProgress(absl::StrCat("Checking Pods: ", done, " of ", total));
    const decision::Pod& pod = shapes_.pods()[shape];
    visit(pod, runtime_->DecideAndWait(decider, pod, *view_), shapes_.placement(shape),
          members_[shape]);
    done += members_[shape].size();
  });
}

std::string DescribeSelection(const std::string& ns, const std::string& selector) {
  const std::string flags =
      (ns.empty() ? "" : " -n " + Quoted(ns)) + (selector.empty() ? "" : " -l " + Quoted(selector));
  return flags.empty() ? "" : " with" + flags;
}

std::string WhyUnchecked(const decision::PodNeeds& needs) {
  for (const decision::PodImage& image : needs.images) {
    if (!image.is_unknown()) continue;
    return absl::StrCat("cannot look up ", Printable(image.name), ": ",
                        image.state.failure.message());
  }
  return "";
}

}  // namespace nodefit::reports
