#pragma once

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "extender/io/kube/api_client.h"
#include "matcher/doc/value.h"

namespace nodefit::kube {

// A kind of object that an API server has, such as Deployments.
struct Resource {
  // The path of the objects in a namespace, or in all if `ns` is empty.
  std::string Collection(const std::string& ns) const;

  std::string api_version;
  std::string kind;
  std::string plural;
  bool namespaced = false;
};

// Asks an API server which resources it has, and remembers the answers. Thread-compatible.
class Discovery {
 public:
  explicit Discovery(ApiClient& api) : api_(api) {}

  absl::StatusOr<Resource> OfKind(const std::string& api_version, const std::string& kind);
  // By any name that kubectl takes, such as "deploy", "Deployment" or "deployments.apps".
  absl::StatusOr<Resource> Named(absl::string_view type);

 private:
  // Null if the server does not have that version.
  absl::StatusOr<const doc::Value*> ResourcesIn(const std::string& api_version);

  ApiClient& api_;
  std::map<std::string, doc::Value> resources_;  // By API version.
};

}  // namespace nodefit::kube
