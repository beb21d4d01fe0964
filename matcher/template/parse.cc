#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/template/lexer.h"
#include "matcher/template/syntax.h"
#include "matcher/template/template.h"

namespace nodefit::matcher::tmpl {
namespace {

class Parser {
 public:
  explicit Parser(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

  absl::StatusOr<Syntax> Run() && {
    NODEFIT_ASSIGN_OR_RETURN(std::vector<Statement> statements, Statements(0));
    if (!Is(Token::Kind::kEnd))
      return Error(absl::StrCat(Peek().text, " has no if, with or range"));
    return Syntax{std::move(statements), slots_};
  }

 private:
  const Token& Peek(size_t ahead = 0) const {
    return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
  }
  bool Is(Token::Kind kind, size_t ahead = 0) const { return Peek(ahead).kind == kind; }
  // Whether the token is this keyword or symbol.
  bool Is(absl::string_view text, size_t ahead = 0) const {
    return (Is(Token::Kind::kWord, ahead) || Is(Token::Kind::kSymbol, ahead)) &&
           Peek(ahead).text == text;
  }
  template <typename T>
  bool Take(T wanted) {
    const bool found = Is(wanted);
    if (found) ++next_;
    return found;
  }
  absl::Status Error(absl::string_view cause) const { return ErrorInLine(Peek().line, cause); }
  absl::Status Expected(absl::string_view what) const {
    return Error(absl::StrCat("expected ", what, ", found ", Quoted(Peek().text)));
  }
  absl::Status Close() { return Take(Token::Kind::kClose) ? absl::OkStatus() : Expected("}}"); }
  absl::Status CheckDepth(int depth) const {
    if (depth <= kMaxNesting) return absl::OkStatus();
    return Error(absl::StrCat("nested deeper than the limit of ", kMaxNesting));
  }

  // Stops at the end, or at the keyword `else` or `end`.
  absl::StatusOr<std::vector<Statement>> Statements(int depth) {
    std::vector<Statement> statements;
    const size_t outer = scope_.size();
    while (!Is(Token::Kind::kEnd)) {
      if (Is(Token::Kind::kText)) {
        statements.push_back({.line = Peek().line, .text = Peek().text});
        ++next_;
        continue;
      }
      Take(Token::Kind::kOpen);
      if (Is("else") || Is("end")) break;
      NODEFIT_ASSIGN_OR_RETURN(statements.emplace_back(), Action(depth));
    }
    scope_.resize(outer);
    return statements;
  }

  absl::StatusOr<Statement> Action(int depth) {
    const std::string keyword = Peek().text;
    Statement statement{.kind = Statement::Kind::kAction, .line = Peek().line};
    if (Is("if")) statement.kind = Statement::Kind::kIf;
    if (Is("with")) statement.kind = Statement::Kind::kWith;
    if (Is("range")) statement.kind = Statement::Kind::kRange;
    const bool block = statement.kind != Statement::Kind::kAction;
    if (block) ++next_;
    const size_t outer = scope_.size();
    NODEFIT_RETURN_IF_ERROR(Assignment(statement, depth));
    NODEFIT_RETURN_IF_ERROR(Close());
    if (!block) return statement;

    NODEFIT_ASSIGN_OR_RETURN(statement.body, Statements(depth + 1));
    if (Take("else")) {
      if (keyword != "range" && Is(keyword)) {  // "else if" shares its `end` with the first `if`.
        NODEFIT_ASSIGN_OR_RETURN(statement.otherwise.emplace_back(), Action(depth + 1));
        scope_.resize(outer);
        return statement;
      }
      NODEFIT_RETURN_IF_ERROR(Close());
      NODEFIT_ASSIGN_OR_RETURN(statement.otherwise, Statements(depth + 1));
    }
    if (!Take("end")) return ErrorInLine(statement.line, keyword + " has no end");
    NODEFIT_RETURN_IF_ERROR(Close());
    scope_.resize(outer);
    return statement;
  }

  // A pipeline, after any variables that it declares or assigns.
  absl::Status Assignment(Statement& statement, int depth) {
    std::vector<std::string> names;
    const bool pair =
        statement.kind == Statement::Kind::kRange && Is(",", 1) && Is(Token::Kind::kVariable, 2);
    const size_t sign = pair ? 3 : 1;
    const bool declares = Is(":=", sign);
    if (Is(Token::Kind::kVariable) && (declares || Is("=", sign))) {
      for (size_t i = 0; i < sign; i += 2) names.push_back(Peek(i).text);
      next_ += sign + 1;
    }
    NODEFIT_ASSIGN_OR_RETURN(statement.value, Pipeline(depth));
    for (const std::string& name : names) {
      if (declares) scope_.emplace_back(name, slots_++);
      NODEFIT_ASSIGN_OR_RETURN(statement.targets.emplace_back(), SlotOf(name));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<size_t> SlotOf(const std::string& name) const {
    for (auto each = scope_.rbegin(); each != scope_.rend(); ++each) {
      if (each->first == name) return each->second;
    }
    return Error(absl::StrCat("variable ", Printable(name), " is not defined"));
  }

  // Moves `depth` on by the stages, because each wraps all those before it.
  absl::StatusOr<Operand> Pipeline(int& depth) {
    Operand result;
    bool piped = false;
    do {
      NODEFIT_RETURN_IF_ERROR(CheckDepth(++depth));
      const bool calls = IsFunction();
      if (piped && !calls) return Expected("a function after |");
      NODEFIT_ASSIGN_OR_RETURN(Operand stage, calls ? Callee() : Term(depth));
      const int outer = depth;
      while (calls && !Is(Token::Kind::kClose) && !Is("|") && !Is(")")) {
        if (!Peek().follows_space) return Expected("a space");
        int inner = outer;
        NODEFIT_ASSIGN_OR_RETURN(stage.arguments.emplace_back(), Term(inner));
        depth = std::max(depth, inner);
      }
      if (piped) stage.arguments.push_back(std::move(result));
      if (calls) {
        NODEFIT_RETURN_IF_ERROR(CheckArgumentCount(stage));
      }
      result = std::move(stage);
      piped = true;
    } while (Take("|"));
    return result;
  }

  bool IsFunction() const {
    return Is(Token::Kind::kWord) && !Is("true") && !Is("false") && !Is("nil");
  }

  absl::StatusOr<Operand> Callee() {
    std::vector<absl::string_view> names;
    for (const Function& function : Functions()) {
      if (Take(function.name)) return Operand{.kind = Operand::Kind::kCall, .function = &function};
      names.push_back(function.name);
    }
    return Error(
        absl::StrCat(Quoted(Peek().text), " is not supported; ", Suggest(Peek().text, names)));
  }

  absl::Status CheckArgumentCount(const Operand& call) const {
    const Function& function = *call.function;
    const size_t count = call.arguments.size();
    if (count >= function.least_arguments && count <= function.most_arguments) {
      return absl::OkStatus();
    }
    return Error(absl::StrCat(function.name, " takes ", function.least_arguments,
                              function.most_arguments > function.least_arguments ? " or more" : "",
                              " arguments, not ", count));
  }

  absl::StatusOr<Operand> Term(int& depth) {
    const Token& token = Peek();
    if (IsFunction()) {
      NODEFIT_RETURN_IF_ERROR(Callee().status());
      return Error(absl::StrCat("put the call of ", token.text, " in parentheses"));
    }
    Operand operand{.kind = Operand::Kind::kDot};
    if (Take(Token::Kind::kDot)) return operand;
    if (Take(Token::Kind::kField)) {
      operand.fields.push_back(token.text);
    } else if (Take(Token::Kind::kVariable)) {
      operand.kind = Operand::Kind::kVariable;
      NODEFIT_ASSIGN_OR_RETURN(operand.slot, SlotOf(token.text));
    } else if (Take("(")) {
      NODEFIT_ASSIGN_OR_RETURN(operand, Pipeline(depth));
      if (!Take(")")) return Expected(")");
    } else {
      NODEFIT_ASSIGN_OR_RETURN(Datum constant, Constant());
      return Operand{.constant = std::move(constant)};
    }
    for (; Is(Token::Kind::kField) && !Peek().follows_space; ++next_) {
      operand.fields.push_back(Peek().text);
    }
    return operand;
  }

  absl::StatusOr<Datum> Constant() {
    const std::string& text = Peek().text;
    if (Take(Token::Kind::kString)) return Datum::String(text);
    if (Take("true") || Take("false")) return Datum::Bool(text == "true");
    if (Take("nil")) return Datum();
    if (!Take(Token::Kind::kNumber)) return Expected("a value");
    char* end = nullptr;
    errno = 0;
    const int64_t number = std::strtoll(text.c_str(), &end, 0);
    if (*end == '\0' && errno == 0) return Datum::Int(number);
    return Error(
        absl::StrCat("the number ", Quoted(text), " is not supported; only 64-bit integers are"));
  }

  std::vector<Token> tokens_;
  size_t next_ = 0;
  std::vector<std::pair<std::string, size_t>> scope_ = {{"$", 0}};  // Names with their slots.
  size_t slots_ = 1;
};

}  // namespace

absl::StatusOr<Template> Template::Parse(absl::string_view source) {
  if (source.size() > kMaxSourceBytes) {
    return ErrorInLine(1, absl::StrCat("longer than the limit of ", kMaxSourceBytes >> 10, " KiB"));
  }
  NODEFIT_ASSIGN_OR_RETURN(std::vector<Token> tokens, Tokenize(source));
  NODEFIT_ASSIGN_OR_RETURN(Syntax syntax, Parser(std::move(tokens)).Run());
  return Template(std::make_shared<const Syntax>(std::move(syntax)));
}

}  // namespace nodefit::matcher::tmpl
