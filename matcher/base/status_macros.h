#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

// Returns from the enclosing function if `expression`, an absl::Status, is an error.
#define NODEFIT_RETURN_IF_ERROR(expression) \
  if (absl::Status nodefit_status = (expression); !nodefit_status.ok()) return nodefit_status

#define NODEFIT_JOIN_EXPANDED(a, b) a##b
#define NODEFIT_JOIN(a, b) NODEFIT_JOIN_EXPANDED(a, b)

// Moves the value of `expression`, an absl::StatusOr, into `target`, or returns its error.
// Expands to several statements, so it needs braces around it.
#define NODEFIT_ASSIGN_OR_RETURN(target, expression) \
  NODEFIT_ASSIGN_THROUGH(NODEFIT_JOIN(nodefit_result_, __LINE__), target, expression)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define NODEFIT_ASSIGN_THROUGH(result, target, expression) \
  auto result = (expression);                              \
  if (!result.ok()) return result.status();                \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
