#pragma once

// A parsed template. Private to this folder.

#include <cstdint>
#include <string>
#include <vector>

#include "matcher/template/datum.h"
#include "matcher/template/functions.h"

namespace nodefit::matcher::tmpl {

// Something that has a value. The pipeline "a | f b" is held as the call "f b a".
struct Operand {
  enum class Kind : uint8_t { kConstant, kDot, kVariable, kCall };

  Kind kind = Kind::kConstant;
  Datum constant;
  size_t slot = 0;  // Each declaration of a variable has a slot of its own; $ has the first.
  const Function* function = nullptr;
  std::vector<Operand> arguments;
  std::vector<std::string> fields;  // Looked up in the value, one after the other.
};

struct Statement {
  enum class Kind : uint8_t { kText, kAction, kIf, kWith, kRange };

  Kind kind = Kind::kText;
  int line = 0;
  std::string text;
  // The slots that get the value. Of a range's two, the first gets the index or key.
  std::vector<size_t> targets;
  Operand value;
  std::vector<Statement> body;
  std::vector<Statement> otherwise;
};

struct Syntax {
  std::vector<Statement> statements;
  size_t slots = 0;
};

}  // namespace nodefit::matcher::tmpl
