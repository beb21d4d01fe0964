#include "extender/decision/pods/placement_spec.h"

#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "extender/decision/pods/pod.h"
#include "matcher/doc/json.h"

namespace nodefit::decision {
namespace {

constexpr auto kPlacingFields =
    std::to_array<absl::string_view>({"nodeSelector", "affinity", "tolerations", "overhead",
                                      "resources", "topologySpreadConstraints"});

// `holder[key]` is a map or a list, which the reader may have left as its JSON.
void AppendMember(const doc::Value& holder, absl::string_view key, std::string& json) {
  const doc::Value& value = holder[key];
  if (value.is_map() || value.is_list()) {
    absl::StrAppend(&json, ",\"", key, "\":", doc::ToJson(value));
  } else if (absl::StartsWith(value.text(), "{") || absl::StartsWith(value.text(), "[")) {
    absl::StrAppend(&json, ",\"", key, "\":", value.text());
  }
}

}  // namespace

PlacementSpec PlacementSpec::Of(const doc::Value& pod) {
  const doc::Value& spec = pod["spec"];
  PlacementSpec result{.pinned_to = spec["nodeName"].text(), .awaits_admission = true};
  if (!pod["metadata"]["uid"].text().empty()) result.MarkAdmitted();
  std::string& json = result.json;
  json.reserve(1024);
  json +=
      spec["hostNetwork"].AsBool() == true ? R"({"hostNetwork":true)" : R"({"hostNetwork":false)";
  for (const absl::string_view key : kPlacingFields) AppendMember(spec, key, json);
  for (const absl::string_view key : {"containers", "initContainers"}) {
    absl::StrAppend(&json, ",\"", key, "\":[");
    for (const doc::Value& container : spec[key].items()) {
      json += container["restartPolicy"].text() == "Always" ? R"({"restartPolicy":"Always")"
                                                            : R"({"restartPolicy":"")";
      AppendMember(container, "resources", json);
      json += "},";
    }
    if (json.back() == ',') json.pop_back();
    json += ']';
  }
  if (const doc::Value* record = pod["metadata"]["annotations"].Find(kSteeredAnnotation)) {
    json += R"(,"steered":)";
    doc::AppendJsonString(record->text(), json);
  }
  json += '}';
  return result;
}

void PlacementSpec::Select(doc::Selection& fields) {
  for (const absl::string_view key : kPlacingFields) fields.AddAsJson(absl::StrCat("spec.", key));
  fields.AddAsJson("spec.containers|initContainers.resources");
  fields.Add("spec.containers|initContainers.restartPolicy");
  fields.Add("spec.hostNetwork");
}

}  // namespace nodefit::decision
