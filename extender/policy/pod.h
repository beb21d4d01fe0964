#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "extender/cluster/view.h"
#include "matcher/doc/json_cursor.h"
#include "matcher/doc/value.h"

namespace nodefit::policy {

inline constexpr absl::string_view kAnnotationPrefix = "nodefit.io/";
inline constexpr const char* kDeclaredAnnotation = "nodefit.io/declared-features";
inline constexpr const char* kCapabilitiesAnnotation = "nodefit.io/capabilities";
inline constexpr const char* kTagsAnnotation = "nodefit.io/tags";
inline constexpr const char* kRetryAnnotation = "nodefit.io/retry";

// What a decision reads of a Pod.
struct Pod {
  static constexpr size_t kMaxPullSecrets = 64;  // Later ones are not used.

  // Declared features are inferred here, by the config and version in `view`.
  static Pod From(const doc::Value& object, const cluster::View& view);

  std::string ns = "default";
  std::string name;
  std::string uid;
  std::string scheduler_name = "default-scheduler";
  std::string node_name;
  bool node_critical = false;
  std::vector<std::string> images;  // Each once, as typed.
  std::vector<std::string> pull_secrets;
  std::map<std::string, std::string> annotations;  // nodefit's, without the one that it writes.
  std::vector<std::string> inferred_features;
};

// Reads a Pod's JSON without the members that are large and of no use here.
absl::StatusOr<doc::Value> ReadPodJson(doc::JsonCursor& cursor);

// The Pod that a Pod, Deployment, Job, CronJob or other workload stands for; null if it has none.
doc::Value PodOfWorkload(const doc::Value& workload);

}  // namespace nodefit::policy
