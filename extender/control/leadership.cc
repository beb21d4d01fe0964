#include "extender/control/leadership.h"

#include <algorithm>
#include <utility>

#include "extender/io/system/log.h"

namespace nodefit::control {

Leadership::Leadership(const Context& context, const Options& options)
    : Controller(context, {options.lane, 1, 20}, {&context.views.changed()}),
      context_(context),
      options_(options),
      lease_(context.api, options.ns, options.name, options.duration, context.clock) {}

bool Leadership::leads() const { return absl::ToUnixMicros(Now()) < leads_until_micros_; }

absl::Time Leadership::vacant_since() const {
  const MutexLock lock(mutex_);
  return vacant_since_;
}

absl::Duration Leadership::Reconcile() {
  // A replica that does not know the nodes yet would be of no use as the leader.
  if (!context_.views.Latest()->synced) return kIdle;
  if (Now() >= next_renewal_) {
    Renew();
    next_renewal_ = Now() + std::min(options_.duration / 8, kube::kLongestRenewal);
  }
  return next_renewal_ - Now();
}

void Leadership::Renew() {
  const absl::Time start = Now();
  const absl::StatusOr<bool> holds = lease_.TryHold(context_.queue.stopping());
  {
    const MutexLock lock(mutex_);
    vacant_since_ = lease_.vacant_since();
  }
  // A slow call may have let the last hold run out, and others may have seen that.
  const bool was_interrupted = !leads();
  if (holds.ok())
    leads_until_micros_ = *holds ? absl::ToUnixMicros(start + options_.duration * 2 / 3) : 0;
  // NotFound is no conflict here: it means that the namespace is missing.
  if (absl::IsNotFound(holds.status())) {
    options_.writes.Note(absl::FailedPreconditionError(holds.status().message()), options_.name);
  } else if (holds.value_or(true)) {
    options_.writes.Note(holds.status(), options_.name);
  }
  const bool now_leads = leads();
  const bool has_changed = std::exchange(led_, now_leads) != now_leads;
  if (has_changed) {
    Log(LogLevel::kInfo, now_leads ? "leading" : "no longer leading", {{"lease", options_.name}});
    options_.leading.Set(now_leads ? 1 : 0);
  }
  if (has_changed || (now_leads && was_interrupted)) changed_.Send();
}

}  // namespace nodefit::control
