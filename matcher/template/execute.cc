#include "absl/strings/str_cat.h"
#include "matcher/base/status_macros.h"
#include "matcher/base/text.h"
#include "matcher/doc/documents.h"
#include "matcher/template/lexer.h"
#include "matcher/template/syntax.h"
#include "matcher/template/template.h"

namespace nodefit::matcher::tmpl {
namespace {

class Execution {
 public:
  Execution(const Syntax& syntax, absl::FunctionRef<bool(size_t)> spend)
      : syntax_(syntax), spend_(spend), slots_(syntax.slots) {}

  absl::StatusOr<std::string> Run(const Datum& data) && {
    slots_[0] = data;
    absl::Status status = Charge(slots_.size() * sizeof(Datum));
    if (status.ok()) status = RunAll(syntax_.statements, data);
    if (!status.ok()) return ErrorInLine(line_, status.message());
    return std::move(out_);
  }

 private:
  // For one operation on this many bytes.
  absl::Status Charge(size_t bytes) {
    constexpr size_t kStepsPerOperation = 2;
    constexpr size_t kTextBytesPerStep = 8;
    const size_t steps = kStepsPerOperation + bytes / kTextBytesPerStep;
    steps_ += steps;
    if (spend_(steps) && steps_ <= kMaxSteps) return absl::OkStatus();
    return absl::ResourceExhaustedError("the template takes more steps than the limit");
  }

  static absl::Status CheckLength(const std::string& text) {
    if (text.size() <= kMaxTextBytes) return absl::OkStatus();
    return absl::ResourceExhaustedError(
        absl::StrCat("the text is longer than the limit of ", kMaxTextBytes >> 10, " KiB"));
  }

  absl::Status RunAll(const std::vector<Statement>& statements, const Datum& dot) {
    for (const Statement& statement : statements) {
      line_ = statement.line;
      NODEFIT_RETURN_IF_ERROR(RunOne(statement, dot));
    }
    return absl::OkStatus();
  }

  absl::Status RunOne(const Statement& statement, const Datum& dot) {
    if (statement.kind == Statement::Kind::kText) return Print(Datum::String(statement.text));
    NODEFIT_ASSIGN_OR_RETURN(const Datum value, Evaluate(statement.value, dot));
    for (const size_t slot : statement.targets) slots_[slot] = value;
    switch (statement.kind) {
      case Statement::Kind::kAction:
        return statement.targets.empty() ? Print(value) : absl::OkStatus();
      case Statement::Kind::kRange:
        return Range(statement, value, dot);
      default:
        if (!value.IsTrue()) return RunAll(statement.otherwise, dot);
        return RunAll(statement.body, statement.kind == Statement::Kind::kWith ? value : dot);
    }
  }

  absl::Status Print(const Datum& value) {
    const size_t before = out_.size();
    if (value.kind() == Datum::Kind::kNil) {
      out_ += "<no value>";
    } else {
      value.AppendTo(out_);
    }
    NODEFIT_RETURN_IF_ERROR(Charge(out_.size() - before));
    return CheckLength(out_);
  }

  absl::Status Range(const Statement& range, const Datum& over, const Datum& dot) {
    const bool counts = over.kind() == Datum::Kind::kInt;
    if (over.kind() == Datum::Kind::kBool || over.kind() == Datum::Kind::kString ||
        (counts && range.targets.size() > 1)) {
      return absl::InvalidArgumentError(absl::StrCat("cannot range over ", over.TypeName()));
    }
    const int64_t count = counts ? over.number() : static_cast<int64_t>(over.entries().size());
    for (int64_t i = 0; i < count; ++i) {
      const Datum key =
          over.kind() == Datum::Kind::kMap ? Datum::String(over.entries()[i].first) : Datum::Int(i);
      const Datum& item = counts ? key : over.entries()[i].second;
      NODEFIT_RETURN_IF_ERROR(Charge(key.text().size() + item.text().size()));
      if (range.targets.size() > 1) slots_[range.targets.front()] = key;
      if (!range.targets.empty()) slots_[range.targets.back()] = item;
      NODEFIT_RETURN_IF_ERROR(RunAll(range.body, item));
    }
    return count > 0 ? absl::OkStatus() : RunAll(range.otherwise, dot);
  }

  absl::StatusOr<Datum> Evaluate(const Operand& operand, const Datum& dot) {
    Datum called;
    const Datum* value = &operand.constant;
    if (operand.kind == Operand::Kind::kDot) value = &dot;
    if (operand.kind == Operand::Kind::kVariable) value = &slots_[operand.slot];
    if (operand.kind == Operand::Kind::kCall) {
      NODEFIT_ASSIGN_OR_RETURN(called, Call(operand, dot));
      value = &called;
    }
    for (const std::string& field : operand.fields) {
      NODEFIT_RETURN_IF_ERROR(Charge(field.size()));
      const Datum* member = value->Find(field);
      if (member == nullptr) {
        return absl::InvalidArgumentError(
            absl::StrCat("the ", value->TypeName(), " has no key ", Quoted(field)));
      }
      value = member;
    }
    NODEFIT_RETURN_IF_ERROR(Charge(value->text().size()));
    NODEFIT_RETURN_IF_ERROR(CheckLength(value->text()));
    return *value;
  }

  absl::StatusOr<Datum> Call(const Operand& call, const Datum& dot) {
    const Function& function = *call.function;
    Arguments arguments;
    for (const Operand& argument : call.arguments) {
      NODEFIT_ASSIGN_OR_RETURN(arguments.emplace_back(), Evaluate(argument, dot));
      // `or` stops at the first true argument, and `and` at the first false one.
      if (function.call == nullptr && arguments.back().IsTrue() == (function.name == "or")) break;
    }
    if (function.call == nullptr) return arguments.back();
    absl::StatusOr<Datum> result = function.call(arguments);
    if (!result.ok()) return doc::WithContext(function.name, result.status());
    return result;
  }

  const Syntax& syntax_;
  absl::FunctionRef<bool(size_t)> spend_;
  std::vector<Datum> slots_;
  std::string out_;
  size_t steps_ = 0;
  int line_ = 1;
};

}  // namespace

absl::StatusOr<std::string> Template::Execute(const Datum& data,
                                              absl::FunctionRef<bool(size_t)> spend) const {
  return Execution(*syntax_, spend).Run(data);
}

}  // namespace nodefit::matcher::tmpl
