#include "extender/registry/oci/registry_state.h"

#include "absl/strings/str_cat.h"
#include "extender/io/system/pacing.h"

namespace nodefit::oci {
namespace {

// Pod authors choose the keys. Forgetting costs only a repeated call.
template <typename Map>
void Bound(Map& map) {
  constexpr size_t kMaxEntries = 2000;
  if (map.size() >= kMaxEntries) map.clear();
}

}  // namespace

absl::Status RegistryState::Admit(const std::string& target, const std::string& identity,
                                  absl::Time now, bool urgent) {
  const MutexLock lock(mutex_);
  if (const auto throttled = throttled_until_.find(identity); throttled != throttled_until_.end()) {
    if (now < throttled->second) {
      return absl::ResourceExhaustedError(
          absl::StrCat(target, " answered 429 and asked for a pause"));
    }
    throttled_until_.erase(throttled);
  }
  const auto found = breakers_.find(target);
  if (found == breakers_.end() || found->second.openings == 0) return absl::OkStatus();
  Breaker& breaker = found->second;
  if (urgent || now >= breaker.open_until) {
    // Calls pass while the first one to try again is young, so that a host that is back serves
    // them all. Once that one hangs, they are refused again.
    constexpr absl::Duration kYoung = absl::Milliseconds(500);
    constexpr absl::Duration kAbandoned = absl::Seconds(30);
    if (now - breaker.probe_started > kAbandoned) breaker.probe_started = now;
    if (now - breaker.probe_started < kYoung) return absl::OkStatus();
  }
  return absl::UnavailableError(absl::StrCat(breaker.cause, " (not tried again yet)"));
}

void RegistryState::NoteAnswer(const std::string& target) {
  const MutexLock lock(mutex_);
  breakers_.erase(target);
}

void RegistryState::NoteFailure(const std::string& target, const std::string& part,
                                const absl::Status& cause, absl::Time now) {
  const MutexLock lock(mutex_);
  Bound(breakers_);
  Breaker& breaker = breakers_[target];
  if (breaker.openings == 0) breaker.failed_parts.insert(part);
  if (std::ssize(breaker.failed_parts) < kFailuresToOpen) return;
  breaker.openings = std::min(breaker.openings + 1, 100);
  breaker.cause = std::string(cause.message());
  breaker.open_until = now + Backoff(breaker.openings, absl::Seconds(4), kLongestOpen);
  breaker.probe_started = absl::InfinitePast();
}

void RegistryState::Throttle(const std::string& identity, absl::Time until) {
  const MutexLock lock(mutex_);
  Bound(throttled_until_);
  throttled_until_[identity] = until;
}

std::string RegistryState::Authorization(const std::string& identity, const std::string& repository,
                                         absl::Time now) {
  const MutexLock lock(mutex_);
  const auto found = grants_.find({identity, repository});
  return found != grants_.end() && now < found->second.expires ? found->second.header : "";
}

void RegistryState::KeepAuthorization(const std::string& identity, const std::string& repository,
                                      std::string header, absl::Time expires) {
  const MutexLock lock(mutex_);
  Bound(grants_);
  grants_[{identity, repository}] = {std::move(header), expires};
}

}  // namespace nodefit::oci
