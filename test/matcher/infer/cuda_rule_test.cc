#include "matcher/infer/cuda_rule.h"

#include "gtest/gtest.h"

namespace nodefit::matcher {
namespace {

constexpr GpuFacts kCuda124 = {"12.4", "550.54.15", "8.9"};

TEST(CudaRule, ComparesVersionsAsNumbers) {
  for (const char* holds : {"cuda>=12.4", "cuda=12.4.0", "cuda=012.04", "cuda<12.10", "cuda>9",
                            "driver!=550", "driver<=550.54.15", "ARCH>8.6", "", " ,, "}) {
    EXPECT_EQ(CudaRule(holds).Judge(kCuda124), CudaRule::Answer::kHolds) << holds;
  }
  for (const char* fails : {"cuda>12.4", "cuda!=12.4.0", "cuda>=12.10", "driver<550.54.15",
                            "cuda>=99999999999999999999999", "cuda>=12,arch>=9"}) {
    EXPECT_EQ(CudaRule(fails).Judge(kCuda124), CudaRule::Answer::kFails) << fails;
  }
}

TEST(CudaRule, NamesTheFirstTermThatCannotBeRead) {
  for (const char* bad : {"cuda", "cuda>=", ">=12", "cuda=>12", "cuda==12", "cuda>=v12",
                          "brand>tesla", "memory>=16", "cuda>=12\t"}) {
    EXPECT_EQ(CudaRule(bad).FirstBadTerm(), bad);
    EXPECT_EQ(CudaRule(bad).Judge(kCuda124), CudaRule::Answer::kInvalid) << bad;
  }
  EXPECT_EQ(CudaRule("cuda>=13,oops").Judge(kCuda124), CudaRule::Answer::kFails);
}

TEST(CudaRule, AMajorGapNeedsAFloorOfCudaThatNothingElseRescues) {
  EXPECT_TRUE(CudaRule("cuda>=13.1").HasMajorGap(kCuda124));
  EXPECT_TRUE(CudaRule("driver>=580,cuda>13").HasMajorGap(kCuda124));
  EXPECT_FALSE(CudaRule("cuda>=12.8,driver>=570").HasMajorGap(kCuda124));
  EXPECT_FALSE(CudaRule("cuda>=13.1 brand=tesla,driver>=550").HasMajorGap(kCuda124));
  EXPECT_FALSE(CudaRule("cuda>=13.1 oops").HasMajorGap(kCuda124));
  EXPECT_FALSE(CudaRule("cuda>=13.1 driver>=600").HasMajorGap({.cuda = "12.4"}));
}

}  // namespace
}  // namespace nodefit::matcher
