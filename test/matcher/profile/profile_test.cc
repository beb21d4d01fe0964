#include "matcher/profile/profile.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "matcher/doc/json.h"
#include "matcher/profile/machine.h"
#include "matcher/profile/profile_json.h"
#include "test/support/fixtures.h"

namespace nodefit::profile {
namespace {

using matcher::CpuLevel;

Command CommandOf(absl::string_view keys) {
  return Command::Of(test::Yaml(absl::StrCat("{", keys, "}")));
}

bool AreAlikeIn(const Scope& scope, absl::string_view a, absl::string_view b) {
  const Command first = CommandOf(a);
  const Command second = CommandOf(b);
  return CommandMatcher(second).Matches(CommandMatcher(first).IdIn(scope));
}

TEST(Command, OnlyWhatIsInScopeBearsOnItsFindings) {
  const Scope program = {1, {"PATH"}};
  EXPECT_TRUE(AreAlikeIn(program, "command: [a, x]", "command: [a, y], args: [z]"));
  EXPECT_FALSE(AreAlikeIn(program, "command: [a]", "command: [b]"));
  EXPECT_FALSE(AreAlikeIn(program, "command: [a]", "args: [a]"));
  EXPECT_FALSE(AreAlikeIn({}, "command: [a, x]", "command: [a, y]"));
  EXPECT_TRUE(AreAlikeIn(program, "", "env: [{name: OTHER, value: x}]"));
  EXPECT_FALSE(AreAlikeIn(program, "", "env: [{name: PATH, value: /x}]"));
  EXPECT_FALSE(AreAlikeIn(program, "", "workingDir: /x"));
  EXPECT_FALSE(AreAlikeIn(program, "", "volumeMounts: [{name: v, mountPath: /app}]"));
  EXPECT_TRUE(AreAlikeIn(program, "",
                         "volumeMounts: [{name: kube-api-access-x7k2p, mountPath: "
                         "/var/run/secrets/kubernetes.io/serviceaccount}]"));
}

TEST(Command, ItsIdRevealsNoWordAndNoValue) {
  const Command command = CommandOf("args: [--password=hunter2], env: [{name: K, value: hunter2}]");
  const ExaminedCommand stored{.id = CommandMatcher(command).IdIn({.variables = {"K"}})};
  EXPECT_THAT(doc::ToJson(CommandAsValue(stored)), testing::Not(testing::HasSubstr("hunter2")));
}

TEST(Machine, WhatIsNotKnownOfItMeetsAnyDemand) {
  const Demands all = {.level = CpuLevel::kV4, .max_page_size = 4096, .sass = {{90}}, .rdma = true};
  EXPECT_TRUE(Machine().Meets(all));
  EXPECT_FALSE(Machine{.level = CpuLevel::kV3}.Meets(all));
  EXPECT_FALSE(Machine{.page_size = 65536}.Meets(all));
  EXPECT_FALSE(Machine{.gpu_capability = 86}.Meets(all));
  EXPECT_FALSE(Machine{.rdma = false}.Meets(all));
}

TEST(Machine, RunsThe32BitProgramsOfItsFamily) {
  EXPECT_TRUE(RunsNatively("amd64", "386"));
  EXPECT_TRUE(RunsNatively("arm64", "arm"));
  EXPECT_FALSE(RunsNatively("386", "amd64"));
  EXPECT_FALSE(RunsNatively("amd64", "arm64"));
}

doc::Value StoredProfile() {
  return test::Must(doc::ParseJson(
      test::FileContents(test::SourcePath("test/matcher/profile/profile-version-1.json"))));
}

// The file was written by an examiner, and never changes. Its hashes must keep their meaning too.
TEST(ProfileJson, Version1OpensWhole) {
  const doc::Value stored = StoredProfile();
  const Profile profile = test::Must(ProfileFromObject(stored));
  EXPECT_EQ(test::Must(ProfileFromObject(ProfileAsObject(profile))), profile);
  EXPECT_EQ(profile.look_ups.size(), 1);
  const ExaminedCommand* command = profile.Find(CommandOf("command: [/hinted], args: [any]"));
  ASSERT_NE(command, nullptr);
  EXPECT_THAT(command->findings, testing::Contains(testing::Field(
                                     &Finding::withdrawn_in, testing::ElementsAre("default"))));
  command = profile.Find(CommandOf(""));
  ASSERT_NE(command, nullptr);
  EXPECT_TRUE(std::ranges::any_of(command->findings, [](const Finding& each) {
    return each.strength == Strength::kHard && each.demands.level == CpuLevel::kV3;
  }));
}

TEST(ProfileJson, ALaterVersionIsToldFromDamage) {
  const auto read_with = [](const char* key, doc::Value member) {
    doc::Value object = StoredProfile();
    doc::Value spec = object["spec"];
    return ProfileFromObject(object.Set("spec", spec.Set(key, std::move(member)))).status();
  };
  EXPECT_TRUE(absl::IsUnimplemented(read_with("version", doc::Value::Integer(2))));
  EXPECT_TRUE(absl::IsInvalidArgument(read_with("phase", doc::Value::String("Baked"))));
  EXPECT_TRUE(absl::IsInvalidArgument(read_with("commands", test::Yaml("[{words: 99}]"))));
}

}  // namespace
}  // namespace nodefit::profile
