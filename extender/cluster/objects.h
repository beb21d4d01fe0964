#pragma once

// What nodefit keeps of Node and NodeFeature objects.

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "matcher/doc/value.h"
#include "matcher/features/feature_json.h"

namespace nodefit::cluster {

inline constexpr const char* kNodesPath = "/api/v1/nodes";
inline constexpr const char* kNodeFeaturesPath = "/apis/nfd.k8s-sigs.io/v1alpha1/nodefeatures";

struct NodeObject {
  std::string name;
  matcher::FeatureSet features;  // Those that the Node object alone decides.
  bool ready = false;
  absl::Time heartbeat = absl::InfinitePast();  // Of the Ready condition.
};

struct FeatureObject {
  std::string Key() const { return ns + "/" + name; }

  std::string ns;
  std::string name;
  std::string node;  // Empty if it belongs to none.
  matcher::FeatureSet features;
  absl::Status problem;  // Why its features could not be read.
};

// The overloads for JSON give what those for a document give, but pass over all that is not
// needed. They fail only if not even the object's identity can be read. Thread-compatible.
class ObjectReader {
 public:
  explicit ObjectReader(const matcher::FeaturePool& pool) : pool_(pool), features_(pool) {}

  absl::StatusOr<NodeObject> ReadNode(const doc::Value& object) const;
  absl::StatusOr<NodeObject> ReadNode(absl::string_view json) const;
  absl::StatusOr<FeatureObject> ReadNodeFeature(const doc::Value& object) const;
  absl::StatusOr<FeatureObject> ReadNodeFeature(absl::string_view json);

 private:
  matcher::FeaturePool pool_;
  matcher::FeatureJsonReader features_;
};

// Logs the object's problem.
void LogMalformed(const FeatureObject& object);

}  // namespace nodefit::cluster
