#include "matcher/declared/quantity.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "matcher/features/version.h"

namespace nodefit::matcher {
namespace {

constexpr absl::string_view kLargestBinary = "9223372036854775807";

absl::string_view ConsumeDigits(absl::string_view& text) {
  const absl::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

std::optional<int64_t> DecimalExponent(absl::string_view suffix) {
  if (suffix.empty()) return 0;
  if (suffix.size() == 1) {
    const size_t position = absl::string_view("num kMGTPE").find(suffix[0]);
    if (position == absl::string_view::npos || suffix[0] == ' ') return std::nullopt;
    return 3 * static_cast<int64_t>(position) - 9;
  }
  if (absl::ascii_tolower(suffix[0]) != 'e') return std::nullopt;
  const std::optional<int64_t> exponent = ParseDecimal(suffix.substr(1));
  return exponent && *exponent >= INT32_MIN && *exponent <= INT32_MAX ? exponent : std::nullopt;
}

}  // namespace

std::optional<Quantity> Quantity::Parse(absl::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  Quantity quantity;
  quantity.negative_ = absl::ConsumePrefix(&text, "-");
  if (!quantity.negative_) absl::ConsumePrefix(&text, "+");
  quantity.digits_ = std::string(ConsumeDigits(text));
  if (absl::ConsumePrefix(&text, ".")) {
    const absl::string_view fraction = ConsumeDigits(text);
    quantity.digits_.append(fraction.data(), fraction.size());
    quantity.exponent_ = -static_cast<int64_t>(fraction.size());
  }
  if (quantity.digits_.empty()) return std::nullopt;

  const bool binary = text.size() == 2 && text[1] == 'i';
  if (binary) {
    const size_t position = absl::string_view("KMGTPE").find(text[0]);
    if (position == absl::string_view::npos) return std::nullopt;
    for (size_t i = 0; i <= position; ++i) quantity.MultiplyBy(1024);
  } else if (const std::optional<int64_t> exponent = DecimalExponent(text)) {
    quantity.exponent_ += *exponent;
  } else {
    return std::nullopt;
  }
  quantity.RoundUpTo(-9);

  const int64_t whole_digits = std::ssize(quantity.digits_) + quantity.exponent_;
  if (binary &&
      (whole_digits > std::ssize(kLargestBinary) ||
       (whole_digits == std::ssize(kLargestBinary) && quantity.digits_ > kLargestBinary))) {
    quantity.digits_ = std::string(kLargestBinary);
    quantity.exponent_ = 0;
  }
  return quantity;
}

int64_t Quantity::CountOf(int exponent) const {
  Quantity rounded = *this;
  rounded.RoundUpTo(exponent);
  if (rounded.negative_ || rounded.digits_.empty()) return 0;
  const int64_t zeros = rounded.exponent_ - exponent;
  if (zeros > std::ssize(kLargestBinary)) return INT64_MAX;
  return ParseDecimal(rounded.digits_ + std::string(zeros, '0')).value_or(INT64_MAX);
}

void Quantity::MultiplyBy(int factor) {
  int carry = 0;
  for (auto digit = digits_.rbegin(); digit != digits_.rend(); ++digit) {
    carry += (*digit - '0') * factor;
    *digit = static_cast<char>('0' + carry % 10);
    carry /= 10;
  }
  digits_.insert(0, std::to_string(carry));
}

void Quantity::RoundUpTo(int64_t exponent) {
  Normalize();
  if (exponent_ >= exponent) return;
  // The last digit is not zero, so whatever is cut off rounds up.
  digits_.resize(std::max<int64_t>(0, std::ssize(digits_) - (exponent - exponent_)));
  digits_.insert(0, "0");
  auto digit = digits_.rbegin();
  for (; *digit == '9'; ++digit) *digit = '0';
  ++*digit;
  exponent_ = exponent;
  Normalize();
}

void Quantity::Normalize() {
  digits_.erase(0, digits_.find_first_not_of('0'));
  if (digits_.empty()) *this = {};
  while (!digits_.empty() && digits_.back() == '0') {
    digits_.pop_back();
    ++exponent_;
  }
}

double Quantity::ToDouble() const {
  const std::string text = (negative_ ? "-0" : "0") + digits_ + "e" + std::to_string(exponent_);
  return std::strtod(text.c_str(), nullptr);
}

bool SameQuantity(absl::string_view a, absl::string_view b) {
  if (a == b) return true;
  const std::optional<Quantity> first = Quantity::Parse(a);
  return first && first == Quantity::Parse(b);
}

}  // namespace nodefit::matcher
