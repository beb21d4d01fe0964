#include "extender/decision/pods/pod_json.h"

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "matcher/doc/json_scan.h"

namespace nodefit::decision {

absl::Status LimitError(RequestLimit limit, absl::string_view message) {
  absl::Status status = absl::ResourceExhaustedError(message);
  status.SetPayload(kRequestLimitNames[static_cast<size_t>(limit)], absl::Cord());
  return status;
}

std::optional<RequestLimit> LimitOf(const absl::Status& status) {
  for (size_t i = 0; i < kRequestLimitNames.size(); ++i) {
    if (status.GetPayload(kRequestLimitNames[i])) return static_cast<RequestLimit>(i);
  }
  return std::nullopt;
}

absl::StatusOr<doc::Value> ReadPodJson(doc::JsonCursor& cursor, size_t pods) {
  const char first = cursor.Peek();
  if (first != '{' && first != 'n') return cursor.Error("expected an object");
  const absl::string_view rest = cursor.text().substr(cursor.offset());
  if (first == '{' && rest.size() > pods * kMaxPodBytes &&
      doc::BracketScanner().Scan(rest.substr(0, pods * kMaxPodBytes)) ==
          doc::BracketScanner::kUnfinished) {
    return LimitError(RequestLimit::kPodBytes, absl::StrCat("the Pod is larger than the limit of ",
                                                            kMaxPodBytes >> 20, " MiB"));
  }
  absl::StatusOr<doc::Value> value =
      cursor.ReadValue({.omit = {"managedFields"}, .max_values = pods * kMaxPodValues});
  if (!absl::IsResourceExhausted(value.status())) return value;
  return LimitError(RequestLimit::kPodValues,
                    absl::StrCat("the Pod has more than the limit of ", kMaxPodValues, " values"));
}

absl::StatusOr<doc::Value> ReadPodJson(doc::JsonCursor& cursor, const doc::Selection& wanted) {
  // A value takes two bytes at least, so a Pod of this size passes no limit. One that is larger, or
  // has a fault, is left to the general reader.
  constexpr size_t kSmallPodBytes = kMaxPodValues;
  if (cursor.Peek() == '{') {
    doc::JsonCursor small(cursor.text().substr(cursor.offset(), kSmallPodBytes));
    absl::StatusOr<doc::Value> pod = small.ReadSelected(wanted, doc::JsonCursor::Rest::kChecked);
    if (pod.ok()) {
      cursor.Seek(cursor.offset() + small.offset());
      return pod;
    }
  }
  return ReadPodJson(cursor);
}

}  // namespace nodefit::decision
