#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "matcher/doc/value.h"

namespace nodefit::doc {

// The first member whose name is `key` in any letter case, as Go programs read a field; else null.
const Value& Field(const Value& map, absl::string_view key);

// Takes typed values out of a document that a person wrote. A value of the wrong type yields the
// fallback and is remembered, so callers read straight through and check status() once.
// Null always stands for "not given".
class Reader {
 public:
  explicit Reader(absl::string_view source) : source_(source) {}

  // The first error, as "SOURCE:LINE:COLUMN: cause".
  const absl::Status& status() const { return status_; }
  void Fail(Place place, absl::string_view cause);
  // Fails at `value`, naming its key.
  void Fail(const Value& value, absl::string_view cause);
  // Fails at `value` with the message of `status`, unless that is OK.
  void Check(const Value& value, const absl::Status& status);

  // Returns `value`, and fails unless it is a map.
  const Value& Map(const Value& value);
  // As Map(), and fails on a repeated key or one that is not in `keys`.
  const Value& Map(const Value& value, const std::vector<absl::string_view>& keys);
  const std::vector<Value>& List(const Value& value);

  std::string Text(const Value& value, absl::string_view fallback = "");
  // Fails if the member is missing or empty.
  std::string RequiredText(const Value& map, absl::string_view key);
  std::vector<std::string> Texts(const Value& value);
  // The index of the value among `choices`.
  size_t Choice(const Value& value, const std::vector<absl::string_view>& choices,
                size_t fallback = 0);
  bool Bool(const Value& value, bool fallback);
  int64_t Integer(const Value& value, int64_t fallback, int64_t least, int64_t most);
  double Real(const Value& value, double fallback, double least, double most);
  // Text such as "90s" or "1h30m".
  absl::Duration Duration(const Value& value, absl::Duration fallback, absl::Duration least);

 private:
  void Expected(const Value& value, absl::string_view what);

  std::string source_;
  absl::Status status_;
};

}  // namespace nodefit::doc
