#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "matcher/doc/json_cursor.h"

namespace nodefit::decision {

// A parsed value takes about 130 bytes where its JSON may take two, so a request is bounded by
// both. A Pod of a real workload has a few thousand values.
inline constexpr size_t kMaxPodBytes = size_t{8} << 20;
inline constexpr size_t kMaxPodValues = 200'000;

// The limits that a request can pass.
enum class RequestLimit : uint8_t { kPodBytes, kPodValues, kNodes };
inline constexpr auto kRequestLimitNames = std::to_array({"pod_bytes", "pod_values", "nodes"});

// An error that says which limit was passed, and the way to ask an error that.
absl::Status LimitError(RequestLimit limit, absl::string_view message);
std::optional<RequestLimit> LimitOf(const absl::Status& status);

// Reads the next value, which holds that many `pods`, without their managedFields.
absl::StatusOr<doc::Value> ReadPodJson(doc::JsonCursor& cursor, size_t pods = 1);
// The same for one Pod, of which it may leave out all that is not `wanted`.
absl::StatusOr<doc::Value> ReadPodJson(doc::JsonCursor& cursor, const doc::Selection& wanted);

}  // namespace nodefit::decision
