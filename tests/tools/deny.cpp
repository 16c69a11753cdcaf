// deny CALLS COMMAND...
// Runs the command where some system calls fail with EPERM, as they do in containers. CALLS is a list such
// as process_vm_readv,membarrier.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <map>
#include <sstream>
#include <string>
#include <vector>

int main(int argc, char** argv) {
    const std::map<std::string, unsigned> numbers{{"process_vm_readv", SYS_process_vm_readv},
                                                  {"process_vm_writev", SYS_process_vm_writev},
                                                  {"membarrier", SYS_membarrier},
                                                  {"vmsplice", SYS_vmsplice},
                                                  {"memfd_create", SYS_memfd_create}};
    if (argc < 3) return 2;
    std::vector<sock_filter> filter{{BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)}};
    std::istringstream calls{argv[1]};
    for (std::string call; std::getline(calls, call, ',');) {
        filter.push_back({BPF_JMP | BPF_JEQ | BPF_K, 0, 1, numbers.at(call)});
        filter.push_back({BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | EPERM});
    }
    filter.push_back({BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW});
    const sock_fprog program{static_cast<unsigned short>(filter.size()), filter.data()};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0) {
        execvp(argv[2], argv + 2);
    }
    std::perror("deny");
    return 1;
}
