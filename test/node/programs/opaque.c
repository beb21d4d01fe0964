// Needs AMD's XOP, which no CPU since 2017 has. It makes that code as it runs, as a JIT compiler
// does, so nothing in its file shows the need.
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void) {
  // vprotd $1, %xmm0, %xmm0; ret
  static const unsigned char kCode[] = {0x8f, 0xe8, 0x78, 0xc2, 0xc0, 0x01, 0xc3};
  void* page = mmap(0, 4096, PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ((void (*)(void))memcpy(page, kCode, sizeof(kCode)))();
  for (;;) pause();
}
