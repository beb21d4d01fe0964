#include "matcher/base/intern_table.h"

#include <atomic>
#include <thread>
#include <vector>

#include "gtest/gtest.h"

namespace nodefit {
namespace {

// Half of all values have one hash.
struct Number : Internable<Number> {
  explicit Number(int given) : Internable(given % 2), value(given) {}
  bool operator==(const Number& other) const { return value == other.value; }

  int value;
};

InternedPtr<Number> Intern(InternTable<Number>& table, int value) {
  return table.Intern(Number(value), [value] { return Number(value); });
}

TEST(InternTable, HoldsEachValueOnceAndOnlyWhileItIsUsed) {
  const auto table = InternTable<Number>::Create();
  InternedPtr<Number> two = Intern(*table, 2);
  const InternedPtr<Number> four = Intern(*table, 4);
  EXPECT_EQ(Intern(*table, 2), two);
  EXPECT_EQ(four->value, 4);
  EXPECT_NE(MakeUnshared(*two), two);
  EXPECT_EQ(table->size(), 2);
  two = nullptr;
  EXPECT_EQ(table->size(), 1);
}

TEST(InternTable, ItsValuesMayOutliveTheLastOtherReferenceToIt) {
  const InternedPtr<Number> seven = Intern(*InternTable<Number>::Create(), 7);
  EXPECT_EQ(seven->value, 7);
}

TEST(InternTable, AValueMayBeAskedForWhileAnotherThreadDropsIt) {
  const auto table = InternTable<Number>::Create();
  std::atomic<int> wrong = 0;
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int i = 0; i < 50'000; ++i) {
        const InternedPtr<Number> held = Intern(*table, i % 3);
        if (held->value != i % 3 || Intern(*table, i % 3) != held) ++wrong;
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(wrong, 0);
  EXPECT_EQ(table->size(), 0);
}

}  // namespace
}  // namespace nodefit
