#include "extender/images/look_ups/host_places.h"

#include "gtest/gtest.h"

namespace nodefit::images {
namespace {

TEST(HostPlaces, RiseWhileAHostKeepsUpAndHalveOnceForOneCrowd) {
  constexpr int64_t kMost = 32;
  const absl::Time start = absl::UnixEpoch();
  const absl::Time later = start + absl::Seconds(1);
  HostPlaces places;
  EXPECT_EQ(places.Of("a", 2), 2);
  for (int i = 0; i < 100; ++i) places.NoteKeptUp("a", kMost, start);
  EXPECT_EQ(places.Of("a", kMost), kMost);
  EXPECT_EQ(places.Of("b", kMost), HostPlaces::kAtFirst);

  for (int i = 0; i < 10; ++i) places.NoteStrain("a", kMost, start, later);
  places.NoteKeptUp("a", kMost, later);
  places.NoteIdle("a", later);
  EXPECT_EQ(places.Of("a", kMost), kMost / 2);
  places.NoteKeptUp("a", kMost, later + HostPlaces::kRest);
  EXPECT_EQ(places.Of("a", kMost), kMost / 2 + 1);
  places.NoteIdle("a", later + HostPlaces::kRest);
  EXPECT_EQ(places.Of("a", kMost), HostPlaces::kAtFirst);

  for (int i = 1; i < 10; ++i)
    places.NoteStrain("b", kMost, start + absl::Seconds(2 * i), start + absl::Seconds(2 * i + 1));
  EXPECT_EQ(places.Of("b", kMost), HostPlaces::kLeast);
}

}  // namespace
}  // namespace nodefit::images
