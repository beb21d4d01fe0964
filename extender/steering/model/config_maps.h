#pragma once

// How the State is stored: a ConfigMap for each need and each sample, since one holds only 1 MiB.
// docs/reference/formats.md has the format.

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "extender/io/kube/api_client.h"
#include "extender/steering/model/state.h"

namespace nodefit::steering {

inline constexpr const char* kLeaseName = "nodefit-steering";

// The collection of these ConfigMaps in `ns`, or in all namespaces if that is empty.
std::string StatePath(const std::string& ns);

std::string ConfigMapName(const std::string& hash);
std::string ConfigMapName(const NodeKind& kind);

// Each fails if its argument is too large to store, or would not be read back the same.
absl::StatusOr<doc::Value> ToConfigMap(const SavedNeed& saved);
absl::StatusOr<doc::Value> ToConfigMap(const Sample& sample);

// Adds or replaces what the ConfigMap holds. One that cannot be read is noted as unreadable, and
// the error names it.
absl::Status PutConfigMap(const doc::Value& object, const matcher::FeaturePool& pool, State& state);
void RemoveConfigMap(const std::string& name, State& state);

// These calls fail with Aborted if the ConfigMap has changed since its resource version.
// Creates `object`, or replaces it if it has a version.
kube::Call SaveCall(const std::string& ns, const doc::Value& object);
// Stores all but the need itself.
kube::Call UpdateCall(const std::string& ns, const SavedNeed& saved);
kube::Call DeleteCall(const std::string& ns, const std::string& name,
                      const std::string& resource_version);

}  // namespace nodefit::steering
