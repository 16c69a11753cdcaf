// What is cheap only before the program starts.
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

namespace {

// Once a process has a second thread, each registration stalls it for about 10 ms. accept_heavy_fences()
// repeats them, which is then free, and looks at the results.
[[gnu::constructor]] void register_for_heavy_fences() {
    const int before = errno;
    syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0);
    syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED, 0, 0);
    errno = before;
}

}  // namespace
