#include "extender/cli/doctor/scrape.h"

#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "extender/io/system/files.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"

namespace nodefit::doctor {
namespace {

constexpr absl::Duration kScrapeTimeout = absl::Seconds(10);

absl::string_view TakeUntil(absl::string_view& text, absl::string_view stops) {
  const absl::string_view taken = text.substr(0, text.find_first_of(stops));
  text.remove_prefix(taken.size());
  return taken;
}

bool TakeLabel(absl::string_view& text, Sample& sample) {
  std::string& value = sample.labels[std::string(TakeUntil(text, "="))];
  if (!absl::ConsumePrefix(&text, "=\"")) return false;
  while (true) {
    absl::StrAppend(&value, TakeUntil(text, "\\\""));
    if (absl::ConsumePrefix(&text, "\"")) return true;
    if (text.size() < 2) return false;
    value += text[1] == 'n' ? '\n' : text[1];
    text.remove_prefix(2);
  }
}

std::optional<Sample> ParseSampleLine(absl::string_view line) {
  Sample sample{.name = std::string(TakeUntil(line, "{ \t"))};
  if (absl::ConsumePrefix(&line, "{")) {
    while (!absl::ConsumePrefix(&line, "}")) {
      if (!TakeLabel(line, sample)) return std::nullopt;
      absl::ConsumePrefix(&line, ",");
    }
  }
  line = absl::StripLeadingAsciiWhitespace(line);
  if (!absl::SimpleAtod(TakeUntil(line, " \t"), &sample.value)) return std::nullopt;
  return sample;
}

absl::StatusOr<std::string> FetchMetrics(kube::ApiClient& api, const Endpoint& endpoint) {
  if (endpoint.kind == Endpoint::Kind::kFile) return ReadFileIfNamed(endpoint.place);
  if (endpoint.kind == Endpoint::Kind::kApiPath) {
    NODEFIT_ASSIGN_OR_RETURN(
        net::Response reply,
        api.Send({.path = endpoint.place, .accept = "text/plain, */*", .timeout = kScrapeTimeout}));
    NODEFIT_RETURN_IF_ERROR(kube::StatusOf(reply.status, reply.body));
    return std::move(reply.body);
  }
  NODEFIT_ASSIGN_OR_RETURN(net::Url url, net::Url::Parse(endpoint.place));
  if (url.target == "/") {
    NODEFIT_ASSIGN_OR_RETURN(url, net::Url::Parse("/metrics", endpoint.place));
  }
  NODEFIT_ASSIGN_OR_RETURN(net::Response reply,
                           net::Client().Send({.url = url, .timeout = kScrapeTimeout}));
  if (reply.status == 200) return std::move(reply.body);
  return absl::UnavailableError(absl::StrCat(url.Authority(), " answered ", reply.status));
}

}  // namespace

std::string Sample::Label(const std::string& key) const {
  const auto found = labels.find(key);
  return found != labels.end() ? found->second : "";
}

absl::StatusOr<std::vector<Sample>> ParseSamples(absl::string_view text, absl::string_view prefix) {
  std::vector<Sample> samples;
  size_t number = 0;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    ++number;
    if (line.empty() || line[0] == '#' || !absl::StartsWith(line, prefix)) continue;
    std::optional<Sample> sample = ParseSampleLine(line);
    if (!sample) {
      return absl::InvalidArgumentError(
          absl::StrCat("line ", number, " is not a Prometheus sample: ", Quoted(line)));
    }
    samples.push_back(*std::move(sample));
  }
  return samples;
}

Endpoint Endpoint::FromUser(std::string name, const std::string& place) {
  return {std::move(name), place, absl::StrContains(place, "://") ? Kind::kUrl : Kind::kFile};
}

absl::StatusOr<std::vector<Sample>> Scrape(kube::ApiClient& api, const Endpoint& endpoint,
                                           absl::string_view prefix) {
  NODEFIT_ASSIGN_OR_RETURN(const std::string text, FetchMetrics(api, endpoint));
  return ParseSamples(text, prefix);
}

}  // namespace nodefit::doctor
