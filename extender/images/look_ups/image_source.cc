#include "extender/images/look_ups/image_source.h"

#include "absl/strings/str_cat.h"

namespace nodefit::images {

std::string ImageKey::ToString() const {
  std::string text = reference.ToString();
  if (anonymous) text += " anonymous";
  if (pull_secrets.empty()) return text;
  absl::StrAppend(&text, " ", ns.size(), ":", ns);
  for (const std::string& name : pull_secrets) absl::StrAppend(&text, " ", name.size(), ":", name);
  return text;
}

const char* FailureKind(const absl::Status& failure) {
  switch (failure.code()) {
    case absl::StatusCode::kUnauthenticated:
      return "unauthorized";
    case absl::StatusCode::kNotFound:
      return "not_found";
    case absl::StatusCode::kDeadlineExceeded:
      return "timeout";
    case absl::StatusCode::kResourceExhausted:
      return "throttled";
    case absl::StatusCode::kFailedPrecondition:
      return "refused";
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kDataLoss:
    case absl::StatusCode::kOutOfRange:
      return "invalid";
    default:
      return "unavailable";
  }
}

}  // namespace nodefit::images
