#include "extender/cli/reports/audit.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "extender/decision/workloads/assessment.h"

namespace nodefit::reports {
namespace {

void AddCoverage(const decision::Pod& pod, const decision::PodNeeds& needs, size_t pods,
                 AuditReport& report) {
  for (const decision::PodImage& image : needs.images) {
    ImageCoverage& entry = report.images[image.name];
    entry.pods += pods;
    if (image.is_volume && entry.is_run) continue;
    const workloads::Coverage coverage = workloads::CoverageOf(image, needs);
    if (coverage < entry.coverage || entry.is_run == image.is_volume) {
      entry.coverage = coverage;
      entry.namespaces.clear();
    }
    entry.is_run = !image.is_volume;
    if (coverage == entry.coverage) entry.namespaces.insert(pod.ns);
  }
}

// Judges the Pods of one shape.
class ShapeAudit {
 public:
  ShapeAudit(const decision::Decision& decision, const decision::Placement& placement,
             const matcher::Snapshot& index, AuditReport& report)
      : decision_(decision),
        placement_(placement),
        index_(index),
        report_(report),
        why_unchecked_(WhyUnchecked(decision.needs())) {}

  void Add(const std::string& ns, const Census::Member& member) {
    const bool pending = member.node.empty();
    ++(pending ? report_.pending_pods : report_.running_pods);
    auto [findings, reason] = pending ? JudgePending() : JudgeRunning(index_.Find(member.node));
    if (findings == nullptr) {
      if (why_unchecked_.empty()) return;
      findings = &report_.unknown;
      reason = why_unchecked_;
    }
    const bool is_rejected =
        findings == &report_.unfit && !decision_.Fits(index_.Find(member.node));
    const bool can_move = is_rejected && !member.tied_to_node && assessment().has_home();
    (*findings)[{ns, member.workload}].push_back(
        {member.name, member.node, std::move(reason), can_move, is_rejected && !can_move});
  }

 private:
  // The list that the Pod belongs in, or null, and why.
  using Verdict = std::pair<AuditFindings*, std::string>;

  Verdict JudgeRunning(matcher::Slot slot) {
    if (const auto mismatch = decision_.KnownMismatch(slot))
      return {&report_.unfit, decision_.Describe(*mismatch)};
    // Such a Pod crashes, although it has no better node to be sent to.
    for (const decision::Decision::Cause& each : decision_.UnmetPreferences(slot)) {
      if (decision_.needs().needs[each.need].origin == matcher::Origin::kLearned)
        return {&report_.unfit, decision_.Describe(each)};
    }
    if (decision_.Fits(slot)) return {};
    const decision::Decision::Cause cause = decision_.CauseOf(slot);
    return {NeedsAPerson(cause.reason) ? &report_.unfit : &report_.unknown,
            decision_.Describe(cause)};
  }

  Verdict JudgePending() {
    if (!pending_verdict_) {
      pending_verdict_.emplace();
      if (!decision_.all_fit() && assessment().IsStuck()) {
        pending_verdict_ = {assessment().DependsOnUnknowns() ? &report_.unknown : &report_.stuck,
                            assessment().WhyNoHome()};
      }
    }
    return *pending_verdict_;
  }

  // It looks at every node, which most shapes do not need.
  const workloads::Assessment& assessment() {
    if (!assessment_) assessment_.emplace(decision_, placement_, index_);
    return *assessment_;
  }

  const decision::Decision& decision_;
  const decision::Placement& placement_;
  const matcher::Snapshot& index_;
  AuditReport& report_;
  const std::string why_unchecked_;
  std::optional<workloads::Assessment> assessment_;
  std::optional<Verdict> pending_verdict_;
};

}  // namespace

AuditReport Audit(const Census& census) {
  AuditReport report{.is_fleet_mixed = census.view().machines->mixed()};
  census.ForEachShape([&](const decision::Pod& pod, const decision::Decision& decision,
                          const decision::Placement& placement,
                          const std::vector<Census::Member>& members) {
    if (decision.needs().exempt) report.exempt_pods += members.size();
    AddCoverage(pod, decision.needs(), members.size(), report);
    ShapeAudit audit(decision, placement, *census.view().index, report);
    for (const Census::Member& member : members) audit.Add(pod.ns, member);
  });
  for (AuditFindings* findings : {&report.unfit, &report.stuck, &report.unknown}) {
    for (auto& [workload, pods] : *findings) {
      std::sort(pods.begin(), pods.end(),
                [](const auto& a, const auto& b) { return a.pod < b.pod; });
    }
  }
  return report;
}

}  // namespace nodefit::reports
