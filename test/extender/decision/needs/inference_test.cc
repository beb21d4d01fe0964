#include "matcher/infer/inference.h"

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "extender/decision/verdicts/decider.h"
#include "gmock/gmock.h"
#include "matcher/doc/json.h"
#include "matcher/features/x86_levels.h"
#include "test/extender/world.h"

namespace nodefit::decision {
namespace {

constexpr const char* kLinux = "nodeInfo: {operatingSystem: linux, architecture: amd64}";
constexpr const char* kWithGpu = "resources: {limits: {nvidia.com/gpu: 1}}";

// Has one image, r.test/llm:3.
class InferenceTest : public testing::Test {
 protected:
  // Each key is a platform, and each value the YAML of its config.
  void SetConfigs(const std::map<std::string, std::string>& configs) {
    std::vector<matcher::Build> builds;
    builds.reserve(configs.size());
    for (const auto& [platform, config] : configs) {
      builds.push_back({.platform = test::Must(matcher::Platform::Parse(platform, "")),
                        .config = std::make_shared<const matcher::ImageConfig>(
                            matcher::ImageConfig::From(test::Yaml(config)))});
    }
    SetBuilds(builds);
  }
  void SetConfig(const std::string& config) { SetConfigs({{"linux/amd64", config}}); }

  void SetBuilds(const std::vector<matcher::Build>& builds) {
    matcher::ImageNeeds needs;
    needs.SetBuilds(builds);
    world_.images.Set("r.test/llm:3", needs);
  }

  void PutGpuNode(const std::string& name, const char* cuda, const char* status = kLinux) {
    world_.PutNode(name, status,
                   absl::StrCat("nvidia.com/cuda.runtime-version.full: '", cuda, "'"));
  }

  void PutNodeOfLevel(int level) {
    const std::string name = absl::StrCat("v", level);
    std::string flags;
    for (const absl::string_view flag : test::X86LevelFlags(level)) {
      absl::StrAppend(&flags, flag, ": {},");
    }
    world_.PutNode(name, kLinux);
    world_.PutFeatures(name, absl::StrCat("{flags: {cpu.cpuid: {elements: {", flags, "}}}}"));
  }

  // `container` and `spec` are the insides of YAML flow maps.
  Decision Decide(absl::string_view container, absl::string_view spec = "") {
    const doc::Value object = test::Yaml(
        absl::StrCat("spec: {containers: [{image: 'r.test/llm:3', ", container, "}], ", spec, "}"));
    const cluster::View& view = world_.Publish();
    return decider_.Decide(Pod::From(object, view), view, world_.images);
  }

  // The node's score, or why it does not fit.
  std::string On(absl::string_view node, absl::string_view container = "",
                 absl::string_view spec = "") {
    const Decision decision = Decide(container, spec);
    const Slot slot = world_.view.index->Find(node);
    return decision.Fits(slot) ? absl::StrCat(decision.Score(slot))
                               : decision.Describe(decision.CauseOf(slot));
  }

  test::World world_;
  Decider decider_;
};

std::string ContainerOfCase(const doc::Value& row) {
  std::string variables;
  for (const doc::Value& each : row["podEnv"].members()) {
    absl::StrAppend(&variables, "{name: ", each.key(), ", ",
                    each.is_null() ? "valueFrom: {}" : "value: " + doc::ToJson(each), "},");
  }
  return absl::StrCat("env: [", variables, "], ",
                      row["envFrom"].is_null() ? "" : "envFrom: [{secretRef: {name: a}}], ",
                      row["requestsGpu"].AsBool() == true ? kWithGpu : "");
}

TEST_F(InferenceTest, AgreesWithNvidiasEvaluatorInEachMode) {
  const std::vector<doc::Value> rows = test::Cases("nvidia.jsonl");
  ASSERT_EQ(rows.size(), 36);
  for (const doc::Value& row : rows) {
    SCOPED_TRACE(row["name"].text());
    doc::Value variables = doc::Value::List();
    for (const doc::Value& each : row["env"].members()) {
      variables.Append(doc::Value::String(each.key() + "=" + each.text()));
    }
    SetConfig(absl::StrCat("config: {Env: ", doc::ToJson(variables), "}"));
    const std::string labels = doc::ToJson(row["nodeLabels"]);
    world_.PutNode("node", kLinux, labels.substr(1, labels.size() - 2));
    const bool invalid = row["invalid"].AsBool() == true;
    const bool refused = row["fits"].AsBool() == false && !invalid;
    const std::map<std::string, bool> rejects = {{"MajorGap", row["majorGap"].AsBool() == true},
                                                 {"Exact", refused},
                                                 {"Prefer", false},
                                                 {"Off", false}};
    for (const auto& [mode, expected] : rejects) {
      world_.view.config = test::ConfigOf(absl::StrCat("infer: {cuda: ", mode, "}"));
      const Decision decision = Decide(ContainerOfCase(row));
      const Slot slot = world_.view.index->Find("node");
      EXPECT_EQ(!decision.Fits(slot), expected) << mode;
      if (mode == "Off") {
        EXPECT_EQ(decision.needs().needs.size(), 1);
        continue;
      }
      // Where the Pod may lift the check unseen, a mismatch still lowers the score.
      if (row["fits"].text() != "unknown") {
        EXPECT_EQ(!decision.UnmetPreferences(slot).empty(), refused) << mode;
      }
      // A bad term that this node never reaches would be reached on an older one.
      EXPECT_EQ(!decision.needs().warnings.empty(),
                invalid || row["name"].text() == "bad term never reached");
    }
  }
}

TEST_F(InferenceTest, AMajorGapRejectsAndALesserOneLowersTheScore) {
  SetConfig("config: {Env: ['NVIDIA_REQUIRE_CUDA=cuda>=12.4 brand=tesla,cuda=12.2']}");
  for (const char* cuda : {"11.8", "12.1", "12.2", "12.4"}) PutGpuNode(cuda, cuda);
  world_.PutNode("unlabelled", kLinux);
  EXPECT_EQ(On("11.8", kWithGpu),
            "node(s) have CUDA 11.8, but NVIDIA_REQUIRE_CUDA of r.test/llm:3 needs 12");
  EXPECT_EQ(On("12.1", kWithGpu), "5");
  EXPECT_EQ(On("12.2", kWithGpu), "8");
  EXPECT_EQ(On("12.4", kWithGpu), "10");
  EXPECT_EQ(On("unlabelled", kWithGpu), "10");
  EXPECT_EQ(On("stranger", kWithGpu), "0");
  EXPECT_EQ(
      On("11.8", absl::StrCat(kWithGpu, ", env: [{name: NVIDIA_REQUIRE_CUDA, value: cuda>=13}]")),
      "node(s) have CUDA 11.8, but the Pod's NVIDIA_REQUIRE_CUDA for r.test/llm:3 needs 13");
  world_.view.config = test::ConfigOf("infer: {enabled: false}");
  EXPECT_EQ(On("11.8", kWithGpu), "0");
}

TEST_F(InferenceTest, OnlyWhatTheContainerShowsForCertainRejects) {
  SetConfig("config: {Env: [CUDA_VERSION=12.4.1]}");
  PutGpuNode("old", "11.8");
  const auto with_gpu = [&](const char* more) {
    return On("old", absl::StrCat(kWithGpu, ", ", more));
  };
  EXPECT_THAT(On("old", "resources: {limits: {nvidia.com/mig-1g.5gb: 1}}"),
              testing::HasSubstr("but CUDA_VERSION of"));
  EXPECT_EQ(On("old", "resources: {limits: {nvidia.com/gpu: 0, nvidia.com/hostdev: 1}}"), "0");
  EXPECT_EQ(with_gpu("envFrom: [{secretRef: {name: a}}]"), "5");
  EXPECT_EQ(with_gpu("envFrom: [{prefix: NVIDIA_}]"), "5");
  EXPECT_THAT(with_gpu("envFrom: [{prefix: DB_}]"), testing::HasSubstr("needs 12"));
  EXPECT_EQ(with_gpu("env: [{name: NVIDIA_DISABLE_REQUIRE, value: $(OFF)}]"), "5");
  EXPECT_EQ(with_gpu("env: [{name: NVIDIA_REQUIRE_CUDA, valueFrom: {}}]"), "0");
}

TEST_F(InferenceTest, EachPlatformIsJudgedByItsOwnConfig) {
  SetConfigs({{"linux/amd64", "config: {Env: [CUDA_VERSION=11.8]}"},
              {"linux/arm64", "config: {Env: [CUDA_VERSION=13.0]}"}});
  PutGpuNode("amd", "12.4");
  PutGpuNode("arm", "12.4", "nodeInfo: {operatingSystem: linux, architecture: arm64}");
  EXPECT_EQ(On("amd", kWithGpu), "10");
  EXPECT_THAT(On("arm", kWithGpu), testing::HasSubstr("needs 13"));
}

TEST_F(InferenceTest, APodsCudaVariablesAreJudgedOnlyUpToALimit) {
  SetConfig("config: {Env: [CUDA_VERSION=13.0]}");
  PutGpuNode("old", "11.8");
  const std::string container =
      absl::StrCat(kWithGpu, ", env: [{name: NVIDIA_REQUIRE_X, value: '",
                   std::string(matcher::Inference::kMaxCudaBytes, ','), "'}]");
  EXPECT_EQ(On("old", container), "0");
  EXPECT_THAT(Decide(container).needs().warnings.at(0).text,
              testing::HasSubstr("limit of 256 KiB"));
}

TEST_F(InferenceTest, AUbiLabelIsRequiredWhereTheImagesShellRunsAndElsePresumed) {
  for (const int level : {1, 2, 3}) PutNodeOfLevel(level);
  world_.PutNode("unpublished", kLinux);
  world_.PutNodeWith("no-flags", {});
  SetConfig("config: {Labels: {com.redhat.component: ubi9-minimal-container}, Cmd: [/bin/bash]}");
  EXPECT_EQ(On("v1"),
            "node(s) have an x86-64-v1 CPU, but the UBI 9 label of r.test/llm:3 needs x86-64-v2");
  for (const char* node : {"v2", "unpublished", "no-flags"}) EXPECT_EQ(On(node), "0") << node;
  EXPECT_THAT(On("v1", "args: [/static]"),
              testing::EndsWith("needs x86-64-v2 [presumed, until the Pod has been unschedulable "
                                "for 5m; to drop it, set infer: false in an ImageRequirement]"));
  EXPECT_THAT(On("v1", "command: [/static], args: [sh]"), testing::HasSubstr("[presumed"));

  SetConfig("config: {Labels: {cpe: 'cpe:/o:redhat:enterprise_linux:10.0'}, Entrypoint: [/app]}");
  EXPECT_THAT(On("v2", "args: [sh]"), testing::HasSubstr("needs x86-64-v3 [presumed"));
  EXPECT_THAT(On("v2", "command: [sh, -c, /app]"), testing::EndsWith("needs x86-64-v3"));

  SetConfig(R"({config: {Labels: {com.redhat.component: app}, Cmd: [sh]}, history: [
      {created_by: '/bin/sh -c #(nop) LABEL com.redhat.component="ubi9-container"'}]})");
  EXPECT_THAT(On("v1"), testing::HasSubstr("UBI 9"));
  SetConfig("config: {Labels: {com.redhat.component: ubi8-container}, Cmd: [sh]}");
  EXPECT_EQ(On("v1"), "0");
}

TEST_F(InferenceTest, AVariantNeedsItsLevelUnlessTheNodeCanPullAnotherBuild) {
  PutNodeOfLevel(2);
  SetBuilds({{{"linux", "amd64"}, "v3"}});
  EXPECT_EQ(
      On("v2"),
      "node(s) have an x86-64-v2 CPU, but the variant amd64/v3 of r.test/llm:3 needs x86-64-v3");
  EXPECT_THAT(Decide("").needs().warnings.at(0).text, testing::HasSubstr("may not pull it"));
  SetBuilds({{{"linux", "amd64"}, "v3"}, {{"linux", "386"}}});
  EXPECT_EQ(On("v2"), "0");
  SetBuilds({{{"linux", "amd64"}, "v1"}});
  EXPECT_TRUE(Decide("").needs().warnings.empty());
}

TEST_F(InferenceTest, AWindowsHostRunsTheBuildsThatContainerdWouldPull) {
  const char* windows = "nodeInfo: {operatingSystem: windows, architecture: amd64}";
  for (const char* build : {"17763", "20348", "26100"}) {
    world_.PutNode(build, windows, absl::StrCat("node.kubernetes.io/windows-build: 10.0.", build));
  }
  world_.PutNode("unlabelled", windows);
  const auto fitting = [&](const std::vector<std::string>& versions, const char* spec = "") {
    std::vector<matcher::Build> builds(versions.size());
    for (size_t i = 0; i < builds.size(); ++i) {
      builds[i].platform = matcher::Platform::Of("windows", "amd64", versions[i]);
    }
    SetBuilds(builds);
    std::string names;
    for (const char* node : {"17763", "20348", "26100", "unlabelled"}) {
      if (On(node, "", spec).size() <= 2) absl::StrAppend(&names, node, " ");
    }
    return names;
  };
  const std::string all = "17763 20348 26100 unlabelled ";
  EXPECT_EQ(fitting({"10.0.17763.1"}), "17763 unlabelled ");
  EXPECT_EQ(fitting({"10.0.26100.1"}), "26100 unlabelled ");
  EXPECT_EQ(fitting({"10.0.20348.2700"}), "20348 26100 unlabelled ");
  EXPECT_EQ(
      On("17763"),
      "node(s) have Windows build 10.0.17763, but os.version of r.test/llm:3 needs 10.0.20348");
  EXPECT_EQ(fitting({"10.0.17763.1", "10.0.20348.1"}), all);
  EXPECT_EQ(fitting({"10.0.26100.1", ""}), all);
  EXPECT_EQ(fitting({"10.0.26100.1"}, "runtimeClassName: hyperv"), all);
  EXPECT_EQ(fitting({"10.0.26100.1"}, "securityContext: {windowsOptions: {hostProcess: true}}"),
            all);
}

TEST_F(InferenceTest, ThePodsHandlerMustNotBeKnownToLackWhatThePodUses) {
  SetBuilds({});
  world_.PutNode("silent");
  world_.PutNode("older",
                 "runtimeHandlers: [{name: '', features: {recursiveReadOnlyMounts: false}}]");
  world_.PutNode("mixed",
                 "runtimeHandlers: [{name: crun, features: {userNamespaces: true}}, "
                 "{name: '', features: {userNamespaces: false}}]");
  world_.PutNode("none", "runtimeHandlers: [{name: runc, features: {userNamespaces: false}}]");
  const std::string lacks =
      "node(s) lack a container runtime with userNamespaces (hostUsers: false), needed by the Pod";
  EXPECT_EQ(On("silent", "", "hostUsers: false"), "0");
  EXPECT_EQ(On("older", "", "hostUsers: false"), "0");
  EXPECT_EQ(On("mixed", "", "hostUsers: false"), lacks);
  EXPECT_EQ(On("mixed", "", "hostUsers: false, runtimeClassName: fast"), "0");
  EXPECT_EQ(On("none", "", "hostUsers: false, runtimeClassName: fast"), lacks);
  EXPECT_EQ(On("none", "", "hostUsers: true"), "0");
  EXPECT_THAT(On("older", "volumeMounts: [{recursiveReadOnly: Enabled}]"),
              testing::HasSubstr("recursiveReadOnlyMounts"));
  EXPECT_EQ(On("older", "volumeMounts: [{recursiveReadOnly: IfPossible}]"), "0");
}

TEST_F(InferenceTest, ASpecCanAskForARuntimeHandler) {
  world_.PutNode("kata", "runtimeHandlers: [{name: kata, features: {userNamespaces: true}}]");
  world_.PutNode("runc", "runtimeHandlers: [{name: runc, features: {userNamespaces: true}}]");
  world_.images.SetSpec(
      "r.test/llm:3", test::SpecOfTerms("{feature: k8s.runtimehandler, matchExpressions: {name: "
                                        "{op: In, value: [kata]}, userNamespaces: {op: IsTrue}}}"));
  EXPECT_EQ(On("kata"), "0");
  EXPECT_THAT(On("runc"), testing::HasSubstr("k8s.runtimehandler"));
}

TEST_F(InferenceTest, AnInferredNeedDoesNotHoldAPodWhileNodesAreLoading) {
  SetConfig("config: {Env: [CUDA_VERSION=13.0]}");
  PutGpuNode("old", "11.8");
  world_.view.synced = false;
  const Decision decision = Decide(kWithGpu, "hostUsers: false");
  EXPECT_EQ(decision.needs().needs.size(), 4);
  EXPECT_TRUE(decision.Fits(matcher::kNoSlot));
}

}  // namespace
}  // namespace nodefit::decision
