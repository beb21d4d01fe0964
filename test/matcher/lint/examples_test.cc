#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "matcher/lint/lint.h"
#include "test/support/fixtures.h"

namespace nodefit::matcher {
namespace {

constexpr absl::string_view kWellEquippedNode = R"(
flags:
  cpu.cpuid: {elements: {AVX2: {}, FMA3: {}, AVX512F: {}, AVX512BW: {}, AVX512CD: {}, AVX512DQ: {},
                         AVX512VL: {}}}
  kernel.enabledmodule: {elements: {vfio_pci: {}, ib_uverbs: {}, mlx5_ib: {}}}
attributes:
  memory.hugepages: {elements: {enabled: "true"}}
  kernel.config: {elements: {PREEMPT_RT: y, NO_HZ_FULL: y}}
  kernel.version: {elements: {full: 5.15.0-1032-realtime}}
instances:
  pci.device:
    elements:
    - attributes: {vendor: "8086", class: "0200"}
    - attributes: {vendor: 15b3, class: "0207", device: "1017"}
    - attributes: {vendor: 10de, class: "0302"}
)";

std::string ExampleSpec(const std::string& name) {
  return test::FileContents(test::SourcePath("manifests/examples/specs/" + name + ".yaml"));
}

// The weight that the node earns once `edits` are made to it, or -1 if it does not fit.
int64_t WeightOn(const std::string& example,
                 const std::vector<std::pair<absl::string_view, absl::string_view>>& edits,
                 const char* driver = "570.86.15") {
  const FeaturePool pool;
  std::vector<FeaturePtr> parts =
      test::NodeFeatures(test::Yaml(absl::StrReplaceAll(kWellEquippedNode, edits))).features();
  parts.push_back(
      pool.Intern({.name = "k8s.label",
                   .attributes = ElementList{{"nvidia.com/cuda.driver-version.full", driver}}}));
  const FeatureSet node = FeatureSet::Merge(std::move(parts), pool);
  const auto program = test::Compile(ExampleSpec(example));
  WorkMeter meter(kMaxStepsPerNode);
  const Verdict verdict = program->Evaluate(program->InputsFrom(node), meter);
  return verdict.fits == Truth::kYes ? verdict.weight : -1;
}

TEST(ExampleSpecs, AreLintCleanAndFitAWellEquippedNode) {
  for (const char* name : {"dpdk", "rdma", "avx512", "nvidia-driver", "realtime"}) {
    for (const Finding& finding : LintSpec(ExampleSpec(name))) {
      ADD_FAILURE() << name << ": " << finding.message;
    }
    EXPECT_GE(WeightOn(name, {}), 0) << name;
  }
}

TEST(ExampleSpecs, TellNodesApart) {
  EXPECT_EQ(WeightOn("dpdk", {{"vfio_pci", "uio"}}), -1);
  EXPECT_EQ(WeightOn("dpdk", {{"true", "false"}}), -1);
  EXPECT_EQ(WeightOn("dpdk", {{"0200", "0600"}}), -1);
  EXPECT_EQ(WeightOn("rdma", {{"mlx5_ib", "efa"}}), -1);
  EXPECT_EQ(WeightOn("rdma", {{"mlx5_ib", "efa"}, {"15b3", "1d0f"}, {"1017", "efa1"}}), 0);
  EXPECT_EQ(WeightOn("avx512", {}), 100);
  EXPECT_EQ(WeightOn("avx512", {{"AVX512", "X"}}), 40);
  EXPECT_EQ(WeightOn("avx512", {{"AVX", "X"}}), -1);
  EXPECT_EQ(WeightOn("nvidia-driver", {}, "550.54.9"), -1);
  EXPECT_EQ(WeightOn("nvidia-driver", {{"10de", "1002"}}), -1);
  EXPECT_EQ(WeightOn("realtime", {{"PREEMPT_RT", "PREEMPT"}}), -1);
  EXPECT_EQ(WeightOn("realtime", {{"5.15", "5.14"}}), -1);
  EXPECT_EQ(WeightOn("realtime", {{"5.15", "6.1"}}), 0);
}

}  // namespace
}  // namespace nodefit::matcher
