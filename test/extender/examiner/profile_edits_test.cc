#include "extender/examiner/profile_edits.h"

#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "matcher/doc/json.h"
#include "matcher/profile/profile_json.h"

namespace nodefit::examiner {
namespace {

using matcher::CpuLevel;

profile::Command Numbered(size_t number) { return {.command = {absl::StrCat("/bin/", number)}}; }

profile::ExaminedCommand HintFor(const profile::Command& command, std::string reason = "") {
  return {.id = profile::CommandMatcher(command).IdIn({}),
          .findings = {{{.demands = {.level = CpuLevel::kV3}, .reason = std::move(reason)}}}};
}

TEST(ProfileEdits, ANamespaceFillsOnlyItsOwnShareAndMakesRoomFromWhatItNoLongerRuns) {
  profile::Profile profile;
  std::vector<Job::Use> uses;
  for (size_t i = 0; i <= kCommandsPerNamespace; ++i) {
    uses.push_back({std::make_shared<profile::Command>(Numbered(i))});
    AddCommand(Numbered(i), HintFor(Numbered(i)), "busy", uses, profile);
  }
  const profile::Command last = Numbered(kCommandsPerNamespace);
  EXPECT_EQ(profile.Find(last), nullptr);
  EXPECT_FALSE(IsWorthExamining(profile, last, "busy", uses));
  EXPECT_TRUE(IsWorthExamining(profile, last, "other", uses));
  EXPECT_FALSE(IsWorthExamining(profile, Numbered(0), "other", uses));

  uses.erase(uses.begin() + 3);
  ASSERT_TRUE(IsWorthExamining(profile, last, "busy", uses));
  AddCommand(last, HintFor(last), "busy", uses, profile);
  EXPECT_NE(profile.Find(last), nullptr);
  EXPECT_EQ(profile.Find(Numbered(3)), nullptr);
}

TEST(ProfileEdits, AProfileStaysSmallEnoughToStore) {
  profile::Profile profile;
  for (size_t i = 0; i < 20; ++i) {
    const std::string ns = absl::StrCat("team", i);
    AddRecord({.key = ns, .ns = ns, .entry = std::string(50'000, 'r')}, profile);
  }
  for (size_t i = 0; i < 20; ++i) {
    AddCommand(Numbered(i), HintFor(Numbered(i), std::string(50'000, 'c')), absl::StrCat("team", i),
               {}, profile);
  }
  EXPECT_EQ(profile.look_ups.size(), 7);
  EXPECT_EQ(profile.commands.size(), 8);
  EXPECT_TRUE(profile.IsFullFor("newcomer"));
  EXPECT_LE(doc::ToJson(profile::ProfileAsObject(profile)).size(), kMaxProfileBytes);
}

TEST(ProfileEdits, OnlyAHintIsWithdrawnAndANewAnalysisKeepsThat) {
  profile::Profile profile;
  profile::ExaminedCommand found = HintFor(Numbered(1));
  found.findings.push_back({{profile::Strength::kHard, {.level = CpuLevel::kV2}}});
  found.revision = profile::kAnalysisRevision - 1;
  AddCommand(Numbered(1), found, "shop", {}, profile);
  EXPECT_EQ(Withdraw(Numbered(1), {.level = CpuLevel::kV3}, "shop", profile), 0);
  EXPECT_EQ(Withdraw(Numbered(2), {.level = CpuLevel::kBaseline}, "shop", profile), 0);
  EXPECT_EQ(Withdraw(Numbered(1), {.level = CpuLevel::kBaseline}, "shop", profile), 1);

  ASSERT_TRUE(IsWorthExamining(profile, Numbered(1), "shop", {}));
  found.revision = profile::kAnalysisRevision;
  AddCommand(Numbered(1), found, "shop", {}, profile);
  ASSERT_EQ(profile.commands.size(), 1);
  EXPECT_THAT(profile.commands[0].findings[0].withdrawn_in, testing::ElementsAre("shop"));
  EXPECT_THAT(profile.commands[0].findings[1].withdrawn_in, testing::IsEmpty());
}

}  // namespace
}  // namespace nodefit::examiner
