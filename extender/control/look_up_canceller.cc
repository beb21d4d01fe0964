#include "extender/control/look_up_canceller.h"

#include <utility>

namespace nodefit::control {

void LookUpCanceller::Pending(const PendingPod& pending) {
  const decision::Pod& pod = pending.pod;
  if (pending_.contains(pod.uid)) return;
  pending_[pod.uid] = {pod.ns, pod.pull_secrets, pod.images};
  for (const std::string& image : pod.images) ++pods_by_image_[image];
}

void LookUpCanceller::NoLongerPending(const std::string& uid, const doc::Value& last_seen) {
  auto entry = pending_.extract(uid);
  if (entry.empty()) return;
  Pulls& pulls = entry.mapped();
  std::erase_if(pulls.images, [this](const std::string& image) {
    if (--pods_by_image_[image] > 0) return true;
    pods_by_image_.erase(image);
    return false;
  });
  if (pulls.images.empty() || last_seen["metadata"]["deletionTimestamp"].is_null()) return;
  unwanted_.Post(std::move(pulls));
  Poke();
}

absl::Duration LookUpCanceller::Reconcile() {
  const config::ConfigPtr config = context_.views.Latest()->config;
  std::vector<images::ImageKey> keys;
  for (const Pulls& pulls : unwanted_.TakeAll()) {
    for (const std::string& image : pulls.images) {
      if (auto reference = matcher::Reference::Parse(image); reference.ok()) {
        keys.push_back(
            decision::ImageKeyOf(*std::move(reference), pulls.ns, pulls.pull_secrets, *config));
      }
    }
  }
  context_.images.Cancel(keys);
  if (!keys.empty()) repeats_.emplace_back(Now() + absl::Seconds(2), std::move(keys));
  for (; !repeats_.empty() && repeats_.front().first <= Now(); repeats_.pop_front())
    context_.images.Cancel(repeats_.front().second);
  return repeats_.empty() ? kIdle : repeats_.front().first - Now();
}

}  // namespace nodefit::control
