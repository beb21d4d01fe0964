#include "extender/controllers/pending_watch.h"

#include <algorithm>
#include <utility>

#include "matcher/doc/json_cursor.h"

namespace nodefit::controllers {
namespace {

// The scheduler does not record who turned a Pod away. So this takes in every unschedulable Pod
// that nodefit has anything to check for, at the cost of one wake in vain for some.
bool MayHaveBeenRejected(const doc::Value& object, const policy::PodNeeds& needs) {
  return policy::ScheduledCondition(object)["reason"].text() == "Unschedulable" &&
         (needs.hold || !needs.needs.empty() ||
          std::any_of(needs.images.begin(), needs.images.end(),
                      [](const policy::PodImage& image) { return image.looked_up; }));
}

}  // namespace

PendingWatch::PendingWatch(const Context& context, Waker& waker,
                           std::vector<PendingPodObserver*> observers)
    : context_(context),
      waker_(waker),
      observers_(std::move(observers)),
      reflector_(
          {.resource = "pods",
           .path = kube::WithQuery("/api/v1/pods", "fieldSelector",
                                   "spec.nodeName=,status.phase=Pending"),
           .watch_timeout = context.views.Latest()->config->watch_timeout,
           .cancelled = &loop_.stopping()},
          [&api = context.api](const kube::Call& call) { return api.Send(call); }, *this,
          context.registry) {
  std::erase(observers_, nullptr);
  loop_.Start([this] {
    // While every Pod is held, the first list could not tell which ones nodefit had rejected.
    if (starting_ && context_.views.Latest()->awaits_requirements) return absl::Milliseconds(20);
    return reflector_.Step();
  });
}

std::string PendingWatch::Notice(absl::string_view json) {
  const doc::Value object =
      doc::JsonCursor(json)
          .ReadSelected({"metadata.name", "metadata.namespace", "metadata.uid",
                         "metadata.annotations", "metadata.creationTimestamp",
                         "metadata.resourceVersion", "metadata.ownerReferences", "spec",
                         "status.conditions"})
          .value_or(doc::Value());
  const cluster::ViewPtr view = context_.views.Latest();
  const policy::Pod pod = policy::Pod::From(object, *view);
  for (PendingPodObserver* observer : observers_) observer->Pending(pod, object, *view);
  if (!view->config->Serves(pod.scheduler_name)) return pod.uid;
  images::ImageStore::Reader images(context_.images);
  const policy::PodNeeds needs =
      policy::NeedsOf(pod, *view, images, policy::TagsForScheduling(pod, *view->config));
  if (starting_ && MayHaveBeenRejected(object, needs)) waker_.LeftWaiting(pod);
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
  waker_.Forget(uid);
  for (PendingPodObserver* observer : observers_) observer->NoLongerPending(uid, last_seen);
}

}  // namespace nodefit::controllers
