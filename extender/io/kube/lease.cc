#include "extender/io/kube/lease.h"

#include <unistd.h>

#include <algorithm>
#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "matcher/base/timestamp.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/json.h"

namespace nodefit::kube {
namespace {

// The host's name is the Pod's. The rest tells a restarted process from the one before it.
std::string NewHolderIdentity() {
  std::string host(256, '\0');
  gethostname(host.data(), host.size() - 1);
  host.resize(host.find('\0'));
  return absl::StrCat(host, "_", absl::Hex(std::random_device()()));
}

}  // namespace

std::string LeasesPath(absl::string_view ns) {
  return absl::StrCat(kLeasesApiPath, ns.empty() ? "" : "/namespaces/", net::Escape(ns), "/leases");
}

absl::Duration BelievedDurationOf(const doc::Value& spec) {
  return std::min(absl::Seconds(spec["leaseDurationSeconds"].AsInteger().value_or(0)),
                  absl::Minutes(1));
}

absl::StatusOr<std::string> ReadLeaseHolder(ApiClient& api, absl::string_view ns,
                                            absl::string_view name) {
  std::string holder;
  const auto visit = [&holder](const doc::Value& lease) {
    const doc::Value& spec = lease["spec"];
    const absl::Time renewed =
        ParseTimestamp(spec["renewTime"].text()).value_or(absl::InfinitePast());
    // The allowance is for this machine's clock.
    if (absl::AbsDuration(absl::Now() - renewed) < 2 * BelievedDurationOf(spec)) {
      holder = spec["holderIdentity"].text();
    }
  };
  const absl::Status listed = api.List(
      WithQuery(LeasesPath(ns), "fieldSelector", absl::StrCat("metadata.name=", name)), visit);
  if (!listed.ok()) return doc::WithContext("cannot list Leases", listed);
  return holder;
}

Lease::Lease(ApiClient& api, const std::string& ns, std::string name, absl::Duration duration,
             const Clock& clock)
    : api_(api),
      clock_(clock),
      collection_(LeasesPath(ns)),
      name_(std::move(name)),
      identity_(NewHolderIdentity()),
      duration_(duration) {}

absl::StatusOr<bool> Lease::TryHold(const std::atomic<bool>& cancelled) {
  using doc::Value;
  Call call{.path = absl::StrCat(collection_, "/", name_),
            .timeout = duration_ / 3,
            .cancelled = &cancelled};
  const absl::StatusOr<Value> stored = api_.Do(call);
  if (!stored.ok() && !absl::IsNotFound(stored.status())) return stored.status();
  Value lease = stored.value_or(Value::Map().Set("metadata", Value::Map().SetText("name", name_)));

  const std::string& version = lease["metadata"]["resourceVersion"].text();
  if (std::exchange(seen_version_, version) != version) seen_since_ = clock_.Now();
  const std::string& holder = lease["spec"]["holderIdentity"].text();
  // A long hold is right only if this replica is set to take one too.
  const absl::Duration its_duration = std::max(
      BelievedDurationOf(lease["spec"]),
      std::min(absl::Seconds(lease["spec"]["leaseDurationSeconds"].AsInteger().value_or(0)),
               duration_));
  if (!holder.empty() && holder != identity_ && clock_.Now() - seen_since_ < its_duration) {
    may_hold_ = false;
    return false;
  }

  const absl::Time renewed =
      ParseTimestamp(lease["spec"]["renewTime"].text()).value_or(absl::InfiniteFuture());
  if (holder != identity_ || clock_.WallTime() - renewed > duration_) vacant_since_ = renewed;
  const int64_t seconds = absl::ToInt64Seconds(absl::Ceil(duration_, absl::Seconds(1)));
  lease.Set("spec", Value::Map()
                        .SetText("holderIdentity", identity_)
                        .Set("leaseDurationSeconds", Value::Integer(seconds))
                        .SetText("renewTime", Timestamp(clock_.WallTime(), 6)));
  call.method = stored.ok() ? "PUT" : "POST";
  if (!stored.ok()) call.path = collection_;
  call.body = doc::ToJson(lease);
  may_hold_ = true;
  const absl::Status written = api_.Do(call).status();
  if (absl::IsAborted(written)) return false;
  if (!written.ok()) return written;
  return true;
}

void Lease::Release() {
  if (!std::exchange(may_hold_, false)) return;
  // A renewal that was cut short may have been stored, so the Lease is read again. It may also be
  // stored between this read and this write, which is what the second attempt is for. After any
  // other failure, the hold runs out by itself.
  for (int attempt = 0; attempt < 2; ++attempt) {
    Call call{.path = absl::StrCat(collection_, "/", name_), .timeout = absl::Seconds(2)};
    absl::StatusOr<doc::Value> lease = api_.Do(call);
    if (!lease.ok() || (*lease)["spec"]["holderIdentity"].text() != identity_) return;
    call.method = "PUT";
    call.body = doc::ToJson(lease->Set(
        "spec", doc::Value::Map().SetText("renewTime", Timestamp(clock_.WallTime(), 6))));
    if (!absl::IsAborted(api_.Do(call).status())) return;
  }
}

}  // namespace nodefit::kube
