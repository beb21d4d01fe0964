#include "matcher/infer/cuda_demands.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "matcher/base/text.h"
#include "matcher/features/version.h"
#include "matcher/infer/cuda_rule.h"

namespace nodefit::matcher {
namespace {

struct CudaVariable {
  absl::string_view value;
  bool set_by_pod = false;
  bool hidden = false;
};

// The spellings that Go's strconv.ParseBool takes.
bool IsTrueInGo(absl::string_view text) {
  constexpr auto kSpellings =
      std::to_array<absl::string_view>({"1", "t", "T", "true", "True", "TRUE"});
  return std::count(kSpellings.begin(), kSpellings.end(), text) != 0;
}

}  // namespace

CudaDemands CudaDemands::Of(const ImageConfig& image, const ContainerFacts& container) {
  std::map<absl::string_view, CudaVariable> variables;
  for (const auto& [name, value] : image.cuda_variables) variables[name] = {value};
  for (const auto& [name, value] : container.cuda_variables) {
    variables[name] = {value ? absl::string_view(*value) : "", true, !value};
  }
  const CudaVariable disable = variables[kNvidiaDisableRequire];
  if (IsTrueInGo(disable.value)) return {};

  CudaDemands result{.may_be_lifted = disable.hidden || container.has_hidden_variables};
  for (const auto& [name, variable] : variables) {
    if (!absl::StartsWith(name, kNvidiaRequirePrefix)) continue;
    const CudaRule rule(variable.value);
    if (rule.term_count() == 0) continue;
    result.demands.push_back({std::string(name), std::string(variable.value), variable.set_by_pod});
    if (const absl::string_view bad = rule.FirstBadTerm(); !bad.empty()) {
      result.problems.push_back(absl::StrCat(
          Printable(name), " has the term ", Quoted(bad),
          ", which NVIDIA's runtime cannot read; expected one such as cuda>=12.4, without spaces"));
    }
  }

  // Images from before NVIDIA_REQUIRE_CUDA give only the version of their toolkit.
  const CudaVariable required = variables[kNvidiaRequireCuda];
  const CudaVariable toolkit = variables[kCudaVersion];
  if (!required.value.empty() || required.hidden || toolkit.value.empty()) return result;
  const std::optional<Version> version = Version::Parse(toolkit.value);
  if (version && IsDottedVersion(toolkit.value)) {
    result.demands.push_back({kCudaVersion,
                              absl::StrCat("cuda>=", version->numbers[0], ".", version->numbers[1]),
                              toolkit.set_by_pod});
  } else {
    result.problems.push_back(absl::StrCat(kCudaVersion, " is ", Quoted(toolkit.value),
                                           "; expected a version such as 12.4.1"));
  }
  return result;
}

}  // namespace nodefit::matcher
