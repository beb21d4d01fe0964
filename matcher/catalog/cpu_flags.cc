#include "matcher/catalog/cpu_flags.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace nodefit::matcher {
namespace {

// Linux spells these the same, in lower case.
constexpr absl::string_view kX86SameName =
    "ADX AVX AVX2 AVX512BW AVX512CD AVX512DQ AVX512ER AVX512F AVX512IFMA AVX512PF AVX512VBMI "
    "AVX512VL BMI1 BMI2 CLDEMOTE CLZERO CMOV CPPC CX16 ENQCMD ERMS F16C FLUSH_L1D FMA4 FSRM FXSR "
    "GFNI HLE HYPERVISOR IBS MD_CLEAR MMX MOVBE MOVDIR64B MOVDIRI MPX NX PCONFIG POPCNT RDPRU "
    "RDRAND RDSEED RDTSCP RTM SERIALIZE SGX SSE SSE2 SSE4A SSSE3 SUCCOR SVM SYSCALL TBM TDX_GUEST "
    "TSXLDTRK VAES VMX VPCLMULQDQ WAITPKG WBNOINVD XGETBV1 XOP XSAVE XSAVEC XSAVEOPT XSAVES";

constexpr absl::string_view kX86OtherName =
    "AESNI=aes AMD3DNOW=3dnow AMD3DNOWEXT=3dnowext AMXBF16=amx_bf16 AMXINT8=amx_int8 "
    "AMXTILE=amx_tile AVX512BF16=avx512_bf16 AVX512BITALG=avx512_bitalg AVX512FP16=avx512_fp16 "
    "AVX512VBMI2=avx512_vbmi2 AVX512VNNI=avx512_vnni AVX512VP2INTERSECT=avx512_vp2intersect "
    "AVX512VPOPCNTDQ=avx512_vpopcntdq AVXVNNI=avx_vnni CLMUL=pclmulqdq CMPXCHG8=cx8 FMA3=fma "
    "FXSROPT=fxsr_opt IA32_ARCH_CAP=arch_capabilities LAHF=lahf_lm LBRVIRT=lbrv LZCNT=abm "
    "MCAOVERFLOW=overflow_recov NRIPS=nrip_save SGXLC=sgx_lc SHA=sha_ni SSE3=pni SSE4=sse4_1 "
    "SSE42=sse4_2 SVMDA=decodeassists SVMFBASID=flushbyasid SVML=svm_lock SVMNP=npt "
    "SVMPF=pausefilter SVMPFT=pfthreshold TOPEXT=topoext TSCRATEMSR=tsc_scale "
    "VMCBCLEAN=vmcb_clean X87=fpu";

// Linux hides these, or shows a flag of a like name that means something else.
constexpr absl::string_view kX86NotShown =
    "AMXCOMPLEX AMXFP16 AMXFP8 AMXTF32 AMXTRANSPOSE APX_F AVX10 AVX10_128 AVX10_256 AVX10_512 "
    "AVX10_VERSION AVX512BMM AVXIFMA AVXNECONVERT AVXSLOW AVXVNNIINT16 AVXVNNIINT8 BHI_CTRL CETIBT "
    "CETSS CMPCCXADD CMPSB_SCADBS_SHORT CPBOOST EFER_LMSLE_UNS FP128 FP256 FRED HRESET HTT HWA "
    "HYBRID_CPU IA32_CORE_CAP IBPB IBPB_BRTYPE IBRS IBRS_PREFERRED IBRS_PROVIDES_SMP IBSBRNTRGT "
    "IBSFETCHSAM IBSFFV IBSOPCNT IBSOPCNTEXT IBSOPSAM IBSRDWROPCNT IBSRIPINVALIDCHK IBS_FETCH_CTLX "
    "IBS_OPDATA4 IBS_OPFUSE IBS_PREVENTHOST IBS_ZEN4 IDPRED_CTRL INT_WBINVD INVLPGB KEYLOCKER "
    "KEYLOCKERW LAM MCDT_NO MCOMMIT MMXEXT MOVSB_ZL MOVU MSRIRC MSRLIST MSR_PAGEFLUSH OSXSAVE "
    "PMU_FIXEDCOUNTER_CYCLES PMU_FIXEDCOUNTER_INSTRUCTIONS PMU_FIXEDCOUNTER_REFCYCLES "
    "PMU_FIXEDCOUNTER_TOPDOWN_SLOTS PPIN PREFETCHI PSFD RRSBA_CTRL RTM_ALWAYS_ABORT SBPB SEV "
    "SEV_64BIT SEV_ALTERNATIVE SEV_DEBUGSWAP SEV_ES SEV_RESTRICTED SEV_SNP SGXPQC SM3_X86 SM4_X86 "
    "SME SME_COHERENT SPEC_CTRL_SSBD SRBDS_CTRL SRSO_MSR_FIX SRSO_NO SRSO_USER_KERNEL_NO STIBP "
    "STIBP_ALWAYSON STOSB_SHORT SYSEE TLB_FLUSH_NESTED TME TSA_L1_NO TSA_SQ_NO TSA_VERW_CLEAR VMPL "
    "VMSA_REGPROT VTE WRMSRNS";

}  // namespace

const std::vector<CpuFlag>& X86Flags() {
  static const std::vector<CpuFlag>* const flags = [] {
    auto* all = new std::vector<CpuFlag>();
    for (const absl::string_view name : absl::StrSplit(kX86SameName, ' ')) {
      all->push_back({std::string(name), absl::AsciiStrToLower(name)});
    }
    for (const absl::string_view list : {kX86OtherName, kX86NotShown}) {
      for (const absl::string_view entry : absl::StrSplit(list, ' ')) {
        const std::pair<std::string, std::string> names = absl::StrSplit(entry, '=');
        all->push_back({names.first, names.second});
      }
    }
    return all;
  }();
  return *flags;
}

std::string Arm64FlagName(absl::string_view linux_name) {
  return absl::StrReplaceAll(absl::AsciiStrToUpper(linux_name), {{"_", ""}});
}

}  // namespace nodefit::matcher
