#include "extender/cli/reports/explain.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "extender/cli/reports/spec_checks.h"
#include "extender/io/system/log.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"
#include "matcher/features/names.h"

namespace nodefit::reports {
namespace {

absl::Status CheckLookups(const decision::PodNeeds& needs) {
  for (const decision::PodImage& image : needs.images) {
    if (image.state.failure.ok()) continue;
    if (!image.is_unknown()) {
      Log(LogLevel::kWarning, "a broken artifact is passed over",
          {{"image", image.name}, {"error", image.state.failure.message()}});
      continue;
    }
    const char* effect = image.state.needs == nullptr ? "check nothing" : "leave that spec out";
    return doc::WithContext(
        absl::StrCat("cannot look up ", Printable(image.name), ", for which the scheduler would ",
                     image.holds_on_failure ? "hold the Pod" : effect),
        image.state.failure);
  }
  return absl::OkStatus();
}

absl::Status CheckSpecs(const decision::PodNeeds& needs, const ExplainQuestion& question) {
  std::vector<const matcher::Spec*> specs;
  for (const decision::PodImage& image : needs.images) {
    image.ForEachSpec([&](const matcher::Program& each) { specs.push_back(&each.spec()); });
  }
  for (const matcher::Spec* spec : specs) WarnOfIgnoredParts(*spec);
  return CheckTagsFlag(SplitList(absl::StrJoin(question.tags, ",")), specs);
}

// Whether some eligible node is turned down only for want of its NodeFeatures.
bool WaitsForNfd(const ExplainReport& report, const decision::Decision& decision) {
  return matcher::HasMore(matcher::Where(report.assessment().unfit(),
                                         [&](matcher::Slot slot) {
                                           return !decision.KnownMismatch(slot) &&
                                                  decision.CauseOf(slot).reason ==
                                                      matcher::Reason::kUnpublished;
                                         }),
                          {});
}

}  // namespace

std::vector<Unjudged> Explain(const Subjects& subjects, const ExplainQuestion& question,
                              absl::FunctionRef<void(const ExplainReport&)> visit) {
  const cluster::View& view = subjects.view;
  serve::Runtime& runtime = *subjects.runtime;
  // In a cluster without NodeFeatures the Pod would really wait. Files were more likely dumped
  // without them.
  const bool dump_is_incomplete = runtime.api() == nullptr && !view.has_node_features;
  decision::Decider decider;
  const auto judge = [&](const Subject& subject, const decision::Pod& pod) -> absl::Status {
    const decision::Decision decision = runtime.DecideAndWait(decider, pod, view);
    NODEFIT_RETURN_IF_ERROR(CheckLookups(decision.needs()));
    NODEFIT_RETURN_IF_ERROR(CheckSpecs(decision.needs(), question));
    const ExplainReport report(subject, pod, decision, view);
    if (dump_is_incomplete && !report.placeable() && WaitsForNfd(report, decision)) {
      return absl::FailedPreconditionError(
          "it needs NFD's features, but the --cluster files hold no valid NodeFeature; dump them "
          "with \"kubectl get nodes,nodefeatures -A -o json\"");
    }
    visit(report);
    return absl::OkStatus();
  };
  std::vector<Unjudged> unjudged = subjects.unjudged;
  runtime.VisitWithLookAhead(subjects.pods, view, [&](size_t i) {
    const absl::Status status = judge(subjects.subjects[i], subjects.pods[i]);
    if (!status.ok())
      unjudged.push_back({subjects.subjects[i].title, std::string(status.message())});
  });
  return unjudged;
}

}  // namespace nodefit::reports
