#include "extender/cli/doctor/dry_run.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "extender/cli/doctor/compare.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/json.h"

namespace nodefit::doctor {
namespace {

using doc::Value;

constexpr const char* kDryRunQuery = "?dryRun=All&fieldValidation=Ignore";

Value Without(const Value& map, const std::set<absl::string_view>& keys) {
  Value rest = Value::Map();
  for (const Value& member : map.members()) {
    if (!keys.contains(member.key())) rest.Add(member.key(), member, member.key_place());
  }
  return rest;
}

// An exported object holds fields that are the server's to set. Only a Node is created with its
// status. The namespace goes in the path.
Value AsSubmitted(const Value& object) {
  Value sent = object["kind"].text() == "Node" ? object : Without(object, {"status"});
  sent.Set("metadata", Without(object["metadata"],
                               {"namespace", "uid", "resourceVersion", "generation",
                                "creationTimestamp", "deletionTimestamp",
                                "deletionGracePeriodSeconds", "managedFields", "selfLink"}));
  return sent;
}

Omissions OmissionsOf(const Value& sent, const Value& stored) {
  Omissions found = FindOmissions(sent, stored);
  // The server moves a Secret's stringData into its data.
  if (sent["kind"].text() == "Secret") {
    std::erase_if(found.dropped, [](const Field& field) { return field.path == "stringData"; });
  }
  return found;
}

DroppedField Located(const Field& field) {
  const doc::Place key = field.value->key_place();
  return {field.path, key.line != 0 ? key : field.value->place()};
}

// `hostUsers: false` means something, and `hostPID: false` does not, but both may be missing from
// a reply. Sending `true` tells them apart: only a field that the server drops is missing again.
// If the server refuses the changed object, it knows one of the fields. Each half of `zeros` is
// then tried by itself, so that this field does not hide the others.
absl::Status ProbeZeros(const Value& sent, const std::vector<Field>& zeros,
                        const std::function<absl::StatusOr<Value>(const Value&)>& submit,
                        std::vector<DroppedField>& dropped) {
  if (zeros.empty()) return absl::OkStatus();
  std::set<const Value*> values;
  for (const Field& zero : zeros) values.insert(zero.value);
  const Value changed = WithNonZero(sent, values);
  const absl::StatusOr<Value> stored = submit(changed);
  if (stored.ok()) {
    for (const Field& field : OmissionsOf(changed, *stored).dropped) {
      const auto within = [&field](const Field& zero) {
        return absl::StartsWith(zero.path + ".", field.path + ".");
      };
      const auto listed = [&field](const DroppedField& each) { return each.path == field.path; };
      if (std::any_of(zeros.begin(), zeros.end(), within) &&
          std::none_of(dropped.begin(), dropped.end(), listed)) {
        dropped.push_back(Located(field));
      }
    }
    return absl::OkStatus();
  }
  if (!absl::IsInvalidArgument(stored.status()) && !absl::IsPermissionDenied(stored.status())) {
    return stored.status();
  }
  if (zeros.size() == 1) return absl::OkStatus();
  const auto middle = zeros.begin() + static_cast<std::ptrdiff_t>(zeros.size() / 2);
  NODEFIT_RETURN_IF_ERROR(ProbeZeros(sent, std::vector(zeros.begin(), middle), submit, dropped));
  return ProbeZeros(sent, std::vector(middle, zeros.end()), submit, dropped);
}

}  // namespace

absl::StatusOr<Value> DryRunner::Submit(const kube::Resource& resource, const Value& object) {
  const auto create = [&](const std::string& ns, const Value& body) {
    return api_.Do({.method = "POST",
                    .path = resource.Collection(ns) + kDryRunQuery,
                    .body = doc::ToJson(body)});
  };
  const Value& metadata = object["metadata"];
  const std::string& fallback = api_.connection().default_namespace;
  std::string ns = metadata["namespace"].text().empty() ? fallback : metadata["namespace"].text();
  Value sent = AsSubmitted(object);
  absl::StatusOr<Value> stored = create(ns, sent);
  // The manifest may be about to create its namespace.
  if (absl::IsNotFound(stored.status()) && ns != fallback) stored = create(ns = fallback, sent);
  if (stored.ok() || metadata["name"].text().empty()) return stored;

  // A refusal may only mean that the object, or a port or address that it holds, exists already.
  const auto patch = [&](const char* content_type) {
    return api_.Do({.method = "PATCH",
                    .path = absl::StrCat(resource.Collection(ns), "/",
                                         net::Escape(metadata["name"].text()), kDryRunQuery),
                    .body = doc::ToJson(sent),
                    .content_type = content_type});
  };
  if (absl::IsAborted(stored.status())) {
    Value twin = sent;
    twin.Set("metadata", Without(sent["metadata"], {"name"}).SetText("generateName", "nodefit-"));
    if (absl::StatusOr<Value> created = create(ns, twin); created.ok()) return created;
  }
  absl::StatusOr<Value> patched = patch("application/merge-patch+json");
  return patched.ok() || absl::IsAborted(stored.status()) ? patched : stored;
}

absl::StatusOr<std::vector<DroppedField>> DryRunner::Dropped(const Value& object) {
  NODEFIT_ASSIGN_OR_RETURN(const kube::Resource resource,
                           discovery_.OfKind(object["apiVersion"].text(), object["kind"].text()));
  NODEFIT_ASSIGN_OR_RETURN(const Value stored, Submit(resource, object));
  const Value sent = AsSubmitted(object);
  const Omissions omissions = OmissionsOf(sent, stored);
  std::vector<DroppedField> dropped;
  std::transform(omissions.dropped.begin(), omissions.dropped.end(), std::back_inserter(dropped),
                 Located);
  const auto submit = [&](Value changed) {
    Value metadata = changed["metadata"];
    metadata.Set("namespace", object["metadata"]["namespace"]);
    return Submit(resource, changed.Set("metadata", std::move(metadata)));
  };
  NODEFIT_RETURN_IF_ERROR(ProbeZeros(sent, omissions.zeros, submit, dropped));
  return dropped;
}

}  // namespace nodefit::doctor
