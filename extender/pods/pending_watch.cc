#include "extender/pods/pending_watch.h"

#include "absl/strings/match.h"

namespace nodefit::pods {
namespace {

// Every reason that nodefit gives has one of these phrases.
bool WasRejectedByNodefit(const doc::Value& object) {
  for (const doc::Value& condition : object["status"]["conditions"].items()) {
    if (condition["type"].text() != "PodScheduled") continue;
    for (const char* phrase : {", needed by ", "nodefit", "waiting for the registry"}) {
      if (absl::StrContains(condition["message"].text(), phrase)) return true;
    }
  }
  return false;
}

}  // namespace

PendingWatch::PendingWatch(kube::ApiClient& api, Published<cluster::View>& views,
                           images::ImageSource& images, Waker& waker, metrics::Registry& registry)
    : views_(views),
      images_(images),
      waker_(waker),
      reflector_(
          {.resource = "pods",
           .path = kube::WithQuery("/api/v1/pods", "fieldSelector",
                                   "spec.nodeName=,status.phase=Pending"),
           .watch_timeout = views.Latest()->config->watch_timeout,
           .cancelled = &loop_.stopping()},
          [&api](const kube::Call& call) { return api.Send(call); }, *this, registry) {
  loop_.Start([this] { return reflector_.Step(); });
}

std::string PendingWatch::Notice(absl::string_view json) {
  const doc::Value object =
      doc::JsonCursor(json)
          .ReadSelected({"metadata.name", "metadata.namespace", "metadata.uid",
                         "metadata.annotations", "spec", "status.conditions"})
          .value_or(doc::Value());
  const cluster::ViewPtr view = views_.Latest();
  const policy::Pod pod = policy::Pod::From(object, *view);
  if (!view->config->Serves(pod.scheduler_name)) return pod.uid;
  policy::Prefetch(pod, *view->config, images_);
  if (starting_ && WasRejectedByNodefit(object)) waker_.LeftWaiting(pod);
  return pod.uid;
}

void PendingWatch::AddListed(absl::string_view json) { listed_.insert(Notice(json)); }

void PendingWatch::CommitList() {
  for (const std::string& uid : known_) {
    if (!listed_.contains(uid)) waker_.Forget(uid);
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
      doc::JsonCursor(json).ReadSelected({"metadata.uid"}).value_or(doc::Value());
  known_.erase(object["metadata"]["uid"].text());
  waker_.Forget(object["metadata"]["uid"].text());
}

}  // namespace nodefit::pods
