#include "matcher/gardener/landscape.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/gardener/selection.h"

namespace nodefit::matcher {
namespace {

// Clouds differ in the letter case of instance types.
bool Contradicts(absl::string_view reported, absl::string_view desired) {
  return !reported.empty() && !absl::EqualsIgnoreCase(reported, desired);
}

// `os_image` is free text, such as "Garden Linux 1592.4" or "Ubuntu 22.04.4 LTS". Its first
// version is compared as far as both go.
bool ContradictsOsImage(absl::string_view os_image, const Version& desired) {
  for (const absl::string_view word : absl::StrSplit(os_image, ' ')) {
    const std::optional<Version> reported = Version::Parse(word);
    if (!reported) continue;
    int count = std::min(reported->given, desired.given);
    // Profiles put an image's build date where the OS itself counts point releases.
    constexpr int64_t kEarliestDate = 20'000'000;
    if (desired.numbers[2] >= kEarliestDate && reported->numbers[2] < kEarliestDate) {
      count = std::min(count, 2);
    }
    return !SameLeadingNumbers(*reported, desired, count);
  }
  return false;
}

}  // namespace

absl::StatusOr<Landscape> Landscape::Create(const doc::Value& profile,
                                            absl::string_view profile_source,
                                            const doc::Value& shoot, absl::string_view shoot_source,
                                            absl::Time now) {
  NODEFIT_ASSIGN_OR_RETURN(const CloudProfile offer, ParseCloudProfile(profile, profile_source));
  NODEFIT_ASSIGN_OR_RETURN(const std::vector<WorkerPool> workers,
                           ParseWorkerPools(shoot, shoot_source));
  Landscape landscape;
  landscape.definitions_ = offer.definitions;
  for (const WorkerPool& worker : workers) {
    const Selection selection = DescribeRunningPool(offer, worker, now);
    if (!selection.error.empty()) {
      landscape.problems_.push_back(absl::StrCat(shoot_source, ": pool ", Quoted(worker.name),
                                                 " has no capabilities: ", selection.error));
      continue;
    }
    Pool& pool = landscape.pools_[worker.name] = {
        worker.machine_type, selection.capabilities.at(kArchitecture).front(), selection.version};
    for (const auto& [name, values] : selection.capabilities) {
      for (const std::string& value : values)
        pool.elements.push_back(absl::StrCat(name, "=", value));
    }
    std::sort(pool.elements.begin(), pool.elements.end());
  }
  return landscape;
}

absl::StatusOr<std::vector<std::string>> Landscape::CapabilitiesOfNode(
    const Feature::Elements& labels, const Feature::Elements& node_info) const {
  absl::string_view name = labels.Get("worker.gardener.cloud/pool");
  if (name.empty()) name = labels.Get("worker.garden.sapcloud.io/group");
  if (name.empty()) return absl::NotFoundError("it has no label worker.gardener.cloud/pool");
  const auto found = pools_.find(std::string(name));
  if (found == pools_.end()) {
    return absl::NotFoundError(absl::StrCat("the Shoot has no usable pool ", Quoted(name)));
  }
  const Pool& pool = found->second;
  const auto differs = [](absl::string_view reported, absl::string_view desired) {
    return absl::FailedPreconditionError(
        absl::StrCat("it reports ", Quoted(reported), ", and its pool has ", Printable(desired)));
  };
  for (const auto& [reported, desired] :
       {std::pair(labels.Get("node.kubernetes.io/instance-type"), &pool.machine_type),
        std::pair(labels.Get("kubernetes.io/arch"), &pool.architecture),
        std::pair(node_info.Get("architecture"), &pool.architecture)}) {
    if (Contradicts(reported, *desired)) return differs(reported, *desired);
  }
  if (const absl::string_view os = node_info.Get("osImage");
      ContradictsOsImage(os, SemVer::Parse(pool.image_version)->core)) {
    return differs(os, pool.image_version);
  }
  return pool.elements;
}

absl::StatusOr<std::vector<CapabilityRequest>> Landscape::ParseRequest(
    absl::string_view annotation) const {
  std::vector<CapabilityRequest> requests;
  for (const std::string& part : SplitList(annotation)) {
    const std::pair<absl::string_view, absl::string_view> sides =
        absl::StrSplit(part, absl::MaxSplits('=', 1));
    CapabilityRequest request{std::string(absl::StripAsciiWhitespace(sides.first)),
                              SplitList(sides.second, '|')};
    if (request.name.empty() || request.values.empty()) {
      return absl::InvalidArgumentError(
          absl::StrCat(Quoted(part), " is not NAME=VALUE or NAME=VALUE|VALUE"));
    }
    NODEFIT_RETURN_IF_ERROR(CheckDefined(definitions_, request.name, request.values));
    if (std::any_of(requests.begin(), requests.end(),
                    [&](const auto& each) { return each.name == request.name; })) {
      return absl::InvalidArgumentError(absl::StrCat(
          "capability ", request.name, " is named twice; join alternatives with \"|\""));
    }
    requests.push_back(std::move(request));
  }
  return requests;
}

}  // namespace nodefit::matcher
