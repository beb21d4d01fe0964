#include "extender/scheduler/request.h"

#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "extender/decision/pods/pod_json.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/json_scan.h"

namespace nodefit::scheduler {
namespace {

// Reads the top-level object, passing each member but the Pod to `read`.
absl::Status ReadEnvelope(doc::JsonCursor& cursor, const doc::Selection& pod_fields,
                          doc::Value& pod,
                          absl::FunctionRef<absl::Status(absl::string_view key)> read) {
  pod = {};
  NODEFIT_RETURN_IF_ERROR(cursor.ReadObject([&](absl::string_view key) -> absl::Status {
    if (!absl::EqualsIgnoreCase(key, "Pod")) return read(key);
    NODEFIT_ASSIGN_OR_RETURN(pod, decision::ReadPodJson(cursor, pod_fields));
    return absl::OkStatus();
  }));
  NODEFIT_RETURN_IF_ERROR(cursor.ExpectEnd());
  return pod.is_map() ? absl::OkStatus() : absl::InvalidArgumentError("the request has no Pod");
}

absl::string_view BytesSince(const doc::JsonCursor& cursor, size_t start) {
  return cursor.text().substr(start, cursor.offset() - start);
}

absl::Status TooManyNodes() {
  return decision::LimitError(
      decision::RequestLimit::kNodes,
      absl::StrCat("more than the limit of ", NodesRequest::kMaxNodes, " nodes"));
}

absl::Status ReadVictims(doc::JsonCursor& cursor, PreemptRequest::Candidate& candidate) {
  return cursor.ReadObject([&](absl::string_view key) -> absl::Status {
    if (absl::EqualsIgnoreCase(key, "NumPDBViolations")) {
      NODEFIT_ASSIGN_OR_RETURN(const doc::Value count, cursor.ReadValue());
      candidate.pdb_violations = count.AsInteger().value_or(0);
      return absl::OkStatus();
    }
    if (!absl::EqualsIgnoreCase(key, "Pods")) return cursor.Skip();
    return cursor.ReadArray([&]() -> absl::Status {
      if (cursor.Peek() != '{') return cursor.Error("expected a victim");
      static const auto* const uid = new doc::Selection{"UID|uid", "metadata.uid"};
      NODEFIT_ASSIGN_OR_RETURN(const doc::Value victim,
                               cursor.ReadSelected(*uid, doc::JsonCursor::Rest::kChecked));
      const doc::Value& holder = victim["metadata"].is_map() ? victim["metadata"] : victim;
      candidate.victim_uids.push_back(holder[holder["UID"].is_null() ? "uid" : "UID"].text());
      return absl::OkStatus();
    });
  });
}

}  // namespace

absl::Status NodesRequest::Parse(absl::string_view body, const doc::Selection& pod_fields) {
  names_.Clear();
  objects_.Clear();
  decoded_.clear();
  has_objects_ = false;
  doc::JsonCursor cursor(body);
  return ReadEnvelope(cursor, pod_fields, pod_, [&](absl::string_view key) {
    if (absl::EqualsIgnoreCase(key, "NodeNames")) return ReadNames(cursor);
    if (absl::EqualsIgnoreCase(key, "Nodes")) return ReadObjects(cursor);
    return cursor.Skip();
  });
}

// Takes names for as long as they come as Go writes them, "name", after "name", and leaves the
// cursor on the first that does not, which the last one never does.
[[gnu::flatten]] void NodesRequest::ReadPlainNames(doc::JsonCursor& cursor) {
  const char* const end = cursor.text().end();
  const char* quote = cursor.text().data() + cursor.offset();
  for (size_t left = kMaxNodes - names_.size(); left > 0; --left) {
    const char* stop = doc::FindStringStop(quote + 1, end);
    if (end - stop < 3 || stop[0] != '"' || stop[1] != ',' || stop[2] != '"') break;
    names_.AddPlain({quote + 1, static_cast<size_t>(stop - quote - 1)});
    quote = stop + 2;
  }
  cursor.Seek(quote - cursor.text().data());
}

absl::Status NodesRequest::ReadNames(doc::JsonCursor& cursor) {
  names_.Clear();
  return cursor.ReadArray([&]() -> absl::Status {
    if (cursor.Peek() == '"') ReadPlainNames(cursor);
    if (names_.size() == kMaxNodes) return TooManyNodes();
    const size_t start = cursor.offset();
    std::string decoded;
    NODEFIT_ASSIGN_OR_RETURN(const absl::string_view name, cursor.ReadString(decoded));
    if (decoded.empty()) {
      names_.AddPlain(name);
    } else {
      names_.Add(decoded_.emplace_back(std::move(decoded)), BytesSince(cursor, start));
    }
    return absl::OkStatus();
  });
}

absl::Status NodesRequest::ReadObjects(doc::JsonCursor& cursor) {
  objects_.Clear();
  has_objects_ = cursor.Peek() == '{';
  return cursor.ReadObject([&](absl::string_view key) {
    if (!absl::EqualsIgnoreCase(key, "items")) return cursor.Skip();
    objects_.Clear();
    return cursor.ReadArray([&]() -> absl::Status {
      if (cursor.Peek() != '{') return cursor.Error("expected a Node");
      if (objects_.size() == kMaxNodes) return TooManyNodes();
      static const auto* const name = new doc::Selection{"metadata.name"};
      const size_t start = cursor.offset();
      NODEFIT_ASSIGN_OR_RETURN(const doc::Value node,
                               cursor.ReadSelected(*name, doc::JsonCursor::Rest::kChecked));
      objects_.Add(decoded_.emplace_back(node["metadata"]["name"].text()),
                   BytesSince(cursor, start));
      return absl::OkStatus();
    });
  });
}

absl::StatusOr<PreemptRequest> PreemptRequest::Parse(absl::string_view body,
                                                     const doc::Selection& pod_fields) {
  PreemptRequest request;
  doc::JsonCursor cursor(body);
  NODEFIT_RETURN_IF_ERROR(ReadEnvelope(cursor, pod_fields, request.pod, [&](absl::string_view key) {
    if (!absl::EqualsIgnoreCase(key, "NodeNameToVictims") &&
        !absl::EqualsIgnoreCase(key, "NodeNameToMetaVictims")) {
      return cursor.Skip();
    }
    return cursor.ReadObject([&](absl::string_view node) {
      if (request.candidates.size() == NodesRequest::kMaxNodes) return TooManyNodes();
      return ReadVictims(cursor, request.candidates.emplace_back(Candidate{std::string(node)}));
    });
  }));
  return request;
}

}  // namespace nodefit::scheduler
