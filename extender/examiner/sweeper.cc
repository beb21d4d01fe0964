#include "extender/examiner/sweeper.h"

#include <utility>

#include "extender/examiner/profile_client.h"
#include "extender/io/system/pacing.h"
#include "matcher/doc/json.h"

namespace nodefit::examiner {

Sweeper::Sweeper(const control::Context& context, control::Leadership& leadership,
                 control::WriteLog& writes,
                 std::function<std::optional<std::set<std::string>>()> in_use)
    : Controller(context, {"examiner_sweeper"}, {&leadership.changed()}),
      context_(context),
      leadership_(leadership),
      writes_(writes),
      in_use_(std::move(in_use)) {}

// A use is noted up to a day and a quarter late.
bool Sweeper::IsForgotten(const profile::Profile& profile) const {
  return WallTime() - profile.last_used > absl::Hours(7 * 24);
}

absl::Duration Sweeper::Reconcile() {
  if (!leadership_.leads()) return kIdle;
  // The examiner itself may have been away for that week.
  const std::optional<std::set<std::string>> in_use = in_use_();
  if (!in_use)
    return Backoff(deferrals_ = std::min(deferrals_ + 1, 100), absl::Seconds(1), absl::Minutes(1));
  deferrals_ = 0;
  const cluster::ViewPtr view = context_.views.Latest();
  view->profiles->ForEach([&](const profile::Profile& each) {
    if (IsForgotten(each) && !in_use->contains(each.digest) && !context_.queue.stopping())
      Delete(each.digest);
  });
  return absl::Hours(1);
}

void Sweeper::Delete(const std::string& digest) {
  using doc::Value;
  const absl::StatusOr<StoredProfile> stored =
      ReadProfile(context_.api, digest, &context_.queue.stopping());
  if (!stored.ok() || stored->metadata.is_null() || !IsForgotten(stored->profile)) return;
  const Value options = Value::Map().Set(
      "preconditions", Value::Map().Set("resourceVersion", stored->metadata["resourceVersion"]));
  const kube::Call call{.method = "DELETE",
                        .path = cluster::ProfilePath(digest),
                        .body = doc::ToJson(options),
                        .cancelled = &context_.queue.stopping()};
  writes_.Note(context_.api.Do(call).status(), digest);
}

}  // namespace nodefit::examiner
