#include "extender/scheduler/replica_memo.h"

#include <algorithm>
#include <utility>

#include "matcher/base/status_macros.h"
#include "matcher/base/timestamp.h"

namespace nodefit::scheduler {
namespace {

using decision::Tags;

// An entry takes about five times the bytes of its outline.
constexpr size_t kMaxOutlineBytes = size_t{256} << 10;
constexpr size_t kLeastCountedBytes = size_t{2} << 10;
constexpr size_t kLongestName = 253;

}  // namespace

class ReplicaMemo::Recorder : public images::ImageSource {
 public:
  explicit Recorder(images::ImageSource& images) : images_(images) {}

  images::ImageState Get(const images::ImageKey& key, const images::Requester& requester) override {
    look_ups.push_back({key, requester, images_.Get(key, requester)});
    return look_ups.back().state;
  }

  std::vector<LookUp> look_ups;

 private:
  images::ImageSource& images_;
};

absl::StatusOr<ReplicaMemo::Ruling*> ReplicaMemo::RuleOn(NodesRequest& request,
                                                         const cluster::View& view,
                                                         bool being_placed) {
  Follow(view);
  if (Entry* known = Recall(request, being_placed)) return &known->ruling;

  NODEFIT_ASSIGN_OR_RETURN(const doc::Value object, request.TakePod());
  decision::Pod pod = decision::Pod::From(object, view);
  const Tags tags = being_placed ? decision::TagsForScheduling(pod, *view.config) : Tags::kAsCached;
  Recorder recorder(images_);
  decision::Decision decision = decider_.Decide(pod, view, recorder, tags);
  passing_ = std::make_unique<Entry>(Entry{{std::move(pod), tags, std::move(decision)},
                                           std::move(recorder.look_ups),
                                           view.index->version()});
  Ruling* ruling = &passing_->ruling;
  const std::string& outline = request.pod_outline();
  if (outline.empty() || !HoldsForReplicas(*ruling, request.identity())) return ruling;
  // Each look-up has a copy of the names of the pull secrets.
  const size_t bytes = std::max(outline.size(), kLeastCountedBytes) +
                       passing_->look_ups.size() * ruling->pod.pull_secrets.size() * kLongestName;
  if (bytes > kMaxOutlineBytes) return ruling;
  if (bytes_ + bytes > kMaxOutlineBytes) {
    entries_.clear();
    bytes_ = 0;
  }
  bytes_ += bytes;
  entries_[outline] = std::move(passing_);
  return ruling;
}

void ReplicaMemo::Follow(const cluster::View& view) {
  if (view == view_) return;
  // No need depends on these, but for what HoldsForReplicas() rules out.
  const bool was_mixed = view_.machines->mixed();
  view_.index = view.index;
  view_.machines = view.machines;
  view_.ungated = view.ungated;
  if (view == view_ && was_mixed == view.machines->mixed()) return;
  view_ = view;
  entries_.clear();
  bytes_ = 0;
}

// False if the ruling depends on the Pod's age, or is about to change.
bool ReplicaMemo::HoldsForReplicas(const Ruling& ruling, const PodIdentity& identity) const {
  const decision::Pod& pod = ruling.pod;
  const decision::PodNeeds& needs = ruling.decision.needs();
  const auto awaits_profile = [](const decision::PodImage& image) {
    return image.examination.state == decision::Examination::State::kAwaited;
  };
  const bool is_untried = pod.wants_tags_as_of == absl::InfiniteFuture() &&
                          pod.unschedulable_since == absl::InfiniteFuture();
  return is_untried && !needs.hold && pod.name == identity.name && pod.uid == identity.uid &&
         pod.created != absl::InfinitePast() && !identity.created.empty() &&
         !(view_.examiner_runs && view_.machines->mixed() &&
           std::ranges::any_of(needs.images, awaits_profile));
}

ReplicaMemo::Entry* ReplicaMemo::Recall(const NodesRequest& request, bool being_placed) {
  const auto found = entries_.find(request.pod_outline());
  if (found == entries_.end()) return nullptr;
  Entry& entry = *found->second;
  Ruling& ruling = entry.ruling;
  decision::Pod& pod = ruling.pod;
  if (being_placed && ruling.tags != decision::TagsForScheduling(pod, *view_.config))
    return nullptr;
  // Asking also keeps the images in use, and has their tags checked when that is due.
  for (const auto& [key, first_requester, state] : entry.look_ups) {
    images::Requester requester = first_requester;
    requester.ns = pod.ns;
    if (!being_placed) requester.wants_tags_as_of = absl::InfinitePast();
    if (images_.Get(key, requester) != state) return nullptr;
  }
  const PodIdentity& identity = request.identity();
  pod.name.assign(identity.name.data(), identity.name.size());
  pod.uid.assign(identity.uid.data(), identity.uid.size());
  pod.created = ParseTimestamp(identity.created).value_or(absl::InfinitePast());
  ++hits_;
  if (std::exchange(entry.index_version, view_.index->version()) == view_.index->version() &&
      ruling.decision.has_all_verdicts()) {
    decider_.CountReuse(ruling.decision);
    return &entry;
  }
  ruling.decision = decider_.Decide(pod.ns, ruling.decision.needs(), view_);
  ruling.scores.clear();
  return &entry;
}

}  // namespace nodefit::scheduler
