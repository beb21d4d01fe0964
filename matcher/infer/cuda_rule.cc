#include "matcher/infer/cuda_rule.h"

#include <algorithm>
#include <array>
#include <compare>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "matcher/base/text.h"

namespace nodefit::matcher {
namespace {

// Removes the first number from `version`, and gives its digits without leading zeros.
absl::string_view TakeNumber(absl::string_view& version) {
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(version, absl::MaxSplits('.', 1));
  version = parts.second;
  return parts.first.substr(std::min(parts.first.find_first_not_of('0'), parts.first.size()));
}

// A missing number counts as 0, so 12.4 equals 12.4.0 and is below 12.4.1.
std::strong_ordering CompareDotted(absl::string_view left, absl::string_view right) {
  while (!left.empty() || !right.empty()) {
    const absl::string_view a = TakeNumber(left);
    const absl::string_view b = TakeNumber(right);
    if (a.size() != b.size()) return a.size() <=> b.size();
    if (a != b) return a.compare(b) <=> 0;
  }
  return std::strong_ordering::equal;
}

bool Satisfies(std::strong_ordering order, absl::string_view op) {
  if (op == "!=") return std::is_neq(order);
  if (std::is_eq(order)) return absl::StrContains(op, '=');
  return absl::StrContains(op, std::is_lt(order) ? '<' : '>');
}

}  // namespace

bool IsDottedVersion(absl::string_view text) {
  return !text.empty() && absl::ascii_isdigit(text[0]) &&
         text.find_first_not_of("0123456789.") == absl::string_view::npos;
}

CudaRule::Term CudaRule::Term::Parse(absl::string_view text, size_t alternative) {
  constexpr absl::string_view kSigns = "<>=!";
  constexpr auto kKeys = std::to_array<absl::string_view>({"cuda", "driver", "arch", "brand"});
  constexpr auto kOperators = std::to_array<absl::string_view>({"=", "!=", "<", "<=", ">", ">="});
  Term term{alternative, text};
  const size_t op_at = text.find_first_of(kSigns);
  const size_t value_at = text.find_first_not_of(kSigns, op_at);
  if (value_at == absl::string_view::npos) return term;
  term.op = text.substr(op_at, value_at - op_at);
  term.value = text.substr(value_at);
  const auto is_its_key = [&](absl::string_view each) {
    return absl::EqualsIgnoreCase(each, text.substr(0, op_at));
  };
  const auto named =
      static_cast<Key>(std::find_if(kKeys.begin(), kKeys.end(), is_its_key) - kKeys.begin());
  const bool valid = named == Key::kBrand
                         ? term.op == "=" || term.op == "!="
                         : std::count(kOperators.begin(), kOperators.end(), term.op) != 0 &&
                               IsDottedVersion(term.value);
  if (valid) term.key = named;
  return term;
}

absl::string_view CudaRule::Term::FactOf(const GpuFacts& gpu) const {
  if (key == Key::kCuda) return gpu.cuda;
  return key == Key::kDriver ? gpu.driver : gpu.arch;
}

CudaRule::Answer CudaRule::Term::Judge(const GpuFacts& gpu, Precision precision) const {
  if (key == Key::kBad) return Answer::kInvalid;
  if (key == Key::kBrand) return Answer::kDependsOnBrand;
  const absl::string_view fact = FactOf(gpu);
  if (fact.empty()) return Answer::kUnknown;
  const bool holds = precision == Precision::kMajorCuda && is_cuda_floor()
                         ? std::is_gteq(CompareDotted(fact, major()))
                         : Satisfies(CompareDotted(fact, value), op);
  return holds ? Answer::kHolds : Answer::kFails;
}

CudaRule::CudaRule(absl::string_view value) {
  for (const absl::string_view terms : absl::StrSplit(value, ' ', absl::SkipEmpty())) {
    const size_t alternative = terms_.empty() ? 0 : terms_.back().alternative + 1;
    for (const absl::string_view text : absl::StrSplit(terms, ',', absl::SkipEmpty())) {
      terms_.push_back(Term::Parse(text, alternative));
    }
  }
}

// As in NVIDIA's runtime, an alternative ends at its first term that fails, and the whole at its
// first alternative that holds. A bad term after either is never seen.
CudaRule::Answer CudaRule::Evaluate(const GpuFacts& gpu, Precision precision) const {
  Answer whole = terms_.empty() ? Answer::kHolds : Answer::kFails;
  for (auto term = terms_.begin(); term != terms_.end();) {
    Answer all = Answer::kHolds;
    for (const size_t current = term->alternative;
         term != terms_.end() && term->alternative == current; ++term) {
      if (all == Answer::kFails) continue;
      const Answer one = term->Judge(gpu, precision);
      if (one == Answer::kInvalid) return one;
      all = one == Answer::kFails ? one : std::max(all, one);
    }
    if (all == Answer::kHolds) return all;
    whole = std::max(whole, all);
  }
  return whole;
}

// With kMajorCuda, only floors of CUDA count.
const CudaRule::Term* CudaRule::FirstFailing(const GpuFacts& gpu, Precision precision) const {
  for (const Term& term : terms_) {
    if (precision == Precision::kMajorCuda && !term.is_cuda_floor()) continue;
    if (term.Judge(gpu, precision) == Answer::kFails) return &term;
  }
  return nullptr;
}

CudaRule::Gap CudaRule::ExactGap(const GpuFacts& gpu) const {
  constexpr auto kNouns = std::to_array({"CUDA ", "GPU driver ", "compute capability "});
  const Term& term = *FirstFailing(gpu, Precision::kExact);
  return {absl::StrCat(kNouns[static_cast<size_t>(term.key)], term.FactOf(gpu)),
          Printable(term.op == ">=" ? term.value : term.text)};
}

bool CudaRule::HasMajorGap(const GpuFacts& gpu) const {
  return FirstFailing(gpu, Precision::kMajorCuda) != nullptr &&
         Evaluate(gpu, Precision::kMajorCuda) == Answer::kFails;
}

CudaRule::Gap CudaRule::MajorGap(const GpuFacts& gpu) const {
  return {absl::StrCat("CUDA ", gpu.cuda),
          Printable(FirstFailing(gpu, Precision::kMajorCuda)->major())};
}

absl::string_view CudaRule::MajorFloor() const {
  for (const Term& term : terms_) {
    if (term.is_cuda_floor()) return term.major();
  }
  return "";
}

absl::string_view CudaRule::FirstBadTerm() const {
  for (const Term& term : terms_) {
    if (term.key == Key::kBad) return term.text;
  }
  return "";
}

std::string CudaRule::Summary() const {
  std::string first;
  for (const Term& term : terms_) {
    if (term.alternative == 0) absl::StrAppend(&first, first.empty() ? "" : ",", term.text);
  }
  const size_t others = terms_.empty() ? 0 : terms_.back().alternative;
  if (others == 0) return Printable(first);
  return absl::StrCat(Printable(first), " or ", others, " other alternative",
                      others == 1 ? "" : "s");
}

}  // namespace nodefit::matcher
