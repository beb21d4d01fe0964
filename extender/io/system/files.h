#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "matcher/doc/value.h"

namespace nodefit {

inline constexpr size_t kMaxFileBytes = size_t{256} << 20;

// Every error here names the file. The path "-" is standard input.
absl::StatusOr<std::string> ReadFile(const std::string& path, size_t limit = kMaxFileBytes);
// The same for a flag that may not have been given: an empty path gives no bytes. A file that is
// named but blank is an error.
absl::StatusOr<std::string> ReadFileIfNamed(const std::string& path);
// See doc::ParseDocument() and doc::ParseObjects().
absl::StatusOr<doc::Value> ReadDocument(const std::string& path);
absl::StatusOr<std::vector<doc::Value>> ReadObjects(const std::string& path);

// The .yaml, .yml, .json and .jsonl files below a folder, in order of path, without hidden ones.
// Links are followed. Any other path gives itself.
absl::StatusOr<std::vector<std::string>> FilesAt(const std::string& path);

// ReadObjects() for a `file` of FilesAt(`path`). One that is named itself and holds no document, as
// a failed export leaves it, is NotFound. In a folder it may be a template that rendered nothing.
absl::StatusOr<std::vector<doc::Value>> ReadObjectsAt(const std::string& path,
                                                      const std::string& file);

// The error for a file that holds no document. An empty Kubernetes list is a document.
absl::Status EmptyFileError(absl::string_view file);

// Visits each object that ReadObjectsAt() gives for `paths`, with its file, until `visit` fails.
absl::Status ForEachObject(
    const std::vector<std::string>& paths,
    absl::FunctionRef<absl::Status(const doc::Value& object, const std::string& file)> visit);

// Readers see the old contents or the new, never a part. Only the owner may read the file.
absl::Status WriteFileAtomically(const std::string& path, absl::string_view contents);

// `path` as seen from the folder of `file`. An absolute or empty path stays as it is.
std::string RelativeTo(const std::string& file, const std::string& path);

// The environment variable, or empty.
std::string Environment(const char* name);

}  // namespace nodefit
