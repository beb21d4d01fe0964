#include "extender/io/kube/api_client.h"

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "extender/io/http_server/server.h"
#include "gmock/gmock.h"
#include "matcher/doc/json.h"
#include "test/support/fixtures.h"

namespace nodefit::kube {
namespace {

// Gives its replies in turn.
class PagedApi : public http::Handler {
 public:
  explicit PagedApi(std::vector<http::Response> replies) : replies_(std::move(replies)) {}

  void Handle(http::Exchange& exchange) override { exchange.response = replies_.at(calls_++); }

 private:
  std::vector<http::Response> replies_;
  size_t calls_ = 0;
};

// The objects that List() visits, as JSON, and then its outcome.
std::vector<std::string> Listed(const std::vector<http::Response>& replies) {
  const auto server =
      test::Must(http::Server::Listen({.address = "127.0.0.1:0", .make_handler = [&replies] {
                                         return std::make_unique<PagedApi>(replies);
                                       }}));
  ApiClient api({.server = "http://" + server->address()});
  std::vector<std::string> seen;
  const absl::Status status =
      api.List("/things", [&](const doc::Value& object) { seen.push_back(doc::ToJson(object)); });
  seen.push_back(test::ErrorOf(status));
  return seen;
}

TEST(ApiClientList, VisitsWhatParsingEachWholePageGives) {
  std::vector<http::Response> pages;
  std::vector<std::string> expected;
  for (const char* token : {"more", ""}) {
    std::string body = R"({"items": [{})";
    for (int i = 0; i < 12; ++i) {
      absl::StrAppend(&body, R"(, {"metadata": {"managedFields": [{}]}, "a": "]}\")", token, i,
                      std::string(60'000, 'x'), "\"}");
    }
    absl::StrAppend(&body, R"(], "metadata": {"continue": ")", token, "\"}}");
    const doc::Value page = test::Must(doc::ParseJson(body, {.omit = {"managedFields"}}));
    for (const doc::Value& item : page["items"].items()) expected.push_back(doc::ToJson(item));
    pages.push_back({.body = body});
  }
  expected.emplace_back("OK");
  EXPECT_TRUE(Listed(pages) == expected);
}

TEST(ApiClientList, APageThatIsNotWholeIsAnErrorAndIsNotVisited) {
  const http::Response first{.body = R"({"metadata": {"continue": "c"}, "items": [{"a": 1}]})"};
  EXPECT_THAT(Listed({first, {.body = R"({"metadata": {}, "items": [{"a": 2}, {"a")"}}),
              testing::ElementsAre(R"({"a":1})", "the reply is not a whole list"));
  EXPECT_THAT(Listed({first, {.status = 410, .body = R"({"message": "too old"})"}}),
              testing::ElementsAre(R"({"a":1})", "the API server answered 410: too old"));
}

}  // namespace
}  // namespace nodefit::kube
