#include "extender/steering/controllers/home_finder.h"

#include <algorithm>
#include <random>
#include <utility>
#include <vector>

#include "extender/cluster/allocatable.h"
#include "extender/cluster/steering_marks.h"
#include "extender/io/kube/pods.h"
#include "matcher/doc/json.h"

namespace nodefit::steering {

HomeFinder::HomeFinder(const Context& context, Labeller& labeller)
    : context_(context),
      labeller_(labeller),
      lane_(context.queue.AddLane({"steering_homes", 1, 25})) {}

std::shared_ptr<const HomeFinder::Search> HomeFinder::Start(const SteeredPod& pod,
                                                            const Demand& demand,
                                                            const decision::Decision& decision,
                                                            const cluster::ViewPtr& view) {
  const matcher::Snapshot& index = *view->index;
  if (index.node_count() < kLeastNodes || !pod.takes_any_home || decision.has_scores())
    return nullptr;
  const matcher::Bitmap& eligible = eligibility_.Of(pod.pod.placement, index);
  const auto would_be_admitted = [&](matcher::Slot slot) {
    return !cluster::HasSteeringLabel(index.node(slot), cluster::kSeenLabel) &&
           !decision.Passes(slot) && decision.KnownMismatch(slot);
  };
  if (demand.autoscalers.karpenter &&
      matcher::Count(matcher::Where(eligible, would_be_admitted)) != 0) {
    return nullptr;
  }
  matcher::Bitmap candidates = matcher::Where(eligible, [&](matcher::Slot slot) {
    return decision.Fits(slot) && !cluster::HasStartupTaint(index.node(slot));
  });
  decision::Requests requests =
      decision::RequestsOf(doc::ParseJson(pod.pod.placement.json).value_or(doc::Value()));
  requests["pods"] = 1;
  auto search = std::make_shared<Search>();
  context_.queue.Add(lane_, pod.pod.uid,
                     [this, view, wanted = std::weak_ptr(search),
                      candidates = std::move(candidates), requests = std::move(requests)] {
                       if (const std::shared_ptr<Search> own = wanted.lock()) {
                         own->home = Find(candidates, requests, *view->index);
                         if (!own->home.empty()) labeller_.Hasten(own->home);
                         own->has_ended = true;
                         changed_.Send();
                       }
                       return control::WorkQueue::kDone;
                     });
  return search;
}

std::string HomeFinder::Find(const matcher::Bitmap& candidates, const decision::Requests& requests,
                             const matcher::Snapshot& index) {
  constexpr size_t kMaxTries = 8;
  const absl::Time now = context_.clock.Now();
  std::erase_if(taken_, [now](const auto& each) { return now >= each.second; });
  std::vector<matcher::Slot> free;
  matcher::ForEachSlot(candidates, [&](matcher::Slot slot) {
    if (!taken_.contains(index.node(slot).name)) free.push_back(slot);
  });
  // Neighbours in the index tend to share a zone, and replicas should not.
  std::ranges::shuffle(free, std::minstd_rand(std::random_device()()));
  free.resize(std::min(free.size(), kMaxTries));
  for (const matcher::Slot slot : free) {
    const matcher::Node& node = index.node(slot);
    taken_[node.name] = now + absl::Seconds(10);
    if (HasRoom(node, requests)) return node.name;
  }
  return "";
}

bool HomeFinder::HasRoom(const matcher::Node& node, decision::Requests requests) {
  const auto add = [&requests](const doc::Value& resident) {
    ++requests["pods"];
    for (const auto& [resource, amount] : decision::RequestsOf(resident["spec"])) {
      const auto own = requests.find(resource);
      if (own != requests.end()) own->second += std::min(amount, INT64_MAX - own->second);
    }
  };
  const kube::PodQuery on_node = {.fields = "spec.nodeName=" + node.name + "," + kube::kUnfinished,
                                  .cached = true};
  return kube::ListPods(context_.api, on_node, add, &context_.queue.stopping()).ok() &&
         std::ranges::all_of(requests, [&](const auto& each) {
           return cluster::MayHold(node, each.first, each.second);
         });
}

}  // namespace nodefit::steering
