#include "bench/load_driver.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <stdexcept>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "bench/wire.h"

namespace nodefit::bench {
namespace {

using Clock = std::chrono::steady_clock;

// Returns the size of the reply's body.
size_t Post(Wire& wire, const std::string& verb, const std::string& body) {
  wire.Send(HttpHead(absl::StrCat("POST /", verb, " HTTP/1.1"), body.size()), body);
  const Wire::Message reply = wire.Receive();
  if (!absl::StrContains(reply.first_line, " 200 ")) {
    throw std::runtime_error(absl::StrCat(reply.first_line, ": ", reply.body.substr(0, 500)));
  }
  return reply.body.size();
}

// Sleeping alone would be late by tens of microseconds, which would flatter the ratio.
void WaitUntil(Clock::time_point time) {
  std::this_thread::sleep_until(time - std::chrono::microseconds(300));
  while (Clock::now() < time) {
  }
}

double MicrosecondsSince(Clock::time_point time) {
  return std::chrono::duration<double, std::micro>(Clock::now() - time).count();
}

Clock::duration Interval(const Load& load) {
  return std::chrono::nanoseconds(std::llround(1e9 / load.per_second));
}

class FloorServer {
 public:
  explicit FloorServer(size_t largest_reply)
      : thread_([this, filler = std::string(largest_reply, 'x')] {
          try {
            Wire wire(listener_.Accept());
            while (true) {
              wire.Receive();
              wire.Send(HttpHead("HTTP/1.1 200 OK", reply_size), {filler.data(), reply_size});
            }
          } catch (const std::exception&) {
            // The one client has finished.
          }
        }) {}

  const std::string& address() const { return listener_.address(); }

  std::atomic<size_t> reply_size = 0;

 private:
  Listener listener_;
  std::jthread thread_;
};

}  // namespace

Samples MeasureAgainstFloor(const Load& load) {
  Wire nodefit = Wire::Connect(load.address);
  std::vector<size_t> reply_sizes;
  // The first call may start a look-up, and get a reply unlike the later ones.
  Post(nodefit, load.verb, load.bodies[0]);
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  reply_sizes.reserve(load.bodies.size());
  for (const std::string& body : load.bodies) reply_sizes.push_back(Post(nodefit, load.verb, body));
  FloorServer floor_server(*std::max_element(reply_sizes.begin(), reply_sizes.end()));
  Wire floor = Wire::Connect(floor_server.address());
  Post(floor, load.verb, load.bodies[0]);

  const auto stretch = static_cast<size_t>(std::ceil(load.per_second / 4));
  const auto calls = static_cast<size_t>(std::ceil(load.per_second * load.seconds));
  Samples samples;
  for (size_t first = 0; first < calls; first += stretch) {
    for (const auto& [name, wire] : {std::pair("nodefit", &nodefit), std::pair("floor", &floor)}) {
      Clock::time_point due = Clock::now();
      for (size_t call = first; call < std::min(calls, first + stretch); ++call) {
        floor_server.reply_size = reply_sizes[call % reply_sizes.size()];
        WaitUntil(due += Interval(load));
        Post(*wire, load.verb, load.bodies[call % load.bodies.size()]);
        const double latency = MicrosecondsSince(due);
        samples[name].push_back(latency);
      }
    }
  }
  return samples;
}

Samples MeasureFirstCalls(const Load& load) {
  Wire nodefit = Wire::Connect(load.address);
  Samples samples;
  for (const std::string& body : load.bodies) {
    for (const char* name : {"first", "warm"}) {
      const Clock::time_point due = Clock::now() + Interval(load);
      WaitUntil(due);
      Post(nodefit, load.verb, body);
      const double latency = MicrosecondsSince(due);
      samples[name].push_back(latency);
    }
  }
  return samples;
}

double Percentile(std::vector<double> samples, double percent) {
  std::sort(samples.begin(), samples.end());
  const double rank = std::ceil(percent / 100 * static_cast<double>(samples.size()));
  return samples[std::clamp<size_t>(static_cast<size_t>(rank), 1, samples.size()) - 1];
}

}  // namespace nodefit::bench
