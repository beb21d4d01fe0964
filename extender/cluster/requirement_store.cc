#include "extender/cluster/requirement_store.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "extender/io/system/log.h"
#include "matcher/base/status_macros.h"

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

void RequirementStore::KeepIn(RequirementFile file) {
  absl::StatusOr<std::vector<RequirementObject>> objects = file.Read();
  file_ = std::move(file);
  if (objects.ok()) {
    Log(LogLevel::kInfo, "a saved list is in force until the API server gives its own",
        {{"resource", resource()}, {"objects", objects->size()}});
    for (RequirementObject& object : *objects) shared_.table.Put(std::move(object));
    knowledge_ = Knowledge::kSavedList;
  } else if (!absl::IsNotFound(objects.status())) {
    Log(LogLevel::kWarning, "a saved list of requirements is not used",
        {{"error", objects.status().message()}});
  }
}

absl::Status RequirementStore::Save() {
  const Knowledge known = knowledge_;
  if (!file_ || known == Knowledge::kNothing || known == Knowledge::kSavedList) {
    return absl::OkStatus();
  }
  std::shared_ptr<const matcher::RequirementSet> in_force = shared_.table.InForce();
  if (in_force == saved_) return absl::OkStatus();
  std::string lines;
  for (const RequirementTable::RecordPtr& record : shared_.table.Records()) {
    const RequirementObject& object = record->object;
    if (object.name.cluster_wide() != cluster_wide_ || object.form.requirement == nullptr) continue;
    absl::StrAppend(&lines, object.FormToJson(), "\n");
  }
  NODEFIT_RETURN_IF_ERROR(file_->Write(lines));
  saved_ = std::move(in_force);
  return absl::OkStatus();
}

void RequirementStore::BeginList() {
  listed_.clear();
  server_was_up_ = shared_.server_is_up();
}

void RequirementStore::AddListed(absl::string_view json) {
  std::optional<RequirementObject> object = ReadOrLog(json);
  if (!object) return;
  listed_.insert(object->name);
  // Even if the list then fails, this is a newer state of the object than the table had.
  shared_.table.Put(*std::move(object));
}

void RequirementStore::CommitList() {
  shared_.table.KeepOnly(cluster_wide_, std::exchange(listed_, {}));
  refused_since_ = absl::InfiniteFuture();
  readable_.Set(1);
  if (knowledge_.exchange(Knowledge::kLiveList) == Knowledge::kNoneToBeHad &&
      --shared_.stores_doing_without == 0) {
    Log(LogLevel::kInfo, "ImageRequirements can be read now");
  }
  shared_.on_change();
}

void RequirementStore::Apply(absl::string_view json, bool deleted) {
  std::optional<RequirementObject> object = ReadOrLog(json);
  if (!object) return;
  deleted ? shared_.table.Remove(object->name) : shared_.table.Put(*std::move(object));
  shared_.on_change();
}

bool RequirementStore::BelievesRefusal() {
  const bool has_list = knowledge_ != Knowledge::kNothing;
  const bool server_is_up = server_was_up_ && shared_.server_is_up();
  if (!has_list && server_is_up) return true;
  const absl::Time now = shared_.clock();
  // However long a server refuses everything, that says nothing against a list.
  refused_since_ = has_list && !server_is_up ? now : std::min(refused_since_, now);
  return now - refused_since_ > absl::Minutes(1);
}

bool RequirementStore::DoesWithout(const absl::Status& failure) {
  const bool missing = absl::IsNotFound(failure);
  // Losing the right after a list is a fault like any other, since the objects go out of date.
  if (!missing && (!absl::IsPermissionDenied(failure) || knowledge_ == Knowledge::kLiveList)) {
    refused_since_ = absl::InfiniteFuture();
    return false;
  }
  readable_.Set(0);
  if (knowledge_ == Knowledge::kNoneToBeHad || !BelievesRefusal()) return true;
  shared_.table.KeepOnly(cluster_wide_, {});
  knowledge_ = Knowledge::kNoneToBeHad;
  if (shared_.stores_doing_without++ == 0) {
    Log(LogLevel::kWarning,
        missing ? "going without ImageRequirements, whose CRD is not installed"
                : "going without ImageRequirements, which this account may not list",
        {{"resource", resource()}});
  }
  shared_.on_change();
  return true;
}

}  // namespace nodefit::cluster
