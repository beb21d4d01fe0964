#include "extender/repair/study.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "matcher/base/timestamp.h"
#include "matcher/doc/json.h"
#include "matcher/infer/check_reader.h"
#include "test/extender/world.h"

namespace nodefit::repair {
namespace {

using absl::Hours;
using absl::Minutes;
using absl::Seconds;
using lessons::Lesson;
using testing::ElementsAre;
using testing::IsEmpty;

class StudyTest : public testing::Test {
 protected:
  StudyTest() {
    AddNode("old", "SSE2");
    AddNode("patched", "SSE2 MD_CLEAR IBPB");
    AddNode("mid", "SSE2 AVX");
    AddNode("new", "SSE2 AVX AVX2");
    world_.images.Set("docker.io/library/app:latest", {.digest = "sha256:1"});
  }

  void AddNode(const std::string& name, absl::string_view flags, const char* architecture = "amd64",
               absl::string_view kernel_config = "") {
    world_.PutNode(
        name, absl::StrCat("nodeInfo: {operatingSystem: linux, architecture: ", architecture, "}"));
    std::string elements;
    for (const absl::string_view flag : absl::StrSplit(flags, ' '))
      absl::StrAppend(&elements, flag, ": {},");
    world_.PutFeatures(
        name, absl::StrCat("{flags: {cpu.cpuid: {elements: {", elements,
                           "}}}, attributes: {kernel.config: {elements: {", kernel_config, "}}}}"));
  }

  std::string Ago(absl::Duration time) const { return "'" + Timestamp(now_ - time) + "'"; }
  std::string ReadyFor(absl::Duration time, int restarts = 0) const {
    return absl::StrCat("ready: true, restartCount: ", restarts,
                        ", state: {running: {startedAt: ", Ago(time), "}}");
  }
  std::string Crashed(int status, int restarts = 3, absl::string_view more = "") const {
    return absl::StrFormat(
        "restartCount: %d, state: {waiting: {}}, lastState: {terminated: {exitCode: %d, startedAt: "
        "%s, finishedAt: %s, %s}}",
        restarts, status, Ago(Seconds(1)), Ago(Seconds(0)), more);
  }

  // The Pod is named after its node, and has one container with that status.
  void Put(const std::string& node, const std::string& status, absl::Duration age = Minutes(3)) {
    const doc::Value pod = test::Yaml(absl::StrFormat(
        "{metadata: {namespace: %s, name: %s, creationTimestamp: %s, ownerReferences: [{kind: "
        "ReplicaSet, name: %s, controller: true}]}, spec: {%s nodeName: %s, containers: [{name: c, "
        "image: app}]}, status: {containerStatuses: [{name: c, %s}]}}",
        ns_, node, Ago(age), revision_, spec_, node, status));
    ASSERT_TRUE(sightings_.Put(pod, world_.view, now_));
  }
  void Remove(const std::string& node) { sightings_.Remove(absl::StrCat(ns_, "/", node)); }

  // Returns "STATE ASPECT NODE" of each lesson. A second pass must change nothing.
  std::vector<std::string> Learn() {
    fleet_.Update(world_.Publish().index);
    const auto revise = [this] {
      return Study(sightings_, fleet_, now_).Revise(lessons_, [this](const decision::Pod& pod) {
        return decision::NeedsOf(pod, world_.view, world_.images);
      });
    };
    lessons_ = test::Must(lessons::LessonsFromData(lessons::LessonsAsData(revise())));
    EXPECT_TRUE(revise() == lessons_);
    std::vector<std::string> texts;
    texts.reserve(lessons_.size());
    for (const Lesson& each : lessons_) {
      texts.push_back(
          absl::StrCat(Lesson::kStateNames[static_cast<size_t>(each.state)], " ",
                       lessons::Exclusion::kAspectNames[static_cast<size_t>(each.exclusion.aspect)],
                       " ", each.node));
    }
    return texts;
  }

  test::World world_;
  absl::Time now_ = absl::FromUnixSeconds(1'800'000'000);
  std::string ns_ = "shop";
  std::string revision_ = "first";
  std::string spec_;  // More keys of the next Pods' spec, each followed by a comma.
  Sightings sightings_;
  FleetKinds fleet_;
  std::vector<Lesson> lessons_;
};

TEST_F(StudyTest, AnIllegalInstructionTeachesAtOnceAndMitigationsMakeNoOtherKind) {
  Put("old", Crashed(132, 0));
  Put("patched", Crashed(132, 0));
  ASSERT_THAT(Learn(), ElementsAre("standing cpu old"));
  EXPECT_EQ(lessons_[0].run.digest, "sha256:1");
  EXPECT_EQ(lessons_[0].Evidence(),
            "it died of an illegal instruction on old, which lacks AVX, unlike mid");
}

TEST_F(StudyTest, ATrapLeavesNoLessonUntilABetterKindJoins) {
  Put("old", Crashed(132));
  Put("new", Crashed(132));
  EXPECT_THAT(Learn(), ElementsAre("dormant cpu new", "dormant cpu old"));
  AddNode("newer", "SSE2 AVX AVX2 AVX512F");
  EXPECT_THAT(Learn(), ElementsAre("standing cpu new", "standing cpu old"));
}

TEST_F(StudyTest, AWithdrawalTakesTwoMinutesOfHealthAndIsRemembered) {
  Put("mid", Crashed(132));
  Learn();
  Put("old", ReadyFor(Seconds(119)));
  EXPECT_THAT(Learn(), ElementsAre("standing cpu mid"));
  now_ += Seconds(1);
  EXPECT_THAT(Learn(), ElementsAre("withdrawn cpu old"));
  Remove("old");
  Put("patched", Crashed(132));
  EXPECT_THAT(Learn(), ElementsAre("withdrawn cpu old"));
}

TEST_F(StudyTest, ASiblingThatHasJustStartedOnALikeNodePutsTheLessonOff) {
  Put("old", Crashed(132));
  Put("patched", ReadyFor(Seconds(5)));
  EXPECT_THAT(Learn(), IsEmpty());
  Put("patched", ReadyFor(Seconds(0), /*restarts=*/1));
  EXPECT_THAT(Learn(), ElementsAre("standing cpu old"));
}

TEST_F(StudyTest, AnotherStatusTakesRepeatsAndATimelySiblingOfTheSameRevision) {
  Put("old", Crashed(1, 1));
  Put("new", ReadyFor(Minutes(3)));
  EXPECT_THAT(Learn(), IsEmpty());
  Put("old", Crashed(0, 2));
  Put("new", ReadyFor(Hours(1)), Hours(1));
  EXPECT_THAT(Learn(), IsEmpty());
  revision_ = "second";
  Put("new", ReadyFor(Minutes(2)));
  EXPECT_THAT(Learn(), IsEmpty());
  revision_ = "first";
  Put("new", ReadyFor(Minutes(2)));
  EXPECT_THAT(Learn(), ElementsAre("standing cpu old"));
  Put("new", Crashed(0));
  EXPECT_THAT(Learn(), IsEmpty());
}

TEST_F(StudyTest, AnOldPodThatBeginsToFailIsNotComparedWithItsOldSibling) {
  Put("old", Crashed(1, 6), Hours(24));
  Put("new", ReadyFor(Hours(24)), Hours(24));
  EXPECT_THAT(Learn(), IsEmpty());
}

TEST_F(StudyTest, TheFirstSiblingToTryAgainAfterAnOutageProvesNothing) {
  Put("old", Crashed(1, 8), Minutes(20));
  now_ += Seconds(150);
  Put("new", ReadyFor(Seconds(130), /*restarts=*/9), Minutes(20));
  EXPECT_THAT(Learn(), IsEmpty());
  Put("old", Crashed(1, 9), Minutes(25));
  EXPECT_THAT(Learn(), ElementsAre("standing cpu old"));
}

TEST_F(StudyTest, RestartsBeforeAHealthyRunAreNoFailuresInARow) {
  Put("new", ReadyFor(Minutes(2)));
  Put("old", ReadyFor(Hours(1), /*restarts=*/7), Hours(24));
  for (const int restarts : {8, 9}) {
    Put("old", Crashed(1, restarts), Hours(24));
    EXPECT_THAT(Learn(), IsEmpty()) << restarts;
  }
  Put("old", Crashed(1, 10), Minutes(3));
  EXPECT_THAT(Learn(), ElementsAre("standing cpu old"));
}

TEST_F(StudyTest, AContainerThatNeverStartedFailsWhenItsStatusSays) {
  Put("new", ReadyFor(Hours(24)), Hours(24));
  Put("old",
      absl::StrCat("restartCount: 4, state: {waiting: {}}, lastState: {terminated: {exitCode: 128, "
                   "startedAt: '1970-01-01T00:00:00Z', finishedAt: ",
                   Ago(Seconds(1)), "}}"),
      Hours(24));
  EXPECT_THAT(Learn(), IsEmpty());
}

TEST_F(StudyTest, ATrapLeavesNoLessonWhereTheBestKindIsOutOfReach) {
  spec_ =
      "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: "
      "{nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: NotIn, values: "
      "[new]}]}]}}},";
  Put("old", Crashed(132));
  EXPECT_THAT(Learn(), ElementsAre("standing cpu old"));
  Put("mid", Crashed(132));
  EXPECT_THAT(Learn(), ElementsAre("dormant cpu old", "dormant cpu mid"));
}

TEST(BoundPod, ItsStatusShowsThatItWasNeverHealthyOnlyIfThatIsSo) {
  const auto was_never_healthy = [](absl::string_view sidecars, absl::string_view status) {
    return BoundPod::From(test::Yaml(absl::StrCat(
                              "{spec: {containers: [{name: app}], initContainers: [", sidecars,
                              "]}, status: {startTime: '2026-01-01T00:00:00Z', conditions: [{type: "
                              "ContainersReady, status: 'False', lastTransitionTime: "
                              "'2026-01-01T00:00:00Z'}], containerStatuses: [{name: app, ",
                              status, "}]}}")))
        .WasNeverHealthy(absl::FromUnixSeconds(1'800'000'000));
  };
  constexpr const char* kSidecar = "{name: proxy, restartPolicy: Always}";
  constexpr const char* kUnready = "state: {running: {startedAt: '2026-01-01T00:00:00Z'}}";
  EXPECT_TRUE(was_never_healthy("", "restartCount: 90, state: {waiting: {}}"));
  EXPECT_TRUE(was_never_healthy(kSidecar, "state: {waiting: {reason: PodInitializing}}"));
  EXPECT_FALSE(was_never_healthy(kSidecar, kUnready));
  EXPECT_FALSE(was_never_healthy(kSidecar, "restartCount: 90, state: {waiting: {}}"));
  EXPECT_FALSE(was_never_healthy(
      "",
      "state: {waiting: {reason: ErrImageNeverPull}}, lastState: {terminated: {startedAt: "
      "'2026-01-01T00:00:00Z', finishedAt: '2026-02-01T00:00:00Z'}}"));
}

TEST_F(StudyTest, AWrongFormatIsHeldAgainstThePlatformAndAnAbortAgainstThePageSize) {
  AddNode("small", "ASIMD", "arm64", "ARM64_4K_PAGES: 'y'");
  AddNode("large", "ASIMD", "arm64", "ARM64_64K_PAGES: 'y'");
  Put("new", Crashed(255, 0, "message: 'exec /app: exec format error'"));
  Put("large", Crashed(134));
  Put("small", ReadyFor(Minutes(2)));
  EXPECT_THAT(Learn(), ElementsAre("standing pageSize large", "standing platform new"));
}

TEST_F(StudyTest, ALessonGoesAMonthAfterItsLastPod) {
  Put("old", Crashed(132));
  Learn();
  now_ += Hours(29 * 24);
  Learn();
  Remove("old");
  now_ += Hours(29 * 24);
  EXPECT_THAT(Learn(), ElementsAre("standing cpu old"));
  now_ += Hours(24);
  EXPECT_THAT(Learn(), IsEmpty());
}

TEST_F(StudyTest, ANamespaceThatFillsTheStoreGivesWayToAnother) {
  Put("old", Crashed(132));
  Learn();
  for (int i = 0; i < 3000; ++i) {
    lessons_.push_back(lessons_[0]);
    lessons_.back().run.command = absl::StrCat(i);
  }
  ns_ = "lab";
  Put("old", Crashed(132));
  EXPECT_LT(Learn().size(), 3000);
  EXPECT_EQ(lessons_.front().run.ns, "shop");
  EXPECT_EQ(lessons_.back().run.ns, "lab");
  EXPECT_LT(lessons::LessonsAsData(lessons_)["lessons"].text().size(), Study::kMaxBytes);
}

TEST_F(StudyTest, OnlyAnUnbrokenWatchShowsThatAnOlderPodWasNeverHealthy) {
  const auto may_have_been_healthy = [this] {
    return sightings_.crashed().at("shop").begin()->second->may_have_been_healthy;
  };
  for (int restarts = 0; restarts < 8; ++restarts) {
    Put("old", Crashed(132, restarts), Minutes(1 + restarts));
    EXPECT_FALSE(may_have_been_healthy()) << restarts;
  }
  Put("old", Crashed(132, 9), Minutes(20));
  EXPECT_TRUE(may_have_been_healthy());
  Put("old", Crashed(132, 10), Minutes(25));
  EXPECT_TRUE(may_have_been_healthy());
}

// The file was written by `serve`, and never changes. Its hashes must keep their meaning too.
TEST(StoredLessons, Version1OpensWhole) {
  const doc::Value data = test::Must(doc::ParseJson(
      test::FileContents(test::SourcePath("test/extender/repair/lessons-version-1.json"))));
  const lessons::LessonSet set(test::Must(lessons::LessonsFromData(data)));
  EXPECT_EQ(lessons::LessonsAsData(set.all())["lessons"].text(), data["lessons"].text());
  const auto found = set.Find("shop", set.all()[0].run.digest);
  ASSERT_EQ(found.size(), 2);
  EXPECT_EQ(found[0].run.command, lessons::Run::HashOf({}));
  EXPECT_EQ(test::Must(matcher::ReadCheck(found[0].check->ToValue()))->Key(),
            found[0].check->Key());
}

}  // namespace
}  // namespace nodefit::repair
