// Does nothing until it is stopped.
#include <signal.h>
#include <unistd.h>

int numbers[4096];

static void Stop(int number) { _exit(number == SIGTERM ? 0 : 1); }

int main(int count, char** words) {
  signal(SIGTERM, Stop);
  // A compiler may vectorise this.
  for (int i = 0; i < 4096; ++i) numbers[i] = numbers[i] * count + words[0][0];
  for (;;) pause();
}
