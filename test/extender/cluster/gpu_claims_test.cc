#include "extender/cluster/gpu_claims.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "extender/cluster/claim_store.h"
#include "gmock/gmock.h"
#include "test/support/fixtures.h"

namespace nodefit::cluster {
namespace {

std::string ClaimJson(absl::string_view name, absl::string_view annotation = "other") {
  return absl::StrCat(R"({"metadata": {"namespace": "ml", "name": ")", name,
                      R"(", "annotations": {")", annotation, R"(": "x"}}, "spec": {"devices": )",
                      R"({"requests": [{"name": "r", "deviceClassName": "gpu.nvidia.com"}]}}})");
}

TEST(GpuClaims, OnlyARequestThatNothingButAGpuMeetsCounts) {
  const ClaimObject object = ClaimObject::From(test::Yaml(R"(
      spec: {devices: {requests: [
        {name: whole, exactly: {deviceClassName: gpu.nvidia.com}},
        {name: beta, deviceClassName: mig.nvidia.com},
        {name: link, exactly: {deviceClassName: compute-domain-daemon.nvidia.com}},
        {name: any-size, firstAvailable: [{deviceClassName: gpu.nvidia.com},
                                          {deviceClassName: mig.nvidia.com}]},
        {name: any-make, firstAvailable: [{deviceClassName: gpu.nvidia.com},
                                          {deviceClassName: gpu.amd.com}]}]}})"),
                                               /*is_template=*/false);
  EXPECT_THAT(object.gpu_requests, testing::ElementsAre("whole", "beta", "any-size"));
}

TEST(GpuClaims, OneNamespaceCannotTakeAllTheRoomAndAllTogetherAreBounded) {
  GpuClaims claims;
  const std::string large(10'000, 'r');
  const auto fill = [&](const std::string& ns) {
    size_t count = 0;
    while (count < 1000 &&
           claims.Put({false, ns, absl::StrCat(count), {large}}) == GpuClaims::Effect::kChanged) {
      ++count;
    }
    return count * large.size();
  };
  size_t all = fill("first");
  EXPECT_LE(all, GpuClaims::kMaxNamespaceBytes);
  EXPECT_EQ(fill("second"), all);
  for (int i = 0; i < 30; ++i) all += fill(absl::StrCat("n", i));
  EXPECT_LE(all, GpuClaims::kMaxBytes);
  EXPECT_EQ(fill("last"), 0);
  EXPECT_EQ(claims.Put({false, "first", "0", {}}), GpuClaims::Effect::kChanged);
  EXPECT_EQ(fill("last"), large.size());
}

TEST(ClaimStore, OnlyAChangeOfWhatAsksForAGpuMakesANewValue) {
  metrics::Registry registry;
  ClaimStore store(false, {[] {}, [] { return true; }}, registry);
  store.BeginList();
  store.AddListed(ClaimJson("shared"));
  store.CommitList();
  const auto listed = store.Latest();
  EXPECT_TRUE(listed->LeadsToGpu("ml", {.object = "shared"}));
  store.Apply(ClaimJson("shared"), /*deleted=*/false);  // As when it is allocated.
  store.Apply(ClaimJson("of-a-pod", "resource.kubernetes.io/pod-claim-name"), /*deleted=*/false);
  store.DoesWithout(absl::NotFoundError("404"));
  store.DoesWithout(absl::PermissionDeniedError("403"));
  EXPECT_EQ(store.Latest(), listed);
  store.Apply(ClaimJson("shared"), /*deleted=*/true);
  EXPECT_FALSE(store.Latest()->LeadsToGpu("ml", {.object = "shared"}));
}

TEST(ClaimStore, AStartingServersRefusalIsNoAnswer) {
  metrics::Registry registry;
  bool served = false;
  ClaimStore store(false, {[] {}, [&] { return served; }}, registry);
  const auto after = [&](const absl::Status& failure) {
    store.BeginList();
    store.DoesWithout(failure);
    return store.Latest()->listing;
  };
  EXPECT_EQ(after(absl::PermissionDeniedError("403")), Listing::kAwaited);
  served = true;
  EXPECT_EQ(after(absl::UnavailableError("500")), Listing::kAwaited);
  EXPECT_EQ(after(absl::PermissionDeniedError("403")), Listing::kForbidden);
  EXPECT_EQ(after(absl::NotFoundError("404")), Listing::kMissing);
}

}  // namespace
}  // namespace nodefit::cluster
