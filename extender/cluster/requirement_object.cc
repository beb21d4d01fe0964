#include "extender/cluster/requirement_object.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/json.h"
#include "matcher/doc/json_cursor.h"

namespace nodefit::cluster {
namespace {

// The error reads "PATH: cause".
absl::StatusOr<ValidForm> ReadForm(const matcher::RequirementName& name, int64_t generation,
                                   absl::string_view json) {
  const absl::StatusOr<doc::Value> spec = matcher::ParseRequirementSpec(json);
  if (!spec.ok()) return spec.status();
  matcher::RequirementReading reading = matcher::ReadRequirement(name, *spec);
  if (const matcher::Finding* error = reading.FirstError()) {
    return absl::InvalidArgumentError(matcher::DescribeByPath(*error, *spec));
  }
  return ValidForm{std::move(reading.requirement), generation, std::string(json)};
}

// All but the spec.
RequirementObject ReadRequirementHead(const doc::Value& object) {
  const doc::Value& metadata = object["metadata"];
  const doc::Value& status = object["status"];
  RequirementObject head{
      .name = matcher::RequirementName::Of(object),
      .uid = metadata["uid"].text(),
      .created = metadata["creationTimestamp"].text(),
      .resource_version = metadata["resourceVersion"].text(),
      .generation = metadata["generation"].AsInteger().value_or(0),
      .status = {
          .observed_generation = status["observedGeneration"].AsInteger().value_or(0),
          .fitting_nodes = status["fittingNodes"].AsInteger(),
          .last_valid_generation = status["lastValid"]["generation"].AsInteger().value_or(0)}};
  for (const doc::Value& condition : status["conditions"].items()) {
    if (condition["type"].text() != "Valid") continue;
    head.status.reason = condition["reason"].text();
    head.status.message = condition["message"].text();
    head.status.transition_time = condition["lastTransitionTime"].text();
  }
  return head;
}

ValidForm FormInStatus(const RequirementObject& head, const doc::Value& object) {
  return ReadForm(head.name, head.status.last_valid_generation,
                  object["status"]["lastValid"]["spec"].text())
      .value_or(ValidForm());
}

}  // namespace

absl::StatusOr<RequirementObject> RequirementObject::FromJson(absl::string_view json) {
  NODEFIT_ASSIGN_OR_RETURN(
      const doc::Value object,
      doc::JsonCursor(json).ReadSelected(
          {"kind", "metadata.name", "metadata.namespace", "metadata.uid", "metadata.generation",
           "metadata.creationTimestamp", "metadata.resourceVersion", "status"}));
  RequirementObject result = ReadRequirementHead(object);
  if (result.name.name.empty()) return absl::InvalidArgumentError("metadata.name is missing");

  absl::string_view spec = "null";
  doc::JsonCursor cursor(json);
  NODEFIT_RETURN_IF_ERROR(cursor.ReadObject([&](absl::string_view key) -> absl::Status {
    const bool is_spec = key == "spec";
    NODEFIT_ASSIGN_OR_RETURN(const absl::string_view bytes, cursor.ReadUnchecked());
    if (is_spec) spec = bytes;
    return absl::OkStatus();
  }));
  absl::StatusOr<ValidForm> form = ReadForm(result.name, result.generation, spec);
  result.problem = std::string(form.status().message());
  result.form = form.ok() ? *std::move(form) : FormInStatus(result, object);
  return result;
}

RequirementObject RequirementObject::FromFile(const doc::Value& object, absl::string_view source) {
  RequirementObject result = ReadRequirementHead(object);
  matcher::RequirementReading reading = matcher::ReadRequirement(object);
  if (const matcher::Finding* error = reading.FirstError()) {
    result.problem = absl::StrCat(doc::Locate(source, error->place), ": ", error->message);
    result.form = FormInStatus(result, object);
  } else {
    result.form = {std::move(reading.requirement), result.generation};
  }
  return result;
}

std::string RequirementObject::FormToJson() const {
  const doc::Value metadata = doc::Value::Map()
                                  .SetText("namespace", name.ns)
                                  .SetText("name", name.name)
                                  .SetText("uid", uid)
                                  .SetText("creationTimestamp", created)
                                  .Set("generation", doc::Value::Integer(form.generation));
  std::string json = absl::StrCat(R"({"kind":")", KindOf(name), R"(","metadata":)",
                                  doc::ToJson(metadata), R"(,"spec":)", form.json, "}");
  // In JSON a line can end only between tokens.
  std::replace(json.begin(), json.end(), '\n', ' ');
  return json;
}

}  // namespace nodefit::cluster
