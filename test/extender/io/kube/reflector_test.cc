#include "extender/io/kube/reflector.h"

#include <deque>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "extender/io/kube/splitters.h"
#include "gtest/gtest.h"
#include "matcher/doc/json.h"
#include "test/support/fixtures.h"

namespace nodefit::kube {
namespace {

using Texts = std::vector<std::string>;

ObjectSink Into(Texts& seen) {
  return [&seen](absl::string_view json) {
    seen.emplace_back(json);
    return absl::OkStatus();
  };
}

TEST(ListSplitter, GivesTheSameItemsWhereverItIsCut) {
  const Texts items = {R"({"a":"}\"]\\","b":[{"c":{}}]})", "{}"};
  const std::string list = absl::StrCat(R"({"kind":"[{\"","items":[)", items[0], ",\n", items[1],
                                        R"(],"metadata":{"continue":"x"}})");
  for (size_t first = 0; first < list.size(); ++first) {
    for (size_t second = first; second < list.size(); ++second) {
      Texts seen;
      ListSplitter splitter(Into(seen));
      ASSERT_TRUE(splitter.Feed(list.substr(0, first)).ok());
      ASSERT_TRUE(splitter.Feed(list.substr(first, second - first)).ok());
      ASSERT_FALSE(splitter.Finish().ok()) << second;
      ASSERT_TRUE(splitter.Feed(list.substr(second)).ok());
      ASSERT_EQ(seen, items) << first << " " << second;
      ASSERT_EQ(test::Must(splitter.Finish())["continue"].text(), "x");
    }
  }
}

TEST(LineSplitter, GivesOnlyWholeLinesWhereverItIsCut) {
  const std::string stream = "{\"a\":1}\n\r\n{}\n{\"cut";
  for (size_t cut = 0; cut <= stream.size(); ++cut) {
    Texts seen;
    LineSplitter splitter(Into(seen));
    ASSERT_TRUE(splitter.Feed(stream.substr(0, cut)).ok());
    ASSERT_TRUE(splitter.Feed(stream.substr(cut)).ok());
    EXPECT_EQ(seen, (Texts{"{\"a\":1}", "{}"}));
  }
  Texts seen;
  EXPECT_EQ(test::ErrorOf(LineSplitter(Into(seen)).Feed(std::string(kMaxObjectBytes + 1, 'x'))),
            "an object is larger than the limit of 64 MiB");
}

// The API server and the clock are fakes. The store writes down what it is told.
class ReflectorTest : public testing::Test, public Store {
 protected:
  struct Reply {
    std::string body;
    int status = 200;
    absl::Status ending;
    absl::Duration takes = absl::Seconds(30);
    std::string retry_after;
  };

  static std::string Object(const std::string& name, const std::string& version = "item") {
    return absl::StrCat(R"({"metadata":{"name":")", name, R"(","resourceVersion":")", version,
                        "\"}}");
  }
  static Reply Page(const std::string& name, const std::string& next = "") {
    return {absl::StrCat(R"({"metadata":{"resourceVersion":"v1","continue":")", next,
                         R"("},"items":)", name.empty() ? "null" : "[" + Object(name) + "]", "}")};
  }
  static std::string Event(const std::string& type, const std::string& object) {
    return absl::StrCat(R"({"type":")", type, R"(","object":)", object, "}\n");
  }

  // One step, which must make exactly as many calls as there are replies.
  absl::Duration Step(std::deque<Reply> replies) {
    replies_ = std::move(replies);
    calls_.clear();
    told_.clear();
    const absl::Duration rest = reflector_.Step();
    EXPECT_TRUE(replies_.empty());
    return rest;
  }

  void ExpectResumesFrom(const std::string& version) {
    Step({{Event("BOOKMARK", Object("", version))}});
    EXPECT_TRUE(absl::StartsWith(calls_[0].path, "/things?watch=1&resourceVersion=" + version +
                                                     "&allowWatchBookmarks=true&timeoutSeconds="))
        << calls_[0].path;
  }
  void ExpectRelists() {
    Step({Page("a")});
    EXPECT_EQ(calls_[0].path, "/things?limit=500");
    EXPECT_EQ(told_, "begin a commit ");
  }

  std::vector<Call> calls_;
  std::string told_;
  bool wants_list_ = false;
  absl::Time now_ = absl::FromUnixSeconds(1);
  metrics::Registry registry_;
  Reflector reflector_{{.resource = "things", .path = "/things", .clock = [this] { return now_; }},
                       [this](const Call& call) { return Answer(call); },
                       *this,
                       registry_};

 private:
  absl::StatusOr<net::Response> Answer(const Call& call) {
    calls_.push_back(call);
    if (replies_.empty()) throw std::runtime_error("an unexpected call: " + call.path);
    const Reply reply = replies_.front();
    replies_.pop_front();
    now_ += reply.takes;
    if (reply.status != 200) {
      return net::Response{reply.status, {{"retry-after", reply.retry_after}}, reply.body};
    }
    absl::Status status = call.stream(reply.body);
    status.Update(reply.ending);
    if (!status.ok()) return status;
    return net::Response{200};
  }

  static std::string NameIn(absl::string_view json) {
    return test::Must(doc::ParseJson(json))["metadata"]["name"].text() + " ";
  }
  void BeginList() override { told_ += "begin "; }
  void AddListed(absl::string_view json) override { told_ += NameIn(json); }
  void CommitList() override { told_ += "commit "; }
  void Apply(absl::string_view json, bool deleted) override {
    told_ += (deleted ? "-" : "+") + NameIn(json);
  }
  bool WantsList() override { return wants_list_; }
  void Missing() override { told_ += "missing "; }

  std::deque<Reply> replies_;
};

TEST_F(ReflectorTest, AServerThatIsFillingItsCacheIsNoFaultTheFirstTime) {
  const Reply filling = {R"j({"kind":"Status","message":"storage is (re)initializing"})j", 429};
  ExpectRelists();
  Step({filling});
  EXPECT_NE(reflector_.healthy_since(), absl::InfiniteFuture());
  Step({filling});
  EXPECT_EQ(reflector_.healthy_since(), absl::InfiniteFuture());
}

TEST_F(ReflectorTest, AStoreGetsTheListThatItWantsButOnlyAfterAWatch) {
  wants_list_ = true;
  for (int i = 0; i < 2; ++i) {
    ExpectRelists();
    ExpectResumesFrom("v1");
  }
}

TEST_F(ReflectorTest, ListsPastEmptyAndThrottledPagesAndWatchesFromTheListsVersion) {
  Step({Page("a", "x+y="), Page("", "z"), {.status = 429, .retry_after = "1"}, Page("b")});
  EXPECT_EQ(told_, "begin a b commit ");
  EXPECT_EQ(calls_[1].path, "/things?limit=500&continue=x%2By%3D");
  EXPECT_EQ(calls_[3].path, calls_[2].path);
  EXPECT_EQ(reflector_.healthy_since(), now_);
  ExpectResumesFrom("v1");
}

TEST_F(ReflectorTest, APartialListIsNeverCommitted) {
  for (const Reply& second :
       std::vector<Reply>{{.status = 410},
                          {"<html>", 502},
                          {"<html>"},
                          {R"({"metadata":{"resourceVersion":"1"},"items":[)"},
                          {R"({"kind":"Status","metadata":{}})"},
                          {.ending = absl::UnavailableError("reset")}}) {
    EXPECT_GT(Step({Page("a", "more"), second}), absl::ZeroDuration());
    EXPECT_EQ(told_, "begin a ");
    EXPECT_EQ(reflector_.healthy_since(), absl::InfiniteFuture());
  }
  ExpectRelists();
}

TEST_F(ReflectorTest, NeitherAMissingNorAForbiddenResourceIsAnEmptyOne) {
  Step({{"404 page not found", 404}});
  EXPECT_EQ(told_, "begin missing ");
  Step({{.status = 403}});
  EXPECT_EQ(told_, "begin ");
  ExpectRelists();
}

TEST_F(ReflectorTest, ResumesAfterTheLastWholeEvent) {
  ExpectRelists();
  Step({{Event("ADDED", Object("b", "v2")) + Event("MODIFIED", Object("a", "v3")) +
             Event("DELETED", Object("b", "v4")) + Event("BOOKMARK", Object("", "v5")) +
             Event("ADDED", Object("cut", "v6")).substr(0, 60),
         200, absl::UnavailableError("reset")}});
  EXPECT_EQ(told_, "+b +a -b ");
  ExpectResumesFrom("v5");
}

TEST_F(ReflectorTest, RelistsWhenItsVersionIsOfNoUse) {
  const Reply future = {R"({"message":"Timeout: Too large resource version: 9"})", 504};
  for (const std::deque<Reply>& replies :
       std::vector<std::deque<Reply>>{{Reply{.status = 410}},
                                      {Reply{Event("ERROR", R"({"kind":"Status","code":410})")}},
                                      {Reply{"{garbled\n"}},
                                      {future}}) {
    ExpectRelists();
    Step(replies);
  }
  ExpectRelists();
}

TEST_F(ReflectorTest, ASilentWatchRelistsOnlyIfTheServersVersionHasGoneBack) {
  const auto list_at = [](const std::string& version) { return Reply{Object("", version)}; };
  Step({list_at("20")});
  Step({Reply{}, list_at("20")});
  EXPECT_EQ(calls_[1].path, "/things?limit=1");
  Step({Reply{}, list_at("100")});
  Step({Reply{}, list_at("9")});
  ExpectRelists();
}

TEST_F(ReflectorTest, BacksOffWithoutRelisting) {
  ExpectRelists();
  EXPECT_EQ(Step({{.status = 429, .retry_after = "20"}}), absl::Seconds(20));
  Step({{Event("ERROR", R"({"code":500})")}});
  Step({{.ending = absl::DeadlineExceededError("half-open")}});
  EXPECT_LE(calls_[0].timeout, absl::Seconds(70));
  absl::Duration rest;
  for (int i = 0; i < 10; ++i) rest = Step({{.takes = absl::ZeroDuration()}});
  EXPECT_GE(rest, absl::Seconds(4));
  EXPECT_LE(rest, absl::Seconds(8));
  ExpectResumesFrom("v1");
  EXPECT_LT(Step({{.status = 503}}), absl::Seconds(1));
  EXPECT_EQ(Step({Reply{}, Page("a")}), absl::ZeroDuration());  // Quiet, but sound.
  ExpectResumesFrom("v1");
}

}  // namespace
}  // namespace nodefit::kube
