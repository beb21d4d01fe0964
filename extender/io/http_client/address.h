#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"

struct sockaddr;

namespace nodefit::net {

// An IP address. IPv4 is held in its IPv6 form, ::ffff:a.b.c.d, so that both spellings are one.
class Address {
 public:
  // IPv6 may be in brackets.
  static std::optional<Address> Parse(absl::string_view text);
  static std::optional<Address> Of(const sockaddr& socket_address);

  bool is_v4() const;
  // `bits` counts from the start of the IPv4 address if `network` is one.
  bool InRange(const Address& network, int bits) const;
  bool IsLoopback() const;
  // Whether connecting would reach this machine or its link: loopback, unspecified, link-local,
  // and the cloud metadata services that lie outside those ranges.
  bool IsGuarded() const;

 private:
  std::array<uint8_t, 16> bytes_ = {};
};

// Whether `host` is a loopback address or a name reserved for one.
bool NamesLoopback(absl::string_view host);

}  // namespace nodefit::net
