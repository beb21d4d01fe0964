#include "extender/images/image_source.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace nodefit::images {

std::string ImageKey::ToString() const {
  std::string text = reference.ToString();
  if (pull_secrets.empty()) return text;
  absl::StrAppend(&text, " ", ns.size(), ":", ns);
  for (const std::string& name : pull_secrets) absl::StrAppend(&text, " ", name.size(), ":", name);
  return text;
}

bool ImageNeeds::HasTag(absl::string_view tag) const {
  return (spec != nullptr && spec->HasTag(tag)) ||
         std::any_of(platform_specs.begin(), platform_specs.end(),
                     [tag](const auto& each) { return each.second->HasTag(tag); });
}

const oci::Platform* ImageNeeds::PlatformFor(const oci::Platform& node) const {
  auto found = std::find(platforms.begin(), platforms.end(), node);
  if (found == platforms.end())
    found = std::find(platforms.begin(), platforms.end(), node.Fallback());
  return found != platforms.end() ? &*found : nullptr;
}

const matcher::Program* ImageNeeds::SpecFor(const oci::Platform& node) const {
  const oci::Platform* pulled = PlatformFor(node);
  const auto own = platform_specs.find(pulled != nullptr ? *pulled : node);
  return own != platform_specs.end() ? own->second.get() : spec.get();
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
