#include "extender/images/entry_point/shell_syntax.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace nodefit::entry_point {
namespace {

using PieceKind = ShellPiece::Kind;

constexpr size_t kMaxShellNesting = 64;
constexpr size_t kMaxShellPieces = 100'000;

bool IsNameCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

// The word's text if it has no quotes and no expansions, as a reserved word must. Otherwise empty.
absl::string_view BareText(const ShellWord& word) {
  const bool bare = word.size() == 1 && word[0].kind == PieceKind::kText && !word[0].quoted;
  return bare ? absl::string_view(word[0].text) : "";
}

// `inside` is what stands between "${" and "}".
ShellPiece BracedVariable(absl::string_view inside) {
  if (inside == "@") return {PieceKind::kVariable, "@"};
  if (inside == "BASH_SOURCE[0]") return {PieceKind::kVariable, "0"};
  if (inside == "0%/*") return {PieceKind::kScriptFolder};
  const size_t length =
      std::find_if_not(inside.begin(), inside.end(), IsNameCharacter) - inside.begin();
  absl::string_view rest = inside.substr(length);
  const bool plain = rest.empty() || (absl::ConsumePrefix(&rest, ":-") &&
                                      rest.find_first_of("$`'\"\\") == absl::string_view::npos);
  if (length == 0 || !plain) return {PieceKind::kUnknown};
  return {.kind = PieceKind::kVariable,
          .text = std::string(inside.substr(0, length)),
          .fallback = std::string(rest)};
}

// Cuts a script into words. Any fault sets failed() and consumes the rest.
class ShellScanner {
 public:
  explicit ShellScanner(absl::string_view script) : rest_(script) {}

  bool failed() const { return failed_; }
  absl::string_view rest() const { return rest_; }
  bool Take(absl::string_view text) { return absl::ConsumePrefix(&rest_, text); }
  void Fail() {
    failed_ = true;
    rest_ = {};
  }

  void SkipBlanksAndComment() {
    while (Take(" ") || Take("\t") || Take("\\\n")) continue;
    if (absl::StartsWith(rest_, "#")) TakeUpTo('\n');
  }

  absl::string_view TakeLine() {
    const absl::string_view line = TakeUpTo('\n');
    Take("\n");
    return line;
  }

  // Returns the text before the `closer` that matches an opener which has just been taken.
  absl::string_view TakeEnclosed(char closer, size_t depth = 0) {
    const absl::string_view start = rest_;
    while (!rest_.empty() && depth < kMaxShellNesting) {
      const char c = TakeOne();
      if (c == closer) return start.substr(0, start.size() - rest_.size() - 1);
      if (c == '\\' && closer != '\'') TakeOne();
      if (closer == '\'' || closer == '`') continue;
      if (c == '$' && Take("{")) {
        TakeEnclosed('}', depth + 1);
      } else if ((c == '$' && Take("(")) || (c == '(' && closer == ')')) {
        TakeEnclosed(')', depth + 1);
      } else if (c == '"' || c == '`' || (c == '\'' && closer != '"')) {
        TakeEnclosed(c, depth + 1);
      } else if (closer == ')' && absl::ascii_isspace(c) && Take("#")) {
        TakeUpTo('\n');
      }
    }
    Fail();
    return "";
  }

  ShellWord TakeWord() {
    ShellWord word;
    bool quoted = false;
    while (!rest_.empty() && (quoted || !absl::StrContains(" \t\n;&|<>()", rest_[0]))) {
      if (Take("\\\n")) continue;
      const char c = TakeOne();
      if (c == '"') {
        // Empty quotes make a word too.
        if (!quoted && absl::StartsWith(rest_, "\"")) AddText("", true, word);
        quoted = !quoted;
      } else if (c == '\'' && !quoted) {
        AddText(TakeEnclosed('\''), true, word);
      } else if (c == '\\') {
        AddText(std::string(1, TakeOne()), true, word);
      } else if (c == '`') {
        Add(Substitution(TakeEnclosed('`')), quoted, word);
      } else if (c == '$') {
        Add(TakeExpansion(quoted), quoted, word);
      } else if (!quoted && (c == '*' || c == '?')) {
        Add({PieceKind::kUnknown}, false, word);
      } else {
        AddText(std::string(1, c), quoted, word);
        if (c == '=' && !quoted && Take("(")) {  // An array.
          TakeEnclosed(')');
          Add({PieceKind::kUnknown}, false, word);
        }
      }
    }
    if (quoted) Fail();
    return word;
  }

 private:
  char TakeOne() {
    if (rest_.empty()) return '\0';
    const char c = rest_[0];
    rest_.remove_prefix(1);
    return c;
  }

  absl::string_view TakeUpTo(char end) {
    const absl::string_view taken = rest_.substr(0, rest_.find(end));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  static ShellPiece Substitution(absl::string_view command) {
    const bool is_folder =
        absl::StrReplaceAll(command, {{"\"", ""}, {" -- ", " "}}) == "dirname $0";
    return {is_folder ? PieceKind::kScriptFolder : PieceKind::kUnknown};
  }

  ShellPiece TakeExpansion(bool quoted) {
    if (Take("(")) return Substitution(TakeEnclosed(')'));
    if (Take("{")) return BracedVariable(TakeEnclosed('}'));
    if (Take("@") || (!quoted && Take("*"))) return {PieceKind::kVariable, "@"};
    if (!rest_.empty() && absl::StrContains("*#?$!-", rest_[0])) {
      TakeOne();
      return {PieceKind::kUnknown};
    }
    std::string name;
    while (!rest_.empty() && IsNameCharacter(rest_[0]) &&
           (name.empty() || !absl::ascii_isdigit(name[0]))) {
      name += TakeOne();
    }
    if (name.empty()) return {PieceKind::kUnknown};
    return {PieceKind::kVariable, name == "BASH_SOURCE" ? "0" : name};
  }

  void Add(ShellPiece piece, bool quoted, ShellWord& word) {
    if (++pieces_ > kMaxShellPieces) Fail();
    piece.quoted = quoted;
    word.push_back(std::move(piece));
  }

  void AddText(absl::string_view text, bool quoted, ShellWord& word) {
    if (word.empty() || word.back().kind != PieceKind::kText || word.back().quoted != quoted) {
      Add({}, quoted, word);
    }
    absl::StrAppend(&word.back().text, text);
  }

  absl::string_view rest_;
  size_t pieces_ = 0;
  bool failed_ = false;
};

// Groups words into commands, and keeps track of the blocks that are open.
class ShellParser {
 public:
  explicit ShellParser(absl::string_view script) : in_(script) {}

  std::optional<std::vector<ShellCommand>> Parse() && {
    for (in_.SkipBlanksAndComment(); !in_.rest().empty(); in_.SkipBlanksAndComment()) {
      if (!TakeRedirection() && !TakeOperator()) AddWord(in_.TakeWord());
    }
    EndCommand();
    if (in_.failed() || !blocks_.empty()) return std::nullopt;
    return std::move(commands_);
  }

 private:
  enum class Block { kIf, kCase, kLoop, kBraces, kParentheses };
  struct OpenBlock {
    Block block;
    bool in_function;
  };

  bool Within(Block block) const { return !blocks_.empty() && blocks_.back().block == block; }

  void Open(Block block) {
    if (blocks_.size() == kMaxShellNesting) return in_.Fail();
    blocks_.push_back({block, std::exchange(body_follows_, false) || InFunction()});
    next_ = {};
  }
  void Close(Block block) {
    if (!Within(block)) return in_.Fail();
    blocks_.pop_back();
  }
  bool InFunction() const { return !blocks_.empty() && blocks_.back().in_function; }

  void EndCommand() {
    if (next_.words.empty()) return;
    next_.conditional |= !blocks_.empty();
    next_.in_function = InFunction();
    commands_.push_back(std::exchange(next_, {}));
  }

  bool TakeRedirection() {
    if (in_.Take("<(") || in_.Take(">(")) {
      in_.TakeEnclosed(')');
      return true;
    }
    const bool here_string = in_.Take("<<<");
    const bool here_document = !here_string && (in_.Take("<<-") || in_.Take("<<"));
    if (!here_string && !here_document && !in_.Take("&>") && !in_.Take(">") && !in_.Take("<")) {
      return false;
    }
    if (!in_.Take(">") && !in_.Take("&")) in_.Take("|");
    in_.SkipBlanksAndComment();
    std::string target;
    for (const ShellPiece& piece : in_.TakeWord()) target += piece.text;
    if (here_document) document_ends_.push_back(std::move(target));
    return true;
  }

  void SkipHereDocuments() {
    for (const std::string& end : std::exchange(document_ends_, {})) {
      while (!in_.rest().empty()) {
        if (absl::StripLeadingAsciiWhitespace(in_.TakeLine()) == end) break;
      }
    }
  }

  bool TakeOperator() {
    if (in_.Take("\n")) {
      EndCommand();
      SkipHereDocuments();
    } else if (in_.Take(";;")) {
      EndCommand();
      pattern_follows_ = true;
    } else if (in_.Take(";")) {
      EndCommand();
    } else if (in_.Take("&&")) {
      EndCommand();
      next_.after_and = true;
    } else if (in_.Take("||")) {
      EndCommand();
      next_.conditional = true;
    } else if (in_.Take("|") || in_.Take("&")) {
      next_.conditional = !next_.words.empty();
      EndCommand();
    } else if (pattern_follows_ && in_.Take("(")) {
      pattern_follows_ = false;  // A pattern may have this before it, and it opens nothing.
    } else if (in_.Take("((")) {
      in_.TakeEnclosed(')');
      if (!in_.Take(")")) Open(Block::kParentheses);
    } else if (in_.Take("(")) {
      in_.SkipBlanksAndComment();
      if (in_.Take(")")) {  // "name() {" defines a function.
        next_ = {};
        body_follows_ = true;
      } else {
        EndCommand();
        Open(Block::kParentheses);
      }
    } else if (in_.Take(")")) {
      if (Within(Block::kCase)) {
        next_ = {};  // The words were a pattern.
        pattern_follows_ = false;
      } else {
        EndCommand();
        Close(Block::kParentheses);
      }
    } else {
      return false;
    }
    return true;
  }

  void AddWord(ShellWord word) {
    const absl::string_view text = BareText(word);
    const absl::string_view after = in_.rest().substr(0, 1);
    const bool is_descriptor =
        text.size() == 1 && absl::ascii_isdigit(text[0]) && (after == ">" || after == "<");
    const bool is_pattern = Within(Block::kCase) && (after == ")" || after == "|");
    if (word.empty() || is_descriptor) return;
    if (next_.words.empty() && !is_pattern && TakeReservedWord(text)) return;
    next_.words.push_back(std::move(word));
  }

  // Returns whether the word is no part of a command. "for" and "case" stay, as the name of a
  // command whose arguments are the rest of their line.
  bool TakeReservedWord(absl::string_view word) {
    if (word == "for" || word == "select" || word == "case") {
      Open(word == "case" ? Block::kCase : Block::kLoop);
      pattern_follows_ = word == "case";
      return false;
    }
    if (word == "if") {
      Open(Block::kIf);
    } else if (word == "while" || word == "until") {
      Open(Block::kLoop);
    } else if (word == "{") {
      Open(Block::kBraces);
    } else if (word == "fi") {
      Close(Block::kIf);
    } else if (word == "esac") {
      Close(Block::kCase);
      pattern_follows_ = false;
    } else if (word == "done") {
      Close(Block::kLoop);
    } else if (word == "}") {
      Close(Block::kBraces);
    } else if (word == "function") {
      in_.SkipBlanksAndComment();
      in_.TakeWord();
      body_follows_ = true;
    } else {
      return word == "then" || word == "elif" || word == "else" || word == "do" || word == "!";
    }
    return true;
  }

  ShellScanner in_;
  std::vector<ShellCommand> commands_;
  ShellCommand next_;
  std::vector<OpenBlock> blocks_;
  bool pattern_follows_ = false;            // In a `case`, before a branch.
  bool body_follows_ = false;               // The next block is a function's.
  std::vector<std::string> document_ends_;  // Of the here-documents that start on the next line.
};

}  // namespace

std::optional<std::vector<ShellCommand>> ParseShell(absl::string_view script) {
  return ShellParser(script).Parse();
}

}  // namespace nodefit::entry_point
