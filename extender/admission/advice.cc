#include "extender/admission/advice.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "extender/decision/pods/workload.h"
#include "extender/decision/verdicts/tally.h"
#include "extender/decision/workloads/assessment.h"
#include "extender/decision/workloads/templates.h"
#include "matcher/base/text.h"
#include "matcher/doc/json.h"

namespace nodefit::admission {
namespace {

// One thread answers all reviews, so these bound what a single one can cost.
constexpr size_t kMostTemplates = 16;
constexpr size_t kMostComparisons = 2'000'000;

// One call of Advise().
class Adviser {
 public:
  Adviser(const Review& review, const cluster::View& view, images::ImageSource& images,
          decision::Decider& decider, bool steers)
      : review_(review), view_(view), images_(images), decider_(decider), steers_(steers) {}

  Advice Conclude() && {
    const workloads::Templates templates =
        workloads::FindTemplates(review_.object(), kMostTemplates);
    for (const workloads::Template& each : templates.found) {
      subject_ = review_.WritesPod()           ? "the Pod"
                 : templates.found.size() == 1 ? "the Pod template"
                                               : "the Pod template " + Printable(each.path, 100);
      Consider(each);
    }
    subject_ = "the object";
    if (!templates.omissions.empty()) NoteUnchecked(templates.omissions[0].cause);
    return std::move(advice_);
  }

 private:
  void Warn(absl::string_view text) {
    advice_.warnings.push_back(Printable(absl::StrCat("nodefit: ", subject_, " ", text), 1000));
  }

  // A dry run is a question, and silence would pass for a yes. On a real write it would be noise.
  void NoteUnchecked(absl::string_view cause) {
    if (review_.is_dry_run()) Warn(absl::StrCat("was not fully checked: ", cause));
  }

  void Consider(const workloads::Template& each) {
    decision::Pod pod = decision::Pod::From(each.pod, view_);
    if (!review_.ns().empty()) pod.ns = review_.ns();
    pod.placement.one_per_node = each.on_every_node;
    // The guard judges a Pod that names its node.
    if (review_.WritesPod() && !pod.node_name.empty()) return;
    const decision::Decision decision = decider_.Decide(pod, view_, images_);
    const decision::PodNeeds& needs = decision.needs();
    advice_.pending_lookups.insert(advice_.pending_lookups.end(), needs.pending_lookups.begin(),
                                   needs.pending_lookups.end());
    if (decision.provisional())
      return NoteUnchecked("nodefit is still working on it; ask again in a moment");
    bool held_for_want_of_credentials = false;
    for (const decision::PodImage& image : needs.images) {
      if (!image.unchecked() && !(image.is_unknown() && image.state.inconclusive)) continue;
      NoteUnchecked(
          absl::StrCat("cannot look up ", image.name, ": ", image.state.failure.message()));
      held_for_want_of_credentials |= image.holds_on_failure;
    }
    // The real Pod is looked up with its credentials, and may well not be held.
    if (held_for_want_of_credentials) return;
    if (decision.all_fit()) return;
    if (!steers_ && !view_.config->Serves(pod.scheduler_name) && pod.node_name.empty()) {
      Warn(absl::StrCat("has needs, but its scheduler ", Quoted(pod.scheduler_name),
                        " does not ask nodefit and steering is off; set schedulerName: ",
                        view_.config->scheduler_names[0]));
    }
    CheckNodes(decision, pod.placement);
  }

  void CheckNodes(const decision::Decision& decision, const decision::PlacementSpec& spec) {
    const decision::Placement placement(spec);
    const size_t cost = placement.cost() * view_.index->node_count();
    if (cost > comparisons_left_) return NoteUnchecked("its affinity or tolerations are too long");
    comparisons_left_ -= cost;
    if (!spec.one_per_node && workloads::HasHome(decision, placement, *view_.index)) return;
    const workloads::Assessment assessment(decision, placement, *view_.index);
    if (!spec.one_per_node) {
      if (assessment.IsStuck()) Warn("fits no node that it can use: " + assessment.WhyNoHome());
    } else if (const size_t unfit = matcher::Count(assessment.unfit()); unfit != 0) {
      Warn(absl::StrCat("does not fit ", unfit, " of the ", matcher::Count(assessment.eligible()),
                        " nodes that the DaemonSet targets: ",
                        decision::Summarize(decision::TallyCauses(decision, assessment.unfit()))));
    }
  }

  const Review& review_;
  const cluster::View& view_;
  images::ImageSource& images_;
  decision::Decider& decider_;
  const bool steers_;
  size_t comparisons_left_ = kMostComparisons;
  std::string subject_;  // What the next warning is about.
  Advice advice_;
};

bool WantsAdvice(const Review& review) {
  const doc::Value& object = review.object();
  if (!decision::ControllerOf(object).is_null() ||
      !object["metadata"]["deletionTimestamp"].is_null())
    return false;
  if (review.WritesPod()) return review.creates();
  // Controllers keep changing a workload's metadata and status.
  return review.WritesOtherObject() &&
         (review.creates() || review.is_dry_run() ||
          doc::ToJson(object["spec"]) != doc::ToJson(review.old_object()["spec"]));
}

}  // namespace

Advice Advise(const Review& review, const cluster::View& view, images::ImageSource& images,
              decision::Decider& decider, bool steers) {
  if (!WantsAdvice(review)) return {};
  return Adviser(review, view, images, decider, steers).Conclude();
}

}  // namespace nodefit::admission
