#include "matcher/eval/work_meter.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "matcher/spec/pattern.h"

namespace nodefit::matcher {
namespace {

constexpr size_t kStepsPerSearch = 12;
constexpr size_t kCachedInstructionsPerStep = 32;
constexpr size_t kStepsPerNewState = 24;
constexpr size_t kStepsToCompileAnInstruction = 100;

// A small pattern gets a small budget, which leaves room for about a hundred states.
std::unique_ptr<const RE2> CompileForSearching(const std::string& pattern, size_t instructions) {
  const size_t modest = (size_t{64} << 10) + 128 * instructions;
  std::unique_ptr<const RE2> compiled = CompilePattern(pattern, std::min(modest, kMaxPatternBytes));
  return compiled->ok() ? std::move(compiled) : CompilePattern(pattern);
}

}  // namespace

struct WorkMeter::Patterns {
  absl::flat_hash_map<std::string, std::unique_ptr<const RE2>> compiled;
  bool overflowed = false;
};

WorkMeter::WorkMeter(int64_t limit, Pricing pricing) : limit_(limit), pricing_(pricing) {}

WorkMeter::~WorkMeter() = default;

bool WorkMeter::Search(const std::string& pattern, size_t instructions, absl::string_view text) {
  const bool worst_case = pricing_ == Pricing::kWorstCase;
  if (!Spend(kStepsPerSearch + (worst_case
                                    ? text.size() * (kStepsPerNewState + instructions)
                                    : text.size() * instructions / kCachedInstructionsPerStep))) {
    return false;
  }
  if (patterns_ == nullptr) patterns_ = std::make_unique<Patterns>();
  auto found = patterns_->compiled.find(pattern);
  if (found == patterns_->compiled.end()) {
    // One spec's patterns always fit. Only an image with a spec for each platform can have more,
    // and it pays for compiling them again.
    if (patterns_->compiled.size() == kMaxPatterns) *patterns_ = {.overflowed = true};
    if ((worst_case || patterns_->overflowed) &&
        !Spend(kStepsToCompileAnInstruction * (instructions + pattern.size()))) {
      return false;
    }
    found = patterns_->compiled.emplace(pattern, CompileForSearching(pattern, instructions)).first;
  }
  return RE2::PartialMatch({text.data(), text.size()}, *found->second);
}

}  // namespace nodefit::matcher
