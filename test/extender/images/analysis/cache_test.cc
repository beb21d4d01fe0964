#include "extender/images/analysis/cache.h"

#include <filesystem>
#include <iterator>
#include <optional>
#include <string>

#include "absl/strings/str_replace.h"
#include "gtest/gtest.h"
#include "matcher/base/digest.h"
#include "test/support/fixtures.h"

namespace nodefit::analysis {
namespace {

using matcher::CpuLevel;

TEST(FindingsCache, FindingsOfTheAnalysisThatMissedPreloadsAreNotFound) {
  const entry_point::Invocation invocation;
  EXPECT_NE(CacheKey("sha256:0f", invocation, false),
            Sha256("1 sha256:0f " + entry_point::Fingerprint(invocation)));
}

TEST(FindingsCache, OpensAFileOfFormat1AndNoDamagedOne) {
  const std::string file =
      test::FileContents(test::SourcePath("test/extender/images/analysis/cache-format-1.json"));
  const Findings expected{
      {{Strength::kHard, {"", CpuLevel::kV3, true, 16384}, "/app", "it says so"},
       {Strength::kHint,
        {.sass = {{86}, {120, 'a'}}, .ptx = {{80}}},
        "/lib/libgpu.so",
        "it holds NVIDIA code"},
       {Strength::kPreference,
        {.huge_pages = true, .rdma = true},
        "/lib/libnet.so",
        "it is fast with them"}},
      {"runs /app"}};
  EXPECT_EQ(DecodeFindings("0f1e", file), expected);
  EXPECT_EQ(DecodeFindings("0f1e", EncodeFindings("0f1e", expected)), expected);
  EXPECT_EQ(DecodeFindings("another key", file), std::nullopt);
  for (const auto& [from, to] : {std::pair{"\"version\": 1", "\"version\": 2"},
                                 {"hard", "firm"},
                                 {"-v3", "-v9"},
                                 {"runs /app", "\\u001b"}}) {
    EXPECT_EQ(DecodeFindings("0f1e", absl::StrReplaceAll(file, {{from, to}})), std::nullopt) << to;
  }
}

TEST(FindingsCache, ForgetsTheOldestPastItsLimit) {
  const Findings findings{.notes = {"runs /app"}};
  Cache cache("", 8192);
  for (const char* key : {"a", "b", "c"}) cache.Save(key, findings);
  EXPECT_EQ(cache.Load("a"), std::nullopt);
  EXPECT_EQ(cache.Load("b"), findings);
  EXPECT_EQ(cache.Load("c"), findings);
}

TEST(FindingsCache, PrunesOnlyItsOwnFiles) {
  const test::TempDir folder;
  const std::string other = folder.Write("other.json", std::string(10000, ' '));
  Cache cache(folder.path(), 8192);
  for (const char* each : {"a", "b", "c", "d"}) cache.Save(Sha256(each), {});
  EXPECT_EQ(test::ErrorOf(cache.write_error()), "OK");
  EXPECT_TRUE(std::filesystem::exists(other));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 3);
}

}  // namespace
}  // namespace nodefit::analysis
