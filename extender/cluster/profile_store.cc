#include "extender/cluster/profile_store.h"

#include <algorithm>
#include <utility>

#include "extender/io/kube/lease.h"
#include "extender/io/system/log.h"
#include "matcher/base/timestamp.h"
#include "matcher/doc/json_cursor.h"

namespace nodefit::cluster {

bool ProfileStore::Change(Profiles& profiles, absl::string_view json, bool deleted) {
  static const auto* const wanted = new doc::Selection{
      "metadata.name", "spec.version|phase|revision|message|lastUsed|commands|fullFor",
      "spec.lookUps.key|seen"};
  const doc::Value object = doc::JsonCursor(json).ReadSelected(*wanted).value_or(doc::Value());
  const std::string& name = object["metadata"]["name"].text();
  if (!deleted) {
    absl::StatusOr<profile::Profile> read = profile::ProfileFromObject(object);
    if (read.ok()) return profiles.Put(*std::move(read));
    if (failures_.IsNewFailure(read.status())) {
      Log(LogLevel::kWarning, "an ImageProfile is unreadable",
          {{"name", name}, {"error", read.status().message()}});
    }
  }
  return profiles.Erase(profile::DigestOfProfile(name));
}

void ExaminerLeaseStore::AddListed(absl::string_view json) {
  is_listed_ = true;
  Note(json, /*has_just_changed=*/false);
}

void ExaminerLeaseStore::CommitList() {
  if (!is_listed_) HoldUntil(absl::UnixEpoch());
}

void ExaminerLeaseStore::Apply(absl::string_view json, bool deleted) {
  deleted ? HoldUntil(absl::UnixEpoch()) : Note(json, /*has_just_changed=*/true);
}

bool ExaminerLeaseStore::DoesWithout(const absl::Status& failure) {
  return absl::IsNotFound(failure) || absl::IsPermissionDenied(failure);
}

// Machines' clocks differ, so the holder's is believed only where no renewal was seen to happen.
void ExaminerLeaseStore::Note(absl::string_view json, bool has_just_changed) {
  const doc::Value lease = doc::JsonCursor(json).ReadSelected({"spec"}).value_or(doc::Value());
  const doc::Value& spec = lease["spec"];
  if (spec["holderIdentity"].text().empty()) return HoldUntil(absl::UnixEpoch());
  const absl::Time renewed = ParseTimestamp(spec["renewTime"].text()).value_or(absl::UnixEpoch());
  const absl::Duration age = has_just_changed ? absl::ZeroDuration() : clock_.WallTime() - renewed;
  HoldUntil(clock_.Now() + kube::BelievedDurationOf(spec) - std::max(age, absl::ZeroDuration()));
}

void ExaminerLeaseStore::HoldUntil(absl::Time time) {
  held_until_micros_ = absl::ToUnixMicros(time);
  on_change_();
}

}  // namespace nodefit::cluster
