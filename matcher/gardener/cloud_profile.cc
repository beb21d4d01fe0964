#include "matcher/gardener/cloud_profile.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "matcher/base/text.h"
#include "matcher/base/timestamp.h"
#include "matcher/gardener/shoot.h"

namespace nodefit::matcher {
namespace {

using doc::Value;

const std::vector<absl::string_view>& ClassificationNames() {
  static const auto* const names = new std::vector<absl::string_view>{
      "unavailable", "preview", "supported", "deprecated", "expired"};
  return *names;
}

bool IsQualifiedName(absl::string_view name) {
  constexpr size_t kLongestName = 63;
  return !name.empty() && name.size() <= kLongestName && absl::ascii_isalnum(name.front()) &&
         absl::ascii_isalnum(name.back()) && std::all_of(name.begin(), name.end(), [](char c) {
           return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
         });
}

class ProfileReader : public GardenerReader {
 public:
  using GardenerReader::GardenerReader;

  CloudProfile Read(const Value& object) {
    const bool namespaced = object["kind"].text() == "NamespacedCloudProfile";
    if (!namespaced) ExpectKind(object, "CloudProfile");
    const Value& spec = namespaced ? object["status"]["cloudProfileSpec"] : object["spec"];
    OpenMap(spec, {"machineCapabilities", "machineTypes", "machineImages"});
    ReadDefinitions(spec["machineCapabilities"]);
    for (const char* key : {"machineTypes", "machineImages"}) {
      if (!List(spec[key]).empty()) continue;
      Fail(object.place(),
           absl::StrCat(namespaced ? "status.cloudProfileSpec." : "spec.", key, " lists nothing"));
    }
    if (!status().ok()) return {};

    CloudProfile profile{.definitions = definitions_};
    std::set<std::string> names;
    for (const Value& type : List(spec["machineTypes"])) {
      profile.machine_types.push_back(ReadType(type, names));
    }
    names.clear();
    for (const Value& image : List(spec["machineImages"])) {
      profile.images.push_back(ReadImage(image, names));
    }
    return profile;
  }

 private:
  void CheckName(const Value& value) {
    if (IsQualifiedName(Text(value))) return;
    Fail(value, Quoted(value.text()) +
                    " must be at most 63 letters, digits, '-', '_' or '.', and start and end with "
                    "a letter or digit");
  }
  std::string UniqueName(const Value& map, std::set<std::string>& names) {
    std::string name = UniqueText(map, "name", names);
    CheckName(map["name"]);
    return name;
  }

  void ReadDefinitions(const Value& list) {
    legacy_ = List(list).empty();
    if (legacy_) definitions_ = {{kArchitecture, {kDefaultArchitecture, "arm64"}}};
    CheckCount(list);
    std::set<std::string> names;
    for (const Value& entry : list.items()) {
      const Value& values = OpenMap(entry, {"name", "values"})["values"];
      const CapabilityDefinition& definition =
          definitions_.emplace_back(CapabilityDefinition{UniqueName(entry, names), Texts(values)});
      if (definition.values.empty()) Fail(entry.place(), definition.name + " has no values");
      CheckCount(values);
      std::set<std::string> seen;
      for (const Value& value : values.items()) {
        CheckName(value);
        if (definition.name == kArchitecture) Architecture(value);
        if (!seen.insert(value.text()).second) {
          Fail(value, Quoted(value.text()) + " is listed twice");
        }
      }
      if (!absl::StartsWith(definition.name, "gardener-")) continue;
      const absl::Status known =
          CheckDefined(ReservedCapabilities(), definition.name, definition.values);
      if (!known.ok()) {
        Fail(entry.place(), absl::StrCat("the prefix gardener- is reserved: ", known.message()));
      }
    }
    if (FindDefinition(definitions_, kArchitecture) == nullptr) {
      Fail(list, "architecture must be defined");
    }
  }

  void CheckCount(const Value& list) {
    if (list.items().size() <= kMaxCapabilities) return;
    Fail(list, absl::StrCat("more than the limit of ", kMaxCapabilities));
  }

  const std::vector<std::string>& DefinedArchitectures() const {
    return FindDefinition(definitions_, kArchitecture)->values;
  }

  Capabilities ReadCapabilities(const Value& map) {
    Capabilities capabilities;
    for (const Value& member : Map(map).members()) {
      if (legacy_) Fail(map.place(), "capabilities need spec.machineCapabilities to define them");
      std::vector<std::string> values = Texts(member);
      if (const absl::Status defined = CheckDefined(definitions_, member.key(), values);
          !defined.ok()) {
        Fail(member.key_place(), defined.message());
      }
      if (member.key() == kArchitecture && values.size() > 1) {
        Fail(member, "a machine type or flavor has one at most");
      }
      if (!capabilities.emplace(member.key(), std::move(values)).second) {
        Fail(member.key_place(), "repeated key " + Quoted(member.key()));
      }
    }
    return capabilities;
  }

  std::string LegacyArchitecture(const Value& value) {
    std::string architecture = Architecture(value);
    if (!architecture.empty()) {
      Check(value, CheckDefined(definitions_, kArchitecture, {architecture}));
    }
    return architecture;
  }

  MachineType ReadType(const Value& value, std::set<std::string>& names) {
    OpenMap(value, {"name", "capabilities", "architecture", "usable"});
    MachineType type{UniqueName(value, names), ReadCapabilities(value["capabilities"]),
                     Bool(value["usable"], true)};
    std::string architecture = LegacyArchitecture(value["architecture"]);
    if (architecture.empty() && legacy_) architecture = kDefaultArchitecture;
    if (architecture.empty()) return type;
    const std::vector<std::string>& stated =
        type.capabilities.try_emplace(kArchitecture, 1, architecture).first->second;
    if (!HasValue(stated, architecture)) {
      Fail(value["architecture"],
           absl::StrCat(architecture, " contradicts the capability, ", DescribeValues(stated)));
    }
    return type;
  }

  MachineImage ReadImage(const Value& value, std::set<std::string>& names) {
    OpenMap(value, {"name", "updateStrategy", "versions"});
    MachineImage image{
        UniqueName(value, names),
        static_cast<UpdateStrategy>(Choice(value["updateStrategy"], {"major", "minor", "patch"}))};
    std::set<std::string> seen;
    for (const Value& version : List(value["versions"])) {
      image.versions.push_back(ReadVersion(version, seen));
    }
    if (image.versions.empty()) Fail(value.place(), image.name + " has no versions");
    return image;
  }

  ImageVersion ReadVersion(const Value& value, std::set<std::string>& seen) {
    OpenMap(value, {"version", "capabilityFlavors", "architectures", "kubeletVersionConstraint",
                    "inPlaceUpdates", "classification", "expirationDate", "lifecycle", "cri"});
    ImageVersion version;
    version.text = UniqueText(value, "version", seen);
    version.version = OptionalVersion(value["version"]).value_or(SemVer());
    ReadFlavors(value, version);
    version.lifecycle = ReadLifecycle(value);
    if (const Value& constraint = value["kubeletVersionConstraint"]; !constraint.is_null()) {
      version.kubelet_constraint = VersionConstraint::Parse(Text(constraint));
      if (!version.kubelet_constraint) {
        Fail(constraint, Quoted(constraint.text()) + " is no constraint such as \">= 1.30\"");
      }
    }
    for (const Value& cri : List(value["cri"])) version.cris.push_back(ReadCri(cri));
    if (version.cris.empty()) version.cris.emplace_back();
    const Value& in_place = OpenMap(value["inPlaceUpdates"], {"supported", "minVersionForUpdate"});
    version.supports_in_place = Bool(in_place["supported"], false);
    version.least_for_in_place = OptionalVersion(in_place["minVersionForUpdate"]);
    return version;
  }

  void ReadFlavors(const Value& value, ImageVersion& version) {
    std::set<std::string> legacy;
    for (const Value& each : List(value["architectures"])) legacy.insert(LegacyArchitecture(each));
    const bool must_choose = !legacy_ && DefinedArchitectures().size() > 1;
    std::set<std::string> named;
    for (const Value& entry : List(value["capabilityFlavors"])) {
      if (legacy_) Fail(entry.place(), "flavors need spec.machineCapabilities to define them");
      const Capabilities& flavor = version.flavors.emplace_back(ReadCapabilities(entry));
      const std::vector<std::string>& architectures =
          ValuesOf(flavor, *FindDefinition(definitions_, kArchitecture));
      if (must_choose && architectures.size() != 1) {
        Fail(entry.place(), "several architectures are defined, so this flavor must name one");
      }
      named.insert(architectures.begin(), architectures.end());
    }
    version.lists_flavors = !version.flavors.empty();
    if (version.lists_flavors) {
      if (legacy.empty() || legacy == named) return;
      return Fail(value["architectures"], "the list contradicts the architectures of the flavors");
    }
    if (legacy.empty() && must_choose) {
      Fail(value.place(),
           "several architectures are defined, so this version needs "
           "capabilityFlavors or architectures");
    }
    if (legacy.empty()) legacy.insert(DefinedArchitectures().front());
    for (const std::string& each : legacy) version.flavors.push_back({{kArchitecture, {each}}});
  }

  absl::Time Time(const Value& value) {
    if (value.is_null()) return absl::InfinitePast();
    const std::optional<absl::Time> time = ParseTimestamp(Text(value));
    if (!time) Fail(value, Quoted(value.text()) + " is no time such as 2030-01-31T23:59:59Z");
    return time.value_or(absl::InfinitePast());
  }

  Classification ReadClassification(const Value& value) {
    return static_cast<Classification>(
        Choice(value, ClassificationNames(), static_cast<size_t>(Classification::kSupported)));
  }

  std::vector<ImageVersion::Stage> ReadLifecycle(const Value& version) {
    std::vector<ImageVersion::Stage> stages;
    const Value& classification = version["classification"];
    const Value& expiration = version["expirationDate"];
    for (const Value& entry : List(version["lifecycle"])) {
      RequiredText(OpenMap(entry, {"classification", "startTime"}), "classification");
      const ImageVersion::Stage stage{ReadClassification(entry["classification"]),
                                      Time(entry["startTime"])};
      if (!stages.empty() && stage.classification <= stages.back().classification) {
        Fail(entry.place(),
             "stages must not repeat, and go in the order unavailable, preview, "
             "supported, deprecated, expired");
      } else if (!stages.empty() && stage.start < stages.back().start) {
        Fail(entry.place(), "this stage starts before the one above it");
      }
      stages.push_back(stage);
    }
    if (!stages.empty()) {
      if (!classification.is_null() || !expiration.is_null()) {
        Fail(version["lifecycle"], "cannot be combined with classification or expirationDate");
      }
      return stages;
    }
    stages.push_back({ReadClassification(classification)});
    if (stages[0].classification == Classification::kExpired) {
      Fail(classification, "expired cannot be stated; give an expirationDate");
    }
    if (!expiration.is_null()) stages.push_back({Classification::kExpired, Time(expiration)});
    return stages;
  }

  CapabilityDefinitions definitions_;
  bool legacy_ = false;  // The profile itself defines nothing.
};

}  // namespace

absl::string_view ClassificationName(Classification classification) {
  return ClassificationNames()[static_cast<size_t>(classification)];
}

Classification ImageVersion::ClassificationAt(absl::Time now) const {
  Classification current = Classification::kUnavailable;
  for (const Stage& stage : lifecycle) {
    if (stage.start < now) current = stage.classification;
  }
  return current;
}

absl::StatusOr<CloudProfile> ParseCloudProfile(const Value& object, absl::string_view source) {
  ProfileReader reader(source);
  CloudProfile profile = reader.Read(object);
  if (!reader.status().ok()) return reader.status();
  return profile;
}

}  // namespace nodefit::matcher
