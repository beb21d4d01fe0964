#pragma once

// What nodefit keeps of an ImageRequirement or ClusterImageRequirement object.

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "matcher/doc/value.h"
#include "matcher/needs/requirement.h"

namespace nodefit::cluster {

inline constexpr const char* kRequirementsApiPath = "/apis/nodefit.io/v1alpha1";
inline constexpr const char* kRequirementsResource = "imagerequirements";
inline constexpr const char* kClusterRequirementsResource = "clusterimagerequirements";

inline absl::string_view KindOf(const matcher::RequirementName& name) {
  return name.cluster_wide() ? matcher::kClusterRequirementKind : matcher::kRequirementKind;
}

// An object's `status`, with its one condition, Valid.
struct RequirementStatus {
  bool operator==(const RequirementStatus& other) const = default;

  int64_t observed_generation = 0;
  std::string reason;  // "Valid" if the condition is true. Empty if there is no condition.
  std::string message;
  std::string transition_time;
  std::optional<int64_t> fitting_nodes;
  int64_t last_valid_generation = 0;  // Of the copy under `lastValid`; 0 if there is none.
};

// A valid `spec` that an object has or once had.
struct ValidForm {
  // A larger spec is not copied into the status, so that the object stays within etcd's limit.
  bool FitsInStatus() const { return !json.empty() && json.size() <= (size_t{128} << 10); }

  matcher::RequirementPtr requirement;  // Null if no valid form is known.
  int64_t generation = 0;
  std::string json;  // Empty if the spec comes from a --cluster file.
};

struct RequirementObject {
  // From the API server's JSON. Fails only if not even the object's name can be read.
  static absl::StatusOr<RequirementObject> FromJson(absl::string_view json);
  // From a document of the file `source`. REQUIRES: matcher::IsRequirement(object).
  static RequirementObject FromFile(const doc::Value& object, absl::string_view source);

  // One line of JSON from which FromJson() makes an object that has `form` as its spec, and no
  // status. REQUIRES: form.json is not empty.
  std::string FormToJson() const;

  matcher::RequirementName name;
  std::string uid;
  std::string created;           // In RFC 3339 and UTC, so that text order is time order.
  std::string resource_version;  // Empty for an object of a saved list.
  int64_t generation = 0;
  std::string problem;  // "PLACE: cause" if the present spec is invalid.
  // The present spec, or with a `problem` the one that the status holds a copy of.
  ValidForm form;
  RequirementStatus status;
};

}  // namespace nodefit::cluster
