#include "extender/decision/needs/pod_needs.h"

#include <algorithm>
#include <utility>

#include <array>
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "extender/decision/needs/annotations.h"
#include "extender/decision/needs/examined_needs.h"
#include "extender/decision/needs/image_requirements.h"
#include "extender/decision/needs/learned_needs.h"
#include "matcher/base/text.h"
#include "matcher/features/names.h"
#include "matcher/infer/local_images.h"
#include "matcher/needs/checks.h"

namespace nodefit::decision {
namespace {

using matcher::Origin;

std::string Shown(absl::string_view text) { return Printable(text, 400); }

bool IsPresumed(const matcher::Need& need) { return need.strength == matcher::Strength::kPresumed; }

// One call of NeedsOf().
class NeedCollector {
 public:
  NeedCollector(const Pod& pod, const cluster::View& view, images::ImageSource& images, Tags tags)
      : pod_(pod),
        view_(view),
        config_(*view.config),
        images_(images),
        may_wait_(tags != Tags::kAsCached),
        wants_tags_as_of_(tags == Tags::kAsCached ? absl::InfinitePast() : pod.wants_tags_as_of),
        claims_(view.gpu_claims.Resolve(pod.ns, pod.facts)),
        inference_(facts(), {config_.infer.cuda, config_.check_platform, view.platforms},
                   result_.needs, result_.warnings) {}

  PodNeeds Collect() && {
    if (pod_.IsExempt(config_)) return {.exempt = true};
    if (pod_.has_too_many_images) {
      HoldFor(Reason::kTooManyImages, absl::StrCat("the Pod has more than nodefit's limit of ",
                                                   Pod::kMaxImages, " images"));
      return std::move(result_);
    }
    AddRequests();
    if (config_.infer.enabled) inference_.AddRuntimeNeeds();
    for (const std::string& name : pod_.images) AddImage({.name = name});
    for (const std::string& name : pod_.volume_images) AddImage({.name = name, .is_volume = true});
    AddRequirementNeeds();
    NotePresuming();
    NoteUnknownClaims();
    if (view_.awaits_requirements) HoldForRequirements();
    CheckTags();
    if (!view_.synced && result_.constrained()) {
      HoldFor(Reason::kUnsynced, "nodefit is still loading the cluster's nodes");
    }
    return std::move(result_);
  }

 private:
  const matcher::PodFacts& facts() const { return claims_.facts ? *claims_.facts : pod_.facts; }

  // Of several holds, one that a person must mend wins over one that will pass by itself.
  void HoldFor(Reason reason, std::string text) {
    using enum Reason;
    static constexpr std::array kWeakestFirst = {kUnsynced,     kLookupPending,     kLookupFailed,
                                                 kSpecRequired, kInvalidAnnotation, kDraining,
                                                 kTooManyImages};
    const auto rank = [](Reason each) { return std::ranges::find(kWeakestFirst, each); };
    if (!result_.hold || rank(result_.hold->reason) < rank(reason))
      result_.hold = {reason, std::move(text)};
  }

  void HoldForRequirements() {
    HoldFor(Reason::kUnsynced, "nodefit is still loading the cluster's ImageRequirements");
  }

  void NoteUnknownClaims() {
    if (!config_.infer.enabled || config_.infer.cuda == matcher::CudaMode::kOff) return;
    if (claims_.awaited) {
      HoldFor(Reason::kUnsynced, "nodefit is still loading the cluster's resource claims");
    }
    for (const std::string& image : claims_.unchecked_images) {
      result_.warnings.push_back({image,
                                  "a GPU that it claims gets no CUDA check, since this account "
                                  "may not list ResourceClaims or their templates"});
    }
  }

  void HoldForDraining(const std::string& feature) {
    HoldFor(Reason::kDraining, absl::StrCat("nodefit places no new Pod that needs the feature ",
                                            feature, ", which is being rolled back"));
  }

  void AddRequests() {
    absl::StatusOr<PodRequests> requests = ReadRequests(pod_, view_);
    if (!requests.ok()) {
      HoldFor(Reason::kInvalidAnnotation, std::string(requests.status().message()));
      requests = PodRequests{.declared_features = pod_.inferred_features};
    }
    result_.tags = std::move(requests->tags);
    result_.declared_features = std::move(requests->declared_features);
    const std::vector<std::string>& declared = result_.declared_features;
    for (const std::string& name : config_.declared.draining) {
      if (std::count(declared.begin(), declared.end(), name) != 0) HoldForDraining(name);
    }
    if (!declared.empty()) {
      result_.needs.push_back({matcher::DeclaredCheck(declared), Origin::kDeclaredFeature});
    }
    if (!requests->capabilities.empty()) {
      result_.needs.push_back(
          {matcher::CapabilityCheck(std::move(requests->capabilities)), Origin::kAnnotation});
    }
  }

  void AddImage(PodImage image) {
    image.is_local =
        std::count(pod_.local_images.begin(), pod_.local_images.end(), image.name) != 0;
    if (image.is_volume && !image.is_local && !config_.check_platform) return;
    absl::StatusOr<matcher::Reference> reference = matcher::Reference::Parse(image.name);
    const config::ImageRule& rule =
        reference.ok() ? config_.RuleFor(*reference) : config_.RuleForText(image.name);
    image.looked_up = rule.LooksUp() && !image.is_local;
    image.must_be_checked = rule.require_spec || rule.hold_on_failure;
    if (rule.spec_file != nullptr && !image.is_volume) {
      image.spec_file = rule.spec_file;
      AddSpec(rule.spec_file, Origin::kSpecFile, image.name, /*required=*/false);
    }
    if (reference.ok() && !image.is_volume) {
      AttachRequirements(view_.requirements->Find(pod_.ns, *reference), image);
    }
    // A specFile is a spec, so it satisfies requireSpec.
    const bool needs_artifact =
        rule.require_spec && !rule.spec_file && !image.is_volume && !HasClusterSpec(image);
    if (image.is_local) AddLocalImageNeeds(image, needs_artifact);
    if (image.looked_up) {
      image.holds_on_failure = rule.hold_on_failure || needs_artifact;
      image.state = reference.ok() ? LookUp(*std::move(reference), image)
                                   : images::ImageState{.failure = reference.status()};
      AddRegistryNeeds(image, needs_artifact);
    }
    if (InfersFrom(image) && config_.repair.learn && !image.skipped() && !image.state.pending)
      AddLearnedNeeds(pod_, image, *view_.lessons->set, result_.needs);
    result_.images.push_back(std::move(image));
  }

  void AddLocalImageNeeds(const PodImage& image, bool needs_artifact) {
    if (needs_artifact) {
      HoldFor(Reason::kSpecRequired,
              absl::StrCat("nodefit requires a compatibility spec for ", Shown(image.name),
                           ", and under imagePullPolicy: Never only a specFile or a "
                           "ClusterImageRequirement can give one"));
    }
    if (!config_.infer.enabled || !image.infers) return;
    result_.needs.push_back({matcher::LocalImageCheck(image.name), Origin::kLocalImage, image.name,
                             matcher::Strength::kPresumed});
  }

  void NotePresuming() {
    if (std::none_of(result_.needs.begin(), result_.needs.end(), IsPresumed)) return;
    result_.presuming = Presuming::Of(pod_, view_);
  }

  bool InfersFrom(const PodImage& image) const {
    return config_.infer.enabled && image.infers && !image.is_volume;
  }

  images::ImageState LookUp(matcher::Reference reference, const PodImage& image) {
    images::ImageKey key = ImageKeyOf(std::move(reference), pod_.ns, pod_.pull_secrets, config_);
    images::Requester requester{pod_.ns};
    if (!image.is_volume) requester.wants_tags_as_of = wants_tags_as_of_;
    if (InfersFrom(image)) requester.configs_for = view_.platforms;
    requester.checks_any_tag = InfersFrom(image) && view_.examiner_runs && view_.machines->mixed();
    images::ImageState state = images_.Get(key, requester);
    if (state.pending) result_.pending_lookups.push_back(std::move(key));
    return state;
  }

  void AddRegistryNeeds(PodImage& image, bool needs_artifact) {
    const images::ImageState& state = image.state;
    if (state.pending) {
      return HoldFor(Reason::kLookupPending,
                     "waiting for the registry to answer for " + Shown(image.name));
    }
    if (image.holds_on_failure && image.is_unknown()) {
      return HoldFor(Reason::kLookupFailed,
                     absl::StrCat("nodefit cannot look up ", Shown(image.name), ": ",
                                  Shown(state.failure.message())));
    }
    if (state.needs == nullptr) return;
    if (config_.check_platform && !state.needs->platforms.empty()) {
      result_.needs.push_back({matcher::PlatformCheck(state.needs), Origin::kPlatform, image.name});
    }
    if (state.needs->HasSpec() && !image.is_volume) {
      AddSpec(state.needs, Origin::kArtifact, image.name, needs_artifact);
    } else if (needs_artifact) {
      HoldFor(Reason::kSpecRequired, absl::StrCat("nodefit requires a compatibility spec for ",
                                                  Shown(image.name), ", which has none"));
    }
    if (!InfersFrom(image)) return;
    inference_.AddImageNeeds(image.name, *state.needs, image.not_inferred_on);
    AddExaminedNeeds(pod_, facts(), view_, image, result_.needs);
    if (image.examination.state == Examination::State::kAwaited) AwaitProfile(image);
  }

  void AwaitProfile(const PodImage& image) {
    const absl::Time until = pod_.created + config_.lookups.patience;
    if (may_wait_ && view_.examiner_runs && view_.clock->WallTime() < until)
      result_.awaited_profile = {image.name, pod_.placement, until};
  }

  void AddSpec(const matcher::ImageNeedsPtr& specs, Origin origin, const std::string& image,
               bool required) {
    result_.needs.push_back({matcher::SpecCheck(specs, result_.tags, required), origin, image});
    CheckDraining(*specs);
  }

  // An object that matches several of the images asks the same each time, so it adds one need.
  void AddRequirementNeeds() {
    absl::flat_hash_set<const matcher::Requirement*> added;
    for (const PodImage& image : result_.images) {
      for (const matcher::RequirementPtr& each : image.requirements) {
        if (each->compatibilities == nullptr || !added.insert(each.get()).second) continue;
        result_.needs.push_back(each->NeedFor(image.name, result_.tags));
        if (each->strength == matcher::Strength::kRequired) CheckDraining(*each->compatibilities);
      }
    }
  }

  // A spec that has a way to do without a draining feature holds no Pod.
  void CheckDraining(const matcher::ImageNeeds& specs) {
    for (const std::string& name : config_.declared.draining) {
      bool all_need_it = true;
      specs.ForEachSpec([&](const matcher::Program& spec) {
        all_need_it &= spec.AlwaysRequires(matcher::kDeclaredFeatures, name, result_.tags);
      });
      if (all_need_it) HoldForDraining(name);
    }
  }

  void CheckTags() {
    for (const std::string& tag : result_.tags) {
      bool may_exist = false;
      for (const PodImage& image : result_.images) {
        may_exist |= image.state.pending || image.state.spec_is_unknown();
        image.ForEachSpec([&](const matcher::Program& spec) { may_exist |= spec.HasTag(tag); });
      }
      if (may_exist) continue;
      if (view_.lacks_requirements) return HoldForRequirements();
      return HoldFor(Reason::kInvalidAnnotation,
                     absl::StrCat("invalid annotation ", kTagsAnnotation,
                                  ": no image of the Pod has a set with the tag ", Quoted(tag)));
    }
  }

  const Pod& pod_;
  const cluster::View& view_;
  const config::Config& config_;
  images::ImageSource& images_;
  const bool may_wait_;
  const absl::Time wants_tags_as_of_;
  PodNeeds result_;
  const cluster::ClusterClaims::Resolution claims_;
  matcher::Inference inference_;
};

}  // namespace

std::string PodImage::DescribeFailure() const {
  const char* effect = "the last good result stays in force";
  if (state.needs != nullptr && absl::IsInvalidArgument(state.failure)) {
    effect = state.spec_is_unknown() ? "that spec is not checked"
                                     : "the newest valid spec stays in force";
  }
  if (state.needs == nullptr) effect = "the image is not checked";
  if (is_unknown() && holds_on_failure) effect = "the Pod waits";
  return absl::StrCat("Cannot look up ", Shown(name), ", so ", effect, ": ",
                      state.failure.message());
}

Presuming Presuming::Of(const Pod& pod, const cluster::View& view) {
  Presuming presuming{pod.placement, view.config->infer.presume_for};
  absl::Time since = pod.unschedulable_since;
  if (since == absl::InfiniteFuture()) return presuming;
  if (const auto ungated = view.ungated->find(pod.uid); ungated != view.ungated->end())
    since = std::max(since, ungated->second);
  presuming.lapses_at = since + presuming.patience;
  presuming.has_lapsed = view.clock->WallTime() >= presuming.lapses_at;
  return presuming;
}

bool PodNeeds::constrained() const {
  return std::any_of(needs.begin(), needs.end(), [this](const matcher::Need& need) {
    return need.RejectsUnknownNodes() ||
           (IsPresumed(need) && IsStated(need.origin) && presuming && presuming->MayReject(need));
  });
}

PodNeeds NeedsOf(const Pod& pod, const cluster::View& view, images::ImageSource& images,
                 Tags tags) {
  return NeedCollector(pod, view, images, tags).Collect();
}

Tags TagsForScheduling(const Pod& pod, const config::Config& config) {
  const bool holds = config.NamespaceMode(pod.ns) == config::Mode::kEnforce &&
                     config.waking.enabled && config.Serves(pod.scheduler_name);
  return holds ? Tags::kCheckForNewPod : Tags::kAsCached;
}

}  // namespace nodefit::decision
