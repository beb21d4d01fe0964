#include "extender/scheduler/replica_memo.h"

#include <functional>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "extender/scheduler/verbs.h"
#include "gmock/gmock.h"
#include "matcher/base/timestamp.h"
#include "test/extender/fake_clock.h"
#include "test/extender/world.h"

namespace nodefit::scheduler {
namespace {

class LastPod : public Observer {
 public:
  void Filtered(const decision::Pod& pod, const decision::Decision& /*decision*/,
                const cluster::View& /*view*/, size_t /*offered*/, size_t /*passed*/) override {
    last = pod;
  }

  decision::Pod last;
};

class ReplicaMemoTest : public testing::Test {
 protected:
  ReplicaMemoTest() {
    world_.view.clock = &clock_;
    for (const char* name : {"x", "y", "z"}) world_.PutNodeWith(name, {name});
    for (const char* image : {"r.test/a:1", "r.test/b:1"}) SetSpec(image);
  }

  std::string OneOf(const std::vector<std::string>& choices) {
    return choices[random_() % choices.size()];
  }
  // Mostly the first, so that Pods are mostly alike.
  std::string Usually(const std::vector<std::string>& choices) {
    return random_() % 8 == 0 ? OneOf(choices) : choices[0];
  }
  void SetSpec(const std::string& image) {
    world_.images.SetSpec(image, test::ModuleSpec({OneOf({"x:30", "y:50"}), OneOf({"y:9", "z"})}));
  }

  void ChangeSomething() {
    const std::vector<std::function<void()>> changes = {
        [&] {
          world_.PutNodeWith(OneOf({"x", "y", "z", "new"}), {OneOf({"x", "y", "z"})});
        },
        [&] {
          SetSpec(OneOf({"r.test/a:1", "r.test/b:1"}));
        },
        [&] { world_.images.states.erase("r.test/b:1"); },
        [&] {
          world_.PutRequirement({"shop", "needs"}, {OneOf({"x", "y"})},
                                OneOf({"", "strength: Presumed"}));
        },
        [&] {
          world_.view.config = test::ConfigOf(Usually({"", "mode: Audit"}));
          world_.fleet.SetConfig(world_.view.config);
        },
        [&] { clock_.Advance(absl::Minutes(3)); }};
    changes[random_() % changes.size()]();
  }

  std::string RequestFor(int replica) {
    const std::string stuck =
        absl::StrCat(R"([{"type":"PodScheduled","reason":"Unschedulable","lastTransitionTime":")",
                     start_, "\"}]");
    return absl::Substitute(
        R"({"Pod":{"metadata":{"name":"p$0","uid":"$1","namespace":"$2","creationTimestamp":"$3",)"
        R"("annotations":{$4}},"spec":{"volumes":[{"name":"token-$0"$5}],"nodeSelector":{$6},)"
        R"("containers":[{"image":"$7","volumeMounts":[{"name":"token-$0"}]}]},)"
        R"("status":{"conditions":$8}},"NodeNames":["x","y","z","new"]})",
        replica, Usually({absl::StrCat("u", replica), ""}), Usually({"shop", "lab"}),
        Timestamp(clock_.WallTime() - absl::Seconds(replica % 5)),
        Usually({absl::StrCat(R"("n":")", replica, "\""), R"("nodefit.io/tags":"y")"}),
        Usually({"", R"(,"image":{"reference":"r.test/b:1"})"}), Usually({"", R"("no":"node")"}),
        Usually({"r.test/a:1", "r.test/b:1"}), Usually({"null", stuck}));
  }

  std::mt19937 random_{1};
  test::FakeClock clock_;
  const std::string start_ = Timestamp(clock_.WallTime());
  test::World world_;
  metrics::Registry registry_;
};

TEST_F(ReplicaMemoTest, AnyRunOfCallsAndChangesGivesWhatANewWorkerGives) {
  constexpr int kCalls = 2000;
  LastPod seen;
  Verbs verbs(world_.images, nullptr, seen, registry_);
  for (int call = 0; call < kCalls; ++call) {
    if (random_() % 10 == 0) ChangeSomething();
    const std::string body = RequestFor(call);
    const auto verb = random_() % 3 == 0 ? &Verbs::Prioritize : &Verbs::Filter;
    const cluster::View& view = world_.Publish();
    LastPod expected_pod = seen;
    std::string expected;
    std::string reply;
    Verbs fresh(world_.images, nullptr, expected_pod, registry_);
    ASSERT_TRUE((fresh.*verb)(body, view, expected).ok()) << body;
    ASSERT_TRUE((verbs.*verb)(body, view, reply).ok());
    ASSERT_EQ(reply, expected) << "call " << call << ": " << body;
    ASSERT_TRUE(seen.last == expected_pod.last) << "call " << call << ": " << body;
  }
  EXPECT_GT(verbs.memo().hits(), kCalls / 3);
}

}  // namespace
}  // namespace nodefit::scheduler
