#include "test/extender/steering/controllers/steered_world.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "extender/cluster/steering_marks.h"
#include "extender/steering/controllers/all.h"
#include "matcher/doc/json.h"

namespace nodefit::test {
namespace {

using doc::Value;

Value Merged(const Value& object, const Value& patch) {
  if (!patch.is_map()) return patch;
  Value merged = Value::Map();
  for (const Value& each : object.members()) {
    if (patch.Find(each.key()) == nullptr) merged.Set(each.key(), each);
  }
  for (const Value& each : patch.members()) {
    if (!each.is_null()) merged.Set(each.key(), Merged(object[each.key()], each));
  }
  return merged;
}

// Conditions are merged by their type.
Value WithConditions(const Value& pod, const Value& patch) {
  const Value& changed = patch["status"]["conditions"].items().at(0);
  Value conditions = Value::List();
  for (const Value& each : pod["status"]["conditions"].items()) {
    if (each["type"].text() != changed["type"].text()) conditions.Append(each);
  }
  if (changed["$patch"].is_null()) conditions.Append(changed);
  return Value(pod).Set("status", Value::Map().Set("conditions", conditions));
}

std::string Stamp(absl::Time time) {
  return absl::FormatTime(absl::RFC3339_sec, time, absl::UTCTimeZone());
}

}  // namespace

SteeredWorld::SteeredWorld(absl::string_view steering_keys)
    : ApiClient({}),
      world_(absl::StrCat("images: [{match: '*', skip: true}], steering: {enabled: true, ",
                          steering_keys, "}")),
      views_(std::make_shared<const cluster::View>(world_.view)),
      images_(world_.view.config, nullptr, images::DiskCache(""), registry_),
      manager_({*this, views_, images_, slow_lane_, registry_, clock_}),
      leadership_(manager_.Add<control::Leadership>(
          manager_.context(), steering::LeaseOptions("nodefit", *world_.view.config, metrics_))),
      store_(manager_.context(), "nodefit", metrics_),
      conditions_(manager_.context(), leadership_, metrics_) {
  world_.view.clock = &clock_;
  const steering::Context context{manager_.context(), metrics_, leadership_, store_, conditions_};
  steering::AddControllers(manager_, context, residents_);
  residents_.EndList();
  store_.CommitList();
  PublishView();
}

SteeredWorld::~SteeredWorld() { manager_.Stop(); }

int SteeredWorld::Pass(absl::Duration time) {
  const absl::Time end = clock_.Now() + time;
  for (int tasks = 0;;) {
    const std::optional<absl::Time> next = manager_.context().queue.RunOne();
    if (!next) {
      ++tasks;
    } else if (clock_.Now() >= end) {
      return tasks;
    } else {
      clock_.Advance(std::max(std::min(*next, end) - clock_.Now(), absl::Nanoseconds(1)));
    }
  }
}

void SteeredWorld::AddNode(const std::string& name,
                           const std::optional<std::vector<std::string>>& modules,
                           absl::string_view spec, absl::string_view labels) {
  if (modules) world_.PutNodeWith(name, *modules);
  Put("/api/v1/nodes/" + name,
      Yaml(absl::StrCat("{metadata: {name: ", name, ", uid: ", name, ", creationTimestamp: '",
                        Stamp(clock_.WallTime()), "', labels: {", labels, "}}, spec: ", spec,
                        ", status: {allocatable: {pods: '1'}}}")));
}

void SteeredWorld::LoadModules(const std::string& node, const std::vector<std::string>& modules) {
  world_.PutNodeWith(node, modules);
  const std::string path = "/api/v1/nodes/" + node;
  Put(path, objects_.at(path));
}

void SteeredWorld::Require(const std::string& ns, const std::string& module,
                           absl::string_view keys) {
  world_.PutRequirement({ns, "needs"}, {module}, keys);
  PublishView();
}

void SteeredWorld::AddGatedPod(const std::string& ns, const std::string& name,
                               absl::string_view metadata, absl::string_view spec) {
  Put(kube::CorePath(ns, "pods", name),
      Yaml(absl::StrCat(
          "{metadata: {", metadata, " namespace: ", ns, ", name: ", name, ", uid: ", ns, name,
          ", creationTimestamp: '", Stamp(clock_.WallTime()), "'}, spec: {", spec,
          " containers: [{name: c, image: r.test/app}], schedulingGates: [{name: ", steering::kGate,
          "}]}}")));
}

void SteeredWorld::Run(const std::string& ns, const std::string& name, const std::string& node) {
  Put(kube::CorePath(ns, "pods", name),
      Merged(Pod(ns, name),
             Yaml(absl::StrCat("{spec: {nodeName: ", node,
                               "}, status: {conditions: [], containerStatuses: [{name: c, ready: "
                               "true, state: {running: {startedAt: '",
                               Stamp(clock_.WallTime()), "'}}}]}}"))));
}

std::vector<std::string> SteeredWorld::NodesFor(const std::string& ns,
                                                const std::string& name) const {
  const auto affinity = decision::NodeAffinity::Of(Pod(ns, name)["spec"]);
  const matcher::Snapshot& index = *world_.view.index;
  std::vector<std::string> names;
  matcher::ForEachSlot(index.Occupied(), [&](matcher::Slot slot) {
    if (affinity.Allows(index.node(slot))) names.push_back(index.node(slot).name);
  });
  return names;
}

void SteeredWorld::MarkUnschedulable(const std::string& ns, const std::string& name) {
  Put(kube::CorePath(ns, "pods", name),
      WithConditions(Pod(ns, name),
                     Yaml(absl::StrCat("status: {conditions: [{type: PodScheduled, reason: "
                                       "Unschedulable, lastTransitionTime: '",
                                       Stamp(clock_.WallTime()), "'}]}"))));
}

void SteeredWorld::Put(const std::string& path, Value object) {
  object.Set("metadata",
             Value(object["metadata"]).SetText("resourceVersion", absl::StrCat(++version_)));
  Report(path, objects_[path] = std::move(object), /*deleted=*/false);
}

void SteeredWorld::Delete(const std::string& path) {
  Report(path, objects_.extract(path).mapped(), /*deleted=*/true);
}

void SteeredWorld::Report(const std::string& path, const Value& object, bool deleted) {
  if (absl::StrContains(path, "/configmaps/")) store_.Apply(doc::ToJson(object), deleted);
  if (absl::StrContains(path, "/nodes/")) {
    const cluster::NodeObject node = Must(world_.reader.ReadNode(object));
    deleted ? world_.fleet.Remove(node) : world_.fleet.Put(node);
    PublishView();
  }
  if (!absl::StrContains(path, "/pods/")) return;
  const decision::Pod pod = decision::Pod::From(object, world_.view);
  if (!pod.node_name.empty()) residents_.Put(object, deleted);
  for (control::Controller* each : manager_.controllers()) {
    deleted || !pod.node_name.empty() ? each->NoLongerPending(pod.uid, {})
                                      : each->Pending({pod, object, world_.view, false});
  }
}

void SteeredWorld::PublishView() {
  views_.Publish(std::make_shared<const cluster::View>(world_.Publish()));
}

// Of field selectors, it knows only one for a node, and needs no name to be the start of another.
Value SteeredWorld::ListAt(absl::string_view path, absl::string_view query) const {
  Value items = Value::List();
  for (const auto& [own, object] : objects_) {
    const std::string& node = object["spec"]["nodeName"].text();
    if (absl::StrContains(query, "nodeName") && (node.empty() || !absl::StrContains(query, node)))
      continue;
    if (absl::StrContains(own, absl::StrCat(path.substr(path.rfind('/')), "/")))
      items.Append(object);
  }
  return Value::Map().Set("metadata", Value::Map()).Set("items", std::move(items));
}

absl::StatusOr<net::Response> SteeredWorld::Send(const kube::Call& call) {
  const auto answer = [&call](int status, const Value& body = Value::Map()) {
    net::Response response{.status = status, .body = doc::ToJson(body)};
    if (call.stream && status == 200) call.stream(std::exchange(response.body, "")).IgnoreError();
    return response;
  };
  std::string path = call.path.substr(0, call.path.find('?'));
  if (!absl::StrContains(path, "/leases")) calls.push_back(absl::StrCat(call.method, " ", path));
  if (const int status = refuse(call); status != 0) return answer(status);
  if (path != call.path) return answer(200, ListAt(path, call.path));
  if (absl::EndsWith(path, "/eviction")) {
    Delete(std::string(absl::StripSuffix(path, "/eviction")));
    return answer(201);
  }

  const Value body = doc::ParseJson(call.body).value_or(Value());
  if (call.method == "POST") absl::StrAppend(&path, "/", body["metadata"]["name"].text());
  const bool is_status = absl::EndsWith(path, "/status");
  path = std::string(absl::StripSuffix(path, "/status"));
  const auto stored = objects_.find(path);
  if ((stored == objects_.end()) != (call.method == "POST"))
    return answer(call.method == "POST" ? 409 : 404);
  const Value& version =
      body[call.method == "DELETE" ? "preconditions" : "metadata"]["resourceVersion"];
  if (!version.is_null() && version.text() != stored->second["metadata"]["resourceVersion"].text())
    return answer(409);
  if (call.method == "DELETE") {
    Delete(path);
    return answer(200);
  }
  if (call.method == "PATCH") {
    Put(path, is_status ? WithConditions(stored->second, body) : Merged(stored->second, body));
  } else if (call.method != "GET") {
    Put(path, body);
  }
  return answer(200, objects_.at(path));
}

const Value& SteeredWorld::Pod(const std::string& ns, const std::string& name) const {
  return objects_.at(kube::CorePath(ns, "pods", name));
}

std::string SteeredWorld::ConditionOf(const std::string& ns, const std::string& name) const {
  for (const Value& each : Pod(ns, name)["status"]["conditions"].items()) {
    if (each["type"].text() == steering::kFitsCondition) return each["reason"].text();
  }
  return "";
}

std::vector<std::string> SteeredWorld::MarksOf(const std::string& node) const {
  const Value& object = objects_.at("/api/v1/nodes/" + node);
  std::vector<std::string> marks;
  for (const Value& label : object["metadata"]["labels"].members()) {
    if (cluster::IsSteeringLabel(label.key())) marks.push_back(label.text());
  }
  if (!object["spec"]["taints"].items().empty()) marks.emplace_back("tainted");
  return marks;
}

}  // namespace nodefit::test
