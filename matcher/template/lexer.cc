#include "matcher/template/lexer.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"

namespace nodefit::matcher::tmpl {
namespace {

bool IsBlank(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }
bool IsWordByte(char c) { return absl::ascii_isalnum(c) || c == '_' || (c & 0x80) != 0; }
bool IsNumberByte(char c) { return IsWordByte(c) || c == '.'; }

class Lexer {
 public:
  explicit Lexer(absl::string_view source) : rest_(source) {}

  absl::StatusOr<std::vector<Token>> Run() && {
    while (!rest_.empty()) {
      absl::string_view text = Take(rest_.find("{{"));
      const bool trims = Peek(2) == '-' && IsBlank(Peek(3));
      while (trims && !text.empty() && IsBlank(text.back())) text.remove_suffix(1);
      if (!text.empty()) Add(Token::Kind::kText, text);
      if (rest_.empty()) break;
      Take(trims ? 4 : 2);
      NODEFIT_RETURN_IF_ERROR(absl::StartsWith(rest_, "/*") ? Comment() : Action());
    }
    Add(Token::Kind::kEnd, "");
    return std::move(tokens_);
  }

 private:
  char Peek(size_t offset) const { return offset < rest_.size() ? rest_[offset] : '\0'; }
  absl::string_view Take(size_t count) {
    const absl::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    line_ += static_cast<int>(std::count(taken.begin(), taken.end(), '\n'));
    return taken;
  }
  // Takes `count` bytes, and then those for which `belongs` holds.
  absl::string_view TakeWhile(size_t count, bool (*belongs)(char)) {
    while (belongs(Peek(count))) ++count;
    return Take(count);
  }
  void Add(Token::Kind kind, absl::string_view text) {
    tokens_.push_back({kind, std::string(text), line_, std::exchange(after_space_, false)});
  }

  bool TakeClose() {
    if (absl::StartsWith(rest_, "}}")) {
      Take(2);
      return true;
    }
    if (!IsBlank(Peek(0)) || !absl::StartsWith(rest_.substr(1), "-}}")) return false;
    TakeWhile(4, IsBlank);
    return true;
  }

  absl::Status Comment() {
    const size_t end = rest_.find("*/", 2);
    if (end == absl::string_view::npos) return ErrorInLine(line_, "the comment is not closed");
    Take(end + 2);
    return TakeClose() ? absl::OkStatus() : ErrorInLine(line_, "}} must follow the comment");
  }

  absl::Status Action() {
    const int first_line = line_;
    Add(Token::Kind::kOpen, "{{");
    while (!TakeClose()) {
      if (rest_.empty()) return ErrorInLine(first_line, "{{ is not closed");
      NODEFIT_RETURN_IF_ERROR(NextInAction());
    }
    Add(Token::Kind::kClose, "}}");
    return absl::OkStatus();
  }

  absl::Status NextInAction() {
    const char c = Peek(0);
    if (c == '"' || c == '`') return String(c);
    if (IsBlank(c)) {
      Take(1);
      after_space_ = true;
    } else if (absl::ascii_isdigit(c) ||
               (absl::StrContains("+-.", c) && absl::ascii_isdigit(Peek(1)))) {
      Add(Token::Kind::kNumber, TakeWhile(1, IsNumberByte));
    } else if (c == '.') {
      const absl::string_view name = TakeWhile(1, IsWordByte).substr(1);
      Add(name.empty() ? Token::Kind::kDot : Token::Kind::kField, name.empty() ? "." : name);
    } else if (c == '$' || IsWordByte(c)) {
      Add(c == '$' ? Token::Kind::kVariable : Token::Kind::kWord, TakeWhile(1, IsWordByte));
    } else if (absl::StrContains("|(),=", c) || absl::StartsWith(rest_, ":=")) {
      Add(Token::Kind::kSymbol, Take(c == ':' ? 2 : 1));
    } else if (c == '\'') {
      return ErrorInLine(line_, "character constants are not supported; use double quotes");
    } else {
      return ErrorInLine(line_, absl::StrCat("unexpected ", Quoted(rest_.substr(0, 1)),
                                             c == '-' ? "; to read such a key, use index" : ""));
    }
    return absl::OkStatus();
  }

  absl::Status String(char quote) {
    const bool raw = quote == '`';
    size_t end = 1;
    while (end < rest_.size() && rest_[end] != quote && (raw || rest_[end] != '\n')) {
      end += !raw && rest_[end] == '\\' ? 2 : 1;
    }
    if (Peek(end) != quote) return ErrorInLine(line_, "the string is not closed");
    const absl::string_view body = Take(end + 1).substr(1, end - 1);
    std::string text(body);
    if (!raw && !absl::CUnescape(body, &text)) {
      return ErrorInLine(line_, absl::StrCat("invalid escape in ", Quoted(body)));
    }
    Add(Token::Kind::kString, text);
    return absl::OkStatus();
  }

  absl::string_view rest_;
  int line_ = 1;
  bool after_space_ = false;
  std::vector<Token> tokens_;
};

}  // namespace

absl::StatusOr<std::vector<Token>> Tokenize(absl::string_view source) {
  return Lexer(source).Run();
}

absl::Status ErrorInLine(int line, absl::string_view cause) {
  return absl::InvalidArgumentError(absl::StrCat("line ", line, ": ", cause));
}

}  // namespace nodefit::matcher::tmpl
