#include "matcher/infer/check_reader.h"

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <array>
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/features/x86_levels.h"
#include "matcher/infer/inferred_checks.h"
#include "matcher/infer/local_images.h"
#include "matcher/lessons/exclusion.h"
#include "matcher/needs/checks.h"
#include "matcher/profile/evidence_json.h"
#include "matcher/profile/machine.h"
#include "matcher/spec/parse.h"

namespace nodefit::matcher {
namespace {

using doc::Value;

absl::Status Incomplete(const Value& check) {
  return absl::InvalidArgumentError(absl::StrCat(
      "a check of the kind ", Quoted(check["kind"].text()), " is unknown or incomplete"));
}

absl::StatusOr<ProgramPtr> ReadSavedSets(const Value& sets) {
  SpecReading reading = ReadSets(sets);
  for (const Finding& each : reading.findings) {
    if (each.severity == Finding::Severity::kError) return absl::InvalidArgumentError(each.message);
  }
  return std::make_shared<const Program>(std::move(reading.spec));
}

absl::StatusOr<std::vector<Platform>> ReadSavedPlatforms(const Value& names) {
  std::vector<Platform> platforms;
  for (const std::string& name : names.Texts()) {
    NODEFIT_ASSIGN_OR_RETURN(platforms.emplace_back(), Platform::Parse(name, ""));
  }
  return platforms;
}

absl::StatusOr<ImageNeedsPtr> ReadSavedImage(const Value& check) {
  ImageNeeds image;
  if (!check["sets"].is_null()) {
    NODEFIT_ASSIGN_OR_RETURN(image.spec, ReadSavedSets(check["sets"]));
  }
  for (const Value& sets : check["platformSets"].members()) {
    NODEFIT_ASSIGN_OR_RETURN(const Platform platform, Platform::Parse(sets.key(), ""));
    NODEFIT_ASSIGN_OR_RETURN(image.platform_specs[platform], ReadSavedSets(sets));
  }
  NODEFIT_ASSIGN_OR_RETURN(const std::vector<Platform> platforms,
                           ReadSavedPlatforms(check["builds"]));
  std::vector<Build> builds;
  builds.reserve(platforms.size());
  for (const Platform& platform : platforms) builds.push_back({platform});
  image.SetBuilds(std::move(builds));
  return std::make_shared<const ImageNeeds>(std::move(image));
}

absl::StatusOr<CheckPtr> ReadPerPlatformCheck(const Value& value) {
  std::map<Platform, CheckPtr> checks;
  for (const Value& each : value["checks"].members()) {
    NODEFIT_ASSIGN_OR_RETURN(const Platform platform, Platform::Parse(each.key(), ""));
    NODEFIT_ASSIGN_OR_RETURN(checks[platform], ReadCheck(each));
  }
  if (checks.empty()) return Incomplete(value);
  OtherPlatforms others{.score_highest = value["scoreHighest"].AsBool() == true};
  if (!value["ifUnknown"].is_null()) {
    NODEFIT_ASSIGN_OR_RETURN(others.if_unknown, ReadCheck(value["ifUnknown"]));
  }
  const std::vector<std::string> features = checks.begin()->second->Features();
  const auto differs = [&](const auto& each) { return each.second->Features() != features; };
  if (std::any_of(checks.begin(), checks.end(), differs) ||
      (others.if_unknown != nullptr && others.if_unknown->Features() != features)) {
    return Incomplete(value);
  }
  return PerPlatformCheck(std::move(checks), std::move(others));
}

absl::StatusOr<CheckPtr> ReadCudaCheck(const Value& value) {
  std::vector<CudaDemand> demands;
  for (const Value& each : value["demands"].items()) {
    demands.push_back(
        {each["variable"].text(), each["value"].text(), each["setByPod"].AsBool() == true});
  }
  const auto* const test =
      std::find(kCudaTestNames.begin(), kCudaTestNames.end(), value["test"].text());
  if (demands.empty() || test == kCudaTestNames.end()) return Incomplete(value);
  return CudaCheck(std::move(demands), static_cast<CudaTest>(test - kCudaTestNames.begin()));
}

absl::StatusOr<CheckPtr> ReadSpecCheck(const Value& value) {
  NODEFIT_ASSIGN_OR_RETURN(const ImageNeedsPtr image, ReadSavedImage(value));
  if (!image->HasSpec()) return Incomplete(value);
  return SpecCheck(image, value["tags"].Texts(), value["required"].AsBool() == true);
}

absl::StatusOr<CheckPtr> ReadPlatformCheck(const Value& value) {
  NODEFIT_ASSIGN_OR_RETURN(const ImageNeedsPtr image, ReadSavedImage(value));
  if (image->platforms.empty()) return Incomplete(value);
  return PlatformCheck(image);
}

absl::StatusOr<CheckPtr> ReadDeclaredCheck(const Value& value) {
  return DeclaredCheck(value["names"].Texts());
}

absl::StatusOr<CheckPtr> ReadCapabilityCheck(const Value& value) {
  std::vector<CapabilityRequest> requests;
  for (const Value& each : value["requests"].members())
    requests.push_back({each.key(), each.Texts()});
  return CapabilityCheck(std::move(requests));
}

absl::StatusOr<CheckPtr> ReadLocalImageCheck(const Value& value) {
  return LocalImageCheck(value["name"].text());
}

absl::StatusOr<CheckPtr> ReadX86LevelCheck(const Value& value) {
  const int64_t level = value["level"].AsInteger().value_or(0);
  if (level < 1 || level > kHighestX86Level) return Incomplete(value);
  return X86LevelCheck(static_cast<int>(level), Printable(value["evidence"].text()));
}

absl::StatusOr<CheckPtr> ReadWindowsBuildCheck(const Value& value) {
  NODEFIT_ASSIGN_OR_RETURN(std::vector<Platform> builds, ReadSavedPlatforms(value["builds"]));
  return WindowsBuildCheck(std::move(builds));
}

absl::StatusOr<CheckPtr> ReadRuntimeCheck(const Value& value) {
  return RuntimeCheck(Printable(value["ability"].text()), Printable(value["field"].text()),
                      value["anyHandler"].AsBool() == true);
}

absl::StatusOr<CheckPtr> ReadProgramsCheck(const Value& value) {
  profile::Demands demands = profile::DemandsFromValue(value["needs"]);
  if (demands.empty()) return Incomplete(value);
  return profile::DemandsCheck(std::move(demands));
}

absl::StatusOr<CheckPtr> ReadLessonCheck(const Value& value) {
  CheckPtr check = lessons::ExclusionCheckFromValue(value);
  if (check == nullptr) return Incomplete(value);
  return check;
}

struct SavedKind {
  absl::string_view name;
  absl::StatusOr<CheckPtr> (*read)(const Value&);
};

constexpr auto kSavedKinds = std::to_array<SavedKind>({
    {"spec", ReadSpecCheck},
    {"platform", ReadPlatformCheck},
    {"perPlatform", ReadPerPlatformCheck},
    {"declared", ReadDeclaredCheck},
    {"capability", ReadCapabilityCheck},
    {"localImage", ReadLocalImageCheck},
    {"cuda", ReadCudaCheck},
    {"x86Level", ReadX86LevelCheck},
    {"windowsBuild", ReadWindowsBuildCheck},
    {"runtime", ReadRuntimeCheck},
    {"programs", ReadProgramsCheck},
    {"lesson", ReadLessonCheck},
});

}  // namespace

absl::StatusOr<CheckPtr> ReadCheck(const Value& value) {
  for (const SavedKind& kind : kSavedKinds) {
    if (kind.name == value["kind"].text()) return kind.read(value);
  }
  return Incomplete(value);
}

}  // namespace nodefit::matcher
