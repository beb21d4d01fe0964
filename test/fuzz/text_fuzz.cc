// The parsers of one line of text: image names, headers, addresses, versions, quantities,
// metrics and NVIDIA's requirements.

#include "extender/cli/doctor/scrape.h"
#include "extender/io/http_client/address.h"
#include "extender/io/http_client/url.h"
#include "extender/registry/oci/headers.h"
#include "extender/registry/oci/keyring.h"
#include "matcher/base/text.h"
#include "matcher/declared/catalog.h"
#include "matcher/declared/quantity.h"
#include "matcher/gardener/semver.h"
#include "matcher/infer/cuda_rule.h"
#include "test/fuzz/fuzz.h"

namespace nodefit::fuzz {

void Try(absl::string_view input) {
  if (const auto reference = matcher::Reference::Parse(input); reference.ok()) {
    const std::string full = reference->ToString();
    Expect(full.find_first_of(" ?#%\\\r\n") == std::string::npos, "a name to be safe in a URL");
    Expect(reference->path.find("..") == std::string::npos, "a path to stay in its repository");
  }
  doctor::ParseSamples(input, "a").IgnoreError();
  oci::ParseChallenges(input);
  oci::NextLink(input);
  oci::KeyMatches(input, {"registry.test:5000", "team/app"});
  if (const auto address = net::Address::Parse(input)) {
    Expect(!address->IsLoopback() || address->IsGuarded(), "loopback to be guarded");
  }
  net::Url::Parse(std::string(input), "https://registry.test/v2/").IgnoreError();
  net::BypassesProxy({"https", "10.1.2.3", "443"}, input);
  MatchesWildcard(input, "registry.test/team/app:1");

  if (const auto quantity = matcher::Quantity::Parse(input)) {
    Expect(quantity->CountOf(-3) >= quantity->CountOf(0), "a smaller unit to count no less");
  }
  const std::optional<matcher::Version> version = matcher::Version::Parse(input);
  matcher::SemVer::Parse(input);
  if (const auto constraint = matcher::VersionConstraint::Parse(input)) {
    constraint->Allows(version.value_or(matcher::Version{{1, 34, 3}, 3}));
  }
  matcher::IsDeclaredFeatureName(input);
  matcher::PodCondition::ValidatePath(input).IgnoreError();

  const matcher::CudaRule rule(input);
  const matcher::GpuFacts gpu = {.cuda = "12.4", .driver = "550.54.15"};
  rule.Summary();
  if (rule.Judge(gpu) == matcher::CudaRule::Answer::kFails) rule.ExactGap(gpu);
  if (rule.HasMajorGap(gpu)) {
    Expect(!rule.MajorGap(gpu).needs.empty(), "a major gap to name its version");
    Expect(rule.Judge(gpu) == matcher::CudaRule::Answer::kFails, "a major gap to be a gap");
  }
}

}  // namespace nodefit::fuzz
