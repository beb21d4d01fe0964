#pragma once

#include <set>
#include <string>
#include <vector>

#include "matcher/doc/reader.h"
#include "matcher/gardener/semver.h"

namespace nodefit::matcher {

// A container runtime interface, with the extra runtimes (such as gvisor) behind it.
struct Cri {
  std::string name = "containerd";
  std::vector<std::string> runtimes;
};

// What reading a CloudProfile and reading a Shoot have in common.
class GardenerReader : public doc::Reader {
 public:
  using Reader::Reader;

  // Fails if `object` is no map or states another kind.
  void ExpectKind(const doc::Value& object, absl::string_view kind);
  // For a map of which only `keys` are read. Gardener's objects have many more, so another key
  // fails only if it looks like a misspelling of one of these.
  const doc::Value& OpenMap(const doc::Value& value, const std::vector<absl::string_view>& keys);
  // The member `key` of `map`, which must be there and not yet be in `seen`.
  std::string UniqueText(const doc::Value& map, absl::string_view key, std::set<std::string>& seen);
  // Nothing if not given.
  std::optional<SemVer> OptionalVersion(const doc::Value& value);
  // "amd64", "arm64", or empty if not given.
  std::string Architecture(const doc::Value& value);
  Cri ReadCri(const doc::Value& value);
};

}  // namespace nodefit::matcher
