#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "matcher/doc/value.h"
#include "matcher/eval/program.h"
#include "matcher/features/feature_set.h"

namespace nodefit::test {

// The value; an error fails the test with its message.
template <typename T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

// The error's message, or "OK".
inline std::string ErrorOf(const absl::Status& status) {
  return status.ok() ? "OK" : std::string(status.message());
}
template <typename T>
std::string ErrorOf(const absl::StatusOr<T>& result) {
  return ErrorOf(result.status());
}

// A path in the source tree.
std::string SourcePath(absl::string_view relative);
std::string FileContents(const std::string& path);
// The objects of a file under test/cases.
std::vector<doc::Value> Cases(absl::string_view name);

doc::Value Yaml(absl::string_view text);
// A node's features from NFD's form of them.
matcher::FeatureSet NodeFeatures(const doc::Value& features);
std::shared_ptr<const matcher::Program> Compile(absl::string_view spec);
// A spec of one rule with these terms, given as the inside of a YAML flow list.
std::string SpecOfTerms(absl::string_view terms);

// The flags of cpu.cpuid that a CPU of this x86-64 level has.
std::vector<absl::string_view> X86LevelFlags(int level);

// A folder that is removed with the object.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::string& path() const { return path_; }
  // Creates the file and the folders above it, and returns its path.
  std::string Write(absl::string_view relative, absl::string_view contents) const;

 private:
  std::string path_;
};

}  // namespace nodefit::test
