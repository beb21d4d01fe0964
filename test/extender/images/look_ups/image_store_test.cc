#include "extender/images/look_ups/image_store.h"

#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "extender/images/look_ups/eviction.h"
#include "extender/io/metrics/limits.h"
#include "gtest/gtest.h"
#include "test/extender/world.h"

namespace nodefit::images {
namespace {

using test::Eventually;

oci::Image ImageNeeding(const std::string& module) {
  const std::string spec = test::SpecOfTerms(absl::StrCat(
      "{feature: kernel.loadedmodule, matchExpressions: {", module, ": {op: Exists}}}"));
  return {"sha256:image", {"sha256:" + module, spec}, {{{"linux", "amd64"}, "sha256:image"}}};
}

ImageKey KeyOf(const std::string& image) { return {test::Must(matcher::Reference::Parse(image))}; }

// The look-up is a fake: it gives what Answer() last set, and hangs for paths with "hung".
class ImageStoreTest : public testing::Test {
 protected:
  ImageStoreTest() { config_.registries.timeout = absl::Minutes(5); }

  void Start(const std::string& cache_folder = "") {
    store_.reset();
    const auto look_up = [this](const config::Config& /*config*/, const ImageKey& key,
                                const oci::LookUpOptions& options) {
      ++calls_;
      while (absl::StrContains(key.reference.path, "hung") && !released_ && !*options.cancelled) {
        absl::SleepFor(absl::Milliseconds(5));
      }
      const std::lock_guard lock(mutex_);
      return key.ns == "wrong" ? absl::UnauthenticatedError("401") : answer_;
    };
    store_.emplace(std::make_shared<config::Config>(config_), look_up, DiskCache(cache_folder),
                   registry_);
  }

  void Answer(absl::StatusOr<oci::Image> answer) {
    const std::lock_guard lock(mutex_);
    answer_ = std::move(answer);
  }

  ImageState Get(const ImageKey& key, const Requester& requester = {"default"}) {
    return ImageStore::Reader(*store_).Get(key, requester);
  }

  ImageState Settled(const ImageKey& key) {
    Get(key);
    store_->Await({key});
    return Get(key);
  }

  const ImageKey app_ = KeyOf("a.test/app");
  config::Config config_;
  metrics::Registry registry_;
  std::atomic<size_t> calls_ = 0;
  std::atomic<bool> released_ = false;
  std::mutex mutex_;
  absl::StatusOr<oci::Image> answer_ = ImageNeeding("vfio");
  std::optional<ImageStore> store_;
};

TEST_F(ImageStoreTest, ManyCallersShareOneLookUpAndOneWait) {
  Start();
  const ImageKey key = KeyOf("a.test/hung");
  std::atomic<int> pending = 0;
  std::atomic<int> waits = 0;
  std::atomic<int> told = 0;
  std::vector<std::thread> callers(4);
  for (std::thread& caller : callers) {
    caller = std::thread([&] {
      for (int i = 0; i < 125; ++i) {
        pending += Get(key).pending ? 1 : 0;
        waits += store_->ClaimWait({key}) ? 1 : 0;
        store_->NotifyWhenDone({key}, [&] { ++told; });
      }
    });
  }
  for (std::thread& caller : callers) caller.join();
  EXPECT_EQ(pending, 500);
  EXPECT_EQ(waits, 1);
  EXPECT_EQ(told, 0);
  released_ = true;
  EXPECT_TRUE(Eventually([&] { return told == 500; }));
  EXPECT_EQ(calls_, 1);
  EXPECT_EQ(Settled(key).needs->spec, Settled(app_).needs->spec);
}

TEST_F(ImageStoreTest, NamespacesWithPullSecretsShareNothing) {
  Start();
  EXPECT_EQ(Settled({app_.reference, "wrong", {"pull"}}).needs, nullptr);
  EXPECT_NE(Settled({app_.reference, "right", {"pull"}}).needs, nullptr);
  EXPECT_EQ(Get({app_.reference, "wrong", {"pull"}}).needs, nullptr);
}

TEST_F(ImageStoreTest, TheLastGoodResultOutlastsFailuresAndInvalidSpecs) {
  config_.lookups.refresh_interval = absl::Seconds(1);
  Start();
  const auto first = Settled(app_).needs;
  Answer(absl::UnavailableError("down"));
  ASSERT_TRUE(Eventually([&] { return absl::IsUnavailable(Get(app_).failure); }));
  Answer(oci::Image{"sha256:image", {"sha256:bad", "version: v9"}});
  ASSERT_TRUE(Eventually([&] { return absl::IsInvalidArgument(Get(app_).failure); }));
  EXPECT_EQ(Get(app_).needs, first);
  const uint64_t generation = store_->generation();
  Answer(ImageNeeding("rdma"));
  ASSERT_TRUE(Eventually([&] { return Get(app_).failure.ok(); }));
  EXPECT_NE(Get(app_).needs->spec, first->spec);
  EXPECT_GT(store_->generation(), generation);
}

TEST_F(ImageStoreTest, TimeInTheQueueIsNoFailure) {
  config_.registries.timeout = absl::Milliseconds(100);
  config_.lookups.max_per_host = 1;
  Start();
  Get(KeyOf("a.test/hung"));
  Get(app_);
  absl::SleepFor(absl::Seconds(1));
  EXPECT_TRUE(Get(app_).pending);
  released_ = true;
  EXPECT_TRUE(Settled(app_).failure.ok());
}

TEST_F(ImageStoreTest, AFailedFirstLookUpFallsBackOnTheDisk) {
  const test::TempDir folder;
  DiskCache(folder.path()).Save(app_.ToString(), ImageNeeding("vfio"));
  Answer(absl::UnavailableError("down"));
  Start(folder.path());
  EXPECT_NE(Settled(app_).needs, nullptr);
  store_.reset();
}

TEST_F(ImageStoreTest, ANamespaceGetsPastAnothersBurstEvenForAnImageInThatBurst) {
  Start();
  for (int i = 0; i < 1000; ++i) Get(KeyOf(absl::StrCat("a.test/hung-", i)), {"burst"});
  Get(app_, {"burst"});
  EXPECT_TRUE(Eventually([&] { return Get(app_, {"other"}).needs != nullptr; }));
  EXPECT_LE(calls_, HostPlaces::kAtFirst + 1) << "that look-up has earned the host one more place";
}

TEST_F(ImageStoreTest, ACancelledLookUpIsNotMadeAndEndsItsWaits) {
  config_.lookups.max_per_host = 1;
  Start();
  Get(KeyOf("a.test/hung"));
  const ImageKey unwanted = KeyOf("a.test/unwanted");
  Get(unwanted);
  bool is_told = false;
  store_->NotifyWhenDone({unwanted}, [&is_told] { is_told = true; });
  store_->Cancel({unwanted});
  EXPECT_TRUE(is_told);
  released_ = true;
  Settled(app_);
  EXPECT_EQ(calls_, 2);
  EXPECT_NE(Settled(unwanted).needs, nullptr);
}

TEST_F(ImageStoreTest, PastAFullQueueAnImageIsPendingAndCounted) {
  config_.lookups.max_per_host = 1;
  Answer(oci::Image());
  Start();
  for (int i = 0; i <= LookUpPool::kMaxQueuedOfOneNamespace; ++i) {
    Get(KeyOf(absl::StrCat("a.test/hung-", i)));
  }
  const ImageState state = Get(app_);
  EXPECT_TRUE(state.pending && state.failure.ok());
  EXPECT_EQ(metrics::LimitsReached(registry_, "queued_look_ups").Value(), 1);
  released_ = true;
  EXPECT_TRUE(Eventually([&] { return Get(app_).needs != nullptr; }));
}

TEST_F(ImageStoreTest, HostsThatHangLeaveThreadsForListedOnes) {
  config_.registries.hosts["a.test"] = {};
  Start();
  for (int i = 0; i < 2 * LookUpPool::kMaxRunning; ++i) {
    Get(KeyOf(absl::StrCat("host-", i, ".test/hung")));
  }
  Get(app_);
  EXPECT_TRUE(Eventually([&] { return Get(app_).needs != nullptr; }));
  EXPECT_TRUE(Eventually([&] { return Get(KeyOf("b.test/app"), {"other"}).needs != nullptr; }));
  EXPECT_LE(calls_, LookUpPool::kMaxRunning);
}

TEST_F(ImageStoreTest, TheSpecUsedLongestAgoIsDroppedAndOrdinaryImagesKeepTheirPlaces) {
  const auto holds = [&](size_t entries) {
    // So that the gauge cannot read full from before the last entry came.
    registry_.gauge({"nodefit_image_cache_entries", ""}).Set(0);
    const std::string line = absl::StrCat("\nnodefit_image_cache_entries ", entries, "\n");
    return Eventually([&] { return absl::StrContains(registry_.Scrape(), line); });
  };
  const auto add = [&](const char* prefix, size_t count) {
    for (size_t i = 0; i < count; ++i) Settled(KeyOf(absl::StrCat("a.test/", prefix, i)));
  };
  Answer(oci::Image());
  config_.lookups.refresh_interval = absl::Hours(1);
  Start();
  add("first", 1);
  Answer(ImageNeeding("a"));
  Settled(app_);
  Answer(ImageNeeding("a_little_longer"));
  add("spec", kMaxSpecs);
  ASSERT_TRUE(holds(kMaxSpecs + 1));
  EXPECT_FALSE(Get(KeyOf("a.test/first0")).pending);

  Answer(oci::Image());
  add("ordinary", kMaxEntries - kMaxSpecs);
  ASSERT_TRUE(holds(kMaxEntries));
  EXPECT_FALSE(Get(KeyOf("a.test/spec0")).pending);
  EXPECT_FALSE(Get(KeyOf("a.test/ordinary0")).pending);
  EXPECT_TRUE(Get(KeyOf("a.test/first0")).pending);
  EXPECT_TRUE(Get(app_).pending);
}

TEST_F(ImageStoreTest, TheLargestSpecsMakeRoomAndOneImageCannotTakeItAll) {
  const auto padded = [](size_t bytes, size_t platforms) {
    oci::Image image = ImageNeeding("a");
    image.artifact.spec += "\n#" + std::string(bytes, 'x');
    image.manifests.resize(platforms, {{"linux", "arm64"}, "sha256:arm", image.artifact});
    return image;
  };
  config_.lookups.refresh_interval = absl::Hours(1);
  Answer(padded(10'000, 1));
  Start();
  Settled(app_);
  Answer(padded(1'000'000, 8));
  for (int i = 0; i < 5; ++i) Settled(KeyOf(absl::StrCat("a.test/", i)));
  registry_.gauge({"nodefit_image_cache_entries", ""}).Set(0);
  EXPECT_TRUE(Eventually(
      [&] { return absl::StrContains(registry_.Scrape(), "\nnodefit_image_cache_entries 5\n"); }));
  EXPECT_FALSE(Get(app_).pending);
  Answer(padded(1'000'000, 9));
  EXPECT_EQ(Settled(KeyOf("a.test/huge")).failure.message(), "its specs exceed the limit of 8 MiB");
}

TEST(RetryDelay, StaysShortForAWhileOnlyIfTheImageIsMissing) {
  const absl::Duration interval = absl::Minutes(1);
  EXPECT_LE(RetryDelay(absl::NotFoundError(""), 20, interval), absl::Seconds(4));
  EXPECT_GE(RetryDelay(absl::NotFoundError(""), 100, interval), absl::Seconds(24));
  EXPECT_GE(RetryDelay(absl::UnavailableError(""), 20, interval), absl::Seconds(24));
}

TEST(DiskCache, NoCutOrChangedByteGivesAnotherImage) {
  const oci::Image image = ImageNeeding("vfio");
  const std::string bytes = EncodeCacheEntry("key", image);
  EXPECT_TRUE(test::Must(DecodeCacheEntry("key", bytes)) == image);
  EXPECT_FALSE(DecodeCacheEntry("other", bytes).ok());
  for (size_t i = 0; i < bytes.size(); ++i) {
    EXPECT_FALSE(DecodeCacheEntry("key", bytes.substr(0, i)).ok()) << i;
    std::string changed = bytes;
    changed[i] ^= 1;
    EXPECT_FALSE(DecodeCacheEntry("key", changed).ok()) << i;
  }
}

TEST(DiskCache, PrunesOnlyItsOwnOldestFiles) {
  namespace fs = std::filesystem;
  const test::TempDir folder;
  const std::string old = folder.Write("image-old.json", "");
  const std::string foreign = folder.Write("notes", "");
  for (const std::string& path : {old, foreign}) {
    fs::resize_file(path, DiskCache::kMaxBytes);
    fs::last_write_time(path, fs::last_write_time(path) - std::chrono::hours(1));
  }
  const DiskCache cache(folder.path());
  cache.Save("key", ImageNeeding("vfio"));
  cache.Prune();
  EXPECT_FALSE(fs::exists(old));
  EXPECT_TRUE(fs::exists(foreign));
  EXPECT_TRUE(cache.Load("key").has_value());
}

}  // namespace
}  // namespace nodefit::images
