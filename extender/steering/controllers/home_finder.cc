#include "extender/steering/controllers/home_finder.h"

#include <algorithm>
#include <random>
#include <utility>

#include "extender/cluster/allocatable.h"
#include "extender/cluster/steering_marks.h"
#include "extender/io/http_client/url.h"
#include "extender/io/kube/pods.h"
#include "extender/io/system/log.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/json.h"

namespace nodefit::steering {

namespace {

// One lane serves every namespace. These bound its queue, and what one Pod can have it do.
constexpr int64_t kMaxSearches = 250;
constexpr size_t kMaxRules = 8;  // Of each kind: preferences, claims, and those about other Pods.
constexpr size_t kMaxNeighbours = 5000;

absl::Status TooManyRules() { return absl::ResourceExhaustedError("it has too many rules"); }

}  // namespace

HomeFinder::HomeFinder(const Context& context, Labeller& labeller)
    : context_(context),
      labeller_(labeller),
      lane_(context.queue.AddLane({"steering_homes", 1, 25})) {}

std::shared_ptr<const HomeFinder::Search> HomeFinder::Start(const SteeredPod& pod,
                                                            const Demand& demand,
                                                            const std::set<std::string>& labels,
                                                            const decision::Decision& decision,
                                                            const cluster::ViewPtr& view) {
  const matcher::Snapshot& index = *view->index;
  if (index.node_count() < kLeastNodes || !pod.may_go_early || ticket_.use_count() > kMaxSearches)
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
  std::vector<int64_t> scores(eligible.size() * matcher::kSlotsPerPage);
  matcher::Bitmap fitting = matcher::Where(eligible, [&](matcher::Slot slot) {
    scores[slot] = decision.Score(slot);
    return decision.Fits(slot) && !cluster::HasStartupTaint(index.node(slot));
  });
  Seeker seeker{.pod = pod.with_own_rules,
                .labels = labels,
                .requests = decision::RequestsOf(
                    doc::ParseJson(pod.pod.placement.json).value_or(doc::Value())),
                .view = view,
                .shortlist = Shortlist(index, std::move(fitting), std::move(scores)),
                .ticket = ticket_};
  seeker.requests["pods"] = 1;
  auto search = std::make_shared<Search>();
  search->claim = labeller_.settler().Await(labels);
  context_.queue.Add(
      lane_, pod.pod.uid,
      [this, seeker = std::move(seeker), wanted = std::weak_ptr(search),
       name = pod.pod.ns + "/" + pod.pod.name, tries_left = std::make_shared<int>(10)] {
        const std::shared_ptr<Search> own = wanted.lock();
        if (own == nullptr) return control::WorkQueue::kDone;
        absl::StatusOr<std::vector<std::string>> found = Find(seeker);
        if (absl::IsFailedPrecondition(found.status()) && --*tries_left > 0)
          return absl::Milliseconds(500);
        if (!found.ok()) {
          Log(LogLevel::kInfo, "a Pod waits until all nodes are labelled",
              {{"pod", name}, {"cause", found.status().message()}});
        }
        own->nodes = std::move(found).value_or(std::vector<std::string>());
        if (own->nodes.empty()) own->claim.clear();
        for (const std::string& node : own->nodes) labeller_.Hasten(node);
        own->has_ended = true;
        changed_.Send();
        return control::WorkQueue::kDone;
      });
  return search;
}

absl::StatusOr<std::vector<std::string>> HomeFinder::Find(Seeker seeker) {
  constexpr size_t kMaxTries = 8;
  constexpr size_t kMaxWitnesses = 32;
  const absl::Time now = context_.clock.Now();
  std::erase_if(taken_, [now](const auto& each) { return now >= each.second.until; });
  const doc::Value pod = doc::ParseJson(seeker.pod).value_or(doc::Value());
  const auto preferences = NodeAffinity::Of(pod["spec"]).Preferences();
  if (preferences.size() > kMaxRules) return TooManyRules();
  for (const auto& [weight, affinity] : preferences) seeker.shortlist.Prefer(weight, affinity);
  NODEFIT_RETURN_IF_ERROR(FollowVolumes(pod, seeker.shortlist));
  NODEFIT_RETURN_IF_ERROR(FollowNeighbours(pod, seeker.shortlist));
  const matcher::Snapshot& index = *seeker.view->index;
  std::vector<std::string> nodes(1);
  for (const matcher::Slot slot : seeker.shortlist.witnesses()) {
    if (!HasLabels(index.node(slot), seeker.labels)) nodes.push_back(index.node(slot).name);
  }
  if (nodes.size() > 1 + kMaxWitnesses) return absl::ResourceExhaustedError("too many siblings");

  std::vector<matcher::Slot> free = seeker.shortlist.Best();
  std::erase_if(free, [&](matcher::Slot slot) { return taken_.contains(index.node(slot).name); });
  // Neighbours in the index tend to share a zone, and replicas should not.
  std::ranges::shuffle(free, std::minstd_rand(std::random_device()()));
  free.resize(std::min(free.size(), kMaxTries));
  for (const matcher::Slot slot : free) {
    const matcher::Node& node = index.node(slot);
    Taken& taken = taken_[node.name] = {now + absl::Seconds(10)};
    if (!HasRoom(node, seeker.requests, HostPortsOf(pod["spec"]))) continue;
    taken.by = Neighbour::Of(pod);
    nodes[0] = taken.by->node = node.name;
    return nodes;
  }
  return absl::NotFoundError("no node that was tried has room");
}

absl::Status HomeFinder::FollowVolumes(const doc::Value& pod, Shortlist& shortlist) {
  const doc::Value& metadata = pod["metadata"];
  size_t claims = 0;
  for (const doc::Value& volume : pod["spec"]["volumes"].items()) {
    const std::string name = volume["ephemeral"].is_null()
                                 ? volume["persistentVolumeClaim"]["claimName"].text()
                                 : metadata["name"].text() + "-" + volume["name"].text();
    if (name.empty()) continue;
    if (++claims > kMaxRules) return TooManyRules();
    const absl::StatusOr<doc::Value> claim =
        Get(kube::CorePath(metadata["namespace"].text(), "persistentvolumeclaims", name));
    if (absl::IsNotFound(claim.status())) return absl::FailedPreconditionError("no claim yet");
    if (!claim.ok()) return claim.status();
    const doc::Value& spec = (*claim)["spec"];
    if (const std::string& bound = spec["volumeName"].text(); !bound.empty()) {
      NODEFIT_ASSIGN_OR_RETURN(const doc::Value found,
                               Get("/api/v1/persistentvolumes/" + net::Escape(bound)));
      shortlist.Require(NodeAffinity::OfVolume(found));
      continue;
    }
    if (spec["storageClassName"].text().empty()) return absl::FailedPreconditionError("unbound");
    NODEFIT_ASSIGN_OR_RETURN(const doc::Value storage,
                             Get("/apis/storage.k8s.io/v1/storageclasses/" +
                                 net::Escape(spec["storageClassName"].text())));
    if (storage["volumeBindingMode"].text() != "WaitForFirstConsumer")
      return absl::FailedPreconditionError("unbound");
    if (storage["provisioner"].text() == "kubernetes.io/no-provisioner")
      return absl::UnimplementedError("the scheduler picks a local volume along with the node");
    shortlist.Require(NodeAffinity::OfStorageClass(storage));
  }
  return absl::OkStatus();
}

absl::Status HomeFinder::FollowNeighbours(const doc::Value& pod, Shortlist& shortlist) {
  NODEFIT_ASSIGN_OR_RETURN(const std::vector<NeighbourRule> rules, NeighbourRule::AllOf(pod));
  if (rules.size() > kMaxRules) return TooManyRules();
  for (const NeighbourRule& rule : rules) {
    std::vector<Neighbour> others;
    std::set<std::string> uids;
    size_t listed = 0;
    std::atomic<bool> gives_up = false;
    const auto add = [&](Neighbour each) {
      if (!each.node.empty() && rule.Selects(each) && uids.insert(each.uid).second)
        others.push_back(std::move(each));
    };
    const absl::Status status = kube::ListPods(
        context_.api,
        {.ns = rule.namespaces.size() == 1 ? *rule.namespaces.begin() : "",
         .fields = kube::kUnfinished,
         .labels = rule.SelectorText(),
         .cached = true},
        [&](const doc::Value& each) {
          gives_up = ++listed > kMaxNeighbours || context_.queue.stopping();
          if (!gives_up) add(Neighbour::Of(each));
        },
        &gives_up);
    if (gives_up) return absl::ResourceExhaustedError("its rules concern too many Pods");
    NODEFIT_RETURN_IF_ERROR(status);
    for (const auto& [node, taken] : taken_) {
      if (taken.by && !taken.by->uid.empty()) add(*taken.by);
    }
    shortlist.Apply(rule, Neighbour::Of(pod), others);
  }
  return absl::OkStatus();
}

bool HomeFinder::HasRoom(const matcher::Node& node, decision::Requests requests,
                         const std::set<std::string>& ports) {
  bool has_ports = true;
  const auto add = [&](const doc::Value& resident) {
    ++requests["pods"];
    for (const auto& [resource, amount] : decision::RequestsOf(resident["spec"])) {
      const auto own = requests.find(resource);
      if (own != requests.end()) own->second += std::min(amount, INT64_MAX - own->second);
    }
    for (const std::string& port : HostPortsOf(resident["spec"]))
      has_ports &= !ports.contains(port);
  };
  const kube::PodQuery on_node = {.fields = "spec.nodeName=" + node.name + "," + kube::kUnfinished,
                                  .cached = true};
  return kube::ListPods(context_.api, on_node, add, &context_.queue.stopping()).ok() && has_ports &&
         std::ranges::all_of(requests, [&](const auto& each) {
           return cluster::MayHold(node, each.first, each.second);
         });
}

absl::StatusOr<doc::Value> HomeFinder::Get(std::string path) {
  return context_.api.Do({.path = std::move(path),
                          .timeout = absl::Seconds(5),
                          .cancelled = &context_.queue.stopping()});
}

}  // namespace nodefit::steering
