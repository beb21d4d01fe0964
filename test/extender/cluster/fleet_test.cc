#include "extender/cluster/fleet.h"

#include <random>
#include <thread>

#include "absl/strings/str_cat.h"
#include "extender/cluster/cluster_files.h"
#include "extender/io/system/published.h"
#include "gmock/gmock.h"
#include "matcher/doc/json.h"
#include "matcher/eval/explain.h"
#include "test/extender/cluster/cluster_bytes.h"
#include "test/extender/world.h"
#include "test/support/random_json.h"

namespace nodefit::cluster {
namespace {

using doc::Value;
using test::Must;
using test::World;

const matcher::Node& NodeOf(World& world, absl::string_view name) {
  const matcher::Snapshot& index = *world.Publish().index;
  return index.node(index.Find(name));
}

// What the cluster holds, kept without any of the code under test.
struct Model {
  std::set<std::string> nodes;
  std::map<std::string, std::pair<std::string, const Value*>> objects;  // To node and features.

  // Null if the node has published nothing.
  std::optional<matcher::FeatureSet> FeaturesOf(const std::string& node) const {
    const matcher::FeaturePool pool;
    std::vector<matcher::FeaturePtr> parts;
    bool published = false;
    for (const auto& [name, object] : objects) {
      if (object.first != node) continue;
      published = true;
      const matcher::FeatureSet set = Must(matcher::ParseFeatures(*object.second, pool));
      parts.insert(parts.end(), set.features().begin(), set.features().end());
    }
    if (!published) return std::nullopt;
    return matcher::FeatureSet::ForNode(parts, pool);
  }
};

void ApplyRandomEvent(std::mt19937& random, const std::vector<Value>& shapes, bool shrinking,
                      World& world, Model& model) {
  const std::string node = absl::StrCat("node-of-the-fleet-", random() % 150);
  const std::string object = absl::StrCat("object-", random() % 200);
  const bool removes = random() % 10 < (shrinking ? 9 : 2);
  if (random() % 2 == 0) {
    removes ? world.fleet.Remove(NodeObject{node}) : world.PutNode(node);
    removes ? (void)model.nodes.erase(node) : (void)model.nodes.insert(node);
  } else if (removes) {
    world.fleet.Remove(FeatureObject{"ns", object});
    model.objects.erase(object);
  } else {
    const Value& shape = shapes[random() % shapes.size()];
    world.fleet.Put({"ns", object, node, Must(matcher::ParseFeatures(shape, world.pool))});
    model.objects[object] = {node, &shape};
  }
}

TEST(Fleet, AfterAnyEventsTheIndexGivesTheVerdictsOfEvaluatingAfresh) {
  const std::vector<Value> shapes = test::Cases("rules-nodes.json");
  const std::vector<Value> cases = test::Cases("rules.jsonl");
  std::array<size_t, 2> seen = {};
  for (unsigned seed = 1; seed <= 3; ++seed) {
    std::mt19937 random(seed);
    World world;
    Model model;
    decision::Decider decider;
    std::vector<std::string> images;
    for (int i = 0; i < 12; ++i) {
      images.push_back(absl::StrCat("r.test/app:", i));
      world.images.SetSpec(images.back(), doc::ToJson(cases[random() % cases.size()]["spec"]));
    }
    for (int round = 0; round < 60; ++round) {
      for (size_t events = random() % (round % 3 == 0 ? 200 : 4); events > 0; --events) {
        ApplyRandomEvent(random, shapes, round / 15 % 2 == 1, world, model);
      }
      const View& view = world.Publish();
      ASSERT_EQ(view.index->node_count(), model.nodes.size());
      std::vector<std::string> all(150);
      for (size_t i = 0; i < all.size(); ++i) all[i] = absl::StrCat("node-of-the-fleet-", i);
      std::vector<matcher::Slot> slots;
      std::vector<uint64_t> hashes(all.size());
      std::ranges::transform(all, hashes.begin(), matcher::HashName);
      view.index->FindAll(hashes, slots);

      // One image a round, so that each cached table has several snapshots to catch up on.
      const std::string& image = images[random() % images.size()];
      const matcher::Program& program = *world.images.states[image].needs->spec;
      const decision::Decision decision = decider.Decide({.images = {image}}, view, world.images);
      for (size_t i = 0; i < all.size(); ++i) {
        SCOPED_TRACE(absl::StrCat("seed ", seed, " round ", round, " ", all[i]));
        ASSERT_EQ(slots[i] != matcher::kNoSlot, model.nodes.contains(all[i]));
        if (slots[i] == matcher::kNoSlot) continue;
        ASSERT_EQ(view.index->node(slots[i]).name, all[i]);
        const std::optional<matcher::FeatureSet> features = model.FeaturesOf(all[i]);
        matcher::WorkMeter meter(matcher::kMaxStepsPerNode);
        const matcher::Verdict fresh = program.Evaluate(
            features ? program.InputsFrom(*features)
                     : std::vector(program.features().size(), matcher::Feature::Unknown()),
            meter);
        ASSERT_EQ(decision.Fits(slots[i]), fresh.fits == matcher::Truth::kYes);
        ++seen[decision.Fits(slots[i]) ? 1 : 0];
        if (fresh.fits != matcher::Truth::kNo) continue;
        ASSERT_EQ(decision.Describe(decision.CauseOf(slots[i])),
                  "node(s) lack " + matcher::DescribeUnmet(fresh.unmet) + ", needed by " + image);
      }
    }
  }
  EXPECT_GT(std::min(seen[0], seen[1]), 500);
}

TEST(Fleet, ReadersRacingTheWriterEachSeeOneWholeSnapshot) {
  World world;
  world.images.SetSpec("r.test/app:1", test::ModuleSpec({"token"}));
  world.PutNodeWith("n0", {"token"});
  Published<View> views(std::make_shared<View>(world.Publish()));
  std::atomic<bool> done = false;
  std::atomic<int> decisions = 0;
  std::vector<std::jthread> readers(3);
  for (std::jthread& thread : readers) {
    thread = std::jthread([&] {
      Published<View>::Reader reader(views);
      decision::Decider decider;
      while (!done) {
        const View& view = *reader.Get();
        EXPECT_EQ(matcher::Count(
                      decider.Decide({.images = {"r.test/app:1"}}, view, world.images).fitting()),
                  1);
        ++decisions;
      }
    });
  }
  // Exactly one node has the module in every snapshot.
  for (int i = 1; i < 1000 || (decisions < 1000 && i < 1'000'000); ++i) {
    world.PutNodeWith(absl::StrCat("n", (i - 1) % 200), {absl::StrCat("m", i)});
    world.PutNodeWith(absl::StrCat("n", i % 200), {"token"});
    world.fleet.Remove(NodeObject{absl::StrCat("n", (i + 100) % 200)});
    views.Publish(std::make_shared<View>(world.Publish()));
  }
  done = true;
}

TEST(Fleet, SharesFeaturesIgnoresHeartbeatsAndGivesMemoryBack) {
  World world;
  const auto ready_at = [](absl::string_view time) {
    return absl::StrCat("conditions: [{type: Ready, status: 'True', lastHeartbeatTime: '", time,
                        "'}]");
  };
  for (const char* name : {"a", "b"}) {
    world.PutNodeWith(name, {"x"});
    world.PutNode(name, ready_at("2026-01-01T00:00:00Z"));
  }
  EXPECT_EQ(NodeOf(world, "a").features.Find("kernel.loadedmodule"),
            NodeOf(world, "b").features.Find("kernel.loadedmodule"));
  const uint64_t version = world.view.index->version();
  world.PutNode("a", ready_at("2026-01-01T00:05:00Z"));
  EXPECT_EQ(world.Publish().index->version(), version);

  world.fleet.SetStaleBefore(
      absl::FromCivil(absl::CivilMinute(2026, 1, 1, 0, 1), absl::UTCTimeZone()));
  EXPECT_FALSE(HasTrustFlag(NodeOf(world, "a"), "stale"));
  EXPECT_TRUE(HasTrustFlag(NodeOf(world, "b"), "stale"));

  world.fleet.ReplaceAll(std::vector<NodeObject>());
  world.fleet.ReplaceAll(std::vector<FeatureObject>());
  EXPECT_TRUE(world.Publish().index->pages().empty());
  EXPECT_EQ(world.pool.size(), 0);
}

TEST(Fleet, MergesInNfdsOrderAndOnlyFromTheChosenNamespaces) {
  World world("nodeFeatures: {nfdNamespace: nfd, namespaces: [nfd, a, b]}");
  world.PutNode("n", "", "real: 'yes'");
  for (const char* object : {"a/z", "b/y", "nfd/zz", "a/y", "other/zzz"}) {
    world.PutFeatures("n",
                      absl::StrCat("{attributes: {f: {elements: {last: ", object,
                                   "}}, k8s.label: {elements: {real: forged}}}, "
                                   "instances: {f: {elements: [{attributes: {of: ",
                                   object, "}}]}}}"),
                      object);
  }
  const matcher::FeatureSet& features = NodeOf(world, "n").features;
  std::vector<absl::string_view> order;
  for (size_t i = 0; i < features.Find("f")->instance_count(); ++i) {
    order.push_back(features.Find("f")->instance(i).Get("of"));
  }
  EXPECT_THAT(order, testing::ElementsAre("nfd/zz", "a/y", "b/y", "a/z"));
  EXPECT_EQ(features.Attribute("f", "last"), "a/z");
  EXPECT_EQ(features.Attribute("k8s.label", "real"), "yes");
}

TEST(Fleet, FeaturesOfAnotherKernelOrOfAMalformedObjectAreUnpublished) {
  World world;
  world.PutFeatures("n", "{attributes: {kernel.version: {elements: {full: 6.6.1_rt}}}}");
  for (const auto& [running, published] :
       {std::pair("6.6.1+rt+", true), std::pair("", true), std::pair("6.6.2", false)}) {
    world.PutNode("n", absl::StrCat("nodeInfo: {kernelVersion: '", running, "'}"));
    EXPECT_EQ(NodeOf(world, "n").published, published) << running;
    EXPECT_EQ(KernelMismatchOf(NodeOf(world, "n")).has_value(), !published) << running;
  }
  EXPECT_EQ(KernelMismatchOf(NodeOf(world, "n")).value().Describe(),
            "its NodeFeature describes kernel 6.6.1_rt, but its kubelet reports 6.6.2");
  world.PutNode("n");
  world.PutFeatures("n", "{flags: {x: {elements: [oops]}}}", "vendor/n");
  EXPECT_FALSE(NodeOf(world, "n").published);
}

// One Node "n", with the UID "first", and its NodeFeature, under a clock that the test moves.
class DeletedFeaturesTest : public testing::Test {
 protected:
  DeletedFeaturesTest() {
    PutNode("first");
    PutFeatures();
  }

  void PutNode(absl::string_view uid) {
    world_.fleet.Put(Must(
        world_.reader.ReadNode(absl::StrCat(R"({"metadata":{"name":"n","uid":")", uid, "\"}}"))));
  }
  void PutFeatures() { world_.PutFeatures("n", "{flags: {cpu.cpuid: {elements: {AVX: {}}}}}"); }
  void DeleteFeatures() { world_.fleet.Remove(FeatureObject{"node-feature-discovery", "n"}); }
  bool PublishedAt(int second) {
    world_.fleet.AdvanceTo(absl::FromUnixSeconds(second));
    return NodeOf(world_, "n").published;
  }

  World world_;
};

TEST_F(DeletedFeaturesTest, AreKeptForAMinuteAndThenFreed) {
  const uint64_t version = world_.Publish().index->version();
  DeleteFeatures();
  EXPECT_TRUE(PublishedAt(59));
  EXPECT_EQ(world_.view.index->version(), version);
  EXPECT_FALSE(PublishedAt(60));
  world_.fleet.Remove(NodeObject{"n"});
  world_.Publish();
  EXPECT_EQ(world_.pool.size(), 0);
}

TEST_F(DeletedFeaturesTest, EachDeletionHasItsOwnMinute) {
  DeleteFeatures();
  EXPECT_TRUE(PublishedAt(30));
  PutFeatures();
  DeleteFeatures();
  EXPECT_TRUE(PublishedAt(89));
  PutFeatures();
  EXPECT_TRUE(PublishedAt(1000));
}

TEST_F(DeletedFeaturesTest, AListThatLacksThemStartsTheMinuteOnce) {
  for (const int second : {30, 59}) {
    world_.fleet.ReplaceAll(std::vector<FeatureObject>());
    EXPECT_TRUE(PublishedAt(second));
  }
  EXPECT_FALSE(PublishedAt(60));
}

TEST_F(DeletedFeaturesTest, DoNotPassToANewNodeWhicheverEventComesFirst) {
  DeleteFeatures();
  PutNode("second");
  EXPECT_FALSE(PublishedAt(0));
  PutFeatures();
  PutNode("third");
  EXPECT_TRUE(PublishedAt(0));
  DeleteFeatures();
  EXPECT_FALSE(PublishedAt(0));
}

TEST_F(DeletedFeaturesTest, AreKeptIfTheyWereListedBeforeTheirNode) {
  world_.fleet.Remove(NodeObject{"n"});
  PutFeatures();
  PutNode("second");
  DeleteFeatures();
  EXPECT_TRUE(PublishedAt(59));
}

TEST_F(DeletedFeaturesTest, AMalformedObjectGoesAtOnce) {
  world_.PutFeatures("n", "{flags: {x: {elements: [oops]}}}", "vendor/n");
  EXPECT_FALSE(PublishedAt(0));
  world_.fleet.Remove(FeatureObject{"vendor", "n"});
  EXPECT_TRUE(PublishedAt(0));
}

TEST(View, InfersDeclaredFeaturesUnlessTheGateSeemsOff) {
  World world;
  const auto infers_on = [&world](absl::string_view version) {
    world.view.server_version = matcher::Version::Parse(version);
    return world.Publish().InfersDeclaredFeatures();
  };
  world.PutNode("n");
  EXPECT_FALSE(infers_on("1.35.9"));
  EXPECT_TRUE(infers_on("1.36.0"));
  EXPECT_TRUE(infers_on("unknown"));
  for (const std::function<void()>& undo : std::vector<std::function<void()>>{
           [&] { world.PutNode("n"); }, [&] { world.fleet.Remove(NodeObject{"n"}); },
           [&] { world.fleet.ReplaceAll(std::vector<NodeObject>()); }}) {
    world.PutNode("n", "declaredFeatures: [Any]");
    EXPECT_TRUE(infers_on("1.35.9"));
    undo();
    EXPECT_FALSE(infers_on("1.35.9"));
  }
  world.view.synced = false;
  EXPECT_TRUE(infers_on("1.35.9"));
  world.view.config = test::ConfigOf("declaredFeatures: {infer: false}");
  EXPECT_FALSE(infers_on("1.36.0"));
}

TEST(ServerVersion, IsEmulatedOnlyIfTheMinorDiffers) {
  for (const auto& [fields, emulated, effective] :
       {std::tuple("", "", "1.36.2"),
        std::tuple("emulationMajor: '1', emulationMinor: '36'", "", "1.36.2"),
        std::tuple("emulationMajor: '1', emulationMinor: ''", "", "1.36.2"),
        std::tuple("emulationMajor: '1', emulationMinor: '35+'", "1.35", "1.35")}) {
    const ServerVersion version =
        ServerVersion::From(test::Yaml(absl::StrCat("{gitVersion: v1.36.2-gke.1, ", fields, "}")));
    EXPECT_EQ(version.emulated, emulated) << fields;
    EXPECT_EQ(version.Effective(), matcher::Version::Parse(effective)) << fields;
  }
}

std::string RandomFeatureMap(test::RandomJson& random, absl::string_view map) {
  const auto attributes = [&] {
    test::RandomJson::Members members;
    for (size_t i = random.Below(4); i > 0; --i) {
      members.emplace_back(random.Text(),
                           random.Below(60) == 0 ? "[]" : random.String(random.Text()));
    }
    return random.Object(members);
  };
  test::RandomJson::Members features;
  for (const char* name : {"a", "b\"", "k8s.label"}) {
    std::string elements = attributes();
    if (map == "instances") elements = random.Array({random.Object({{"attributes", elements}})});
    // Some are seen again, under the same name and under others.
    if (random.Below(3) == 0) elements = random.Below(2) == 0 ? "null" : "{}";
    if (map == "instances" && elements == "{}") elements = "[]";
    features.emplace_back(name, random.Object({{"elements", elements}}));
  }
  return random.Object(features);
}

TEST(ObjectReader, ReadsJsonAsItReadsTheParsedDocument) {
  test::RandomJson random(7);
  const matcher::FeaturePool pool;
  ObjectReader reader(pool);
  std::array<int, 2> outcomes = {};
  for (int round = 0; round < 1000; ++round) {
    random.set_compact(round % 2 == 0);
    test::RandomJson::Members maps = {{"other", random.Any(2)}};
    for (const char* map : {"flags", "attributes", "instances"}) {
      maps.emplace_back(map, RandomFeatureMap(random, map));
    }
    const std::string labels =
        random.Object({{"nfd.node.kubernetes.io/node-name", random.String(random.Text())}});
    const std::string json = random.Object(
        {{"metadata", random.Object({{"name", random.String("n" + random.Text())},
                                     {"labels", labels},
                                     {"managedFields", random.Any(3)}})},
         {"spec", random.Object({{"features", random.Object(maps)}, {"labels", random.Any(1)}})},
         {"status", random.Object({{"nodeInfo", labels}, {"images", random.Any(2)}})}});
    const Value document = Must(doc::ParseJson(json));
    const FeatureObject fast = Must(reader.ReadNodeFeature(json));
    const FeatureObject general = Must(reader.ReadNodeFeature(document));
    ASSERT_EQ(std::tie(fast.name, fast.node, fast.features, fast.problem),
              std::tie(general.name, general.node, general.features, general.problem))
        << json;
    ASSERT_EQ(Must(reader.ReadNode(json)).features, Must(reader.ReadNode(document)).features);
    ++outcomes[fast.problem.ok() ? 1 : 0];
  }
  EXPECT_GT(std::min(outcomes[0], outcomes[1]), 20);
}

TEST(ClusterFiles, TakeEveryFormThatKubectlPrints) {
  const std::string a = R"({"kind":"Node","metadata":{"name":"a"}})";
  const std::string b = R"({"kind":"Node","metadata":{"name":"b"}})";
  ObjectReader reader({});
  for (const std::string& bytes :
       {absl::StrCat(a, "\n", b, "\n"),
        absl::StrCat(R"({"items":[)", a, ",", b, R"(],"kind":"List"})"),
        absl::StrCat("[", a, ",", b, "]"), absl::StrCat(a, "\n---\n", b, "\n---\nkind: Service\n"),
        std::string("kind: NodeList\nitems:\n- metadata: {name: a}\n- metadata: {name: b}\n")}) {
    ClusterFiles files;
    EXPECT_EQ(test::ErrorOf(ReadClusterBytes(bytes, "f", reader, files)), "OK");
    EXPECT_THAT(files.nodes, testing::ElementsAre(testing::Field(&NodeObject::name, "a"),
                                                  testing::Field(&NodeObject::name, "b")));
  }
  ClusterFiles files;
  EXPECT_EQ(test::ErrorOf(ReadClusterBytes(a + "\n{\"kind\":\"Node\"}", "f", reader, files)),
            "f:2:1: a Node has no metadata.name");
  EXPECT_EQ(test::ErrorOf(ReadClusterBytes(R"({"kind":"NODE"})", "f", reader, files)),
            R"(f:1:1: unknown kind "NODE"; did you mean "Node"?)");
}

}  // namespace
}  // namespace nodefit::cluster
