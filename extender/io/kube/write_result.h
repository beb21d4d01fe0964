#pragma once

#include <cstdint>

#include "absl/status/status.h"

namespace nodefit::kube {

// What became of a write to the API server.
enum class WriteResult : uint8_t {
  kWritten,
  kConflict,     // The object has changed, is gone or exists already. Its watch will tell.
  kUnavailable,  // The server is in trouble, and the same call may pass later.
  kRefused,      // It fails again until somebody changes a right, a policy or the call.
  kCancelled,
};

inline WriteResult ResultOf(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kOk:
      return WriteResult::kWritten;
    case absl::StatusCode::kAborted:
    case absl::StatusCode::kNotFound:
      return WriteResult::kConflict;
    case absl::StatusCode::kUnavailable:
    case absl::StatusCode::kDeadlineExceeded:
    case absl::StatusCode::kResourceExhausted:
    case absl::StatusCode::kUnauthenticated:  // A token that has run out is renewed.
      return WriteResult::kUnavailable;
    case absl::StatusCode::kCancelled:
      return WriteResult::kCancelled;
    default:
      return WriteResult::kRefused;
  }
}

inline bool HasFailed(WriteResult result) {
  return result == WriteResult::kUnavailable || result == WriteResult::kRefused;
}

}  // namespace nodefit::kube
