// Holds the vectorised scans against plain loops. It links no library, so that it can be compiled
// for another processor in a second or two; test/cli/test_vector_scans.py does that.

#include <array>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "matcher/doc/bytes16.h"
#include "matcher/doc/json_scan.h"

namespace nodefit::doc {
namespace {

// The same numbers on every processor.
size_t RandomBelow(size_t bound) {
  static uint64_t state = 1;
  state = state * 6364136223846793005 + 1442695040888963407;
  return (state >> 33) % bound;
}

void Require(bool holds, const char* what) {
  if (holds) return;
  std::printf("%s differs from the plain version\n", what);
  std::exit(1);
}

template <typename Bytes>
std::array<uint32_t, 4> MasksOf(const char* text, char byte) {
  const Bytes bytes = Bytes::Load(text);
  return {bytes.Equal(byte).Mask(), bytes.Below(byte).Mask(),
          (bytes.Equal(byte) | bytes.Below(' ')).Mask(),
          (bytes | Bytes::Repeat(0x20)).Equal(byte).Mask()};
}

// Every byte meets every other, at every position and alignment.
void CheckComparisons() {
  std::array<char, 256 + 16> text{};
  for (size_t i = 0; i < text.size(); ++i) text[i] = static_cast<char>(i * 37);
  for (size_t start = 0; start < 256; ++start) {
    for (int value = 0; value < 256; ++value) {
      const auto byte = static_cast<char>(value);
      Require(MasksOf<Bytes16>(&text[start], byte) == MasksOf<PlainBytes16>(&text[start], byte),
              "a comparison");
    }
  }
}

void CheckEveryMask() {
  for (uint32_t mask = 0; mask <= 0xFFFF; ++mask) {
    std::array<char, 16> text{};
    for (size_t i = 0; i < text.size(); ++i) text[i] = static_cast<char>((mask >> i) & 1);
    Require(Bytes16::Load(text.data()).Equal(1).Mask() == mask, "a mask");
  }
}

void CheckStringStops() {
  for (int byte = 0; byte < 256; ++byte) {
    const bool stops = byte < ' ' || byte > 0x7F || byte == '"' || byte == '\\';
    for (size_t at = 0; at < 40; ++at) {
      std::string text(40, 'a');
      text[at] = static_cast<char>(byte);
      const char* end = text.data() + text.size();
      Require(FindStringStop(text.data(), end) == (stops ? &text[at] : end), "FindStringStop()");
    }
  }
}

void AppendNested(int depth, std::string& out) {
  static constexpr std::array kParts = {"a", "]", "}", "{", "[", "\xC3\xA9", "  ", "\\\"", "\\\\"};
  const bool is_list = RandomBelow(2) == 0;
  out += is_list ? '[' : '{';
  for (size_t left = RandomBelow(6); left > 0; --left) {
    // Most strings have no backslash, since a block with one is scanned byte by byte.
    const size_t kinds = kParts.size() - (RandomBelow(10) == 0 ? 0 : 2);
    out += '"';
    for (size_t length = RandomBelow(40); length > 0; --length) out += kParts[RandomBelow(kinds)];
    out += "\":";
    if (depth > 0) AppendNested(depth - 1, out);
  }
  out += is_list ? ']' : '}';
}

void CheckBrackets() {
  for (int round = 0; round < 2000; ++round) {
    std::string text;
    AppendNested(3, text);
    const size_t length = text.size();
    text.append(100, ']');
    Require(BracketScanner().Scan({text.data(), text.size()}) == length, "BracketScanner");
    Require(BracketScanner().Scan({text.data(), length - 1}) == BracketScanner::kUnfinished,
            "BracketScanner on a part");
  }
}

}  // namespace
}  // namespace nodefit::doc

int main() {
  nodefit::doc::CheckComparisons();
  nodefit::doc::CheckEveryMask();
  nodefit::doc::CheckStringStops();
  nodefit::doc::CheckBrackets();
  std::puts(nodefit::doc::Bytes16::kIsVector ? "vector" : "plain");
}
