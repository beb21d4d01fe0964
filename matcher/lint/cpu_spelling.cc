#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "matcher/base/text.h"
#include "matcher/catalog/cpu_aliases.h"
#include "matcher/lint/checks.h"

namespace nodefit::matcher {
namespace {

// For example: "AESNI" on x86-64, or "AES" on arm64.
std::string DescribeCpuFlags(const std::vector<PublishedCpuFlag>& flags) {
  return absl::StrJoin(flags, ", or ", [](std::string* out, const PublishedCpuFlag& flag) {
    absl::StrAppend(out, Quoted(flag.name), " on ", flag.architecture);
  });
}

// What follows the warning that no flag is named `name`. Gives nothing if the name may well be
// right: the flags of POWER and IBM Z are not listed, but none of them starts like those below.
std::optional<std::string> AdviceOnUnknownFlag(absl::string_view name) {
  const std::string key = CpuFlagKey(name);
  const auto starts_with_any = [&key](std::initializer_list<absl::string_view> starts) {
    return std::any_of(starts.begin(), starts.end(),
                       [&key](absl::string_view start) { return absl::StartsWith(key, start); });
  };
  if (starts_with_any({"X86", "AMD64"})) return "; the levels are X86_64_V1 to X86_64_V4";
  if (starts_with_any({"ARMV", "ARM64", "AARCH64", "V8", "V9"})) {
    return "; NFD publishes no Arm levels, so name the flags, such as ATOMICS for Armv8.1";
  }
  if (!starts_with_any({"AVX", "SSE", "AMX", "ASIMD", "SVE", "FEAT"})) return std::nullopt;
  const std::string nearest = Nearest(key, PublishedCpuFlagNames());
  return nearest.empty() ? "" : "; " + Suggest(nearest, {nearest});
}

}  // namespace

void CheckCpuFlag(const std::string& name, doc::Place place, Warnings& warnings) {
  constexpr absl::string_view kOwnNames =
      "NFD publishes CPU flags in capitals and under its own names; write ";
  const std::vector<PublishedCpuFlag> meant = CpuFlagsSpelt(name);
  if (std::any_of(meant.begin(), meant.end(),
                  [&name](const PublishedCpuFlag& flag) { return flag.name == name; })) {
    return;
  }
  // A known spelling comes before a near one: SSE41 is SSE4, although SSE42 is as close.
  if (!meant.empty()) {
    warnings.Add(place, absl::StrCat(kOwnNames, DescribeCpuFlags(meant)));
  } else if (const std::optional<std::string> advice = AdviceOnUnknownFlag(name)) {
    warnings.Add(place, absl::StrCat("no known CPU flag is named ", Quoted(name), *advice));
  } else if (const std::string upper = absl::AsciiStrToUpper(name); upper != name) {
    warnings.Add(place, absl::StrCat(kOwnNames, Quoted(upper)));
  }
}

}  // namespace nodefit::matcher
