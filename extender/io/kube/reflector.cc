#include "extender/io/kube/reflector.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "extender/io/kube/splitters.h"
#include "extender/io/system/log.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/json_cursor.h"

namespace nodefit::kube {

Reflector::Reflector(Options options, Send send, Store& store, metrics::Registry& registry)
    : options_(std::move(options)),
      send_(std::move(send)),
      store_(store),
      registry_(registry),
      errors_(registry.counter({"nodefit_watch_errors_total", "Lists and watches that failed."},
                               {{"resource", options_.resource}})),
      lists_(registry.counter({"nodefit_watch_lists_total", "Whole lists, the first included."},
                              {{"resource", options_.resource}})) {
  if (!options_.optional) AddGauges();
}

void Reflector::AddGauges() {
  if (healthy_ != nullptr) return;
  healthy_ = &registry_.gauge({"nodefit_watch_healthy", "1 while the resource is being watched."},
                              {{"resource", options_.resource}});
  last_contact_ = &registry_.gauge({"nodefit_watch_last_contact_timestamp_seconds",
                                    "When the API server last answered a list or watch."},
                                   {{"resource", options_.resource}});
}

absl::Duration Reflector::Step() {
  retry_after_ = absl::ZeroDuration();
  // A watch comes between two lists, so that a Store cannot keep the server busy.
  if (!just_listed_ && store_.WantsList()) version_.clear();
  just_listed_ = version_.empty();
  const absl::Status status = version_.empty() ? List() : Watch();
  has_listed_ |= status.ok();
  if (status.ok() || absl::IsCancelled(status)) return absl::ZeroDuration();
  if (absl::IsOutOfRange(status) || absl::IsNotFound(status)) version_.clear();
  // The first call for a new CRD has the server fill its cache, and may be told to come back.
  if (absl::IsResourceExhausted(status) && retry_after_ <= absl::Seconds(2) &&
      !std::exchange(waited_for_storage_, true)) {
    return std::max(retry_after_, absl::Milliseconds(500));
  }
  if (!store_.DoesWithout(status)) return Failed(status);
  if (healthy_ != nullptr) NoteContact();
  return Jittered(options_.absent_interval);
}

absl::Duration Reflector::Failed(const absl::Status& status) {
  healthy_since_micros_ = -1;
  AddGauges();
  healthy_->Set(0);
  errors_.Increment();
  if (absl::IsNotFound(status)) {
    store_.Missing();
    return Jittered(absl::Seconds(3));
  }
  if (logged_.IsNewFailure(status)) {
    Log(LogLevel::kWarning, "cannot list or watch; trying again",
        {{"resource", options_.resource}, {"error", status.message()}});
  }
  failures_ = std::min(failures_ + 1, 100);
  // Until an optional resource has been listed, Pods may be waiting for it.
  const absl::Duration longest =
      options_.optional && !has_listed_ ? absl::Milliseconds(500) : absl::Seconds(8);
  return std::max(std::min(retry_after_, absl::Minutes(1)),
                  Backoff(failures_, absl::Milliseconds(250), longest));
}

void Reflector::NoteContact() {
  AddGauges();
  last_contact_->SetToCurrentTime();
  if (healthy_since_micros_ >= 0) return;
  healthy_since_micros_ = absl::ToUnixMicros(options_.clock());
  healthy_->Set(1);
}

absl::Time Reflector::healthy_since() const {
  const int64_t micros = healthy_since_micros_;
  return micros < 0 ? absl::InfiniteFuture() : absl::FromUnixMicros(micros);
}

absl::Status Reflector::Request(Call call) {
  call.cancelled = options_.cancelled;
  NODEFIT_ASSIGN_OR_RETURN(const net::Response response, send_(call));
  retry_after_ = response.RetryAfter(absl::Now()).value_or(absl::ZeroDuration());
  return StatusOf(response.status, response.body);
}

absl::Status Reflector::List() {
  path_ = options_.path;
  absl::Status status = ListPages();
  for (const std::string& other : options_.other_paths) {
    if (!absl::IsNotFound(status)) break;
    path_ = other;
    status = ListPages();
  }
  return status;
}

absl::Status Reflector::ListPages() {
  constexpr int kMaxThrottledPages = 10;
  store_.BeginList();
  // Without a resourceVersion the list is consistent, and the limit is honoured.
  const std::string first_page = WithQuery(path_, "limit", "500");
  int throttled = 0;
  for (std::string path = first_page;;) {
    ListSplitter splitter([this](absl::string_view json) {
      store_.AddListed(json);
      return absl::OkStatus();
    });
    retry_after_ = absl::ZeroDuration();
    absl::Status status =
        Request({.path = path, .timeout = absl::Minutes(2), .stream = [&](absl::string_view piece) {
                   return splitter.Feed(piece);
                 }});
    // Starting over would throw away the pages so far, and add to the server's load.
    const bool brief = retry_after_ > absl::ZeroDuration() && retry_after_ <= absl::Seconds(5);
    if (absl::IsResourceExhausted(status) && brief && path != first_page &&
        ++throttled <= kMaxThrottledPages) {
      absl::SleepFor(retry_after_);
      continue;
    }
    if (!status.ok()) return status;
    NODEFIT_ASSIGN_OR_RETURN(const doc::Value metadata, splitter.Finish());
    if (!metadata["continue"].text().empty()) {
      path = WithQuery(first_page, "continue", metadata["continue"].text());
      continue;
    }
    version_ = metadata["resourceVersion"].text();
    if (version_.empty()) return absl::UnavailableError("the list has no resourceVersion");
    store_.CommitList();
    lists_.Increment();
    NoteContact();
    return absl::OkStatus();
  }
}

absl::Status Reflector::Watch() {
  const int64_t seconds =
      std::max<int64_t>(1, absl::ToInt64Seconds(Jittered(options_.watch_timeout)));
  std::string path = WithQuery(path_, "watch", "1");
  path = WithQuery(path, "resourceVersion", version_);
  absl::StrAppend(&path, "&allowWatchBookmarks=true&timeoutSeconds=", seconds);

  const size_t events_before = events_;
  const absl::Time start = options_.clock();
  LineSplitter splitter([this](absl::string_view line) { return OnEvent(line); });
  absl::Status status = Request(
      {.path = path,
       .timeout = absl::Seconds(seconds) + std::min(options_.watch_timeout, absl::Seconds(10)),
       .stream = [&](absl::string_view piece) {
         NoteContact();
         return splitter.Feed(piece);
       }});
  const bool heard = events_ != events_before;
  if (heard || (status.ok() && options_.clock() - start >= absl::Seconds(1))) {
    failures_ = 0;
    logged_.Reset();
  } else if (status.ok()) {
    return absl::UnavailableError("the watch ended at once");
  }
  if (heard || !status.ok()) return status;
  return CheckVersionIsNotAhead();
}

// After etcd is restored from a backup, our resourceVersion may be newer than the server's, and a
// watch from it stays silent without an error. So this lists one item and compares the versions.
// Asking for a list "no older than ours" would give false alarms: the server's cache also refuses
// versions that it has not caught up with, and on an older etcd the cache of a resource that
// seldom changes never catches up.
absl::Status Reflector::CheckVersionIsNotAhead() {
  ListSplitter splitter([](absl::string_view /*json*/) { return absl::OkStatus(); });
  NODEFIT_RETURN_IF_ERROR(
      Request({.path = WithQuery(path_, "limit", "1"),
               .stream = [&](absl::string_view piece) { return splitter.Feed(piece); }}));
  NODEFIT_ASSIGN_OR_RETURN(const doc::Value metadata, splitter.Finish());
  uint64_t ours = 0;
  uint64_t current = 0;
  // Versions are opaque, but where both are numbers they are etcd's, which only rise.
  if (absl::SimpleAtoi(version_, &ours) &&
      absl::SimpleAtoi(metadata["resourceVersion"].text(), &current) && current < ours) {
    return absl::OutOfRangeError("the API server's resourceVersion has gone back");
  }
  return absl::OkStatus();
}

absl::Status Reflector::OnEvent(absl::string_view line) {
  std::string type;
  absl::string_view object;
  doc::JsonCursor cursor(line);
  absl::Status status = cursor.ReadObject([&](absl::string_view key) -> absl::Status {
    if (key == "type") {
      NODEFIT_ASSIGN_OR_RETURN(const doc::Value value, cursor.ReadValue());
      type = value.text();
      return absl::OkStatus();
    }
    NODEFIT_ASSIGN_OR_RETURN(const absl::string_view bytes, cursor.ReadUnchecked());
    if (key == "object") object = bytes;
    return absl::OkStatus();
  });
  const absl::StatusOr<doc::Value> fields =
      doc::JsonCursor(object).ReadSelected({"code", "metadata.resourceVersion"});
  status.Update(fields.status());
  // Resuming would bring the same event again, and skipping it would lose a change.
  if (!status.ok())
    return absl::OutOfRangeError(absl::StrCat("unreadable event: ", status.message()));

  if (type == "ERROR") {
    const int64_t code = (*fields)["code"].AsInteger().value_or(500);
    return StatusOf(static_cast<int>(std::clamp<int64_t>(code, 400, 599)), object);
  }
  if (type == "ADDED" || type == "MODIFIED" || type == "DELETED") {
    store_.Apply(object, type == "DELETED");
  }
  const std::string& version = (*fields)["metadata"]["resourceVersion"].text();
  if (!version.empty()) version_ = version;
  ++events_;
  return absl::OkStatus();
}

}  // namespace nodefit::kube
