#include "extender/cluster/claim_store.h"

#include "extender/io/system/log.h"
#include "matcher/doc/json_cursor.h"

namespace nodefit::cluster {

bool ClaimStore::Change(GpuClaims& claims, absl::string_view json, bool deleted) {
  static const auto* const wanted = new doc::Selection{
      "metadata.name|namespace|annotations", "spec.devices.requests", "spec.spec.devices.requests"};
  const absl::StatusOr<doc::Value> read = doc::JsonCursor(json).ReadSelected(*wanted);
  if (!read.ok()) {
    Log(LogLevel::kWarning, "an object is unreadable", {{"error", read.status().message()}});
    return false;
  }
  ClaimObject object = ClaimObject::From(*read, of_templates_);
  if (deleted) object.gpu_requests.clear();
  const GpuClaims::Effect effect = claims.Put(object);
  if (effect == GpuClaims::Effect::kNoRoom) {
    left_out_.Increment();
    if (!std::exchange(has_logged_limit_, true)) LogNoRoomFor(object);
  }
  return effect != GpuClaims::Effect::kNone;
}

}  // namespace nodefit::cluster
