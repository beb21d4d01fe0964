#include "extender/admission/review.h"

#include <utility>

#include "absl/strings/escaping.h"
#include "extender/cluster/requirement_object.h"
#include "extender/decision/pods/pod_json.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/documents.h"
#include "matcher/doc/json.h"

namespace nodefit::admission {

using doc::Value;

absl::StatusOr<Review> Review::Parse(absl::string_view body) {
  doc::JsonCursor cursor(body);
  absl::StatusOr<Value> document = decision::ReadPodJson(cursor, /*pods=*/2);
  if (decision::LimitOf(document.status())) return document.status();
  NODEFIT_RETURN_IF_ERROR(
      doc::WithContext("AdmissionReview", document.ok() ? cursor.ExpectEnd() : document.status()));
  Review review;
  review.document_ = *std::move(document);
  if (review.request()["uid"].text().empty()) {
    return absl::InvalidArgumentError("AdmissionReview: request.uid is missing");
  }
  if (review.WritesPod() && !review.pod().is_map()) {
    return absl::InvalidArgumentError("AdmissionReview: request.object is not a Pod");
  }
  if (review.WritesPod() && !review.creates() && !review.old_pod().is_map()) {
    return absl::InvalidArgumentError("AdmissionReview: request.oldObject is not a Pod");
  }
  return review;
}

bool Review::WritesPod() const {
  const Value& resource = request()["resource"];
  if (!resource.is_null() &&
      (resource["resource"].text() != "pods" || !resource["group"].text().empty())) {
    return false;
  }
  const std::string& part = request()["subResource"].text();
  if (creates()) return part.empty();
  return request()["operation"].text() == "UPDATE" && (part.empty() || part == "resize");
}

bool Review::WritesRequirement() const {
  const Value& resource = request()["resource"];
  const std::string& name = resource["resource"].text();
  return resource["group"].text() == "nodefit.io" &&
         (name == cluster::kRequirementsResource ||
          name == cluster::kClusterRequirementsResource) &&
         request()["subResource"].text().empty() &&
         (creates() || request()["operation"].text() == "UPDATE");
}

bool Review::WritesOtherObject() const {
  return !WritesPod() && !WritesRequirement() && request()["subResource"].text().empty() &&
         (creates() || request()["operation"].text() == "UPDATE");
}

std::string Review::Allow(absl::string_view warning) const {
  return warning.empty() ? AllowWith({}) : AllowWith({std::string(warning)});
}

std::string Review::AllowWith(const std::vector<std::string>& warnings) const {
  Value response = Value::Map().Set("allowed", Value::Bool(true));
  if (!warnings.empty()) response.Set("warnings", Value::Strings(warnings));
  return Reply(std::move(response));
}

std::string Review::AllowPatched(const Value& patch) const {
  if (patch.items().empty()) return Allow();
  return Reply(Value::Map()
                   .Set("allowed", Value::Bool(true))
                   .SetText("patchType", "JSONPatch")
                   .SetText("patch", absl::Base64Escape(doc::ToJson(patch))));
}

std::string Review::Refuse(absl::string_view message) const {
  const Value status = Value::Map()
                           .Set("code", Value::Integer(403))
                           .SetText("reason", "Forbidden")
                           .SetText("message", message);
  return Reply(Value::Map().Set("allowed", Value::Bool(false)).Set("status", status));
}

std::string Review::Reply(Value response) const {
  response.SetText("uid", request()["uid"].text());
  return doc::ToJson(Value::Map()
                         .SetText("apiVersion", "admission.k8s.io/v1")
                         .SetText("kind", "AdmissionReview")
                         .Set("response", std::move(response)));
}

}  // namespace nodefit::admission
