#include "matcher/eval/work_meter.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "matcher/spec/pattern.h"
#include "re2/set.h"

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

// Null if they are too large together.
std::unique_ptr<const RE2::Set> CompileTogether(const std::vector<std::string>& patterns) {
  constexpr size_t kBytesForEach = size_t{16} << 10;
  auto set =
      std::make_unique<RE2::Set>(PatternOptions(kBytesForEach * patterns.size()), RE2::UNANCHORED);
  for (const std::string& each : patterns) {
    if (set->Add(each, nullptr) < 0) return nullptr;
  }
  return set->Compile() ? std::move(set) : nullptr;
}

}  // namespace

struct WorkMeter::Patterns {
  absl::flat_hash_map<std::vector<std::string>, std::unique_ptr<const RE2::Set>> sets;
  size_t in_sets = 0;
  absl::flat_hash_map<std::string, std::unique_ptr<const RE2>> compiled;
  bool overflowed = false;
};

WorkMeter::WorkMeter(int64_t limit, Pricing pricing) : limit_(limit), pricing_(pricing) {}

WorkMeter::~WorkMeter() = default;

bool WorkMeter::SpendOnSearch(size_t instructions, absl::string_view text) {
  return Spend(kStepsPerSearch + (pricing_ == Pricing::kWorstCase
                                      ? text.size() * (kStepsPerNewState + instructions)
                                      : text.size() * instructions / kCachedInstructionsPerStep));
}

bool WorkMeter::SearchAny(const std::vector<std::string>& patterns,
                          const std::vector<size_t>& instructions, absl::string_view text) {
  constexpr size_t kFewPatterns = 8;
  constexpr size_t kMostUnpaidBytes = 1'000'000;
  // Under the other pricing, the charge for compiling must come before the work.
  const bool tries_one_pass = pricing_ == Pricing::kUsual && unpaid_bytes_ < kMostUnpaidBytes &&
                              instructions.size() > kFewPatterns &&
                              instructions.size() == patterns.size() && !exhausted();
  const std::optional<size_t> first = tries_one_pass ? FirstMatch(patterns, text) : std::nullopt;
  if (tries_one_pass) unpaid_bytes_ += (patterns.size() - first.value_or(0)) * (text.size() + 1);
  for (size_t i = 0; i < instructions.size() && !exhausted(); ++i) {
    if (first ? SpendOnSearch(instructions[i], text) && i == *first
              : Search(patterns[i], instructions[i], text)) {
      return true;
    }
  }
  return false;
}

std::optional<size_t> WorkMeter::FirstMatch(const std::vector<std::string>& patterns,
                                            absl::string_view text) {
  if (patterns_ == nullptr) patterns_ = std::make_unique<Patterns>();
  auto found = patterns_->sets.find(patterns);
  if (found == patterns_->sets.end()) {
    if (patterns_->overflowed || patterns_->in_sets + patterns.size() > kMaxPatterns)
      return std::nullopt;
    patterns_->in_sets += patterns.size();
    found = patterns_->sets.emplace(patterns, CompileTogether(patterns)).first;
  }
  if (found->second == nullptr) return std::nullopt;
  std::vector<int> matches;
  RE2::Set::ErrorInfo error{};
  if (found->second->Match({text.data(), text.size()}, &matches, &error))
    return *std::min_element(matches.begin(), matches.end());
  return error.kind == RE2::Set::kNoError ? std::optional(patterns.size()) : std::nullopt;
}

bool WorkMeter::Search(const std::string& pattern, size_t instructions, absl::string_view text) {
  const bool worst_case = pricing_ == Pricing::kWorstCase;
  if (!SpendOnSearch(instructions, text)) return false;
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
