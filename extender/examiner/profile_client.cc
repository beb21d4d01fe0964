#include "extender/examiner/profile_client.h"

#include <utility>

#include "extender/images/look_ups/disk_cache.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/json.h"

namespace nodefit::examiner {

absl::StatusOr<StoredProfile> ReadProfile(kube::ApiClient& api, const std::string& digest,
                                          const std::atomic<bool>* cancelled) {
  StoredProfile stored{{.digest = digest}};
  const absl::StatusOr<doc::Value> object = api.Do(
      {.path = cluster::ProfilePath(digest), .timeout = absl::Seconds(10), .cancelled = cancelled});
  if (absl::IsNotFound(object.status())) return stored;
  NODEFIT_RETURN_IF_ERROR(object.status());
  stored.metadata = (*object)["metadata"];
  absl::StatusOr<profile::Profile> read = profile::ProfileFromObject(*object);
  if (absl::IsUnimplemented(read.status())) return read.status();
  if (read.ok()) stored.profile = *std::move(read);
  return stored;
}

absl::StatusOr<profile::Profile> EditProfile(
    kube::ApiClient& api, const std::string& digest, const std::atomic<bool>* cancelled,
    absl::FunctionRef<void(profile::Profile&)> edit,
    absl::FunctionRef<void(const absl::Status&)> write_result) {
  constexpr int kMostAttempts = 8;  // Each worker may win once.
  for (int attempt = 1;; ++attempt) {
    NODEFIT_ASSIGN_OR_RETURN(const StoredProfile stored, ReadProfile(api, digest, cancelled));
    profile::Profile edited = stored.profile;
    edit(edited);
    if (edited == stored.profile) return edited;
    const bool exists = !stored.metadata.is_null();
    doc::Value object = profile::ProfileAsObject(edited);
    if (exists) object.Set("metadata", stored.metadata);
    const absl::Status status =
        api.Do({.method = exists ? "PUT" : "POST",
                .path = exists ? cluster::ProfilePath(digest) : cluster::kProfilesPath,
                .body = doc::ToJson(object),
                .cancelled = cancelled})
            .status();
    write_result(status);
    if (status.ok()) return edited;
    if (!absl::IsAborted(status) || attempt == kMostAttempts) return status;
  }
}

std::optional<oci::Image> RecallLookUp(kube::ApiClient& api, const cluster::Profiles& profiles,
                                       const std::string& key) {
  const std::string record_key = profile::RecordKeyOf(key);
  const profile::Profile* holder = profiles.WithRecord(record_key);
  if (holder == nullptr) return std::nullopt;
  const absl::StatusOr<StoredProfile> stored = ReadProfile(api, holder->digest, nullptr);
  if (!stored.ok()) return std::nullopt;
  for (const profile::LookUpRecord& record : stored->profile.look_ups) {
    if (record.key != record_key) continue;
    if (absl::StatusOr<oci::Image> image = images::DecodeCacheEntry(key, record.entry); image.ok())
      return *std::move(image);
  }
  return std::nullopt;
}

}  // namespace nodefit::examiner
