#include "extender/cluster/claim_store.h"

#include <utility>

#include "absl/status/statusor.h"
#include "extender/io/metrics/limits.h"
#include "extender/io/system/log.h"
#include "matcher/doc/json_cursor.h"

namespace nodefit::cluster {

ClaimStore::ClaimStore(bool of_templates, std::function<void()> on_change,
                       std::function<bool()> server_is_up, metrics::Registry& registry)
    : of_templates_(of_templates),
      on_change_(std::move(on_change)),
      server_is_up_(std::move(server_is_up)),
      left_out_(metrics::LimitsReached(registry, "gpu_claims")) {
  current_.listing = GpuClaims::Listing::kAwaited;
}

std::shared_ptr<const GpuClaims> ClaimStore::Latest() {
  const MutexLock lock(mutex_);
  if (latest_ == nullptr) latest_ = std::make_shared<const GpuClaims>(current_);
  return latest_;
}

std::optional<ClaimObject> ClaimStore::Read(absl::string_view json) const {
  static const auto* const wanted = new doc::Selection{
      "metadata.name|namespace|annotations", "spec.devices.requests", "spec.spec.devices.requests"};
  const absl::StatusOr<doc::Value> object = doc::JsonCursor(json).ReadSelected(*wanted);
  if (object.ok()) return ClaimObject::From(*object, of_templates_);
  Log(LogLevel::kWarning, "an object is unreadable", {{"error", object.status().message()}});
  return std::nullopt;
}

bool ClaimStore::PutInto(GpuClaims& claims, const ClaimObject& object) {
  const GpuClaims::Effect effect = claims.Put(object);
  if (effect == GpuClaims::Effect::kNoRoom) {
    left_out_.Increment();
    if (!std::exchange(has_logged_limit_, true)) LogNoRoomFor(object);
  }
  return effect != GpuClaims::Effect::kNone;
}

void ClaimStore::BeginList() {
  listed_ = {};
  server_was_up_ = server_is_up_();
}

void ClaimStore::AddListed(absl::string_view json) {
  if (const std::optional<ClaimObject> object = Read(json)) PutInto(listed_, *object);
}

void ClaimStore::CommitList() {
  has_list_ = true;
  const MutexLock lock(mutex_);
  current_ = std::exchange(listed_, {});
  latest_ = nullptr;
  on_change_();
}

void ClaimStore::Apply(absl::string_view json, bool deleted) {
  std::optional<ClaimObject> object = Read(json);
  if (!object) return;
  if (deleted) object->gpu_requests.clear();
  const MutexLock lock(mutex_);
  if (!PutInto(current_, *object)) return;
  latest_ = nullptr;
  on_change_();
}

// What was listed stays through any failure. Losing the right after a list is a fault.
bool ClaimStore::DoesWithout(const absl::Status& failure) {
  const bool missing = absl::IsNotFound(failure);
  if (has_list_) return missing;
  if (!missing && !absl::IsPermissionDenied(failure)) return false;
  const auto listing = missing ? GpuClaims::Listing::kDone : GpuClaims::Listing::kForbidden;
  const MutexLock lock(mutex_);
  if (server_was_up_ && std::exchange(current_.listing, listing) != listing) {
    latest_ = nullptr;
    on_change_();
  }
  return true;
}

}  // namespace nodefit::cluster
