#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace nodefit::matcher {

// Bounds the time and memory of an evaluation. It counts work in steps of about one string
// comparison, so that a limit gives the same answer on every machine.
//
// It also owns the compiled patterns. RE2 caches states inside a pattern as it searches, so a
// pattern that lived as long as its spec would keep growing; here that memory ends with the meter.
// Thread-compatible.
class WorkMeter {
 public:
  // What a search is charged.
  enum class Pricing : uint8_t {
    // What it takes once RE2 has cached its states. Limits that decide a verdict use this.
    kUsual,
    // What it takes if every byte needs a new state. Limits that bound a call's time use this.
    kWorstCase,
  };

  explicit WorkMeter(int64_t limit, Pricing pricing = Pricing::kUsual);
  WorkMeter(const WorkMeter&) = delete;
  WorkMeter& operator=(const WorkMeter&) = delete;
  ~WorkMeter();

  // Starts counting from zero again, and keeps the compiled patterns.
  void Restart(int64_t limit) {
    limit_ = limit;
    spent_ = 0;
  }

  // Returns false once the limit is passed.
  bool Spend(size_t steps) {
    spent_ += static_cast<int64_t>(steps);
    return !exhausted();
  }
  bool exhausted() const { return spent_ > limit_; }
  int64_t spent() const { return spent_; }

  // Whether `text` holds a match; false once the limit is passed.
  // REQUIRES: `pattern` is valid, and compiles to that many `instructions`.
  bool Search(const std::string& pattern, size_t instructions, absl::string_view text);

  // Search() for each in turn until one matches, with the same charge. Many take one pass.
  // REQUIRES: there are no more `instructions` than `patterns`; patterns without are left out.
  bool SearchAny(const std::vector<std::string>& patterns, const std::vector<size_t>& instructions,
                 absl::string_view text);

 private:
  struct Patterns;

  bool SpendOnSearch(size_t instructions, absl::string_view text);
  // The position of the first that matches, or their number. Nothing if one pass cannot tell.
  std::optional<size_t> FirstMatch(const std::vector<std::string>& patterns,
                                   absl::string_view text);

  int64_t limit_;
  int64_t spent_ = 0;
  Pricing pricing_;
  size_t unpaid_bytes_ = 0;  // What one pass has searched with patterns that were not charged for.
  std::unique_ptr<Patterns> patterns_;  // Null until the first search.
};

}  // namespace nodefit::matcher
