#include "extender/control/pending_watch.h"

#include <utility>

#include "extender/io/kube/pods.h"
#include "matcher/doc/json_cursor.h"

namespace nodefit::control {

PendingWatch::PendingWatch(const Context& context, std::vector<Controller*> observers)
    : Controller(context, {"pending_watch", 1, 50}, {&context.views.changed()}),
      context_(context),
      observers_(std::move(observers)),
      watch_({.resource = "pods",
              .path = kube::PodQuery{.fields = "spec.nodeName=,status.phase=Pending"}.Path(),
              .watch_timeout = context.views.Latest()->config->watch_timeout},
             context.api, *this, context.registry) {}

absl::Duration PendingWatch::Reconcile() {
  // While every Pod is held, the first list could not tell which ones nodefit had rejected.
  if (!context_.views.Latest()->awaits_requirements && !std::exchange(watching_, true))
    watch_.Start();
  return kIdle;
}

std::string PendingWatch::Notice(absl::string_view json) {
  const doc::Value object =
      doc::JsonCursor(json)
          .ReadSelected({"metadata.name", "metadata.namespace", "metadata.uid",
                         "metadata.annotations", "metadata.labels", "metadata.creationTimestamp",
                         "metadata.resourceVersion", "metadata.ownerReferences", "spec",
                         "status.conditions"})
          .value_or(doc::Value());
  const cluster::ViewPtr view = context_.views.Latest();
  const decision::Pod pod = decision::Pod::From(object, *view);
  for (Controller* observer : observers_) observer->Pending({pod, object, *view, starting_});
  return pod.uid;
}

void PendingWatch::AddListed(absl::string_view json) { listed_.insert(Notice(json)); }

void PendingWatch::CommitList() {
  for (const std::string& uid : known_) {
    if (!listed_.contains(uid)) Forget(uid, {});
  }
  known_ = std::exchange(listed_, {});
  starting_ = false;
}

void PendingWatch::Apply(absl::string_view json, bool deleted) {
  if (!deleted) {
    known_.insert(Notice(json));
    return;
  }
  const doc::Value object =
      doc::JsonCursor(json)
          .ReadSelected({"metadata.name", "metadata.namespace", "metadata.uid",
                         "metadata.deletionTimestamp", "status.conditions"})
          .value_or(doc::Value());
  known_.erase(object["metadata"]["uid"].text());
  Forget(object["metadata"]["uid"].text(), object);
}

void PendingWatch::Forget(const std::string& uid, const doc::Value& last_seen) {
  for (Controller* observer : observers_) observer->NoLongerPending(uid, last_seen);
}

}  // namespace nodefit::control
