#pragma once

#include <memory>
#include <ostream>
#include <string>

#include "matcher/doc/value.h"

namespace nodefit::doc {

// Writes one document piece by piece, so that a large one is never in memory as a whole. The
// document ends, with a newline, when the writer is destroyed. Thread-compatible.
class Writer {
 public:
  // Indented as by ToPrettyJson().
  static std::unique_ptr<Writer> Json(std::ostream& out);
  // Text that YAML 1.1 would read as anything else is quoted.
  static std::unique_ptr<Writer> Yaml(std::ostream& out);

  virtual ~Writer() = default;

  virtual void BeginMap() = 0;
  virtual void EndMap() = 0;
  virtual void BeginList() = 0;
  virtual void EndList() = 0;
  // In a map, each value comes after its key.
  virtual void Key(const std::string& name) = 0;
  virtual void Write(const Value& value) = 0;

  // Writes the members of `map` into the map that is open.
  void WriteMembers(const Value& map) {
    for (const Value& member : map.members()) {
      Key(member.key());
      Write(member);
    }
  }
};

}  // namespace nodefit::doc
