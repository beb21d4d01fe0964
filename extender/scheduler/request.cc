#include "extender/scheduler/request.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "extender/decision/pods/pod_json.h"
#include "matcher/base/status_macros.h"
#include "matcher/doc/json_scan.h"
#include "matcher/doc/json_skip.h"
#include "matcher/index/name_hash.h"

namespace nodefit::scheduler {
namespace {

absl::Status NoPod() { return absl::InvalidArgumentError("the request has no Pod"); }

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

void OfferedNodes::Reset(const char* body) {
  body_ = body;
  insides_.clear();
  hashes_.clear();
  decoded_.clear();
}

void OfferedNodes::Add(absl::string_view json, absl::string_view own_name) {
  if (own_name.data() != json.data() + 1) {
    while (decoded_.size() < size()) decoded_.emplace_back(name(decoded_.size()));
    decoded_.emplace_back(own_name);
  }
  hashes_.push_back(matcher::HashName(own_name));
  insides_.push_back(
      {static_cast<uint32_t>(json.data() + 1 - body_), static_cast<uint32_t>(json.size() - 2)});
}

[[gnu::flatten]] const char* OfferedNodes::AddPlainNames(const char* quote, const char* end,
                                                         size_t most) {
  // They are gathered where the compiler can tell that writing one changes nothing else.
  std::array<Range, 256> batch;
  std::array<uint64_t, 256> hashes;
  const char* const body = body_;
  for (size_t count = batch.size(); count == batch.size();) {
    const size_t room = std::min(batch.size(), most - size());
    for (count = 0; count < room; ++count) {
      const char* stop = doc::FindStringStop(quote + 1, end);
      if (end - stop < 3 || std::memcmp(stop, R"(",")", 3) != 0) break;
      batch[count] = {static_cast<uint32_t>(quote + 1 - body),
                      static_cast<uint32_t>(stop - quote - 1)};
      // Each name's start follows from the one before, and this fills the time of that wait.
      hashes[count] = matcher::HashName({quote + 1, batch[count].size});
      quote = stop + 2;
    }
    insides_.insert(insides_.end(), batch.begin(), batch.begin() + count);
    hashes_.insert(hashes_.end(), hashes.begin(), hashes.begin() + count);
  }
  return quote;
}

absl::Status NodesRequest::Parse(absl::string_view body, const doc::Selection& pod_fields) {
  pod_fields_ = &pod_fields;
  outline_.clear();
  pod_ = {};
  names_.Reset(body.data());
  objects_.Reset(body.data());
  has_objects_ = false;
  doc::JsonCursor cursor(body);
  NODEFIT_RETURN_IF_ERROR(cursor.ReadObject([&](absl::string_view key) {
    if (absl::EqualsIgnoreCase(key, "Pod")) return ReadPod(cursor);
    if (absl::EqualsIgnoreCase(key, "NodeNames")) return ReadNames(cursor);
    if (absl::EqualsIgnoreCase(key, "Nodes")) return ReadObjects(cursor);
    return cursor.Skip();
  }));
  NODEFIT_RETURN_IF_ERROR(cursor.ExpectEnd());
  return !outline_.empty() || pod_.is_map() ? absl::OkStatus() : NoPod();
}

absl::Status NodesRequest::ReadPod(doc::JsonCursor& cursor) {
  constexpr size_t kLargestOutlined = size_t{64} << 10;
  const doc::Selection* metadata = pod_fields_->Find("metadata");
  const auto set_aside = [&](const doc::Selection& parent, absl::string_view key,
                             absl::string_view text) {
    if (&parent != metadata || text.empty()) return false;
    if (key == "name") identity_.name = text;
    if (key == "uid") identity_.uid = text;
    if (key == "creationTimestamp") identity_.created = text;
    return key == "name" || key == "uid" || key == "creationTimestamp";
  };
  cursor.Peek();
  at_pod_ = cursor;
  identity_ = {};
  outline_.clear();
  if (const std::optional<size_t> length =
          doc::OutlineCompactJson(cursor.text().substr(cursor.offset(), kLargestOutlined),
                                  *pod_fields_, set_aside, outline_)) {
    cursor.Seek(cursor.offset() + *length);
    return absl::OkStatus();
  }
  outline_.clear();
  NODEFIT_ASSIGN_OR_RETURN(pod_, decision::ReadPodJson(cursor, *pod_fields_));
  return absl::OkStatus();
}

absl::StatusOr<doc::Value> NodesRequest::TakePod() {
  if (outline_.empty()) return std::move(pod_);
  return decision::ReadPodJson(at_pod_, *pod_fields_);
}

absl::Status NodesRequest::ReadNames(doc::JsonCursor& cursor) {
  const absl::string_view body = cursor.text();
  names_.Reset(body.data());
  return cursor.ReadArray([&]() -> absl::Status {
    if (cursor.Peek() == '"') {
      cursor.Seek(names_.AddPlainNames(body.data() + cursor.offset(), body.end(), kMaxNodes) -
                  body.data());
    }
    if (names_.size() == kMaxNodes) return TooManyNodes();
    const size_t start = cursor.offset();
    std::string decoded;
    NODEFIT_ASSIGN_OR_RETURN(const absl::string_view name, cursor.ReadString(decoded));
    names_.Add(BytesSince(cursor, start), name);
    return absl::OkStatus();
  });
}

absl::Status NodesRequest::ReadObjects(doc::JsonCursor& cursor) {
  objects_.Reset(cursor.text().data());
  has_objects_ = cursor.Peek() == '{';
  return cursor.ReadObject([&](absl::string_view key) {
    if (!absl::EqualsIgnoreCase(key, "items")) return cursor.Skip();
    objects_.Reset(cursor.text().data());
    return cursor.ReadArray([&]() -> absl::Status {
      if (cursor.Peek() != '{') return cursor.Error("expected a Node");
      if (objects_.size() == kMaxNodes) return TooManyNodes();
      static const auto* const name = new doc::Selection{"metadata.name"};
      const size_t start = cursor.offset();
      NODEFIT_ASSIGN_OR_RETURN(const doc::Value node,
                               cursor.ReadSelected(*name, doc::JsonCursor::Rest::kChecked));
      objects_.Add(BytesSince(cursor, start), node["metadata"]["name"].text());
      return absl::OkStatus();
    });
  });
}

absl::StatusOr<PreemptRequest> PreemptRequest::Parse(absl::string_view body,
                                                     const doc::Selection& pod_fields) {
  PreemptRequest request;
  doc::JsonCursor cursor(body);
  NODEFIT_RETURN_IF_ERROR(cursor.ReadObject([&](absl::string_view key) -> absl::Status {
    if (absl::EqualsIgnoreCase(key, "Pod")) {
      NODEFIT_ASSIGN_OR_RETURN(request.pod, decision::ReadPodJson(cursor, pod_fields));
      return absl::OkStatus();
    }
    if (!absl::EqualsIgnoreCase(key, "NodeNameToVictims") &&
        !absl::EqualsIgnoreCase(key, "NodeNameToMetaVictims")) {
      return cursor.Skip();
    }
    return cursor.ReadObject([&](absl::string_view node) {
      if (request.candidates.size() == NodesRequest::kMaxNodes) return TooManyNodes();
      return ReadVictims(cursor, request.candidates.emplace_back(Candidate{std::string(node)}));
    });
  }));
  NODEFIT_RETURN_IF_ERROR(cursor.ExpectEnd());
  if (!request.pod.is_map()) return NoPod();
  return request;
}

}  // namespace nodefit::scheduler
