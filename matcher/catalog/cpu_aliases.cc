#include "matcher/catalog/cpu_aliases.h"

#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "matcher/catalog/cpu_flags.h"
#include "matcher/features/x86_levels.h"

namespace nodefit::matcher {
namespace {

constexpr absl::string_view kX86Architecture = "x86-64";
constexpr absl::string_view kArm64Architecture = "arm64";

// In these two lists each entry is NFD's name, then the flag's other names, joined by "=".
// Linux's names for x86 flags are in X86Flags().
constexpr absl::string_view kX86Aliases =
    "AMXTILE=amx BMI1=bmi CETIBT=ibt CETSS=shstk=user_shstk CLMUL=pclmul CMPXCHG8=cmpxchg8b "
    "CX16=cmpxchg16b=cmpxchg16 HTT=ht LAHF=sahf=lahf_sahf NX=xd RDRAND=rdrnd RTM=tsx SVM=amd-v "
    "SYSEE=sep VMX=vt-x X86_64_V1=x86-64=amd64=x64";

constexpr absl::string_view kArm64Flags =
    "AES AFP ASIMD=neon=advsimd=simd ASIMDDP=dotprod ASIMDFHM=fhm=fp16fml ASIMDHP "
    "ASIMDRDM=rdm=rdma ATOMICS=lse BF16 BTI CPUID CRC32=crc DCPODP=dpb2 DCPOP=dpb DGH DIT EBF16 "
    "ECV EVTSTRM FCMA FLAGM FLAGM2 FP FPHP=fp16=fullfp16 FRINT=frintts I8MM ILRCPC=rcpc2=lrcpc2 "
    "JSCVT=jsconv LRCPC=rcpc MTE=memtag MTE3 PACA=pauth PACG PMULL RNG RPRES SB SHA1 SHA2=sha256 "
    "SHA3 SHA512 SM3 SM4 SME SMEB16F32 SMEF16F32 SMEF32F32 SMEF64F64 SMEFA64 SMEI16I64 SMEI8I32 "
    "SSBS SVE SVE2 SVEAES=sve2-aes SVEBF16 SVEBITPERM=sve2-bitperm SVEEBF16 SVEF32MM=f32mm "
    "SVEF64MM=f64mm SVEI8MM SVEPMULL=sve_pmull128 SVESHA3=sve2-sha3 SVESM4=sve2-sm4 USCAT=lse2 "
    "WFXT";

// By the CpuFlagKey() of each spelling.
using CpuSpellings = std::map<std::string, std::vector<PublishedCpuFlag>>;

CpuSpellings GatherCpuSpellings() {
  CpuSpellings spellings;
  const auto add = [&](absl::string_view spelling, absl::string_view name,
                       absl::string_view architecture) {
    std::vector<PublishedCpuFlag>& flags = spellings[CpuFlagKey(spelling)];
    if (flags.empty() || flags.back().architecture != architecture) {
      flags.push_back({std::string(name), architecture});
    }
  };
  for (const CpuFlag& flag : X86Flags()) {
    add(flag.name, flag.name, kX86Architecture);
    if (!flag.linux_name.empty()) add(flag.linux_name, flag.name, kX86Architecture);
  }
  for (int level = 1; level <= kHighestX86Level; ++level) {
    for (const char* start : {"x86-64-v", "x86-v", "x64-v", "amd64/v", "GOAMD64=v", "v"}) {
      add(absl::StrCat(start, level), X86LevelName(level), kX86Architecture);
    }
  }
  for (const auto& [list, architecture] :
       {std::pair(kX86Aliases, kX86Architecture), std::pair(kArm64Flags, kArm64Architecture)}) {
    for (const absl::string_view entry : absl::StrSplit(list, ' ')) {
      const std::vector<absl::string_view> names = absl::StrSplit(entry, '=');
      for (const absl::string_view name : names) add(name, names.front(), architecture);
    }
  }
  return spellings;
}

const CpuSpellings& KnownCpuSpellings() {
  static const CpuSpellings* const spellings = new CpuSpellings(GatherCpuSpellings());
  return *spellings;
}

}  // namespace

std::string CpuFlagKey(absl::string_view name) {
  std::string key = absl::AsciiStrToUpper(name);
  std::erase_if(key, [](char byte) { return !absl::ascii_isalnum(byte); });
  return key;
}

std::vector<PublishedCpuFlag> CpuFlagsSpelt(absl::string_view name) {
  // Arm's manuals write FEAT_LSE for LSE.
  const std::string key(absl::StripPrefix(CpuFlagKey(name), "FEAT"));
  const auto found = KnownCpuSpellings().find(key);
  return found != KnownCpuSpellings().end() ? found->second : std::vector<PublishedCpuFlag>();
}

const std::vector<absl::string_view>& PublishedCpuFlagNames() {
  static const std::vector<absl::string_view>* const names = [] {
    auto* all = new std::vector<absl::string_view>();
    for (const auto& [key, flags] : KnownCpuSpellings()) {
      for (const PublishedCpuFlag& flag : flags) {
        if (CpuFlagKey(flag.name) == key) all->push_back(flag.name);
      }
    }
    return all;
  }();
  return *names;
}

}  // namespace nodefit::matcher
