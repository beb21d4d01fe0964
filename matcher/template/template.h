#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "matcher/template/datum.h"

namespace nodefit::matcher::tmpl {

inline constexpr size_t kMaxSourceBytes = size_t{64} << 10;
// Of blocks, parentheses and the stages of a pipeline together.
inline constexpr int kMaxNesting = 100;
// The work of one run, in steps of about one string comparison.
inline constexpr size_t kMaxSteps = 1'000'000;

struct Syntax;

// The part of Go's text/template that NFD rules use.
// Thread-safe: immutable.
class Template {
 public:
  // An error reads "line LINE: cause", and names whatever is not supported.
  static absl::StatusOr<Template> Parse(absl::string_view source);

  // Reports its work to `spend`, and gives up once that returns false. A missing key, a value of
  // the wrong type and a limit that is passed are errors that read "line LINE: cause".
  absl::StatusOr<std::string> Execute(const Datum& data,
                                      absl::FunctionRef<bool(size_t)> spend) const;

  // The chains of fields, such as {"pci", "device"}, that are certainly looked up in the data
  // itself.
  std::vector<std::vector<std::string>> PathsFromRoot() const;

 private:
  explicit Template(std::shared_ptr<const Syntax> syntax) : syntax_(std::move(syntax)) {}

  std::shared_ptr<const Syntax> syntax_;
};

}  // namespace nodefit::matcher::tmpl
