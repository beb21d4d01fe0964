#include <pthread.h>

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "extender/io/http_server/server.h"
#include "extender/serve/routes.h"
#include "gmock/gmock.h"
#include "test/extender/world.h"

namespace nodefit::serve {
namespace {

thread_local int locks_taken = 0;

}  // namespace

// The linker sends all of this program's calls of pthread_mutex_lock here; see test/CMakeLists.txt.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" int __real_pthread_mutex_lock(pthread_mutex_t* mutex);
extern "C" int __wrap_pthread_mutex_lock(pthread_mutex_t* mutex) {
  ++locks_taken;
  return __real_pthread_mutex_lock(mutex);
}
// NOLINTEND(bugprone-reserved-identifier)

namespace {

// Stands in for an API server that has nothing.
class EmptyApi : public http::Handler {
  void Handle(http::Exchange& exchange) override { exchange.response.SetText(404, "none"); }
};

class Call : public http::Exchange {
  std::function<void()> Suspend(absl::Duration /*timeout*/) override {
    return [] {};
  }
  void Offload(std::function<void(http::Response&)> /*fill*/) override {}
};

// The look-up is a fake: an image needs the module that it is named after.
absl::StatusOr<oci::Image> LookUp(const config::Config& /*config*/, const images::ImageKey& key,
                                  const oci::LookUpOptions& /*options*/) {
  if (key.reference.path == "down") return absl::UnavailableError("down");
  return oci::Image{"sha256:i",
                    {"sha256:a", test::ModuleSpec({key.reference.path + ":1"})},
                    {{{"linux", "amd64"}, "sha256:i"}}};
}

TEST(WarmCall, TakesNoLockWhateverItsOutcome) {
  test::World world("rollout: {namespaceModes: {audited: Audit}}");
  world.PutNodeWith("none", {});
  world.PutNodeWith("x", {"x"});
  world.PutRequirement({"strict", "y"}, {"y"}, "platforms: [linux/amd64]");
  world.PutRequirement({"hinted", "x"}, {"x"}, "strength: Presumed");
  Published<cluster::View> views(std::make_shared<const cluster::View>(world.Publish()));
  const auto api_server = test::Must(http::Server::Listen(
      {.address = "127.0.0.1:0", .make_handler = [] { return std::make_unique<EmptyApi>(); }}));
  kube::ApiClient api({.server = "http://" + api_server->address()});
  metrics::Registry registry;
  cluster::Source source(world.view.config, registry);
  const test::TempDir folder;
  ASSERT_TRUE(
      source.LoadFiles({folder.Write("nodes.yaml", "{kind: Node, metadata: {name: x}}")}).ok());
  images::ImageStore images(world.view.config, LookUp, images::DiskCache(""), registry);
  decision::SlowLane slow_lane(registry);
  Controllers controllers({api, source.views(), images, slow_lane, registry, Clock::Real()},
                          source);
  Backend backend{views, images, slow_lane, registry, &controllers};
  ExtenderHandler handler(backend);

  // The Pods name digests, so that no tag is resolved again however slow the test is.
  const auto reply_to = [&](const char* path, const char* ns, const char* image) {
    const std::string body = absl::StrCat(
        R"({"NodeNames":["none","x"],"Pod":{"metadata":{"uid":"u","name":"p","namespace":")", ns,
        R"("},"spec":{"containers":[{"image":"r.test/)", image, "@sha256:", std::string(64, 'a'),
        R"("}]}}})");
    Call call;
    call.method = "POST";
    call.path = path;
    call.body = body;
    handler.Handle(call);
    return call.response.body;
  };
  for (const auto& each : std::vector<std::array<const char*, 4>>{
           {"/filter", "a", "x", R"("NodeNames":["x"])"},
           {"/filter", "a", "absent", "lack kernel.loadedmodule absent"},
           {"/filter", "a", "down", R"("NodeNames":["none","x"])"},
           {"/filter", "strict", "x", "(ImageRequirement strict/y)"},
           {"/filter", "hinted", "down", R"("NodeNames":["x"])"},
           {"/filter", "audited", "x", R"("NodeNames":["none","x"])"},
           {"/prioritize", "a", "x", R"("Host":"x","Score":10)"}}) {
    const auto& [path, ns, image, expected] = each;
    ASSERT_TRUE(test::Eventually(
        [&] { return absl::StrContains(reply_to(each[0], each[1], each[2]), each[3]); }));
    locks_taken = 0;
    EXPECT_THAT(reply_to(path, ns, image), testing::HasSubstr(expected));
    EXPECT_EQ(locks_taken, 0) << path << " " << ns << " " << image;
  }
  reply_to("/filter", "a", "cold");
  EXPECT_GT(locks_taken, 0) << "the count sees no lock at all";
  images.Stop();
}

}  // namespace

}  // namespace nodefit::serve
