// Members that are killed, even amid a large put, hold up no other, and leave nothing behind in it.
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <farside/farside.hpp>
#include <filesystem>
#include <fstream>
#include <vector>

namespace {

constexpr std::size_t region_bytes = std::size_t{32} << 20;

farside::group join(int own) {
    return farside::group{
        farside::rendezvous{"127.0.0.1:7431", "a secret for this one test", farside::rank{own}, 2}};
}

// It uses the other's registered memory, which takes a ring, and dies while it helps with a put.
[[noreturn]] void be_short_lived() {
    const farside::group group = join(1);
    const farside::region region = group.allocate(region_bytes);
    const auto keys = group.all_gather(region.key());
    const std::vector<char> data(64, 1);
    group.open(keys[0]).put(farside::byte_offset{0}, data).wait();
    group.barrier();
    ualarm(60'000, 0);
    region.wait(farside::counter{0}, 1);
    _exit(1);
}

void outlive_one(char* program) {
    const pid_t child = fork();
    if (child == 0) _exit(execl(program, program, "short-lived", nullptr));
    const farside::group group = join(0);
    std::vector<char> data(region_bytes, 1);
    const farside::region region = group.register_memory(data);
    const auto keys = group.all_gather(region.key());
    try {
        group.barrier();
        farside::remote_region theirs = group.open(keys[1]);
        while (waitpid(child, nullptr, WNOHANG) == 0) theirs.put(farside::byte_offset{0}, data).wait();
    } catch (const farside::error& loss) {
        std::puts(loss.what());
        waitpid(child, nullptr, 0);
    }
}

std::ptrdiff_t descriptors() {
    return std::distance(std::filesystem::directory_iterator{"/proc/self/fd"}, {});
}

int mapped_arenas() {
    std::ifstream maps{"/proc/self/maps"};
    int count = 0;
    for (std::string line; std::getline(maps, line);)
        count += line.find("memfd:farside") != std::string::npos;
    return count;
}

}  // namespace

int main(int argc, char** argv) try {
    if (argc > 1) be_short_lived();
    // The launcher has given this process one core, and members that share one do not help each other.
    cpu_set_t cores;
    std::memset(&cores, 0xff, sizeof cores);
    sched_setaffinity(0, sizeof cores, &cores);
    for (int round = 0; round < 2; ++round) outlive_one(argv[0]);
    const std::ptrdiff_t descriptors_before = descriptors();
    for (int round = 0; round < 5; ++round) outlive_one(argv[0]);
    // What a connection's target keeps goes a moment later, and the last member's may not have been noticed.
    std::printf("%td more descriptors, %d mapped arenas\n", descriptors() - descriptors_before,
                mapped_arenas());
    return descriptors() - descriptors_before <= 2 && mapped_arenas() == 1 ? 0 : 1;
} catch (const std::exception& failure) {
    std::puts(failure.what());
    return 1;
}
