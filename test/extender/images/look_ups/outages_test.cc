#include "extender/images/look_ups/outages.h"

#include "extender/registry/oci/trouble.h"
#include "gtest/gtest.h"
#include "test/extender/world.h"

namespace nodefit::images {
namespace {

class OutagesTest : public testing::Test {
 protected:
  // Notes the outcome at that second, and returns the second since which the image has been
  // failing, or -1. With a namespace, the image has a pull secret there.
  int64_t Note(int64_t second, const char* image, const absl::Status& outcome,
               const std::string& ns = "") {
    ImageKey key{test::Must(matcher::Reference::Parse(image)), ns};
    if (!ns.empty()) key.pull_secrets = {"pull"};
    const absl::Time since = outages_.Note(key, outcome, absl::FromUnixSeconds(second));
    return since == absl::InfinitePast() ? -1 : absl::ToUnixSeconds(since);
  }

  const absl::Status down_ = absl::UnavailableError("503");
  Outages outages_;
};

TEST_F(OutagesTest, AHostsOutageLastsUntilItAnswers) {
  EXPECT_EQ(Note(1, "a.test/one", down_), 1);
  EXPECT_EQ(Note(2, "a.test/two", absl::DeadlineExceededError(""), "team"), 1);
  EXPECT_EQ(Note(3, "b.test/one", down_), 3);
  EXPECT_EQ(Note(4, "a.test/missing", absl::NotFoundError("")), -1);
  EXPECT_EQ(Note(5, "a.test/three", down_), 5);
}

TEST_F(OutagesTest, ABrokenRepositoryNeitherStartsAnewNorCountsAgainstItsHost) {
  EXPECT_EQ(Note(1, "a.test/broken:1", down_), 1);
  EXPECT_EQ(Note(2, "a.test/good", absl::OkStatus()), -1);
  EXPECT_EQ(Note(3, "a.test/broken:1", down_), 1);
  EXPECT_EQ(Note(4, "a.test/broken:2", down_), 1);
  EXPECT_EQ(Note(5, "a.test/other", down_), 5);
}

TEST_F(OutagesTest, ABrokenTagDoesNotStartAnewWhenAnotherIsFound) {
  EXPECT_EQ(Note(1, "a.test/app:broken", down_), 1);
  EXPECT_EQ(Note(2, "a.test/app:good", absl::OkStatus()), -1);
  EXPECT_EQ(Note(3, "a.test/app:broken", down_), 1);
  EXPECT_EQ(Note(4, "a.test/app:new", down_), 4);
}

TEST_F(OutagesTest, ACredentialsTroubleIsItsOwn) {
  for (const absl::Status& failure :
       {absl::ResourceExhaustedError("429"),
        oci::BlamedOnCredentialSource(absl::UnauthenticatedError("401"))}) {
    outages_ = {};
    EXPECT_EQ(Note(1, "a.test/one", failure, "busy"), 1);
    EXPECT_EQ(Note(2, "a.test/one", absl::OkStatus(), "quiet"), -1);
    EXPECT_EQ(Note(3, "a.test/two", failure, "busy"), 1);
    EXPECT_EQ(Note(4, "a.test/two", failure, "quiet"), 4);
    EXPECT_EQ(Note(5, "a.test/three", down_), 5);
  }
}

TEST_F(OutagesTest, AnOutageThatNobodyHasSeenForLongIsOver) {
  Note(1, "a.test/app", down_);
  Note(1, "b.test/app", down_);
  Note(50, "b.test/app", down_);
  outages_.ForgetUnseenSince(absl::FromUnixSeconds(10));
  EXPECT_EQ(Note(60, "a.test/app", down_), 60);
  EXPECT_EQ(Note(60, "b.test/app", down_), 1);
}

}  // namespace
}  // namespace nodefit::images
