#include "extender/scheduler/verbs.h"

#include <future>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "matcher/doc/json.h"
#include "test/extender/world.h"
#include "test/support/random_json.h"

namespace nodefit::scheduler {
namespace {

using doc::Value;
using test::Must;
using testing::HasSubstr;

constexpr const char* kPod = R"({"spec":{"containers":[{"image":"r.test/app:1"}]}})";

class VerbsTest : public testing::Test, protected Observer {
 protected:
  void SetUp() override {
    world_.images.SetSpec("r.test/app:1", test::ModuleSpec({"x:30", "y:100", "z"}));
    world_.PutNodeWith("none", {});
    for (const char* name : {"x", "y", "z"}) world_.PutNodeWith(name, {name});
  }

  std::optional<bool> MayPreempt(const decision::Pod& /*pod*/,
                                 const matcher::Bitmap& /*candidates*/) override {
    return may_preempt_;
  }

  // The reply, or the error.
  template <typename Verb>
  std::string Send(Verb verb, absl::string_view body) {
    const absl::Status status = (verbs_.*verb)(body, world_.Publish(), reply_);
    return status.ok() ? reply_ : test::ErrorOf(status);
  }
  template <typename Verb>
  std::string Call(Verb verb, absl::string_view members) {
    return Send(verb, absl::StrCat("{\"Pod\":", kPod, ",", members, "}"));
  }

  test::World world_;
  metrics::Registry registry_;
  Verbs verbs_{world_.images, nullptr, *this, registry_};
  std::string reply_;
  bool may_preempt_ = true;
};

TEST_F(VerbsTest, FilterSendsReasonsOnlyWhenNoNodePasses) {
  EXPECT_EQ(Call(&Verbs::Filter, R"("Nodes":null,"NodeNames":["x","none","y","new"])"),
            R"({"Nodes":null,"NodeNames":["x","y"],"FailedNodes":{},)"
            R"("FailedAndUnresolvableNodes":{},"Error":""})");
  const Value reply = Must(doc::ParseJson(Call(&Verbs::Filter, R"("nodenames":["none","a\"b"])")));
  EXPECT_EQ(doc::ToJson(reply["NodeNames"]), "[]");
  EXPECT_EQ(reply["FailedAndUnresolvableNodes"]["none"].text(),
            "node(s) lack kernel.loadedmodule x or kernel.loadedmodule y or kernel.loadedmodule z, "
            "needed by r.test/app:1");
  EXPECT_THAT(reply["FailedAndUnresolvableNodes"]["a\"b"].text(), HasSubstr("not yet known"));

  const std::string scrape = registry_.Scrape();
  EXPECT_THAT(scrape, HasSubstr(R"(nodefit_rejections_total{reason="spec",mode="enforce"} 2)"));
  EXPECT_THAT(scrape, HasSubstr(R"(_total{reason="unknown_node",mode="enforce"} 2)"));
  EXPECT_THAT(scrape, HasSubstr(R"(stage="filter",mode="enforce"} 2)"));
  EXPECT_THAT(scrape, HasSubstr(R"(nodefit_decisions_total{result="none_fit"} 1)"));
}

TEST_F(VerbsTest, ACallEndsInTheMiddleOfAScrape) {
  std::future<std::string> reply;
  registry_.AddCollector([&](const metrics::Registry::Report& /*report*/) {
    reply = std::async(std::launch::async, [&] {
      registry_.counter({"first_seen_total", "A series that the call creates."}).Increment();
      return Call(&Verbs::Filter, R"("NodeNames":["none","x"])");
    });
    EXPECT_EQ(reply.wait_for(std::chrono::minutes(1)), std::future_status::ready);
  });
  registry_.Scrape();
  EXPECT_THAT(reply.get(), HasSubstr(R"("NodeNames":["x"])"));
}

TEST_F(VerbsTest, WholeNodesComeBackWhole) {
  const std::string y = R"({"status": {"odd": [1.50]}, "metadata": {"name": "y"}})";
  const std::string nodes = R"("Nodes":{"items":[{"metadata":{"name":"none"}},)" + y + "]}";
  EXPECT_THAT(Call(&Verbs::Filter, nodes + R"(,"NodeNames":null)"),
              HasSubstr(R"("items":[)" + y + R"(]},"NodeNames":null)"));
  EXPECT_EQ(Call(&Verbs::Prioritize, nodes), R"([{"Host":"y","Score":10}])");
}

TEST_F(VerbsTest, PrioritizeLeavesOutZerosAndEqualScores) {
  EXPECT_EQ(Call(&Verbs::Prioritize, R"("NodeNames":["z","x","y"])"),
            R"([{"Host":"x","Score":3},{"Host":"y","Score":10}])");
  EXPECT_EQ(Call(&Verbs::Prioritize, R"("NodeNames":["y","y"])"), "[]");
  EXPECT_EQ(Call(&Verbs::Prioritize, R"("NodeNames":[])"), "[]");
}

TEST_F(VerbsTest, AuditPassesEveryNodeAndCounts) {
  world_.view.config = test::ConfigOf("mode: Audit");
  EXPECT_THAT(Call(&Verbs::Filter, R"("NodeNames":["none","x"])"), HasSubstr(R"(["none","x"])"));
  EXPECT_EQ(Call(&Verbs::Prioritize, R"("NodeNames":["x","y"])"), "[]");
  EXPECT_THAT(registry_.Scrape(), HasSubstr(R"({reason="spec",mode="audit"} 1)"));
}

TEST_F(VerbsTest, PreemptKeepsOnlyFittingCandidates) {
  const std::string kept =
      R"({"NodeNameToMetaVictims":{"x":{"Pods":[{"UID":"u"}],"NumPDBViolations":2}}})";
  const std::string none = R"({"NodeNameToMetaVictims":{}})";
  const std::string meta = R"("NodeNameToVictims":null,"NodeNameToMetaVictims":{"none":null,)"
                           R"("x":{"Pods":[{"UID":"u"}],"NumPDBViolations":2}})";
  EXPECT_EQ(Call(&Verbs::Preempt, meta), kept);
  EXPECT_EQ(
      Call(&Verbs::Preempt, R"("NodeNameToVictims":{"none":{"Pods":null},)"
                            R"("x":{"Pods":[{"metadata":{"uid":"u"}}],"NumPDBViolations":2}})"),
      kept);
  may_preempt_ = false;
  EXPECT_EQ(Call(&Verbs::Preempt, meta), none);
  may_preempt_ = true;
  world_.images.states.clear();
  EXPECT_EQ(Call(&Verbs::Preempt, meta), none);
}

TEST_F(VerbsTest, MalformedBodiesAreRefusedWithTheCause) {
  EXPECT_EQ(Send(&Verbs::Filter, ""), "1:1: invalid JSON: expected an object");
  EXPECT_EQ(Send(&Verbs::Preempt, "{}"), "the request has no Pod");
  EXPECT_THAT(Call(&Verbs::Filter, R"("NodeNames":["a",1])"), HasSubstr("expected a string"));
  EXPECT_THAT(Call(&Verbs::Filter, R"("NodeNames":["a",])"), HasSubstr("expected a string"));
  EXPECT_THAT(Call(&Verbs::Filter, R"("Nodes":{"items":[{"a":tru}]})"), HasSubstr("invalid JSON"));
  EXPECT_THAT(Call(&Verbs::Filter, "\"x\":" + std::string(1'000'000, '[')),
              HasSubstr("200 levels"));
}

TEST(NodesRequest, AgreesWithTheGeneralParser) {
  test::RandomJson random(3);
  NodesRequest request;
  const doc::Selection fields = {"spec"};
  std::array<int, 2> damaged = {};
  for (int round = 0; round < 3000; ++round) {
    random.set_compact(round % 2 == 0);
    std::vector<std::string> names(round % 100 == 0 ? 600 : random.Below(12));
    for (std::string& name : names) {
      name = random.String(names.size() == 600 ? absl::StrCat("node-", &name - names.data())
                                               : random.Text());
    }
    std::string body = random.Object({{"Pod", random.Object({{"spec", random.Any(2)}})},
                                      {"Nodes", "null"},
                                      {"NodeNames", random.Array(names)},
                                      {random.Text(), random.Any(2)}});
    const bool damage = round % 3 == 0;
    if (damage) body[random.Below(body.size())] = "\"\\,]}\n x"[random.Below(8)];

    const absl::StatusOr<Value> general = doc::ParseJson(body);
    const bool accepted = request.Parse(body, fields).ok();
    ASSERT_EQ(accepted, general.ok() && (*general)["Pod"].is_map()) << body;
    if (damage) ++damaged[accepted ? 1 : 0];
    if (!accepted) continue;
    const OfferedNodes& nodes = request.nodes();
    const std::vector<std::string> expected = (*general)["NodeNames"].Texts();
    ASSERT_EQ(nodes.size(), expected.size()) << body;
    for (size_t i = 0; i < nodes.size(); ++i) {
      ASSERT_EQ(nodes.name(i), expected[i]) << body;
      ASSERT_EQ(nodes.hashes().at(i), matcher::HashName(expected[i]));
      ASSERT_EQ(Must(doc::ParseJson(nodes.json(i))).text(), expected[i]);
    }
    ASSERT_EQ(doc::ToJson(Must(request.TakePod())["spec"]), doc::ToJson((*general)["Pod"]["spec"]));
  }
  EXPECT_GT(std::min(damaged[0], damaged[1]), 100);
}

TEST(MetricsRegistry, BoundsSeriesAndKeepsLabelsText) {
  metrics::Registry registry;
  registry.counter({"a_total", "A."}, {{"pool", "x\"} 1\n"}}).Increment();
  for (size_t i = 1; i < metrics::Registry::kMaxSeries + 5; ++i) {
    registry.counter({"a_total", "A."}, {{"pool", absl::StrCat(i)}}).Increment();
  }
  registry.histogram({"b_seconds", "B."}).Observe(absl::Microseconds(70));
  const std::string scrape = registry.Scrape();
  EXPECT_THAT(scrape, HasSubstr("a_total{pool=\"other\"} 5\n"));
  EXPECT_THAT(scrape, HasSubstr(R"(a_total{pool="x\"} 1\\x0a"} 1)"));
  EXPECT_THAT(scrape, HasSubstr("{le=\"5e-05\"} 0\nb_seconds_bucket{le=\"0.0001\"} 1\n"));
}

}  // namespace
}  // namespace nodefit::scheduler
