#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "extender/cluster/profiles.h"
#include "extender/io/kube/api_client.h"
#include "extender/registry/oci/image.h"
#include "matcher/profile/profile.h"

// Reads and writes whole ImageProfiles at the API server.
namespace nodefit::examiner {

struct StoredProfile {
  profile::Profile profile;
  doc::Value metadata;  // Null if there is no such object yet.
};

// One that is damaged is read as an empty one, and so is written anew.
absl::StatusOr<StoredProfile> ReadProfile(kube::ApiClient& api, const std::string& digest,
                                          const std::atomic<bool>* cancelled);

// Stores what `edit` makes of the newest version, in one call, and returns that. `write_result`
// hears of each write, and there is none if nothing has changed.
absl::StatusOr<profile::Profile> EditProfile(
    kube::ApiClient& api, const std::string& digest, const std::atomic<bool>* cancelled,
    absl::FunctionRef<void(profile::Profile&)> edit,
    absl::FunctionRef<void(const absl::Status&)> write_result);

// The last look-up of an ImageKey::ToString() that the examiner has recorded.
std::optional<oci::Image> RecallLookUp(kube::ApiClient& api, const cluster::Profiles& profiles,
                                       const std::string& key);

}  // namespace nodefit::examiner
