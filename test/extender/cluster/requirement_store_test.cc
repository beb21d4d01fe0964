#include "extender/cluster/requirement_store.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "test/support/fixtures.h"

namespace nodefit::cluster {
namespace {

using Knowledge = RequirementStore::Knowledge;

constexpr const char* kSampleServer = "https://10.96.0.1:443";

std::string SampleList() {
  return test::FileContents(test::SourcePath("test/extender/cluster/requirements-format-1.jsonl"));
}

std::string LiveObject(absl::string_view name, int generation = 1, absl::string_view image = "*",
                       size_t padding = 0) {
  return absl::StrCat(R"({"kind":"ImageRequirement","metadata":{"namespace":"shop","name":")", name,
                      R"(","uid":"u","resourceVersion":"7","generation":)", generation,
                      R"(},"spec":{"infer":false,)", std::string(padding, '\n'), R"("images":[")",
                      image, R"("]}})");
}

// One run of `serve`, whose clock and API server the test plays.
struct StoreRun {
  explicit StoreRun(const std::string& path) { store.KeepIn({path, kSampleServer}); }

  void List(const std::vector<std::string>& objects) {
    store.BeginList();
    for (const std::string& each : objects) store.AddListed(each);
    store.CommitList();
  }
  void FailFor(int seconds, const absl::Status& failure) {
    for (int i = 0; i < seconds; ++i, now += absl::Seconds(1)) {
      store.BeginList();
      store.DoesWithout(failure);
    }
  }
  std::string InForce() {
    std::string names;
    for (const auto& each : table.InForce()->Find("shop", {.host = "r.test", .path = "a"})) {
      absl::StrAppend(&names, each->name.name, " ");
    }
    return names;
  }

  absl::Time now = absl::UnixEpoch();
  bool server_is_up = true;
  metrics::Registry registry;
  RequirementTable table{registry};
  RequirementStore::Shared shared{table, [] {}, [this] { return server_is_up; },
                                  [this] { return now; }};
  RequirementStore store{false, shared, registry};
};

std::vector<absl::Status> Refusals() {
  return {absl::NotFoundError("404"), absl::PermissionDeniedError("403")};
}

TEST(RequirementFile, Format1IsReadAndWritten) {
  const test::TempDir folder;
  const std::vector<RequirementObject> objects =
      test::Must(RequirementFile(folder.Write("old", SampleList()), kSampleServer).Read());
  ASSERT_EQ(objects.size(), 1);
  EXPECT_EQ(objects[0].name.ToString(), "ImageRequirement shop/mongo");
  const std::string path = folder.path() + "/new";
  ASSERT_TRUE(RequirementFile(path, kSampleServer).Write(objects[0].FormToJson() + "\n").ok());
  EXPECT_EQ(test::FileContents(path), SampleList());
}

TEST(RequirementFile, ADamagedOrForeignFileCountsAsNone) {
  const test::TempDir folder;
  const std::string sample = SampleList();
  const auto with = [&](const char* old, const char* text) {
    return absl::StrReplaceAll(sample, {{old, text}});
  };
  for (const auto& [bytes, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "its first line is not JSON"},
           {sample.substr(0, sample.find('\n') + 1), "its checksum is wrong"},
           {with("r.test", "s.test"), "its checksum is wrong"},
           {with("\"version\":1", "\"version\":2"), "its version is not 1"},
           {with("10.96", "10.97"), "it is from another API server"}}) {
    const std::string path = folder.Write("list", bytes);
    EXPECT_THAT(test::ErrorOf(RequirementFile(path, kSampleServer).Read()),
                testing::StartsWith(absl::StrCat(path, ": ", cause)));
    EXPECT_EQ(StoreRun(path).store.knowledge(), Knowledge::kNothing);
  }
}

TEST(RequirementStore, TheLiveListReplacesTheSavedOneInMemoryAndOnDisk) {
  const test::TempDir folder;
  const std::string path = folder.Write("list", SampleList());
  StoreRun run(path);
  EXPECT_EQ(run.store.knowledge(), Knowledge::kSavedList);
  EXPECT_EQ(run.InForce(), "mongo ");
  run.List({LiveObject("a"), LiveObject("b")});
  run.store.Apply(LiveObject("b"), /*deleted=*/true);
  ASSERT_TRUE(run.store.Save().ok());
  EXPECT_EQ(run.InForce(), "a ");
  EXPECT_EQ(StoreRun(path).InForce(), "a ");
}

TEST(RequirementStore, ALastValidFormTooLargeForTheStatusSurvivesARestart) {
  const test::TempDir folder;
  StoreRun first(folder.path() + "/list");
  first.List({LiveObject("a", 1, "*", size_t{200} << 10)});
  first.store.Apply(LiveObject("a", 2, "no host"), /*deleted=*/false);
  ASSERT_TRUE(first.store.Save().ok());
  StoreRun second(folder.path() + "/list");
  second.List({LiveObject("a", 2, "no host")});
  EXPECT_EQ(second.InForce(), "a ");
}

TEST(RequirementStore, AFailedOrPartialListIsNoAnswerAndIsNotSaved) {
  const test::TempDir folder;
  StoreRun run(folder.path() + "/list");
  run.store.BeginList();
  run.store.AddListed(LiveObject("a"));
  run.FailFor(600, absl::UnavailableError("500"));
  EXPECT_EQ(run.store.knowledge(), Knowledge::kNothing);
  ASSERT_TRUE(run.store.Save().ok());
  EXPECT_EQ(StoreRun(folder.path() + "/list").store.knowledge(), Knowledge::kNothing);
}

TEST(RequirementStore, AFirstRefusalIsBelievedOnceTheServerIsUpOrAfterAMinute) {
  const test::TempDir folder;
  for (const absl::Status& refusal : Refusals()) {
    for (const bool comes_up : {true, false}) {
      StoreRun run(folder.path() + "/list");
      run.server_is_up = false;
      run.FailFor(60, refusal);
      EXPECT_EQ(run.store.knowledge(), Knowledge::kNothing);
      run.server_is_up = comes_up;
      run.FailFor(comes_up ? 1 : 2, refusal);
      EXPECT_EQ(run.store.knowledge(), Knowledge::kNoneToBeHad);
    }
  }
}

TEST(RequirementStore, OnlyLastingRefusalsOfAWorkingServerEndASavedList) {
  const test::TempDir folder;
  for (const absl::Status& refusal : Refusals()) {
    const std::string path = folder.Write("list", SampleList());
    StoreRun run(path);
    run.server_is_up = false;
    run.FailFor(600, refusal);
    run.server_is_up = true;
    run.FailFor(50, refusal);
    run.FailFor(1, absl::UnavailableError("it restarts"));
    run.FailFor(50, refusal);
    EXPECT_EQ(run.InForce(), "mongo ");
    run.FailFor(12, refusal);
    EXPECT_EQ(run.InForce(), "");
    ASSERT_TRUE(run.store.Save().ok());
    EXPECT_EQ(StoreRun(path).InForce(), "");
  }
}

TEST(RequirementStore, ALiveListOutlastsTheRightButNotTheCrd) {
  const test::TempDir folder;
  StoreRun run(folder.path() + "/list");
  run.List({LiveObject("a")});
  run.FailFor(600, absl::PermissionDeniedError("403"));
  run.FailFor(60, absl::NotFoundError("404"));
  EXPECT_EQ(run.InForce(), "a ");
  run.FailFor(2, absl::NotFoundError("404"));
  EXPECT_EQ(run.InForce(), "");
}

}  // namespace
}  // namespace nodefit::cluster
