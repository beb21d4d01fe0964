#pragma once

#include <map>
#include <string>
#include <vector>

namespace nodefit::bench {

// Latencies in microseconds, by what was measured.
using Samples = std::map<std::string, std::vector<double>>;

struct Load {
  std::string address;
  std::string verb;
  std::vector<std::string> bodies;  // Sent in turn.
  double per_second;
  double seconds;
};

// Sends at a fixed rate, in alternating stretches, to nodefit and to the floor: a loopback server
// that reads the same request and returns as many bytes without parsing. A latency counts from
// when the call was due, so a stall is charged to every call that it delays.
Samples MeasureAgainstFloor(const Load& load);

// Sends each body twice, and gives the "first" and "warm" latencies.
Samples MeasureFirstCalls(const Load& load);

// REQUIRES: `samples` is not empty.
double Percentile(std::vector<double> samples, double percent);

}  // namespace nodefit::bench
