#include "matcher/lessons/kind.h"

#include <algorithm>
#include <array>
#include <iterator>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "matcher/base/digest.h"
#include "matcher/features/x86_levels.h"
#include "matcher/needs/checks.h"
#include "matcher/profile/machine.h"

namespace nodefit::lessons {
namespace {

// These differ with microcode, firmware and hypervisors, on CPUs that run the same programs. A flag
// that is missing here only has nodes count as two kinds, which may cost one more crash.
constexpr auto kPrefixesOfOtherFlags = std::to_array<absl::string_view>({
    "X86_64_V",  // Derived from the others.
    "BHI",      "FLUSH_L1D", "IA32_",   "IBPB",       "IBRS",     "IDPRED",     // Mitigations.
    "MCDT",     "MD_CLEAR",  "PSFD",    "RRSBA",      "SBPB",     "SPEC_CTRL",  //
    "SRBDS",    "SRSO",      "SSBS",    "STIBP",      "TSA_",     "RTM_ALWAYS", "HYPERVISOR",
    "MSR",      "NRIPS",     "SEV",     "SME_",       "SVM",  // Virtualisation.
    "TDX",      "TLB_",      "TME",     "VMPL",       "VMSA",     "VMX",        "VTE",
    "SGX",      "PCONFIG",   "INVLPGB", "INT_WBINVD", "WBNOINVD", "CPBOOST",    "CPPC",
    "EFER",     "EVTSTRM",   "HTT",     "HWA",  // Power, topology, counters.
    "HYBRID",   "IBS",       "LBR",     "MCA",        "PMU_",     "PPIN",       "SUCCOR",
    "TOPEXT",   "ERMS",      "FSRM",    "FP128",      "FP256",  // Speed.
    "CMPSB_",   "MOVSB_",    "STOSB_",  "MOVU",
});

bool CanBeNeeded(absl::string_view flag) {
  return std::ranges::none_of(kPrefixesOfOtherFlags, [flag](absl::string_view prefix) {
    return absl::StartsWith(flag, prefix);
  });
}

}  // namespace

std::vector<std::string> Kind::Features() {
  return {std::string(matcher::kPlatformFeature), std::string(matcher::kCpuFlags), "kernel.config"};
}

Kind Kind::Of(absl::Span<const matcher::Feature* const> features) {
  const std::vector<std::string> names = Features();
  const profile::Machine machine = profile::Machine::Of([&](absl::string_view name) {
    const auto found = std::find(names.begin(), names.end(), name);
    return found != names.end() ? features[found - names.begin()] : matcher::Feature::Unknown();
  });
  Kind kind{.platform = machine.platform, .page_size = machine.page_size};
  if (features[1] == nullptr || features[1] == matcher::Feature::Unknown()) return kind;
  const matcher::Feature::Elements flags = features[1]->flags();
  for (size_t i = 0; i < flags.size(); ++i) {
    if (CanBeNeeded(flags.name(i))) kind.flags.emplace_back(flags.name(i));
  }
  std::ranges::sort(kind.flags);
  return kind;
}

std::vector<std::string> Kind::FlagsBeyond(const Kind& other) const {
  std::vector<std::string> beyond;
  std::ranges::set_difference(flags, other.flags, std::back_inserter(beyond));
  return beyond;
}

std::string Kind::Digest() const {
  return Sha256(absl::StrCat(platform.ToString(), " ", page_size, " ", absl::StrJoin(flags, " ")))
      .substr(0, 20);
}

}  // namespace nodefit::lessons
