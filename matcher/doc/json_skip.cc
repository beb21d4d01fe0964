#include "matcher/doc/json_skip.h"

#include <algorithm>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "matcher/doc/json_scan.h"

namespace nodefit::doc {
namespace {

// Each of these functions takes the start of a token, and returns its end or null.

const char* PastEscape(const char* at, const char* end) {
  if (end - at < 2) return nullptr;
  if (absl::StrContains(R"("\/bfnrt)", at[1])) return at + 2;
  if (at[1] != 'u' || end - at < 6 || !std::all_of(at + 2, at + 6, absl::ascii_isxdigit)) {
    return nullptr;
  }
  return absl::ascii_tolower(at[2]) == 'd' ? nullptr : at + 6;
}

const char* PastString(const char* at, const char* end) {
  for (++at; at != nullptr;) {
    at = FindStringStop(at, end);
    if (at == end) return nullptr;
    if (*at == '"') [[likely]] {
      return at + 1;
    }
    const bool is_ascii = static_cast<int8_t>(*at) >= 0;
    at = *at == '\\' ? PastEscape(at, end) : is_ascii ? nullptr : at + 1;
  }
  return nullptr;
}

const char* PastDigits(const char* at, const char* end) {
  constexpr ptrdiff_t kMostDigits = 20;
  const char* stop = std::find_if_not(at, end, absl::ascii_isdigit);
  return stop == at || stop - at > kMostDigits ? nullptr : stop;
}

const char* PastNumber(const char* at, const char* end) {
  if (*at == '-') ++at;
  const char* stop = PastDigits(at, end);
  if (stop == nullptr || (*at == '0' && stop != at + 1)) return nullptr;
  if (stop != end && *stop == '.') stop = PastDigits(stop + 1, end);
  return stop != nullptr && stop != end && absl::ascii_tolower(*stop) == 'e' ? nullptr : stop;
}

const char* PastWord(absl::string_view word, const char* at, const char* end) {
  return absl::StartsWith({at, static_cast<size_t>(end - at)}, word) ? at + word.size() : nullptr;
}

const char* PastScalar(const char* at, const char* end) {
  if (*at == '"') return PastString(at, end);
  if (*at == 't') return PastWord("true", at, end);
  if (*at == 'f') return PastWord("false", at, end);
  return *at == 'n' ? PastWord("null", at, end) : PastNumber(at, end);
}

// The token is a key with its colon.
const char* PastKey(const char* at, const char* end) {
  if (at == end || *at != '"') return nullptr;
  at = PastString(at, end);
  return at != nullptr && at != end && *at == ':' ? at + 1 : nullptr;
}

// The objects and arrays that are open, as one bit each.
class Nesting {
 public:
  bool empty() const { return depth_ == 0; }
  bool full() const { return depth_ == 64; }
  bool in_object() const { return (objects_ & 1) != 0; }
  char closer() const { return in_object() ? '}' : ']'; }
  void Open(bool object) {
    objects_ = objects_ << 1 | static_cast<uint64_t>(object);
    ++depth_;
  }
  void Close() {
    objects_ >>= 1;
    --depth_;
  }

 private:
  uint64_t objects_ = 0;
  int depth_ = 0;
};

const char* PastValue(const char* at, const char* end) {
  const std::optional<size_t> length = CompactJsonLength({at, static_cast<size_t>(end - at)});
  return length ? at + *length : nullptr;
}

// Walks as JsonCursor::ReadSelected() does, but copies text where that builds values. Its functions
// too take the start of a value, and return its end or null.
class Outliner {
 public:
  Outliner(const char* end, SetAside set_aside, std::string& outline)
      : end_(end), set_aside_(set_aside), outline_(outline) {}

  const char* Object(const char* at, const Selection& wanted) {
    return Items(at, '}', [&](const char* quote) -> const char* {
      if (*quote != '"') return nullptr;
      const char* stop = FindStringStop(quote + 1, end_);
      if (end_ - stop < 3 || stop[0] != '"' || stop[1] != ':') return nullptr;
      const absl::string_view key(quote + 1, stop - quote - 1);
      const Selection* below = wanted.Find(key);
      if (below == nullptr) return PastValue(stop + 2, end_);
      outline_.append(quote, stop + 2 - quote);
      if (!below->whole() || below->is_conditional() || stop[2] != '"')
        return Wanted(stop + 2, *below);
      const char* close = FindStringStop(stop + 3, end_);
      const bool is_aside = close != end_ && *close == '"' &&
                            set_aside_(wanted, key, absl::string_view(stop + 3, close - stop - 3));
      if (!is_aside) return Wanted(stop + 2, *below);
      outline_ += '*';
      return close + 1;
    });
  }

 private:
  const char* Wanted(const char* at, const Selection& wanted) {
    if (wanted.whole() || wanted.is_conditional()) {
      const char* past = PastValue(at, end_);
      if (past == nullptr) return nullptr;
      const absl::string_view json(at, past - at);
      if (!wanted.is_conditional() || wanted.wants_json() || wanted.MayOccurIn(json))
        outline_.append(at, json.size());
      outline_ += ',';
      return past;
    }
    if (*at == '{') return Object(at, wanted);
    if (*at != '[') return PastValue(at, end_);
    return Items(at, ']', [&](const char* item) {
      outline_ += ',';
      return *item == '{' ? Object(item, wanted) : PastValue(item, end_);
    });
  }

  template <typename PastItem>
  const char* Items(const char* at, char closer, PastItem past_item) {
    outline_ += *at++;
    for (bool is_first = true; at != end_ && *at != closer; is_first = false) {
      if (!is_first && (*at++ != ',' || at == end_)) return nullptr;
      at = past_item(at);
      if (at == nullptr) return nullptr;
    }
    outline_ += closer;
    return at == end_ ? nullptr : at + 1;
  }

  const char* const end_;
  const SetAside set_aside_;
  std::string& outline_;
};

}  // namespace

[[gnu::flatten]] std::optional<size_t> CompactJsonLength(absl::string_view text) {
  const char* at = text.begin();
  const char* const end = text.end();
  Nesting open;
  // Each round starts at a value, or at the key before it.
  while (true) {
    if (open.in_object()) at = PastKey(at, end);
    if (at == nullptr || at == end) return std::nullopt;
    if (*at == '{' || *at == '[') {
      if (open.full()) return std::nullopt;
      open.Open(*at++ == '{');
      if (at == end || *at != open.closer()) continue;
    } else if (at = PastScalar(at, end); at == nullptr) {
      return std::nullopt;
    }
    for (; !open.empty() && at != end && *at == open.closer(); ++at) open.Close();
    if (open.empty()) return at - text.begin();
    if (at == end || *at++ != ',') return std::nullopt;
  }
}

std::optional<size_t> OutlineCompactJson(absl::string_view text, const Selection& wanted,
                                         SetAside set_aside, std::string& outline) {
  if (!absl::StartsWith(text, "{")) return std::nullopt;
  const char* past = Outliner(text.end(), set_aside, outline).Object(text.begin(), wanted);
  return past != nullptr ? std::optional<size_t>(past - text.begin()) : std::nullopt;
}

}  // namespace nodefit::doc
