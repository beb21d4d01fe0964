#include "matcher/features/text_array.h"

#include <string>
#include <vector>

#include "gtest/gtest.h"

namespace nodefit::matcher {
namespace {

void ExpectToGiveBack(const std::vector<absl::string_view>& texts) {
  const TextArray array(texts);
  for (size_t i = 0; i < texts.size(); ++i) ASSERT_TRUE(array[i] == texts[i]) << i;
  EXPECT_EQ(array.bytes().end(), array[texts.size() - 1].end());
}

TEST(TextArray, GivesItsTextsBackOnBothSidesOfTheSizeAtWhichItsBoundsWiden) {
  for (size_t size = 65'500; size < 65'560; ++size) {
    SCOPED_TRACE(size);
    const std::string filler(size, 'x');
    ExpectToGiveBack({"", filler, absl::string_view("a\0b", 3), "", "last"});
  }
  for (size_t count = 32'760; count < 32'770; ++count) {
    SCOPED_TRACE(count);
    ExpectToGiveBack(std::vector<absl::string_view>(count, ""));
  }
}

TEST(TextArray, HasEqualBytesOnlyForEqualLists) {
  const std::vector<std::vector<absl::string_view>> lists = {
      {}, {""}, {"", ""}, {"ab"}, {"a", "b"}, {"ab", ""}, {"", "ab"}, {"a", "c"}};
  for (const auto& one : lists) {
    for (const auto& other : lists)
      EXPECT_EQ(TextArray(one).bytes() == TextArray(other).bytes(), one == other);
  }
}

}  // namespace
}  // namespace nodefit::matcher
