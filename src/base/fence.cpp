#include "base/fence.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.hpp"

namespace farside {
namespace {

long membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0); }

int fence_command(fence_scope scope) {
    return scope == fence_scope::host ? MEMBARRIER_CMD_GLOBAL_EXPEDITED : MEMBARRIER_CMD_PRIVATE_EXPEDITED;
}

}  // namespace

bool heavy_fence_available(fence_scope scope) noexcept {
    static const long commands = membarrier(MEMBARRIER_CMD_QUERY);
    return commands > 0 && (commands & fence_command(scope)) != 0;
}

bool accept_heavy_fences(fence_scope scope) noexcept {
    if (scope == fence_scope::host) {
        static const bool accepted = membarrier(MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED) == 0;
        return accepted;
    }
    static const bool accepted = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) == 0;
    return accepted;
}

void heavy_fence(fence_scope scope) noexcept {
    if (membarrier(fence_command(scope)) != 0) {
        die("membarrier was forbidden after the first window was made. Allow it, or forbid it from the "
            "start.");
    }
}

}  // namespace farside
