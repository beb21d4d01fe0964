// What comes from a cluster or stands in for one: lists, watches, objects, rollout state, files.

#include "extender/cli/host/inventory.h"
#include "extender/cluster/cluster_files.h"
#include "extender/cluster/fleet.h"
#include "extender/cluster/requirement_object.h"
#include "extender/config/load.h"
#include "extender/io/kube/reflector.h"
#include "extender/repair/ledger.h"
#include "extender/repair/sightings.h"
#include "extender/rollout/state.h"
#include "extender/steering/model/config_maps.h"
#include "matcher/doc/documents.h"
#include "matcher/needs/requirement_set.h"
#include "test/extender/cluster/cluster_bytes.h"
#include "test/fuzz/fuzz.h"

namespace nodefit::fuzz {
namespace {

void TryRequirement(const cluster::RequirementObject& object) {
  const matcher::RequirementPtr requirement = object.form.requirement;
  Expect(requirement != nullptr || !object.problem.empty(), "a requirement or its problem");
  if (requirement == nullptr) return;
  matcher::RequirementSet set;
  set.Put(requirement);
  for (const std::string& pattern : requirement->images) {
    const auto image = matcher::Reference::Parse(pattern);
    if (!image.ok() || image->ToString() != pattern) continue;
    Expect(set.Find(requirement->name.ns, *image).size() == 1, "a full name to match itself");
  }
  if (requirement->compatibilities != nullptr) requirement->NeedFor("image", {"a"}).Digest();
}

class ReadingStore : public kube::Store {
 public:
  void BeginList() override {}
  void CommitList() override {}
  void AddListed(absl::string_view json) override { Apply(json, false); }
  void Apply(absl::string_view json, bool /*deleted*/) override {
    reader_.ReadNode(json).IgnoreError();
    reader_.ReadNodeFeature(json).IgnoreError();
    if (auto object = cluster::RequirementObject::FromJson(json); object.ok()) {
      TryRequirement(*object);
    }
  }

 private:
  cluster::ObjectReader reader_{{}};
};

// As the reply to a list, and then to a watch.
void TryReplies(absl::string_view input) {
  const std::array<absl::string_view, 3> replies = {
      input, R"({"metadata":{"resourceVersion":"1"}})", input};
  size_t calls = 0;
  const auto send = [&](const kube::Call& call) -> absl::StatusOr<net::Response> {
    if (calls == replies.size()) return absl::CancelledError();
    const absl::string_view reply = replies[calls++];
    for (size_t at = 0; at < reply.size() && call.stream; at += 70) {
      if (!call.stream(reply.substr(at, 70)).ok()) return absl::CancelledError();
    }
    return net::Response{.status = 200};
  };
  static metrics::Registry registry;
  ReadingStore store;
  kube::Reflector reflector({.resource = "things", .path = "/things"}, send, store, registry);
  for (size_t step = 0; step < replies.size(); ++step) reflector.Step();
}

void TryFiles(absl::string_view input) {
  static const config::ConfigPtr config = *config::Load("");
  const matcher::FeaturePool pool;
  cluster::ObjectReader reader(pool);
  cluster::ClusterFiles files;
  if (!cluster::ReadClusterBytes(std::string(input), "input", reader, files).ok()) return;
  for (const cluster::RequirementObject& object : files.requirements) TryRequirement(object);
  cluster::Fleet fleet(pool, config);
  fleet.ReplaceAll(files.nodes);
  fleet.ReplaceAll(files.features);
  const auto index = fleet.Publish();
  for (const cluster::NodeObject& node : files.nodes) {
    Expect(index->Find(node.name) != matcher::kNoSlot, "every node to be in the index");
  }
}

}  // namespace

void Try(absl::string_view input) {
  TryReplies(input);
  TryFiles(input);
  if (const auto objects = doc::ParseObjects(std::string(input), "input"); objects.ok()) {
    static const cluster::View view{.config = *config::Load("")};
    steering::State state;
    repair::Sightings sightings;
    for (const doc::Value& object : *objects) {
      rollout::ParseState(object["data"]).IgnoreError();
      lessons::LessonSet(
          lessons::LessonsFromData(object["data"]).value_or(std::vector<lessons::Lesson>()))
          .Find("a", "b");
      repair::Ledger::FromData(object["data"]).IgnoreError();
      sightings.Put(object, view, absl::UnixEpoch());
      steering::PutConfigMap(object, {}, state).IgnoreError();
    }
    host::ParseInventory(*objects, "input").IgnoreError();
  }
}

}  // namespace nodefit::fuzz
