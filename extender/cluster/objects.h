#pragma once

// What nodefit keeps of Node and NodeFeature objects, and of the API server's version.

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "matcher/doc/value.h"
#include "matcher/features/feature_json.h"
#include "matcher/features/version.h"

namespace nodefit::cluster {

inline constexpr const char* kNodesPath = "/api/v1/nodes";
inline constexpr const char* kNodeFeaturesPath = "/apis/nfd.k8s-sigs.io/v1alpha1/nodefeatures";

struct NodeObject {
  std::string name;
  matcher::FeatureSet features;  // Those that the Node object alone decides.
  bool ready = false;
  absl::Time heartbeat = absl::InfinitePast();  // Of the Ready condition.
  std::string uid;  // Differs for a Node that is made again under its old name. Files may omit it.
  std::string created;
  std::string own_taint;                // See kLifecycleFeature.
  matcher::FeaturePtr steering_labels;  // Null if it has none.
};

struct FeatureObject {
  std::string Key() const { return ns + "/" + name; }

  std::string ns;
  std::string name;
  std::string node;  // Empty if it belongs to none.
  matcher::FeatureSet features;
  absl::Status problem;                      // Why its features could not be read.
  std::vector<std::string> owner_node_uids;  // Of the Nodes among its ownerReferences.
};

struct ServerVersion {
  // From the reply to GET /version.
  static ServerVersion From(const doc::Value& reply);

  // The version whose APIs and feature gates the server has. Nothing if it cannot be parsed.
  std::optional<matcher::Version> Effective() const {
    return matcher::Version::Parse(emulated.empty() ? binary : emulated);
  }

  std::string binary;  // Such as "v1.34.3-gke.100".
  // The earlier minor, such as "1.33", that --emulated-version makes it behave as; else empty.
  std::string emulated;
};

// Reads an object from a parsed document or from JSON text, with the same result. The second is
// faster, since it skips what is not needed. Reading fails only if not even the object's name can
// be read; other faults of a NodeFeature go into its `problem`. Thread-compatible.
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
