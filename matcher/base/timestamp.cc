#include "matcher/base/timestamp.h"

#include "absl/strings/str_cat.h"

namespace nodefit {

std::string Timestamp(absl::Time time, int digits) {
  return absl::FormatTime(absl::StrCat("%Y-%m-%dT%H:%M:%E", digits, "SZ"), time,
                          absl::UTCTimeZone());
}

std::optional<absl::Time> ParseTimestamp(absl::string_view text) {
  absl::Time time;
  if (!absl::ParseTime(absl::RFC3339_full, text, &time, nullptr)) return std::nullopt;
  return time;
}

}  // namespace nodefit
