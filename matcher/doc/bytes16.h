#pragma once

// Compares 16 bytes at once, and gives the answers as a bit mask. For example,
//
//   const Bytes16 bytes = Bytes16::Load(text);
//   const uint32_t marks = (bytes.Equal('"') | bytes.Equal(',')).Mask();
//
// has bit i set where text[i] is a quote or a comma. Bytes16 uses SSE2 on x86-64 and NEON on arm64,
// and is PlainBytes16 elsewhere. Mask() is the costly step on NEON, so combine answers before it.

#include <array>
#include <cstddef>
#include <cstdint>

#if defined(__SSE2__)
#include <emmintrin.h>
#elif defined(__AARCH64EL__) && defined(__ARM_NEON)
#include <arm_neon.h>
#endif

namespace nodefit::doc {

// The version without vector instructions, which defines what the others do.
struct PlainBytes16 {
  // Where this is false, a loop over single bytes is faster than this type.
  static constexpr bool kIsVector = false;

  // REQUIRES: 16 bytes can be read at `at`, which need not be aligned.
  static PlainBytes16 Load(const char* at) {
    return Each([at](size_t i) { return at[i]; });
  }
  static PlainBytes16 Repeat(char byte) {
    return Each([byte](size_t) { return byte; });
  }

  // A comparison gives 0xFF for each byte of which it holds, and 0 for the others.
  PlainBytes16 Equal(char byte) const {
    return Each([&](size_t i) { return bytes[i] == static_cast<int8_t>(byte) ? -1 : 0; });
  }
  // The comparison is signed, so the bytes above 0x7F are below every ASCII character.
  PlainBytes16 Below(char byte) const {
    return Each([&](size_t i) { return bytes[i] < static_cast<int8_t>(byte) ? -1 : 0; });
  }
  PlainBytes16 operator|(PlainBytes16 other) const {
    return Each([&](size_t i) { return bytes[i] | other.bytes[i]; });
  }

  // Bit i is set if byte i is 0xFF. REQUIRES: each byte is 0xFF or 0.
  uint32_t Mask() const {
    uint32_t mask = 0;
    for (size_t i = 0; i < bytes.size(); ++i) mask |= static_cast<uint32_t>(bytes[i] & 1) << i;
    return mask;
  }

  template <typename ByteAt>
  static PlainBytes16 Each(ByteAt byte_at) {
    PlainBytes16 result{};
    for (size_t i = 0; i < result.bytes.size(); ++i) {
      result.bytes[i] = static_cast<int8_t>(byte_at(i));
    }
    return result;
  }

  std::array<int8_t, 16> bytes;
};

#if defined(__SSE2__)

struct Bytes16 {
  static constexpr bool kIsVector = true;

  static Bytes16 Load(const char* at) {
    return {_mm_loadu_si128(reinterpret_cast<const __m128i*>(at))};
  }
  static Bytes16 Repeat(char byte) { return {_mm_set1_epi8(byte)}; }

  Bytes16 Equal(char byte) const { return {_mm_cmpeq_epi8(bytes, Repeat(byte).bytes)}; }
  Bytes16 Below(char byte) const { return {_mm_cmplt_epi8(bytes, Repeat(byte).bytes)}; }
  Bytes16 operator|(Bytes16 other) const { return {_mm_or_si128(bytes, other.bytes)}; }

  uint32_t Mask() const { return static_cast<uint32_t>(_mm_movemask_epi8(bytes)); }

  __m128i bytes;
};

#elif defined(__AARCH64EL__) && defined(__ARM_NEON)

struct Bytes16 {
  static constexpr bool kIsVector = true;

  static Bytes16 Load(const char* at) { return {vld1q_u8(reinterpret_cast<const uint8_t*>(at))}; }
  static Bytes16 Repeat(char byte) { return {vdupq_n_u8(static_cast<uint8_t>(byte))}; }

  Bytes16 Equal(char byte) const { return {vceqq_u8(bytes, Repeat(byte).bytes)}; }
  Bytes16 Below(char byte) const {
    return {vcltq_s8(vreinterpretq_s8_u8(bytes), vreinterpretq_s8_u8(Repeat(byte).bytes))};
  }
  Bytes16 operator|(Bytes16 other) const { return {vorrq_u8(bytes, other.bytes)}; }

  // NEON has no instruction for this. Byte i of each half keeps only its bit i, and three rounds
  // of adding neighbours then gather each half into one byte.
  uint32_t Mask() const {
    uint8x16_t bits = vandq_u8(bytes, vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201)));
    bits = vpaddq_u8(bits, bits);
    bits = vpaddq_u8(bits, bits);
    bits = vpaddq_u8(bits, bits);
    return vgetq_lane_u16(vreinterpretq_u16_u8(bits), 0);
  }

  uint8x16_t bytes;
};

#else

using Bytes16 = PlainBytes16;

#endif

}  // namespace nodefit::doc
