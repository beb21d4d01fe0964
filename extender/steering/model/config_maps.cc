#include "extender/steering/model/config_maps.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "matcher/base/digest.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/base/timestamp.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/json.h"
#include "matcher/features/feature_json.h"
#include "matcher/features/names.h"
#include "matcher/infer/check_reader.h"
#include "matcher/needs/checks.h"

namespace nodefit::steering {
namespace {

using doc::Value;

// Only a presumed need takes the second, so that a rollback can still read all else.
constexpr const char* kFirstVersion = "1";
constexpr const char* kPresumedVersion = "2";
constexpr const char* kStateLabel = "nodefit.io/steering-state";
constexpr absl::string_view kNeedPrefix = "nodefit-steering-need-";
constexpr absl::string_view kSamplePrefix = "nodefit-steering-sample-";

absl::StatusOr<Value> ConfigMapOf(const std::string& name, const std::string& resource_version,
                                  Value data, const char* version = kFirstVersion) {
  constexpr size_t kMaxBytes = 1'000'000;
  size_t bytes = 0;
  for (const Value& each : data.members()) bytes += each.text().size();
  if (bytes > kMaxBytes) return absl::OutOfRangeError("it is too large for a ConfigMap");
  Value metadata =
      Value::Map().SetText("name", name).Set("labels", Value::Map().SetText(kStateLabel, "true"));
  if (!resource_version.empty()) metadata.SetText("resourceVersion", resource_version);
  return Value::Map()
      .SetText("apiVersion", "v1")
      .SetText("kind", "ConfigMap")
      .Set("metadata", std::move(metadata))
      .Set("data", std::move(data.SetText("version", version)));
}

Value ChangingDataOf(const SavedNeed& saved) {
  Value data = Value::Map();
  if (saved.lapsed) data.SetText("lapsed", "true");
  if (saved.is_open) data.SetText("open", "true");
  if (!saved.generations.empty())
    data.SetText("generations", absl::StrJoin(saved.generations, ","));
  return data.SetText("phase", NameOf(saved.phase))
      .SetText("scores", absl::StrJoin(saved.scores, ","))
      .SetText("lastUsed", Timestamp(saved.last_used));
}

absl::StatusOr<Value> JsonIn(const Value& data, const char* key) {
  absl::StatusOr<Value> value = doc::ParseJson(data[key].text());
  if (value.ok()) return value;
  return absl::InvalidArgumentError(absl::StrCat("data.", key, ":", value.status().message()));
}

absl::StatusOr<std::set<int>> NumbersIn(const Value& data, const char* key, int least, int most) {
  std::set<int> numbers;
  for (const std::string& text : SplitList(data[key].text())) {
    int number = 0;
    if (!absl::SimpleAtoi(text, &number) || number < least || number > most) {
      return absl::InvalidArgumentError(
          absl::StrCat("data.", key, " has something other than ", least, " to ", most));
    }
    numbers.insert(number);
  }
  return numbers;
}

absl::StatusOr<SavedNeed> ReadSavedNeed(const Value& object) {
  const Value& data = object["data"];
  NODEFIT_ASSIGN_OR_RETURN(const Value check_value, JsonIn(data, "check"));
  const absl::StatusOr<matcher::CheckPtr> check = matcher::ReadCheck(check_value);
  if (!check.ok()) return doc::WithContext("data.check", check.status());
  const auto& names = matcher::kStrengthNames;
  const auto* const strength = std::find(names.begin(), names.end(), data["strength"].text());
  if (strength == names.end()) return absl::InvalidArgumentError("data.strength is unknown");
  SavedNeed saved{.need = {*check, matcher::Origin::kArtifact, data["image"].text(),
                           static_cast<matcher::Strength>(strength - names.begin())},
                  .ns = data["namespace"].text(),
                  .resource_version = object["metadata"]["resourceVersion"].text(),
                  .serial = data["serial"].text()};
  saved.lapsed =
      saved.need.strength == matcher::Strength::kPresumed && data["lapsed"].text() == "true";
  saved.Name();
  if (ConfigMapName(saved.hash) != object["metadata"]["name"].text()) {
    return absl::InvalidArgumentError("data.check does not have the hash in the name");
  }
  const auto* const phase = std::find(kPhaseNames.begin(), kPhaseNames.end(), data["phase"].text());
  if (phase == kPhaseNames.end()) return absl::InvalidArgumentError("data.phase is unknown");
  saved.phase = static_cast<Phase>(phase - kPhaseNames.begin());
  const std::optional<absl::Time> last_used = ParseTimestamp(data["lastUsed"].text());
  if (!last_used) return absl::InvalidArgumentError("data.lastUsed is no time");
  saved.last_used = *last_used;
  saved.is_open = data["open"].text() == "true";
  NODEFIT_ASSIGN_OR_RETURN(saved.scores, NumbersIn(data, "scores", 0, 10));
  NODEFIT_ASSIGN_OR_RETURN(saved.generations, NumbersIn(data, "generations", 1, 1'000'000'000));
  return saved;
}

absl::StatusOr<Sample> ReadSample(const Value& object, const matcher::FeaturePool& pool) {
  const Value& data = object["data"];
  NODEFIT_ASSIGN_OR_RETURN(const Value value, JsonIn(data, "features"));
  absl::StatusOr<matcher::FeatureSet> features =
      matcher::ParseFeatures(value, pool, matcher::DerivedFeatures::kKeep);
  if (!features.ok()) return doc::WithContext("data.features", features.status());
  // Checks rely on every node having these.
  for (const absl::string_view name :
       {matcher::kPlatformFeature, matcher::kTrustFeature, matcher::kDeclaredFeatures}) {
    if (features->Find(name) == nullptr) {
      return absl::InvalidArgumentError(absl::StrCat("data.features lacks ", name));
    }
  }
  Sample sample{{data["poolLabel"].text(), data["pool"].text(), data["instanceType"].text()},
                {data["node"].text(), *std::move(features), /*published=*/true},
                data["nodeUID"].text(),
                data["nodeCreated"].text(),
                object["metadata"]["resourceVersion"].text()};
  if (ConfigMapName(sample.kind) == object["metadata"]["name"].text()) return sample;
  return absl::InvalidArgumentError("its pool and instance type do not have the hash in the name");
}

absl::Status ReadInto(State& state, const Value& object, const matcher::FeaturePool& pool) {
  if (const std::string& version = object["data"]["version"].text();
      version != kFirstVersion && version != kPresumedVersion) {
    return absl::FailedPreconditionError(absl::StrCat("data.version is ", Quoted(version),
                                                      ", and this nodefit knows only versions ",
                                                      kFirstVersion, " and ", kPresumedVersion));
  }
  if (absl::StartsWith(object["metadata"]["name"].text(), kNeedPrefix)) {
    NODEFIT_ASSIGN_OR_RETURN(SavedNeed saved, ReadSavedNeed(object));
    state.Put(std::move(saved));
  } else {
    NODEFIT_ASSIGN_OR_RETURN(Sample sample, ReadSample(object, pool));
    state.Put(std::move(sample));
  }
  return absl::OkStatus();
}

}  // namespace

std::string StatePath(const std::string& ns) {
  return kube::WithQuery(ns.empty() ? "/api/v1/configmaps" : kube::CorePath(ns, "configmaps"),
                         "labelSelector", kStateLabel);
}

std::string ConfigMapName(const std::string& hash) { return absl::StrCat(kNeedPrefix, hash); }

std::string ConfigMapName(const NodeKind& kind) {
  const std::string digest =
      Sha256(absl::StrCat(kind.pool_label, " ", kind.pool, " ", kind.instance_type));
  return absl::StrCat(kSamplePrefix, digest.substr(0, 20));
}

absl::StatusOr<Value> ToConfigMap(const SavedNeed& saved) {
  Value data = ChangingDataOf(saved)
                   .SetText("check", doc::ToJson(saved.need.check->ToValue()))
                   .SetText("strength", NameOf(saved.need.strength))
                   .SetText("image", saved.need.image)
                   .SetText("namespace", saved.ns);
  const bool is_presumed = saved.need.strength == matcher::Strength::kPresumed;
  if (is_presumed) data.SetText("serial", saved.serial);
  NODEFIT_ASSIGN_OR_RETURN(
      Value object, ConfigMapOf(ConfigMapName(saved.hash), saved.resource_version, std::move(data),
                                is_presumed ? kPresumedVersion : kFirstVersion));
  // JSON cannot hold every byte that a spec can.
  NODEFIT_RETURN_IF_ERROR(ReadSavedNeed(object).status());
  return object;
}

absl::StatusOr<Value> ToConfigMap(const Sample& sample) {
  return ConfigMapOf(
      ConfigMapName(sample.kind), sample.resource_version,
      Value::Map()
          .SetText("poolLabel", sample.kind.pool_label)
          .SetText("pool", sample.kind.pool)
          .SetText("instanceType", sample.kind.instance_type)
          .SetText("node", sample.node.name)
          .SetText("nodeUID", sample.node_uid)
          .SetText("nodeCreated", sample.node_created)
          .SetText("features", doc::ToJson(matcher::FeaturesToValue(sample.node.features))));
}

absl::Status PutConfigMap(const Value& object, const matcher::FeaturePool& pool, State& state) {
  const std::string& name = object["metadata"]["name"].text();
  const absl::Status status = ReadInto(state, object, pool);
  if (status.ok()) {
    state.unreadable.erase(name);
    state.damaged.erase(name);
    return status;
  }
  RemoveConfigMap(name, state);
  state.unreadable.insert(name);
  if (!absl::IsFailedPrecondition(status) || object["data"]["version"].text().empty())
    state.damaged[name] = object["metadata"]["resourceVersion"].text();
  return doc::WithContext(
      "ConfigMap " + Printable(object["metadata"]["namespace"].text() + "/" + name), status);
}

void RemoveConfigMap(const std::string& name, State& state) {
  state.unreadable.erase(name);
  state.damaged.erase(name);
  if (absl::string_view hash = name; absl::ConsumePrefix(&hash, kNeedPrefix)) {
    return state.RemoveNeed(std::string(hash));
  }
  for (const auto& [kind, forecast] : state.forecasts()) {
    if (ConfigMapName(kind) == name) return state.RemoveSample(NodeKind(kind));
  }
}

kube::Call SaveCall(const std::string& ns, const Value& object) {
  const Value& metadata = object["metadata"];
  const bool exists = !metadata["resourceVersion"].is_null();
  return {.method = exists ? "PUT" : "POST",
          .path = kube::CorePath(ns, "configmaps", exists ? metadata["name"].text() : ""),
          .body = doc::ToJson(object)};
}

kube::Call UpdateCall(const std::string& ns, const SavedNeed& saved) {
  Value data = ChangingDataOf(saved);
  if (saved.generations.empty()) data.Set("generations", Value());
  return kube::MergePatch(
      kube::CorePath(ns, "configmaps", ConfigMapName(saved.hash)),
      Value::Map()
          .Set("metadata", Value::Map().SetText("resourceVersion", saved.resource_version))
          .Set("data", std::move(data)));
}

kube::Call DeleteCall(const std::string& ns, const std::string& name,
                      const std::string& resource_version) {
  return {.method = "DELETE",
          .path = kube::CorePath(ns, "configmaps", name),
          .body = doc::ToJson(Value::Map().Set(
              "preconditions", Value::Map().SetText("resourceVersion", resource_version)))};
}

}  // namespace nodefit::steering
