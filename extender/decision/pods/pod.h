#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "extender/cluster/view.h"
#include "extender/decision/pods/placement_spec.h"
#include "extender/images/look_ups/image_source.h"
#include "matcher/doc/selection.h"
#include "matcher/doc/value.h"
#include "matcher/infer/pod_facts.h"

namespace nodefit::decision {

inline constexpr absl::string_view kAnnotationPrefix = "nodefit.io/";
inline constexpr const char* kDeclaredAnnotation = "nodefit.io/declared-features";
inline constexpr const char* kCapabilitiesAnnotation = "nodefit.io/capabilities";
inline constexpr const char* kTagsAnnotation = "nodefit.io/tags";
inline constexpr const char* kRetryAnnotation = "nodefit.io/retry";
inline constexpr const char* kSteeredAnnotation = "nodefit.io/steered";

// What a decision reads of a Pod.
struct Pod {
  static constexpr size_t kMaxImages = 256;
  static constexpr size_t kMaxPullSecrets = 64;  // Later ones are not used.

  // Declared features are inferred here, by the config and version in `view`.
  static Pod From(const doc::Value& object, const cluster::View& view);
  // All that From() reads of an object under that config.
  static doc::Selection Fields(const config::Config& config);

  bool operator==(const Pod& other) const = default;
  bool IsExempt(const config::Config& config) const { return config.IsExempt(ns, priority_class); }

  std::string ns = "default";
  std::string name;
  std::string uid;
  std::string scheduler_name = "default-scheduler";
  std::string node_name;
  std::string priority_class;
  std::vector<std::string> images;         // Each once, as typed.
  std::vector<std::string> volume_images;  // Those that are only mounted.
  // Those among both that the kubelet never pulls for this Pod.
  std::vector<std::string> local_images;
  bool has_too_many_images = false;  // If so, these lists are empty.
  // Its images should be judged as their tags stood at this time or later; see images::Requester.
  absl::Time wants_tags_as_of = absl::InfiniteFuture();
  std::vector<std::string> pull_secrets;
  bool has_too_many_pull_secrets = false;
  std::map<std::string, std::string> annotations;  // nodefit's, without those that it writes.
  std::vector<std::string> inferred_features;
  matcher::PodFacts facts;
  PlacementSpec placement;
  absl::Time created = absl::InfinitePast();  // By the wall clock, if it says.
  // By the wall clock. It includes any time that the Pod was gated before that.
  absl::Time unschedulable_since = absl::InfiniteFuture();
};

// The image as that Pod would pull it.
images::ImageKey ImageKeyOf(matcher::Reference image, const std::string& ns,
                            const std::vector<std::string>& pull_secrets,
                            const config::Config& config);

// The Pod's PodScheduled condition, which the scheduler sets at its first failed attempt; or null.
const doc::Value& ScheduledCondition(const doc::Value& pod);

}  // namespace nodefit::decision
