#include "matcher/features/x86_levels.h"

#include "absl/strings/match.h"
#include "absl/types/span.h"
#include "gmock/gmock.h"
#include "matcher/features/feature_set.h"
#include "test/support/fixtures.h"

namespace nodefit::matcher {
namespace {

FeaturePtr CpuWith(absl::Span<const absl::string_view> flags, const FeaturePool& pool) {
  FeatureDraft draft{.name = std::string(kCpuFlags),
                     .flags = ElementList(),
                     .attributes = {{{"AVX10_VERSION", "1"}}}};
  for (const absl::string_view flag : flags) draft.flags->emplace_back(flag, "");
  return pool.Intern(std::move(draft));
}

std::vector<std::string> LevelsOfNodeWith(absl::Span<const absl::string_view> flags) {
  const FeaturePool pool;
  const FeatureSet node = FeatureSet::ForNode({CpuWith(flags, pool)}, pool);
  const Feature::Elements all = node.Find(kCpuFlags)->flags();
  std::vector<std::string> levels;
  for (size_t i = 0; i < all.size(); ++i) {
    if (absl::StartsWith(all.name(i), "X86_64_")) levels.emplace_back(all.name(i));
  }
  return levels;
}

TEST(X86Levels, EachMissingFlagCostsItsLevelAndThoseAbove) {
  const std::vector<absl::string_view> all = test::X86LevelFlags(kHighestX86Level);
  EXPECT_THAT(LevelsOfNodeWith(all),
              testing::ElementsAre("X86_64_V1", "X86_64_V2", "X86_64_V3", "X86_64_V4"));
  for (const auto& [missing, levels] :
       std::vector<std::pair<absl::string_view, size_t>>{{"CMOV", 0},
                                                         {"X87", 0},
                                                         {"CX16", 1},
                                                         {"SSSE3", 1},
                                                         {"AVX", 2},
                                                         {"MOVBE", 2},
                                                         {"AVX512F", 3},
                                                         {"AVX512VL", 3}}) {
    std::vector<absl::string_view> flags(all.begin(), all.end());
    std::erase(flags, missing);
    EXPECT_THAT(LevelsOfNodeWith(flags), testing::SizeIs(levels)) << missing;
  }
  EXPECT_THAT(LevelsOfNodeWith({"ASIMD", "FP"}), testing::IsEmpty());
}

TEST(X86Levels, PublishedLevelsAreKept) {
  std::vector<absl::string_view> flags = test::X86LevelFlags(3);
  flags.insert(flags.end(), {"X86_64_V1", "X86_64_V2"});
  EXPECT_THAT(LevelsOfNodeWith(flags), testing::ElementsAre("X86_64_V1", "X86_64_V2"));
}

TEST(X86Levels, NodesUnderOldAndNewNfdShareOneFeature) {
  const FeaturePool pool;
  std::vector<absl::string_view> flags = test::X86LevelFlags(2);
  const FeatureSet derived = FeatureSet::ForNode({CpuWith(flags, pool)}, pool);
  flags.insert(flags.end(), {"X86_64_V1", "X86_64_V2"});
  EXPECT_EQ(derived.Find(kCpuFlags), CpuWith(flags, pool).get());
}

}  // namespace
}  // namespace nodefit::matcher
