#include "matcher/needs/requirement.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "matcher/base/text.h"
#include "matcher/doc/json.h"
#include "matcher/needs/checks.h"
#include "matcher/needs/image_pattern.h"

namespace nodefit::matcher {
namespace {

// Sizes are fixed here and not taken from sizeof, so that all replicas keep the same objects.
size_t FootprintOf(const doc::Value& value) {
  constexpr size_t kBytesPerValue = 256;
  // A template is parsed into a tree, with a node for every few bytes.
  const size_t per_byte = absl::EqualsIgnoreCase(value.key(), "varsTemplate") ? 64 : 3;
  size_t bytes = kBytesPerValue + per_byte * (value.key().size() + value.text().size());
  for (const doc::Value& item : value.items()) bytes += FootprintOf(item);
  for (const doc::Value& member : value.members()) bytes += FootprintOf(member);
  return bytes;
}

// One call of ReadRequirement().
class RequirementParser {
 public:
  explicit RequirementParser(RequirementName name) : requirement_{.name = std::move(name)} {}

  void CheckHead(const doc::Value& object) {
    const auto place_of = [&](const doc::Value& member) {
      return (member.is_null() ? object : member).place();
    };
    const doc::Value& kind = object["kind"];
    if (kind.text() != kRequirementKind && kind.text() != kClusterRequirementKind) {
      Error(place_of(kind),
            absl::StrCat("unknown kind ", Quoted(kind.text()), "; ",
                         Suggest(kind.text(), {kRequirementKind, kClusterRequirementKind})));
    }
    const doc::Value& version = object["apiVersion"];
    if (!version.is_null() && version.text() != kRequirementApiVersion) {
      Error(version.place(), absl::StrCat("apiVersion ", Quoted(version.text()),
                                          " is unknown; expected ", kRequirementApiVersion));
    }
    const doc::Value& metadata = object["metadata"];
    if (metadata["name"].text().empty() && metadata["generateName"].text().empty()) {
      Error(place_of(metadata), "metadata.name is missing");
    }
    CheckKeys(object, {"apiVersion", "kind", "metadata", "spec", "status"});
  }

  // `fallback` is where to report that there is no spec.
  RequirementReading Parse(const doc::Value& spec, doc::Place fallback) && {
    if (!spec.is_map()) {
      Error(spec.is_null() ? fallback : spec.place(),
            "spec must be a map with images and compatibilities");
    } else if (doc::ToJson(spec).size() > kMaxSpecBytes) {
      Error(spec.place(),
            absl::StrCat("the spec is larger than the limit of ", kMaxSpecBytes >> 20, " MiB"));
    } else {
      CheckKeys(spec, {"images", "platforms", "infer", "strength", "compatibilities"});
      ReadImages(spec);
      ReadPlatforms(spec["platforms"]);
      ReadInfer(spec["infer"]);
      ReadStrength(spec["strength"]);
      ReadCompatibilities(spec);
    }
    if (reading_.FirstError() == nullptr) {
      constexpr size_t kBytesPerObject = 2048;
      requirement_.footprint = kBytesPerObject + FootprintOf(spec);
      reading_.requirement = std::make_shared<const Requirement>(std::move(requirement_));
    }
    return std::move(reading_);
  }

 private:
  void Error(doc::Place place, std::string message) {
    constexpr size_t kMostErrors = 100;
    if (++errors_ > kMostErrors) return;
    reading_.findings.push_back({Finding::Severity::kError, place, std::move(message)});
  }
  void Warn(doc::Place place, std::string message) {
    constexpr size_t kMostWarnings = 100;
    if (reading_.findings.size() >= kMostWarnings) return;
    reading_.findings.push_back({Finding::Severity::kWarning, place, std::move(message)});
  }

  void CheckKeys(const doc::Value& map, const std::vector<absl::string_view>& keys) {
    std::set<absl::string_view> seen;
    for (const doc::Value& member : map.members()) {
      if (std::find(keys.begin(), keys.end(), member.key()) == keys.end()) {
        Error(member.key_place(), absl::StrCat("unknown key ", Quoted(member.key()), "; ",
                                               Suggest(member.key(), keys)));
      } else if (!seen.insert(member.key()).second) {
        Error(member.key_place(), absl::StrCat("repeated key ", Quoted(member.key())));
      }
    }
  }

  // The items of `list` that are text. Reports all else.
  std::vector<const doc::Value*> Texts(const doc::Value& list) {
    if (!list.is_list() && !list.is_null()) {
      Error(list.place(), absl::StrCat(list.key(), " must be a list, not ", list.KindName()));
    }
    std::vector<const doc::Value*> texts;
    for (const doc::Value& item : list.items()) {
      if (item.is_scalar()) {
        texts.push_back(&item);
      } else {
        Error(item.place(), absl::StrCat("this must be text, not ", item.KindName()));
      }
    }
    return texts;
  }

  void ReadImages(const doc::Value& spec) {
    const doc::Value& images = spec["images"];
    if (images.is_null() || (images.is_list() && images.items().empty())) {
      return Error((images.is_null() ? spec : images).place(),
                   "images needs a pattern, such as docker.io/library/nginx:*");
    }
    if (images.items().size() > Requirement::kMaxImages) {
      return Error(images.place(), absl::StrCat("more than the limit of ", Requirement::kMaxImages,
                                                " image patterns"));
    }
    for (const doc::Value* item : Texts(images)) {
      const std::string& pattern = item->text();
      if (pattern.size() > Requirement::kMaxPatternLength) {
        Error(item->place(), absl::StrCat("this pattern is longer than the limit of ",
                                          Requirement::kMaxPatternLength, " bytes"));
      } else if (!std::all_of(pattern.begin(), pattern.end(), [](char byte) {
                   return absl::ascii_isalnum(byte) || absl::StrContains("*./:@_-[]", byte);
                 })) {
        Error(item->place(), absl::StrCat(Quoted(pattern), " can match no image; a pattern is one ",
                                          "image's name, in which * stands for any text"));
      } else if (const absl::Status status = CheckImagePattern(pattern); !status.ok()) {
        Error(item->place(), std::string(status.message()));
      } else if (SeemsToLackHost(pattern)) {
        Warn(item->place(), kLacksHostAdvice);
      }
      requirement_.images.push_back(pattern);
    }
  }

  void ReadPlatforms(const doc::Value& list) {
    std::set<Platform> platforms;
    for (const doc::Value* item : Texts(list)) {
      const std::string& text = item->text();
      const absl::StatusOr<Platform> platform = Platform::Parse(text, "");
      // A mistyped platform would silently switch the whole object off.
      if (!platform.ok() || !platform->CanBeANode()) {
        Error(
            item->place(),
            absl::StrCat(Quoted(text), " is no node's platform; write OS/ARCH, as in linux/amd64"));
        continue;
      }
      if (std::count(text.begin(), text.end(), '/') > 1 || absl::StrContains(text, ':')) {
        Warn(item->place(), absl::StrCat("only the OS and architecture count, so this means every ",
                                         platform->WithoutBuild().ToString(), " node"));
      }
      platforms.insert(platform->WithoutBuild());
    }
    requirement_.platforms.assign(platforms.begin(), platforms.end());
  }

  void ReadInfer(const doc::Value& infer) {
    if (!infer.is_null() && !infer.AsBool()) {
      Error(infer.place(), "infer must be true or false, without quotes");
    }
    requirement_.infer = infer.AsBool().value_or(true);
  }

  void ReadStrength(const doc::Value& strength) {
    if (strength.text() == "Presumed") {
      requirement_.strength = Strength::kPresumed;
    } else if (!strength.is_null() && strength.text() != "Required") {
      Error(strength.place(),
            absl::StrCat(
                "strength must be Required or Presumed, not ",
                strength.is_scalar() ? Quoted(strength.text()) : std::string(strength.KindName())));
    }
  }

  void ReadCompatibilities(const doc::Value& spec) {
    const doc::Value& sets = spec["compatibilities"];
    SpecReading reading = ReadSets(sets);
    std::move(reading.findings.begin(), reading.findings.end(),
              std::back_inserter(reading_.findings));
    if (reading_.FirstError() != nullptr) return;
    if (!reading.spec.sets.empty()) {
      requirement_.compatibilities = ImageNeeds::OfSpec(std::move(reading.spec));
    } else if (requirement_.infer) {
      Error((sets.is_null() ? spec : sets).place(),
            "this has no effect; add a set under \"compatibilities\", or \"infer: false\"");
    }
  }

  Requirement requirement_;
  RequirementReading reading_;
  size_t errors_ = 0;
};

// Appends the path from `value` down to the value or key at `place`. Returns whether there is one.
bool AppendPathTo(doc::Place place, const doc::Value& value, std::string& path) {
  const auto is_here = [place](doc::Place other) {
    return other.line == place.line && other.column == place.column;
  };
  if (is_here(value.place()) || is_here(value.key_place())) return true;
  const size_t length = path.size();
  for (size_t i = 0; i < value.items().size(); ++i) {
    absl::StrAppend(&path, "[", i, "]");
    if (AppendPathTo(place, value.items()[i], path)) return true;
    path.resize(length);
  }
  for (const doc::Value& member : value.members()) {
    absl::StrAppend(&path, ".", Printable(member.key(), 64));
    if (AppendPathTo(place, member, path)) return true;
    path.resize(length);
  }
  return false;
}

}  // namespace

RequirementName RequirementName::Of(const doc::Value& object) {
  const doc::Value& metadata = object["metadata"];
  const std::string& name = metadata[metadata["name"].is_null() ? "generateName" : "name"].text();
  if (object["kind"].text() == kClusterRequirementKind) return {"", name};
  const std::string& ns = metadata["namespace"].text();
  return {ns.empty() ? "default" : ns, name};
}

std::string RequirementName::ToString() const {
  constexpr size_t kLongestObjectName = 253;
  const std::string shown = Printable(name, kLongestObjectName);
  if (cluster_wide()) return absl::StrCat(kClusterRequirementKind, " ", shown);
  return absl::StrCat(kRequirementKind, " ", Printable(ns), "/", shown);
}

bool Requirement::SpeaksOf(const Platform& node) const {
  return platforms.empty() || !node.known() ||
         std::binary_search(platforms.begin(), platforms.end(), node.WithoutBuild());
}

Need Requirement::NeedFor(const std::string& image, const std::vector<std::string>& tags) const {
  CheckPtr check = SpecCheck(compatibilities, tags, /*required=*/false);
  if (!platforms.empty()) {
    std::map<Platform, CheckPtr> checks;
    for (const Platform& each : platforms) checks[each] = check;
    // Otherwise the weights would draw Pods away from the platforms that they say nothing about.
    const bool has_weights = compatibilities->spec->HighestWeight({}) > 0;
    check = PerPlatformCheck(std::move(checks), {check, has_weights});
  }
  return {
      .check = std::move(check),
      .origin = name.cluster_wide() ? Origin::kClusterImageRequirement : Origin::kImageRequirement,
      .image = image,
      .strength = strength,
      .object = name.ToString()};
}

const Finding* RequirementReading::FirstError() const {
  const auto found = std::find_if(findings.begin(), findings.end(), [](const Finding& each) {
    return each.severity == Finding::Severity::kError;
  });
  return found != findings.end() ? &*found : nullptr;
}

bool IsRequirement(const doc::Value& object) {
  const std::string& kind = object["kind"].text();
  return absl::EqualsIgnoreCase(kind, kRequirementKind) ||
         absl::EqualsIgnoreCase(kind, kClusterRequirementKind) ||
         (absl::StartsWith(object["apiVersion"].text(), "nodefit.io/") && kind != "ImageProfile" &&
          !object["spec"].is_null());
}

RequirementReading ReadRequirement(RequirementName name, const doc::Value& spec) {
  return RequirementParser(std::move(name)).Parse(spec, spec.place());
}

RequirementReading ReadRequirement(const doc::Value& object) {
  RequirementParser parser(RequirementName::Of(object));
  parser.CheckHead(object);
  return std::move(parser).Parse(object["spec"], object.place());
}

absl::StatusOr<doc::Value> ParseRequirementSpec(absl::string_view json) {
  constexpr size_t kMaxValues = 200'000;
  absl::StatusOr<doc::Value> spec =
      doc::ParseJson(json, {.places = true, .max_values = kMaxValues});
  if (spec.ok()) return spec;
  return absl::InvalidArgumentError(
      absl::IsResourceExhausted(spec.status())
          ? absl::StrCat("spec: more than the limit of ", kMaxValues, " values")
          : absl::StrCat("spec: ", spec.status().message()));
}

std::string DescribeByPath(const Finding& finding, const doc::Value& spec) {
  std::string path = "spec";
  AppendPathTo(finding.place, spec, path);
  return absl::StrCat(path, ": ", finding.message);
}

}  // namespace nodefit::matcher
