// The only user of Zydis.

#include "matcher/elf/instruction.h"

#include <Zydis/Zydis.h>

namespace nodefit::matcher {
namespace {

ZydisDecoder MakeDecoder(bool minimal) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, minimal ? ZYAN_TRUE : ZYAN_FALSE);
  return decoder;
}

// An extension counts for a level only if builds for lesser CPUs do not commonly use it. So SSE3,
// cmpxchg16b and lahf count for nothing (-march=nocona, conda's default), nor do movbe (Atom) and
// lzcnt (AMD K10), and F16C counts as AVX (Ivy Bridge).
CpuLevel LevelOf(const ZydisDecodedInstruction& decoded) {
  switch (decoded.meta.isa_ext) {
    case ZYDIS_ISA_EXT_SSSE3:
    case ZYDIS_ISA_EXT_SSE4:  // With popcnt.
      return CpuLevel::kV2;
    case ZYDIS_ISA_EXT_AVX:
    case ZYDIS_ISA_EXT_AVXAES:
    case ZYDIS_ISA_EXT_F16C:
      return CpuLevel::kAvx;
    case ZYDIS_ISA_EXT_BMI1:
      // Older CPUs run tzcnt as bsf, so compilers use it everywhere.
      return decoded.mnemonic == ZYDIS_MNEMONIC_TZCNT ? CpuLevel::kBaseline : CpuLevel::kV3;
    case ZYDIS_ISA_EXT_AVX2:
    case ZYDIS_ISA_EXT_AVX2GATHER:
    case ZYDIS_ISA_EXT_BMI2:
    case ZYDIS_ISA_EXT_FMA:
      return CpuLevel::kV3;
    case ZYDIS_ISA_EXT_AVX512EVEX:
    case ZYDIS_ISA_EXT_AVX512VEX:
      return CpuLevel::kV4;
    default:
      return CpuLevel::kBaseline;
  }
}

Instruction::Flow FlowOf(const ZydisDecodedInstruction& decoded) {
  using enum Instruction::Flow;
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
      return kCall;
    case ZYDIS_MNEMONIC_JMP:
      return kJump;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
      return kStop;
    default:
      if (decoded.meta.category == ZYDIS_CATEGORY_RET) return kStop;
      return decoded.raw.imm[0].is_relative != 0 ? kBranch : kNext;
  }
}

Instruction::Vector VectorEncodingOf(const ZydisDecodedInstruction& decoded) {
  using enum Instruction::Vector;
  switch (decoded.meta.isa_ext) {
    case ZYDIS_ISA_EXT_AVX:
    case ZYDIS_ISA_EXT_AVX2:
    case ZYDIS_ISA_EXT_AVX2GATHER:
    case ZYDIS_ISA_EXT_AVX512EVEX:
    case ZYDIS_ISA_EXT_F16C:
    case ZYDIS_ISA_EXT_FMA:
      return kVex;
    case ZYDIS_ISA_EXT_SSE:
    case ZYDIS_ISA_EXT_SSE2:
    case ZYDIS_ISA_EXT_SSE3:
    case ZYDIS_ISA_EXT_SSSE3:
    case ZYDIS_ISA_EXT_SSE4:
      break;
    default:
      return kNone;
  }
  // These came with SSE but use no vector register, and so have no VEX form.
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_CRC32:
    case ZYDIS_MNEMONIC_FISTTP:
    case ZYDIS_MNEMONIC_LFENCE:
    case ZYDIS_MNEMONIC_MFENCE:
    case ZYDIS_MNEMONIC_MOVNTI:
    case ZYDIS_MNEMONIC_POPCNT:
    case ZYDIS_MNEMONIC_SFENCE:
      return kNone;
    default:
      return decoded.meta.category == ZYDIS_CATEGORY_PREFETCH ? kNone : kSse;
  }
}

Instruction::Shift ShiftFormOf(const ZydisDecodedInstruction& decoded) {
  using enum Instruction::Shift;
  constexpr uint8_t kShiftByCl = 0xd3;
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_SARX:
    case ZYDIS_MNEMONIC_SHLX:
    case ZYDIS_MNEMONIC_SHRX:
      return kBmi2;
    case ZYDIS_MNEMONIC_SAR:
    case ZYDIS_MNEMONIC_SHL:
    case ZYDIS_MNEMONIC_SHR:
      // BMI2 has no shift of 8 or 16 bits.
      return decoded.opcode == kShiftByCl && decoded.operand_width >= 32 ? kLegacy : kNone;
    default:
      return kNone;
  }
}

// The address of a memory operand that is given relative to the next instruction.
std::optional<uint64_t> FixedAddressOf(const ZydisDecodedInstruction& decoded, uint64_t address) {
  if (decoded.raw.modrm.mod != 0 || decoded.raw.modrm.rm != 5) return std::nullopt;
  return address + decoded.length + static_cast<uint64_t>(decoded.raw.disp.value);
}

}  // namespace

std::optional<Instruction> DecodeInstruction(absl::string_view bytes, uint64_t address) {
  static const ZydisDecoder kDecoder = MakeDecoder(/*minimal=*/true);
  ZydisDecodedInstruction decoded;
  if (bytes.empty() || !ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&kDecoder, nullptr, bytes.data(),
                                                                   bytes.size(), &decoded))) {
    return std::nullopt;
  }
  Instruction instruction{
      .mnemonic = ZydisMnemonicGetString(decoded.mnemonic),
      .size = decoded.length,
      .level = LevelOf(decoded),
      .flow = FlowOf(decoded),
      .vector = VectorEncodingOf(decoded),
      .shift = ShiftFormOf(decoded),
      .is_filler =
          decoded.mnemonic == ZYDIS_MNEMONIC_NOP || decoded.mnemonic == ZYDIS_MNEMONIC_ENDBR64,
  };
  if (decoded.raw.imm[0].is_relative != 0) {
    instruction.target = address + decoded.length + decoded.raw.imm[0].value.u;
  } else if (instruction.flow == Instruction::Flow::kCall ||
             instruction.flow == Instruction::Flow::kJump) {
    instruction.pointer = FixedAddressOf(decoded, address);
  } else if (decoded.mnemonic == ZYDIS_MNEMONIC_LEA) {
    instruction.taken_address = FixedAddressOf(decoded, address);
  }
  return instruction;
}

std::optional<FirstArgument> DecodeFirstArgument(absl::string_view bytes, uint64_t address) {
  static const ZydisDecoder kDecoder = MakeDecoder(/*minimal=*/false);
  ZydisDecodedInstruction decoded;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
  if (bytes.empty() || !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&kDecoder, bytes.data(), bytes.size(),
                                                            &decoded, operands))) {
    return std::nullopt;
  }
  const bool is_move = decoded.mnemonic == ZYDIS_MNEMONIC_MOV;
  if ((!is_move && decoded.mnemonic != ZYDIS_MNEMONIC_LEA) ||
      operands[0].type != ZYDIS_OPERAND_TYPE_REGISTER ||
      (operands[0].reg.value != ZYDIS_REGISTER_RDI &&
       operands[0].reg.value != ZYDIS_REGISTER_EDI)) {
    return std::nullopt;
  }
  if (operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
    return FirstArgument{.value = operands[1].imm.value.u};
  }
  const std::optional<uint64_t> fixed = FixedAddressOf(decoded, address);
  if (!fixed) return std::nullopt;
  return FirstArgument{.value = *fixed, .is_pointer = is_move};
}

}  // namespace nodefit::matcher
