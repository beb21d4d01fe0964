#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "extender/cluster/view.h"
#include "extender/decision/pods/pod.h"
#include "extender/images/look_ups/image_source.h"
#include "matcher/infer/inference.h"
#include "matcher/needs/need.h"
#include "matcher/needs/requirement.h"

namespace nodefit::decision {

// The first step of the decision: from a Pod to what it needs. It looks at no node.

using matcher::Reason;

// How far the examiner has come with an image, for the commands and platforms that matter to a Pod.
struct Examination {
  // Where those differ, the later one of these stands for all.
  enum class State : uint8_t { kNotCalledFor, kDone, kFailed, kAwaited, kSlow };

  State state = State::kNotCalledFor;
  std::string problem;  // Of kFailed. Safe to print.
};

// One of a Pod's images, and what is known of it.
struct PodImage {
  // Whether something that counts for this image could not be had, not even an older result.
  bool is_unknown() const {
    return state.spec_is_unknown() && (!is_volume || state.needs == nullptr);
  }
  // Whether the Pod is placed all the same.
  bool unchecked() const { return is_unknown() && !holds_on_failure; }
  bool skipped() const { return !looked_up && spec_file == nullptr && !is_local; }

  // What went wrong and what follows for the Pod. REQUIRES: state.failure is an error.
  std::string DescribeFailure() const;

  // Visits the specs that apply on some platform.
  template <typename Visit>
  void ForEachSpec(Visit visit) const {
    if (spec_file != nullptr) visit(*spec_file->spec);
    if (state.needs != nullptr && !is_volume) state.needs->ForEachSpec(visit);
    for (const matcher::RequirementPtr& each : requirements) {
      if (each->compatibilities != nullptr) visit(*each->compatibilities->spec);
    }
  }

  std::string name;        // As the Pod has it.
  bool is_volume = false;  // It is mounted and not run, so only its platform counts.
  bool is_local = false;   // The node runs a copy of its own, of which no registry knows.
  bool looked_up = false;
  bool holds_on_failure = false;
  bool must_be_checked = false;  // Its rule has requireSpec or Hold, wherever its spec comes from.
  images::ImageState state;      // What its registry says.
  matcher::ImageNeedsPtr spec_file;  // What the config says; may be null.
  // The ImageRequirements and ClusterImageRequirements that match it.
  std::vector<matcher::RequirementPtr> requirements;
  // False if one of them has `infer: false` and no `platforms`.
  bool infers = true;
  // The `platforms` of the others that have `infer: false`. Sorted.
  std::vector<matcher::Platform> not_inferred_on;
  Examination examination;
};

// Why no node fits a Pod, whatever the nodes are like.
struct Hold {
  Reason reason;
  std::string text;
};

// All that decides, besides the nodes, whether a Pod's presumed needs are in force.
struct Presuming {
  static Presuming Of(const Pod& pod, const cluster::View& view);

  // A Pod that has only one node to go to has nowhere better.
  bool HasChoice() const { return !placement.one_per_node && placement.pinned_to.empty(); }
  // A crash has confirmed a learned need, so that one does not lapse.
  bool MayReject(const matcher::Need& need) const {
    return HasChoice() && (!has_lapsed || need.origin == matcher::Origin::kLearned);
  }

  PlacementSpec placement;
  absl::Duration patience;  // infer.presumeFor.
  // By the wall clock. It lies at no time for a Pod that the scheduler has not turned away.
  absl::Time lapses_at = absl::InfiniteFuture();
  bool has_lapsed = false;
};

// A profile that is worth waiting for, if the Pod's eligible nodes differ.
struct AwaitedProfile {
  std::string image;
  PlacementSpec placement;
  absl::Time until;  // By the wall clock.
};

struct PodNeeds {
  // Whether the Pod has a need that a node of which nothing is known does not meet. A Pod without
  // one is an ordinary Pod, which nodefit's own troubles must not hold back.
  bool constrained() const;
  // When its wait for a profile or its presumed needs will lapse, by the wall clock, if that is yet
  // to come.
  absl::Time next_lapse() const {
    if (awaited_profile) return awaited_profile->until;
    return presuming && !presuming->has_lapsed ? presuming->lapses_at : absl::InfiniteFuture();
  }

  bool exempt = false;  // If so, all else is empty.
  std::vector<matcher::Need> needs;
  std::optional<Presuming> presuming;  // Present if one of them is presumed.
  std::optional<Hold> hold;
  std::optional<AwaitedProfile> awaited_profile;  // Decider::HoldForProfile() makes a hold of it.
  std::vector<matcher::ImageWarning> warnings;
  std::vector<images::ImageKey> pending_lookups;
  std::vector<PodImage> images;
  std::vector<std::string> declared_features;
  std::vector<std::string> tags;
};

// Whether a Pod that is newer than a tag's cached result waits for the tag to be resolved again,
// and a new Pod for its images' profiles. That suits a Pod that is being placed, and that something
// will come back to.
enum class Tags : uint8_t { kAsCached, kCheckForNewPod };

// Never waits for the network; it starts the look-ups that it misses.
PodNeeds NeedsOf(const Pod& pod, const cluster::View& view, images::ImageSource& images,
                 Tags tags = Tags::kAsCached);

// kCheckForNewPod if holding the Pod back would take effect, and nodefit would wake it afterwards.
Tags TagsForScheduling(const Pod& pod, const config::Config& config);

}  // namespace nodefit::decision
