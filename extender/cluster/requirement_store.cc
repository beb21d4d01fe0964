#include "extender/cluster/requirement_store.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "extender/base/log.h"
#include "extender/base/pacing.h"

namespace nodefit::cluster {
namespace {

std::optional<RequirementObject> ReadOrLog(absl::string_view json) {
  absl::StatusOr<RequirementObject> object = RequirementObject::FromJson(json);
  if (object.ok()) return *std::move(object);
  Log(LogLevel::kWarning, "an object is unreadable", {{"error", object.status().message()}});
  return std::nullopt;
}

}  // namespace

RequirementStore::RequirementStore(bool cluster_wide, Shared& shared, metrics::Registry& registry)
    : cluster_wide_(cluster_wide),
      shared_(shared),
      readable_(registry.gauge({"nodefit_requirements_readable",
                                "1 once listed; 0 without the CRD or the right to read it."},
                               {{"resource", resource()}})) {}

void RequirementStore::AddListed(absl::string_view json) {
  std::optional<RequirementObject> object = ReadOrLog(json);
  if (!object) return;
  listed_.insert(object->name);
  // Even if the list then fails, this is a newer state of the object than the table had.
  shared_.table.Put(*std::move(object));
}

void RequirementStore::CommitList() {
  shared_.table.KeepOnly(cluster_wide_, std::exchange(listed_, {}));
  has_list_ = true;
  missing_since_ = absl::InfiniteFuture();
  readable_.Set(1);
  if (std::exchange(doing_without_, false) && --shared_.stores_doing_without == 0) {
    Log(LogLevel::kInfo, "ImageRequirements can be read now");
  }
  answered_ = true;
  shared_.on_change();
}

void RequirementStore::Apply(absl::string_view json, bool deleted) {
  std::optional<RequirementObject> object = ReadOrLog(json);
  if (!object) return;
  deleted ? shared_.table.Remove(object->name) : shared_.table.Put(*std::move(object));
  shared_.on_change();
}

bool RequirementStore::DoesWithout(const absl::Status& failure) {
  has_failed_ = true;
  const bool missing = absl::IsNotFound(failure);
  missing_since_ = missing ? std::min(missing_since_, SteadyNow()) : absl::InfiniteFuture();
  // A restarting API server may answer 404 for a while, so what was listed is not dropped at once.
  if (has_list_ && SteadyNow() - missing_since_ > absl::Minutes(1)) {
    shared_.table.KeepOnly(cluster_wide_, {});
    has_list_ = false;
  }
  // Losing the right after a list is a fault like any other, since the objects go out of date.
  const bool does_without = missing || (absl::IsPermissionDenied(failure) && !has_list_);
  if (does_without) {
    readable_.Set(0);
    if (!std::exchange(doing_without_, true) && shared_.stores_doing_without++ == 0) {
      Log(LogLevel::kWarning,
          missing ? "going without ImageRequirements, whose CRD is not installed"
                  : "going without ImageRequirements, which this account may not list",
          {{"resource", resource()}});
    }
    answered_ = true;
  }
  shared_.on_change();
  return does_without;
}

}  // namespace nodefit::cluster
